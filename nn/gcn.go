package nn

import (
	"context"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/ndarray"
)

// GCN is PyG's GCNConv. Its tensors are lin.weight and bias.
//
// On a block it normalises by the full graph's degrees, and scales a sample of
// a node's edges up to their full number. On any other bipartite graph it adds
// no loops, and takes the sources' out-degrees.
type GCN struct {
	lin   Linear
	bias  *ndarray.Array
	loops bool
	// plain leaves the weights as they are.
	plain bool
}

// GCNConfig describes a [GCN].
type GCNConfig struct {
	In, Out             int
	NoSelfLoops, NoBias bool
	// NoNormalize sums the messages with their own weights, and adds no loops either.
	NoNormalize bool
}

// NewGCN adds the layer's tensors to the store.
func NewGCN(store *Store, c GCNConfig) GCN {
	l := GCN{lin: newProjection(store.Sub("lin"), c.In, c.Out), loops: !c.NoSelfLoops && !c.NoNormalize, plain: c.NoNormalize}
	if !c.NoBias {
		l.bias = store.filled("bias", 0, c.Out)
	}
	return l
}

// Forward takes a weight for each edge in in.Edge, or none.
func (l GCN) Forward(s *Scope, in Input) autodiff.Value {
	if !s.ready(l.lin.store) {
		return autodiff.Value{}
	}
	weights := in.Edge
	if !l.plain {
		weights = gcnNorm(normKey{in.Graph, in.Edge, in.Degrees, l.loops}, s.Param(l.lin.weight))
	} else if given(weights) {
		weights = weights.Reshape(-1)
	}
	aggregate := func(x autodiff.Value) autodiff.Value {
		if !given(weights) {
			return autodiff.Reduce(in.Graph, edgewise.Sum, autodiff.Src(x))
		}
		return autodiff.Reduce(l.graph(in.Graph), edgewise.Sum, autodiff.Mul(autodiff.Src(x), autodiff.Edge(weights)))
	}
	return s.addBias(l.lin.aggregated(s, in.Src, aggregate), l.bias)
}

func (l GCN) graph(g autodiff.Graph) autodiff.Graph {
	if l.loops {
		return g.WithSelfLoops()
	}
	return g
}

// Degrees returns each node's degree as the layer counts it on a full graph with
// weights. The entries for a block's Nodes go into [Input].Degrees.
func (l GCN) Degrees(ctx context.Context, g *graph.Graph, weights *ndarray.Array) (*ndarray.Array, error) {
	if g.IsBipartite() {
		return nil, fault.New("nn: the graph is bipartite, want the full graph that blocks are cut from")
	}
	args := []autodiff.Arg{autodiff.GraphArg(g), autodiff.ArrayArg(weights)}
	program, err := autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
		k := normKey{graph: s.Graph(0), weights: s.Arg(1), loops: l.loops}
		return autodiff.Reduce(l.graph(k.graph), edgewise.Sum, autodiff.Edge(k.loopedWeights()))
	}, autodiff.Primal, args)
	if err != nil {
		return nil, err
	}
	return program.NewSession().Run(ctx, args...)
}
