package cut

import (
	"iter"
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

type node = tensor.Node

// graph is a program with one kind of nodes, and at most one edge list.
type graph struct {
	*reach.Analysis
	output *node
	// checks are shared, and must not be 0.
	checks []check
	nodes  *reach.Rows
	// inputs holds the arguments that have rows and are read.
	inputs []*node
}

type check struct {
	holds     *node
	complaint string
}

func newGraph(arguments []*node, output *node, checks []check) *graph {
	a, err := reach.Analyze(output.Builder, []*node{output})
	if err != nil {
		tensor.Fail("%w", err)
	}
	g := &graph{Analysis: a, output: output, checks: checks, nodes: a.Of(output).Rows}
	switch {
	case len(a.Lists) > 1:
		tensor.Fail("the model has the edge lists %s and %s, want one", a.Lists[0].Input.Name, a.Lists[1].Input.Name)
	case g.nodes == nil || g.nodes.Place != reach.Nodes || g.nodes.Symbol == nil || a.Of(output).Numbers != nil:
		tensor.Fail("the model's output has no row for each node, along an axis that was exported as dynamic")
	}

	for _, n := range tensor.Needed(g.results(), g.operands) {
		if err := a.Of(n).Err; err != nil {
			tensor.Fail("%w", err)
		}
		if slices.Contains(arguments, n) {
			g.addInput(n)
		}
		if g.isFold(n) && a.Of(n).Numbers != nil && !a.Of(n.Args[1]).Rows.AreLoops {
			tensor.Fail("%w", reach.Refusal(n, "depends on the order of a node's edges"))
		}
	}
	for _, list := range a.Lists {
		for _, kind := range list.Kinds {
			if kind != nil && kind != g.nodes.Symbol {
				tensor.Fail("the edges of %s join two kinds of nodes, want one", list.Input.Name)
			}
		}
	}
	return g
}

func (g *graph) addInput(n *node) {
	switch v := g.Of(n); {
	case v.Numbers != nil:
	case v.Rows == nil:
		tensor.Fail("the input %s has no row for each node or edge, along an axis that was exported as dynamic", n.Name)
	case v.Place() == reach.Nodes && v.Rows != g.nodes:
		tensor.Fail("the input %s has other rows than the output, want one kind of nodes", n.Name)
	default:
		g.inputs = append(g.inputs, n)
	}
}

// results returns all that the last step needs.
func (g *graph) results() []*node {
	results := []*node{g.output}
	for _, c := range g.checks {
		results = append(results, c.holds)
	}
	return results
}

// rows returns the rows that an atom of a node's shape counts.
func (g *graph) rows(n, atom *node) *reach.Rows {
	rows := g.Atom(atom)
	if rows == nil {
		tensor.Fail("%w", reach.Refusal(n, "has a length that counts neither nodes nor edges"))
	}
	return rows
}

// atoms returns the atoms of a node's shape.
func atoms(n *node) []*node { return tensor.Count(n.Dims).Atoms() }

// place goes by a node's shape, and so is not Shared for one that only repeats itself along the rows.
func (g *graph) place(n *node) (place reach.Place) {
	if axis := reach.OpenAxis(n); axis >= 0 {
		for _, atom := range n.Dims[axis].Atoms() {
			place = max(place, g.rows(n, atom).Place)
		}
	}
	return place
}

// operands adds the counts that a length is made of, and the masks that select a node's rows.
func (g *graph) operands(n *node) []*node {
	operands := slices.Clone(reach.Operands(n))
	if n.Op == tensor.OpLength {
		return n.Size.Atoms()
	}
	for _, atom := range atoms(n) {
		if mask := g.rows(n, atom).Mask; mask != nil {
			operands = append(operands, mask)
		}
	}
	return operands
}

// sides has a bit for the sources, and one for the destinations.
type sides uint8

func (s sides) has(side reach.Side) bool { return s&(1<<side) != 0 }

// far returns the side that another partition owns.
func (at Placement) far() reach.Side {
	if at == Pulled {
		return reach.Source
	}
	return reach.Destination
}

func (at Placement) near() reach.Side { return 1 - at.far() }

// sidesOf returns the sides that the entries of a take, a fold or a product name.
func (g *graph) sidesOf(n *node) (named sides) {
	isIndexed := n.Op == tensor.OpTake || n.Op == tensor.OpFold || n.Op == tensor.OpProduct && len(n.Args) == 3
	if !isIndexed || g.Of(n.Index().Entries).Numbers == nil {
		return 0
	}
	for _, side := range []reach.Side{reach.Source, reach.Destination} {
		if g.Of(n.Index().Entries).Numbers.Ends.Has(reach.End{Side: side}) {
			named |= 1 << side
		}
	}
	return named
}

// table returns the operand on nodes that a node looks up for each edge, or nil.
func (g *graph) table(n *node) *node {
	if n.Op == tensor.OpFold || g.sidesOf(n) == 0 {
		return nil
	}
	return n.Args[len(n.Args)-2]
}

// isFold reports whether a node folds edges into nodes.
func (g *graph) isFold(n *node) bool { return n.Op == tensor.OpFold && g.sidesOf(n) != 0 }

// totalOver returns the rows that a node counts or reduces all of. For any other node it returns Shared.
func (g *graph) totalOver(n *node) reach.Place {
	switch {
	case n.IsSymbol():
		return g.Atom(n).Place
	case (n.Op == tensor.OpReduce || n.Op == tensor.OpFold || n.Op == tensor.OpOuter) && reach.OpenAxis(n) < 0:
		return g.place(n.Args[0])
	}
	return reach.Shared
}

// isJoint reports whether a node is put together from partial results.
func (g *graph) isJoint(n *node) bool { return g.isFold(n) || g.totalOver(n) != reach.Shared }

// isLeaf reports whether a partition cannot compute a node from its rows of others.
func (g *graph) isLeaf(n *node) bool {
	return g.isJoint(n) || n.Op == tensor.OpInput && g.place(n) == reach.Nodes
}

// isStorable reports whether a node has a row for each of the graph's, with the same meaning in any partition.
func (g *graph) isStorable(n *node) bool {
	return g.Of(n).Rows == g.nodes && (g.Of(n).Numbers == nil || g.isFold(n))
}

// reads yields the operands of a node on some edges, with the sides at which it looks each up. Between
// partitions there are no self-loops, so the rows that are joined to the edges for those are not read.
func (g *graph) reads(n *node, at Placement) iter.Seq2[*node, sides] {
	return func(yield func(*node, sides) bool) {
		for _, operand := range g.operands(n) {
			var named sides
			if at != Own && g.place(operand) == reach.Nodes {
				named = g.sidesOf(n)
				if operand != g.table(n) {
					continue
				}
			}
			if !yield(operand, named) {
				return
			}
		}
	}
}

// describe returns the shape of a node's rows.
func (g *graph) describe(n *node) *Value {
	count := n.Count()
	v := &Value{Type: n.Storage, IsShared: reach.OpenAxis(n) < 0}
	if !v.IsShared {
		count, _ = count.Over(g.Of(n).Rows.Size)
	}
	v.Width, _ = count.Constant()
	v.Bytes = v.Width * v.Type.Size()
	if n.Op == tensor.OpInput {
		v.Name = n.Name
	}
	v.Function = flow.Add
	if g.isJoint(n) {
		v.Function = n.Function
	}
	return v
}
