// Package trace holds a differentiable program as data: nodes whose ops are plain
// structs, which a pass matches with a type switch. It infers their shapes, derives
// them and plans their buffers. It runs nothing, and so links no kernel.
package trace

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/trace/abstract"
	"github.com/edgewise/edgewise/shape"
)

// Tensor is what is known of a value: its dtype and the bounds of its shape.
type Tensor = abstract.Value

// Op is what a node computes.
type Op interface {
	fmt.Stringer
	// infer serves both for bounds and for the shapes of a run. The graph's are its sources, destinations and edges.
	infer(in []Tensor, graph shape.Bounds) (Tensor, error)
}

// Node is one value of a program, in single-assignment form.
type Node struct {
	ID     int
	Op     Op
	Inputs []*Node
	// Graph is nil unless the op needs one.
	Graph *Graph
	// After is a node that must run first although its value is not read: one
	// that saves winners, or the one that writes this node among its results.
	After *Node
	// Results are the values that a node without one of its own writes. Some may be nil.
	Results []*Node

	// Where is the user's file and line.
	Where string
	Tensor
	// Settled is true if the node and all that it comes from have the same shapes in every run.
	Settled bool

	// shapeOnly marks the inputs whose elements are not read. It may be nil.
	shapeOnly []bool
}

type (
	// Argument is an array of the caller's.
	Argument struct{ likeFirst }
	// Shadow is one too, and is shaped like its input.
	Shadow struct{ likeFirst }
	// Result is one of the Results of the node that it comes after.
	Result struct{ likeFirst }
	// missing stands for a tangent that has no rule. It is an error only if it is needed.
	missing struct {
		likeFirst
		Of Op
	}
)

func (Argument) String() string  { return "argument" }
func (Shadow) String() string    { return "shadow" }
func (Result) String() string    { return "result" }
func (m missing) String() string { return m.Of.String() }

// IsExternal reports whether the caller provides n's memory.
func (n *Node) IsExternal() bool { return is[Argument](n) || is[Shadow](n) }

func is[T Op](n *Node) bool {
	_, matches := n.Op.(T)
	return matches
}

// IsView reports whether n lies in the memory of its first input.
func (n *Node) IsView() bool { return is[View](n) }

// Reads reports whether the elements of an input matter, and not only its shape.
func (n *Node) Reads(input int) bool { return n.shapeOnly == nil || !n.shapeOnly[input] }

// Root returns the node whose memory n is a view of.
func (n *Node) Root() *Node {
	for n.IsView() {
		n = n.Inputs[0]
	}
	return n
}

// Fail adds the user's line and the op to an error.
func (n *Node) Fail(err error) error { return fmt.Errorf("%s: %v: %w", n.Where, n.Op, err) }

func (n *Node) isContiguous() bool {
	return !n.IsView() || (needsContiguous(n.Op) || is[DstRows](n)) && n.Inputs[0].isContiguous()
}

func (n *Node) rank() int { return len(n.Bounds) }

// stretches reports whether n is repeated along an axis of the given bounds.
func (n *Node) stretches(axis int, to shape.Bounds) bool {
	own := axis - len(to) + n.rank()
	return own < 0 || n.Bounds[own] == shape.Fixed(1) && to[axis] != shape.Fixed(1)
}

func (n *Node) fills(to shape.Bounds) bool {
	for axis := range to {
		if n.stretches(axis, to) {
			return false
		}
	}
	return true
}

// Builder appends nodes to a program, and keeps the first error.
type Builder struct {
	Nodes []*Node
	// Graphs holds the bounds of each argument that is one.
	Graphs []shape.Bounds
	// Where goes into new nodes.
	Where string
	// Inferring is set once the traced nodes have their shapes. New nodes then get theirs at once.
	Inferring bool
	Err       error
}

// Note keeps the error, unless there is an earlier one.
func (b *Builder) Note(err error) { b.Err = cmp.Or(b.Err, err) }

// Insert appends a node, after a copy of each input that it needs to be contiguous and that is not.
func (b *Builder) Insert(n *Node) *Node {
	n.Inputs = slices.Clone(n.Inputs)
	for i, in := range n.Inputs {
		if n.Reads(i) && needsContiguous(n.Op) && !in.isContiguous() {
			n.Inputs[i] = b.Add(Copy{}, in)
		}
	}
	n.ID, n.Where, b.Nodes = len(b.Nodes), b.Where, append(b.Nodes, n)
	if b.Inferring {
		b.infer(n)
	}
	return n
}

// Add appends a node that needs no graph.
func (b *Builder) Add(op Op, inputs ...*Node) *Node { return b.add(nil, op, len(inputs), inputs) }

// AddOn is Add for an op on a graph, which may be nil.
func (b *Builder) AddOn(g *Graph, op Op, inputs ...*Node) *Node {
	return b.add(g, op, len(inputs), inputs)
}

// AddShaped is Add for an op that reads only the shapes of all inputs from the given one on.
func (b *Builder) AddShaped(op Op, firstShape int, inputs ...*Node) *Node {
	return b.add(nil, op, firstShape, inputs)
}

func (b *Builder) add(g *Graph, op Op, firstShape int, inputs []*Node) *Node {
	n := &Node{Op: op, Graph: g, Inputs: inputs, shapeOnly: make([]bool, len(inputs))}
	for i := firstShape; i < len(inputs); i++ {
		n.shapeOnly[i] = true
	}
	return b.Insert(n)
}

// addResults gives n a result shaped like each wanted input.
func (b *Builder) addResults(n *Node, wanted []bool) []*Node {
	n.Results = make([]*Node, len(wanted))
	for i, want := range wanted {
		if want {
			n.Results[i] = b.Insert(&Node{Op: Result{}, Inputs: n.Inputs[i : i+1], shapeOnly: []bool{true}, After: n})
		}
	}
	return n.Results
}

// needsContiguous reports whether the op takes its inputs' elements to lie in order.
func needsContiguous(op Op) bool {
	switch op := op.(type) {
	case Reshape, ExpandDims, Squeeze, Gather, Scatter:
		return true
	case Custom:
		return op.Contiguous
	}
	return false
}
