// Package kittest is the test that comes with a user's generated package.
package kittest

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/kit"
)

// Problem is a graph, and the sizes and parameters of one call.
type Problem struct {
	// Rows holds, for each target, the row of each edge. Counts holds how many rows each has.
	Rows       [][]int
	Counts     []int
	Heads      int
	Widths     []int
	Parameters []float64
}

func (p *Problem) length(a kit.Array) int {
	length := 1
	for _, axis := range a.Axes {
		length *= p.Widths[axis]
	}
	return length
}

func (p *Problem) size(a kit.Array) int { return p.Counts[a.Target] * p.Heads * p.length(a) }

// at returns what an edge's head has of an array.
func (p *Problem) at(array []float64, a kit.Array, edge, head int) []float64 {
	return array[(p.Rows[a.Target][edge]*p.Heads+head)*p.length(a):][:p.length(a)]
}

// Reference computes a function's results with plain loops, and returns them one after another.
type Reference func(p *Problem, result kit.Array, operands []kit.Array, in [][]float64) []float64

// Message gets one edge's operands, and then the parameters.
type Message func(out []float64, in [][]float64, widths []int)

// Reduce is the reference for a message.
func Reduce(reducer abi.Reducer, message Message) Reference {
	return func(p *Problem, result kit.Array, operands []kit.Array, in [][]float64) []float64 {
		out, degrees := make([]float64, p.size(result)), make([]int, p.Counts[result.Target])
		for i := 0; reducer == abi.Prod && i < len(out); i++ {
			out[i] = 1
		}
		for edge, end := range p.Rows[result.Target] {
			degrees[end]++
			for head := range p.Heads {
				var rows [][]float64
				for i, o := range operands {
					rows = append(rows, p.at(in[i], o, edge, head))
				}
				values := make([]float64, p.length(result))
				row := p.at(out, result, edge, head)
				message(values, append(rows, p.Parameters), p.Widths)
				for i, x := range values {
					row[i] = fold(reducer, row[i], x, degrees[end])
				}
			}
		}
		return out
	}
}

// fold takes in the nth message.
func fold(reducer abi.Reducer, old, x float64, n int) float64 {
	switch {
	case n == 1:
		return x
	case reducer == abi.Mean:
		return (old*float64(n-1) + x) / float64(n)
	case reducer == abi.Max:
		return max(old, x)
	case reducer == abi.Min:
		return min(old, x)
	case reducer == abi.Prod:
		return old * x
	}
	return old + x
}

// Softmax is the reference for a softmax over each destination's edges.
func Softmax(p *Problem, result kit.Array, _ []kit.Array, in [][]float64) []float64 {
	return softmax(p, in[0], p.Heads*p.length(result))
}

func softmax(p *Problem, scores []float64, width int) []float64 {
	weights, totals := make([]float64, len(scores)), make([]float64, p.Counts[abi.Dst]*width)
	peaks := make([]float64, len(totals))
	place := func(i int) int { return p.Rows[abi.Dst][i/width]*width + i%width }
	abi.Set(peaks, -math.MaxFloat64)
	for i, score := range scores {
		peaks[place(i)] = max(peaks[place(i)], score)
	}
	for i, score := range scores {
		totals[place(i)] += math.Exp(score - peaks[place(i)])
	}
	for i, score := range scores {
		weights[i] = math.Exp(score-peaks[place(i)]) / max(totals[place(i)], 1)
	}
	return weights
}

// Attention is the reference for both kinds.
// The operands are the score's two, the value, and the bias, which may be nil.
func Attention(p *Problem, result kit.Array, operands []kit.Array, in [][]float64) []float64 {
	scores := make([]float64, p.Counts[abi.Edge]*p.Heads)
	out := make([]float64, p.size(result))
	for i := range scores {
		src := p.at(in[0], operands[0], i/p.Heads, i%p.Heads)
		dst := p.at(in[1], operands[1], i/p.Heads, i%p.Heads)
		if in[3] != nil {
			scores[i] = in[3][i]
		}
		if operands[0].Axes != nil {
			for column := range src {
				scores[i] += src[column] * dst[column] / math.Sqrt(float64(p.Widths[0]))
			}
			continue
		}
		scores[i] += src[0] + dst[0]
		if scores[i] < 0 {
			scores[i] *= p.Parameters[0]
		}
	}
	for i, weight := range softmax(p, scores, p.Heads) {
		row := p.at(out, result, i/p.Heads, i%p.Heads)
		for column, x := range p.at(in[2], operands[2], i/p.Heads, i%p.Heads) {
			row[column] += weight * x
		}
	}
	return out
}
