// Package kittest is the test that comes with a user's generated package.
package kittest

import (
	"math"

	"github.com/edgewise/edgewise/internal/abi"
)

// Problem is a graph, and the sizes and parameters of one call.
type Problem struct {
	// Ends holds each edge's source, destination and number. Counts holds how many there are of each.
	Ends         [][abi.NumTargets]int
	Counts       [abi.NumTargets]int
	Heads, Width int
	Parameters   []float64
}

// Operand has a row for each of its targets: a vector for each head, or else a number.
type Operand struct {
	Target abi.Target
	Scalar bool
}

func (p *Problem) length(o Operand) int {
	if o.Scalar {
		return 1
	}
	return p.Width
}

func (p *Problem) size(o Operand) int { return p.Counts[o.Target] * p.Heads * p.length(o) }

// at returns what an edge's head has of an array.
func (p *Problem) at(array []float64, o Operand, edge, head int) []float64 {
	return array[(p.Ends[edge][o.Target]*p.Heads+head)*p.length(o):][:p.length(o)]
}

// Reference computes a function's result with plain loops.
type Reference func(p *Problem, result Operand, operands []Operand, in [][]float64) []float64

// Reduce is the reference for a message. That gets one edge's operands, and then the parameters.
func Reduce(reducer abi.Reducer, message func(out []float64, in [][]float64, width int)) Reference {
	return func(p *Problem, result Operand, operands []Operand, in [][]float64) []float64 {
		out, degrees := make([]float64, p.size(result)), make([]int, p.Counts[result.Target])
		for i := 0; reducer == abi.Prod && i < len(out); i++ {
			out[i] = 1
		}
		for edge, ends := range p.Ends {
			degrees[ends[result.Target]]++
			for head := range p.Heads {
				var rows [][]float64
				for i, o := range operands {
					rows = append(rows, p.at(in[i], o, edge, head))
				}
				for i := range p.Parameters {
					rows = append(rows, p.Parameters[i:i+1])
				}
				values, row := make([]float64, p.length(result)), p.at(out, result, edge, head)
				message(values, rows, p.Width)
				for i, x := range values {
					row[i] = fold(reducer, row[i], x, degrees[ends[result.Target]])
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
func Softmax(p *Problem, result Operand, _ []Operand, in [][]float64) []float64 {
	return softmax(p, in[0], p.Heads*p.length(result))
}

func softmax(p *Problem, scores []float64, width int) []float64 {
	weights, totals := make([]float64, len(scores)), make([]float64, p.Counts[abi.Dst]*width)
	for i, score := range scores {
		totals[p.Ends[i/width][abi.Dst]*width+i%width] += math.Exp(score)
	}
	for i, score := range scores {
		weights[i] = math.Exp(score) / totals[p.Ends[i/width][abi.Dst]*width+i%width]
	}
	return weights
}

// Attention is the reference for both kinds. The operands are the score's two, the value, and the bias, which may be nil.
func Attention(p *Problem, result Operand, operands []Operand, in [][]float64) []float64 {
	scores, out := make([]float64, len(p.Ends)*p.Heads), make([]float64, p.size(result))
	for i := range scores {
		src, dst := p.at(in[0], operands[0], i/p.Heads, i%p.Heads), p.at(in[1], operands[1], i/p.Heads, i%p.Heads)
		if in[3] != nil {
			scores[i] = in[3][i]
		}
		if !operands[0].Scalar {
			for column := range src {
				scores[i] += src[column] * dst[column] / math.Sqrt(float64(p.Width))
			}
		} else if scores[i] += src[0] + dst[0]; scores[i] < 0 {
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
