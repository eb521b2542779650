package kittest

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/kit"
)

// CompleteMarked returns the Case.Complete of a user's own message. Its widths all differ.
func CompleteMarked(s *kit.Marked) func(*Problem, *rand.Rand) {
	const tableRows, longest = 3, 23
	return func(p *Problem, random *rand.Rand) {
		width := p.Widths[0]
		p.Widths = nil
		for _, w := range s.Axes {
			p.Widths = append(p.Widths, cmp.Or(w.Fixed, max(width, w.Least)))
			width = 1 + (5*width+1)%longest
		}
		for _, a := range s.Function.Forms[0].Operands {
			for len(p.Rows) <= int(a.Target) {
				count := 1
				rows := make([]int, p.Counts[abi.Edge])
				if slices.Contains(s.Tables, abi.Target(len(p.Rows))) {
					count = tableRows
				}
				for edge := range rows {
					rows[edge] = random.IntN(count)
				}
				p.Rows = append(p.Rows, rows)
				p.Counts = append(p.Counts, count)
			}
		}
	}
}

// ReduceEach is the reference for a message with several reducers.
func ReduceEach(message Message, reducers ...abi.Reducer) Reference {
	return func(p *Problem, result kit.Array, operands []kit.Array, in [][]float64) (all []float64) {
		for _, r := range reducers {
			all = append(all, Reduce(r, message)(p, result, operands, in)...)
		}
		return all
	}
}

// SoftmaxSum is the reference for a message that is weighted by the softmax of its score.
func SoftmaxSum(message, score Message) Reference {
	return func(p *Problem, result kit.Array, operands []kit.Array, in [][]float64) []float64 {
		out := make([]float64, p.size(result))
		perEdge := kit.Array{Target: abi.Edge, Axes: result.Axes}
		messages := Reduce(abi.None, message)(p, perEdge, operands, in)
		scores := Reduce(abi.None, score)(p, kit.Array{Target: abi.Edge}, operands, in)
		for i, weight := range softmax(p, scores, p.Heads) {
			row := p.at(out, result, i/p.Heads, i%p.Heads)
			for column, x := range p.at(messages, perEdge, i/p.Heads, i%p.Heads) {
				row[column] += weight * x
			}
		}
		return out
	}
}
