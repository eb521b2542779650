package nn

import (
	"context"
	"fmt"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/ndarray"
)

// NewPredictor serves a model on a graph and its features, in any real dtype. Each prediction sees the
// present values of the model's weights and of the features, which must not change during one.
func NewPredictor(m *Model, g *graph.Graph, features *ndarray.Array, c PredictorConfig) (*Predictor, error) {
	if err := m.checkInput(g, features); err != nil {
		return nil, err
	}
	args := []string{"edge_index", "x"}
	nodes := graph.NodeSet{Count: g.NumSrc(), Features: []graph.Features{lend("x", features)}}
	edges := graph.EdgeSet{Name: "edge_index", Edges: g}
	if c.EdgeWeights != nil {
		weights, degrees, err := weigh(m.settings, g, c.EdgeWeights)
		if err != nil {
			return nil, err
		}
		args = append(args, "edge_weight", "degrees")
		edges.Features, nodes.Features = append(edges.Features, weights), append(nodes.Features, degrees)
	}
	fixed, err := graph.NewLive([]graph.NodeSet{nodes}, []graph.EdgeSet{edges})
	if err != nil {
		return nil, err
	}

	forward := func(s *Scope) autodiff.Value {
		in := Input{Graph: s.Graph(0)}
		if c.EdgeWeights != nil {
			in.Edge, in.Degrees = s.Arg(2), s.Arg(3)
		}
		inputs := slices.Repeat([]Input{in}, len(m.layers))
		inputs[0].Src = s.Arg(1)
		return m.forward(s, inputs)
	}
	return newPredictor(forward, (*live.Graph)(fixed), args, c, true)
}

// lend lets predictions read the features where they are, or convert the rows that they need.
func lend(name string, features *ndarray.Array) graph.Features {
	row := features.Shape()[1:]
	if isPlainF32(features) {
		return graph.Features(live.ValuesOf(name, elements[float32](features), row).Lent(nil))
	}
	return graph.Features(live.ValuesOf[float32](name, nil, row).Lent(func(rows []int, to []byte) error {
		taken, err := ndarray.Take(features, rows)
		if err == nil {
			taken, err = asF32("the neighbourhood's features", taken)
		}
		if err == nil {
			copy(to, (*strided.Array)(taken).Bytes())
		}
		return err
	}))
}

// weigh returns a GCN's edge weights, and the degrees that they give, which spare each prediction a hop.
func weigh(s Settings, g *graph.Graph, given *ndarray.Array) (weights, degrees graph.Features, err error) {
	switch {
	case s.Kind != KindGCN:
		return weights, degrees, fault.Errorf("nn: the model is %s, but only gcn takes edge weights", s.Kind)
	case !slices.Equal(given.Shape(), []int{g.NumEdges()}):
		return weights, degrees, fault.Errorf("nn: the edge weights have shape %v, want (%d)", given.Shape(), g.NumEdges())
	}
	own, err := convert("the edge weights", given, ndarray.F32)
	if err != nil {
		return weights, degrees, err
	}
	sums, err := GCN{loops: s.SelfLoops == On}.Degrees(context.Background(), g, own)
	if err != nil {
		return weights, degrees, err
	}

	read := func(nodes []int, to []byte) error {
		taken := unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(to))), len(nodes))
		for i, node := range nodes {
			if taken[i] = elements[float32](sums)[node]; taken[i] < 0 {
				return fmt.Errorf("node %d has the negative degree %v, which has no square root", node, taken[i])
			}
		}
		return nil
	}
	weights = graph.Features(live.ValuesOf("edge_weight", elements[float32](own), nil).Lent(nil))
	return weights, graph.Features(live.ValuesOf[float32]("degrees", nil, nil).Lent(read)), nil
}
