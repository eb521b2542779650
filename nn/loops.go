package nn

import (
	"fmt"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/shape"
)

// loopFill returns the data of each destination's new self-loop, given that of a graph's edges.
type loopFill func(g *symbolic.Edges, data *tensor.Node) *tensor.Node

// withLoops turns edge data of g into that of g.WithSelfLoops().
func withLoops(g autodiff.Graph, data autodiff.Value, fill loopFill) autodiff.Value {
	infer := func(in []symbolic.Type, graph shape.Bounds) (symbolic.Type, error) {
		bounds := in[0].Bounds
		if len(bounds) == 0 || !symbolic.MayEqual(bounds[0], graph[abi.Edge]) {
			return in[0], fmt.Errorf("the edge data has shape %v, want a row for each of the %v edges",
				bounds, graph[abi.Edge])
		}
		rows := symbolic.BoundsWithLoops(graph)[abi.Edge]
		return in[0].WithBounds(append(shape.Bounds{rows}, bounds[1:]...)...), checkFloats(in[0])
	}
	build := func(c *symbolic.Context) *tensor.Node {
		data := c.WithRows(c.In[0], c.Graph.Count())
		return c.Graph.AddLoopData(data, func() *tensor.Node { return fill(c.Graph, data) })
	}
	return applyOn(g, symbolic.Op{Name: "the self-loops' data", Infer: infer, Build: build}, data)
}

// lastLoopOrOne keeps the weight of a node's last loop, and gives 1 to a node without any, as GCN does.
func lastLoopOrOne(g *symbolic.Edges, weights *tensor.Node) *tensor.Node {
	places := tensor.Index{Entries: g.IsLoop().Nonzero()}
	loops, order := g.Among(places), weights.Iota(places.Length())
	owners := loops.Ends[abi.Dst]
	isLast := order.Compute(flow.Equal, order.Fold(flow.Max, owners, loops.Nodes[abi.Dst], 0).Take(owners))

	ifZero := expr.Select(expr.Equal(tensor.Arg(0), expr.Const(0)), tensor.Arg(1), tensor.Arg(2))
	last := tensor.Map(ifZero, isLast, weights.Number(0), weights.Take(places))
	return tensor.Map(ifZero, loops.Degrees(), weights.Number(1), loops.Sum(last, abi.Dst))
}

// meanOfOthers averages a node's other incoming edges, as GAT does.
func meanOfOthers(g *symbolic.Edges, data *tensor.Node) *tensor.Node {
	kept := g.NonLoops()
	others := g.Among(kept)
	sums := others.Sum(data.Take(kept), abi.Dst)
	return sums.Over(others.Degrees().Compute(flow.Max, data.Integer(1)).Reshape(sums.Places(0).Dims...))
}
