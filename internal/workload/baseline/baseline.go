// Package baseline has the loops that a Go programmer would write without this
// library. The demo and the benchmarks measure against them.
package baseline

import "math"

// Edges is a list of edges, and the number of columns in each node's row.
type Edges struct {
	Src, Dst []int32
	Width    int
}

// Row returns a node's row of a matrix.
func (e Edges) Row(matrix []float32, node int32) []float32 {
	return matrix[int(node)*e.Width:][:e.Width]
}

// CopySum is copy_u_sum.
func (e Edges) CopySum(out, x []float32) {
	clear(out)
	for edge, u := range e.Src {
		sum := e.Row(out, e.Dst[edge])
		for i, value := range e.Row(x, u) {
			sum[i] += value
		}
	}
}

// WeightedSum is u_mul_e_sum with one weight for each edge.
func (e Edges) WeightedSum(out, x, weights []float32) {
	clear(out)
	for edge, u := range e.Src {
		sum, weight := e.Row(out, e.Dst[edge]), weights[edge]
		for i, value := range e.Row(x, u) {
			sum[i] += value * weight
		}
	}
}

// CopyMax is copy_u_max.
func (e Edges) CopyMax(out, x []float32) {
	clear(out)
	reached := make([]bool, len(out)/e.Width)
	for edge, u := range e.Src {
		v := e.Dst[edge]
		best := e.Row(out, v)
		if !reached[v] {
			reached[v] = true
			copy(best, e.Row(x, u))
		}
		for i, value := range e.Row(x, u) {
			best[i] = max(best[i], value)
		}
	}
}

// Dot is u_dot_v.
func (e Edges) Dot(out, x, y []float32) {
	for edge, u := range e.Src {
		sum, other := float32(0), e.Row(y, e.Dst[edge])
		for i, value := range e.Row(x, u) {
			sum += value * other[i]
		}
		out[edge] = sum
	}
}

// Attend is additive attention with one head.
func (e Edges) Attend(out, srcScores, dstScores, x []float32, slope float32) {
	weights := make([]float32, len(e.Src))
	peaks := make([]float32, len(dstScores))
	totals := make([]float32, len(dstScores))
	for v := range peaks {
		peaks[v] = -math.MaxFloat32
	}
	for edge, v := range e.Dst {
		score := srcScores[e.Src[edge]] + dstScores[v]
		weights[edge] = max(score, score*slope)
		peaks[v] = max(peaks[v], weights[edge])
	}
	for edge, v := range e.Dst {
		weights[edge] = float32(math.Exp(float64(weights[edge] - peaks[v])))
		totals[v] += weights[edge]
	}
	for edge, v := range e.Dst {
		weights[edge] /= totals[v]
	}
	e.WeightedSum(out, x, weights)
}
