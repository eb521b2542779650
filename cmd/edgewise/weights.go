package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/ndarray"
)

// extend gives edge data a row of ones for each loop that was added.
func (p *problem) extend(data *ndarray.Array) (*ndarray.Array, error) {
	if p.origin == nil {
		return data, nil
	}
	return dataset.TakeOrFill(data, p.origin, 1)
}

// normalize divides each weight by its destination's degree for "row", and for
// "sym" by the root of both ends' degrees, as PyG's gcn_norm does. A degree is
// the sum of a node's incoming weights, or of a bipartite source's outgoing ones.
func (p *problem) normalize(kind string, data *ndarray.Array) (*ndarray.Array, error) {
	if data.Size() != p.graph.NumEdges() {
		return nil, fmt.Errorf("--normalize needs one weight for each edge, but the edge operand has shape %v", data.Shape())
	}
	if err := p.checkRoom("--normalize", 24, 16); err != nil {
		return nil, err
	}
	wide, err := data.Convert(ndarray.F64)
	if err != nil {
		return nil, err
	}
	weights, err := ndarray.Data[float64](wide)
	if err != nil {
		return nil, err
	}
	src, dst := p.graph.Edges()
	in := degrees(dst, weights, p.graph.NumDst())
	out := in
	if p.graph.IsBipartite() {
		out = degrees(src, weights, p.graph.NumSrc())
	}
	for side, sums := range [][]float64{out, in} {
		if node := slices.IndexFunc(sums, func(d float64) bool { return d < 0 }); node >= 0 && kind == "sym" {
			return nil, fmt.Errorf("node %s has the negative degree %v, which has no square root for --normalize sym", p.kinds[side].ID(node), sums[node])
		}
	}
	for edge := range weights {
		divisor := in[dst[edge]]
		if kind == "sym" {
			divisor = math.Sqrt(divisor) * math.Sqrt(out[src[edge]])
		}
		if weights[edge] /= divisor; divisor == 0 {
			weights[edge] = 0
		}
	}
	return wide, nil
}

func degrees(nodes []int, weights []float64, count int) []float64 {
	sums := make([]float64, count)
	for edge, node := range nodes {
		sums[node] += weights[edge]
	}
	return sums
}
