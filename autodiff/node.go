package autodiff

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/abstract"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/shape"
)

// tensor is what is known of a value: its dtype and the bounds of its shape.
type tensor = abstract.Value

// operator is all that the four stages know about an operation.
type operator struct {
	name string
	// infer serves both for bounds, at Prepare, and for the shapes of a run.
	// The graph's bounds are its sources, destinations and edges.
	infer func(in []tensor, graph shape.Bounds) (tensor, error)

	// An operator computes, is a view of its first input, or has neither
	// function because something else fills its memory.
	bind func(*site) (func() error, error)
	view func(in *strided.Array, s *site) (offset int, strides []int)
	// keepsOrder marks a view that is contiguous if its input is.
	keepsOrder bool
	// modifies is how many of the first inputs the result may overwrite.
	modifies int
	// broadcasts marks an operator whose inputs stretch to its shape.
	broadcasts bool
	// sharesNodes marks an operator that needs its graph's destinations to be sources too.
	sharesNodes bool

	// The derivative rules take and return nil for zero. An operator without
	// one cannot be derived that way, unless it is constant.
	tangent  func(b *builder, n *node, tangents []*node) *node
	adjoint  func(b *builder, n, grad *node, wanted []bool) []*node
	constant bool
	// missing names the rule that an operator stands in for, because there is none.
	missing string
}

// node is one value of a program, in single-assignment form.
type node struct {
	id     int
	op     *operator
	inputs []*node
	// shapeOnly marks the inputs whose elements are not read. It may be nil.
	shapeOnly []bool
	graph     Graph
	// after is a node that must run first although its value is not read: one
	// that saves winners, or the one that writes this node among its results.
	after *node
	// results are the values that a node without one of its own writes. Some may be nil.
	results []*node

	// where is the user's file and line.
	where string
	tensor
	// settled is true if the node and all that it comes from have the same shapes in every run.
	settled bool
}

func (n *node) reads(input int) bool { return n.shapeOnly == nil || !n.shapeOnly[input] }

// root returns the node whose memory n is a view of.
func (n *node) root() *node {
	for n.op.view != nil {
		n = n.inputs[0]
	}
	return n
}

func (n *node) contiguous() bool {
	return n.op.view == nil || n.op.keepsOrder && n.inputs[0].contiguous()
}

func (n *node) rank() int { return len(n.Bounds) }

func (n *node) isFixed() bool {
	return !slices.ContainsFunc(n.Bounds, func(d shape.Dim) bool { return d.Min != d.Max })
}

// stretches reports whether n is repeated along an axis of the given bounds.
func (n *node) stretches(axis int, to shape.Bounds) bool {
	own := axis - len(to) + n.rank()
	return own < 0 || n.Bounds[own] == shape.Fixed(1) && to[axis] != shape.Fixed(1)
}

func (n *node) fills(to shape.Bounds) bool {
	for axis := range to {
		if n.stretches(axis, to) {
			return false
		}
	}
	return true
}

func (n *node) fail(err error) error { return fmt.Errorf("%s: %s: %w", n.where, n.op.name, err) }

// builder appends nodes to a program, and keeps the first error.
type builder struct {
	nodes  []*node
	graphs []shape.Bounds
	where  string
	// inferring is set once the traced nodes have their shapes. New nodes then get theirs at once.
	inferring bool
	err       error
}

func (b *builder) add(op *operator, inputs ...*node) *node {
	return b.insert(&node{op: op, inputs: inputs})
}

// addShaped is add for an operator that reads only the shapes of all inputs from the given one on.
func (b *builder) addShaped(op *operator, firstShape int, inputs ...*node) *node {
	shapeOnly := append(make([]bool, firstShape), slices.Repeat([]bool{true}, len(inputs)-firstShape)...)
	return b.insert(&node{op: op, inputs: inputs, shapeOnly: shapeOnly})
}

func (b *builder) insert(n *node) *node {
	n.id, n.where, n.inputs = len(b.nodes), b.where, slices.Clone(n.inputs)
	b.nodes = append(b.nodes, n)
	if b.inferring {
		b.infer(n)
	}
	return n
}

// addResults gives n a result shaped like each wanted input.
func (b *builder) addResults(n *node, wanted []bool) []*node {
	n.results = make([]*node, len(wanted))
	for i, want := range wanted {
		if want {
			n.results[i] = b.insert(&node{op: result, inputs: n.inputs[i : i+1], shapeOnly: []bool{true}, after: n})
		}
	}
	return n.results
}

func (b *builder) note(err error) {
	if b.err == nil {
		b.err = err
	}
}

func likeFirst(in []tensor, _ shape.Bounds) (tensor, error) { return in[0], nil }

func likeSecond(in []tensor, _ shape.Bounds) (tensor, error) { return in[1], nil }

var (
	// argument and external are memory that the caller provides. An external is shaped like its input.
	argument = &operator{name: "argument"}
	external = &operator{name: "shadow", infer: likeFirst}
	result   = &operator{name: "result", infer: likeFirst}
)

func (n *node) isExternal() bool { return n.op == argument || n.op == external }
