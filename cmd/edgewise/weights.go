package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/ndarray"
)

// fileWeights returns the graph file's weights. With orOnes, a file without any has weights of 1.
func (p *problem) fileWeights(orOnes bool) (*ndarray.Array, error) {
	weights, err := p.edges.Weights()
	// The entries of a pattern matrix are 1.
	if errors.Is(err, formats.ErrNoWeights) && (orOnes || p.graphFormat == formats.MatrixMarket) {
		if orOnes && p.graphFormat != formats.MatrixMarket {
			p.note(p.graphPath, "every edge gets the weight 1, since "+strings.TrimPrefix(err.Error(), locate(p.graphPath).path+": "))
		}
		return ndarray.Ones(ndarray.F64, len(p.edges.Src))
	}
	if err != nil {
		return nil, err
	}
	return ndarray.From(weights)
}

// extend gives edge data rows for the edges that were added: an opposite's own, and ones for a loop.
func (p *problem) extend(data *ndarray.Array) (*ndarray.Array, error) {
	if p.origin == nil {
		return data, nil
	}
	return takeOrFill(data, p.origin, 1)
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
	for _, sums := range [][]float64{in, out} {
		if node := slices.IndexFunc(sums, func(d float64) bool { return d < 0 }); node >= 0 && kind == "sym" {
			return nil, fmt.Errorf("node %s has the negative degree %v, which has no square root for --normalize sym", p.nodeName(node), sums[node])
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
