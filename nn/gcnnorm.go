package nn

import (
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/shape"
)

// normKey is all that a GCN's normalisation depends on.
type normKey struct {
	graph            autodiff.Graph
	weights, degrees autodiff.Value
	loops            bool
}

func (k normKey) loopedWeights() autodiff.Value {
	if !k.loops {
		return k.weights.Reshape(-1)
	}
	return withLoops(k.graph, k.weights.Reshape(-1), lastLoopOrOne)
}

// gcnNorm returns weight / √(degree of source × degree of destination) for each edge. like gives it its dtype.
// The layers on one graph get equal nodes, and so share them.
func gcnNorm(k normKey, like autodiff.Value) autodiff.Value {
	n := normalisation{loops: k.loops, hasWeights: given(k.weights), hasDegrees: given(k.degrees)}
	operands := []autodiff.Value{like}
	if n.hasWeights {
		operands[0] = k.loopedWeights()
	}
	if n.hasDegrees {
		operands = append(operands, k.degrees.Reshape(-1))
	}
	op := symbolic.Op{Name: "GCN normalisation", Infer: n.infer, Build: n.build}
	return applyOn(GCN{loops: k.loops}.graph(k.graph), op, operands...)
}

// normalisation is the op. It takes the weights, or else any value of the dtype, and perhaps the sources' degrees.
type normalisation struct{ loops, hasWeights, hasDegrees bool }

func (n normalisation) infer(in []symbolic.Type, graph shape.Bounds) (symbolic.Type, error) {
	result := in[0].WithBounds(graph[abi.Edge])
	switch {
	case n.hasWeights && !symbolic.MayEqual(in[0].Bounds[0], graph[abi.Edge]):
		return result, fmt.Errorf("there are %v weights, want one for each of the %v edges",
			in[0].Bounds[0], graph[abi.Edge])
	case n.hasDegrees && !symbolic.MayEqual(in[1].Bounds[0], graph[abi.Src]):
		return result, fmt.Errorf("there are %v degrees, want one for each of the %v sources",
			in[1].Bounds[0], graph[abi.Src])
	}
	return result, checkFloats(in...)
}

func (n normalisation) build(c *symbolic.Context) *tensor.Node {
	g := c.Graph
	weights := c.In[0].Number(1).Broadcast(g.Count())
	if n.hasWeights {
		weights = c.WithRows(c.In[0], g.Count())
	}

	degree, zero := tensor.Arg(0), expr.Const(0)
	inverseRoot := expr.Select(expr.Equal(degree, zero), zero, expr.Div(expr.Const(1), expr.Sqrt(degree)))
	var scales [2]*tensor.Node
	for end, degrees := range n.degrees(c, weights) {
		scales[end] = tensor.Map(inverseRoot, degrees).Take(g.Ends[end])
	}
	norm := scales[abi.Src].Times(scales[abi.Dst]).Times(weights)
	// Weights without degrees are refused on a block.
	if c.IsWhole() || n.hasWeights && !n.hasDegrees {
		return norm
	}
	return norm.Times(samplingFactors(c, norm.Storage))
}

// degrees returns those of the sources and of the destinations. They count incoming edges, except at the sources of a
// bipartite graph. A session knows only in each run whether its graph is one, or a block.
func (n normalisation) degrees(c *symbolic.Context, weights *tensor.Node) (degrees [2]*tensor.Node) {
	g := c.Graph
	if !c.IsWhole() {
		c.RequireOfGraph(n.checkGraph)
	}
	switch {
	case n.hasDegrees:
		degrees[abi.Src] = c.WithRows(c.In[1], g.Nodes[abi.Src])
		degrees[abi.Dst] = degrees[abi.Src].Slice(0, nil, g.Nodes[abi.Dst])
	case c.IsWhole() || n.hasWeights:
		degrees[abi.Dst] = g.Sum(weights, abi.Dst)
		degrees[abi.Src] = g.IfNodesAreShared(degrees[abi.Dst], g.Sum(weights, abi.Src))
	default:
		for end := range degrees {
			count := func(g *topology.Graph) ([]int64, error) { return n.countEdges(g, abi.Target(end)) }
			degrees[end] = g.Property("the degrees", g.Nodes[end], count).Convert(weights.Storage)
		}
		return degrees
	}

	for end := 0; end < len(degrees) && !c.IsWhole(); end++ {
		isValid := tensor.Map(expr.Select(expr.Less(tensor.Arg(0), expr.Const(0)), expr.Const(0), expr.Const(1)),
			degrees[end].Detach())
		number := func(g *topology.Graph) ([]int64, error) { return numbersOfNodes(g, abi.Target(end)), nil }
		numbers := g.Property("the nodes", g.Nodes[end], number)
		isValid.Check("node %v has the negative degree %v, which has no square root", numbers, degrees[end])
	}
	return degrees
}

func (n normalisation) checkGraph(g *topology.Graph) error {
	switch {
	case n.hasDegrees && !g.SharesNodes():
		return errors.New("the graph is bipartite and not a block, so it takes no Input.Degrees")
	case n.hasWeights && !n.hasDegrees && g.Origin() != nil:
		return errors.New("a block with edge weights needs the full graph's degrees in Input.Degrees")
	}
	return nil
}

// countEdges returns the degrees at one end. Those of a block are the full graph's.
func (n normalisation) countEdges(g *topology.Graph, end abi.Target) ([]int64, error) {
	degrees := make([]int64, g.Count(end))
	origin := g.Origin()
	if origin == nil {
		if g.SharesNodes() {
			end = abi.Dst
		}
		rows := g.By(end)
		for node := range degrees {
			degrees[node] = int64(rows.Degree(node))
		}
		return degrees, nil
	}

	for node := range degrees {
		if origin.Degrees[node] < 0 {
			return nil, fmt.Errorf("the full graph's degree of node %d is not known; give it to Builder.SetDegree",
				origin.Nodes[node])
		}
		degrees[node] = int64(origin.Degrees[node])
		if n.loops {
			degrees[node] += int64(1 - origin.Loops[node])
		}
	}
	return degrees, nil
}

// numbersOfNodes returns the numbers that the user has for the nodes at one end.
func numbersOfNodes(g *topology.Graph, end abi.Target) []int64 {
	numbers := make([]int64, g.Count(end))
	for node := range numbers {
		numbers[node] = int64(node)
		if origin := g.Origin(); origin != nil {
			numbers[node] = int64(origin.Nodes[node])
		}
	}
	return numbers
}

// samplingFactors scales a block's sample of each node's edges up to their full number. It leaves self-loops alone.
func samplingFactors(c *symbolic.Context, t dtype.Type) *tensor.Node {
	g := c.Graph
	counts := func(name string, isFull bool) *tensor.Node {
		count := func(g *topology.Graph) ([]int64, error) { return countSample(g, isFull), nil }
		return g.Property(name, g.Nodes[abi.Dst], count).Convert(t)
	}
	factors := counts("the full degrees", true).Over(counts("the sampled degrees", false))

	// Comparing the ends as floats keeps it in the sweep. Where a factor is not 1, they must be exact.
	c.RequireOfGraph(func(g *topology.Graph) error {
		const mostExact = 1 << 24
		if t == dtype.F32 && g.Origin() != nil && g.Count(abi.Dst) >= mostExact {
			return fmt.Errorf("the block has %d destinations, want fewer than %d in f32", g.Count(abi.Dst), mostExact)
		}
		return nil
	})
	end := func(at abi.Target) *tensor.Node { return c.Iota(g.Nodes[at]).Convert(t).Take(g.Ends[at]) }
	unlessLoop := expr.Select(expr.Equal(tensor.Arg(0), tensor.Arg(1)), expr.Const(1), tensor.Arg(2))
	return tensor.Map(unlessLoop, end(abi.Src), end(abi.Dst), factors.Take(g.Ends[abi.Dst]))
}

// countSample counts each destination's edges from other nodes, in a block or in its full graph, but at least 1.
// It has only ones for a graph that is no block.
func countSample(g *topology.Graph, isFull bool) []int64 {
	counts := slices.Repeat([]int64{1}, g.Count(abi.Dst))
	origin := g.Origin()
	if origin == nil {
		return counts
	}
	incoming, loops := g.By(abi.Dst), g.Loops()
	for v := range counts {
		count := incoming.Degree(v) - loops.At(v)
		if isFull {
			count = max(count, origin.Degrees[v]-origin.Loops[v])
		}
		counts[v] = int64(max(count, 1))
	}
	return counts
}
