package autodiff

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/abstract"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// An Op is an operation of the user's, whose result has the dtype of its first
// input. Other inputs have that dtype too, or are not floats. Sessions may call
// its functions at the same time. It has no second derivative.
type Op struct {
	Name string
	// Shape returns the bounds of the result, given those of the inputs and,
	// with [Op.ApplyOn], of the graph's sources, destinations and edges. For fixed
	// bounds it must return fixed ones. If it is nil, the result is like the first input.
	Shape func(inputs []shape.Bounds, graph shape.Bounds) (shape.Bounds, error)
	// Forward writes Call.Output.
	Forward func(*Call) error
	// Backward writes each of Call.Grads that is not nil. Without it, reverse mode is an error.
	Backward func(*Call) error
	// Tangent writes the change of the result to Call.Output. Without it, forward mode is an error.
	Tangent func(*Call) error
	// Constant declares that no derivative flows through the op.
	Constant bool
	// Bind, if set, is called whenever a session meets another graph or shape, and
	// returns functions for the session to use in place of those above. They can
	// keep what they have worked out from the graph.
	Bind func(*graph.Graph) (Op, error)
}

// A Call holds the arrays for one of an [Op]'s functions, which must not keep
// them. Inputs may be views, and outputs are contiguous and hold rubbish.
type Call struct {
	Context context.Context
	Threads int
	Graph   *graph.Graph
	Inputs  []*ndarray.Array
	Output  *ndarray.Array
	// GradOutput and Grads are for Backward.
	GradOutput *ndarray.Array
	Grads      []*ndarray.Array
	// Tangents is for Tangent, and has the change of each input.
	Tangents []*ndarray.Array
}

// Apply adds the operation to a program.
func (op Op) Apply(inputs ...Value) Value {
	return record(func(s *Scope, in []*node) *node { return op.add(s, Graph{}, in) }, inputs...)
}

// ApplyOn is [Op.Apply] for an operation that needs a graph.
func (op Op) ApplyOn(g Graph, inputs ...Value) Value {
	return recordOn(g, func(s *Scope, in []*node) *node { return op.add(s, g, in) }, inputs...)
}

func (op *Op) add(s *Scope, g Graph, inputs []*node) *node {
	count := len(inputs)
	infer := func(in []tensor, graph shape.Bounds) (tensor, error) { return op.infer(in[:count], graph) }
	forward := &operator{name: op.Name, infer: infer, constant: op.Constant, bind: op.bindCall(count, func(o Op) callFunc { return o.Forward })}
	if op.Backward != nil {
		forward.adjoint = func(b *builder, n, grad *node, wanted []bool) []*node {
			backward := &operator{name: "gradient of " + op.Name, infer: likeFirst, bind: op.bindCall(count, func(o Op) callFunc { return o.Backward })}
			return b.addResults(b.insert(&node{op: backward, graph: g, inputs: append(slices.Clone(n.inputs), grad)}), wanted)
		}
	}
	if op.Tangent != nil {
		forward.tangent = func(b *builder, n *node, t []*node) *node {
			for i, in := range n.inputs {
				t[i] = b.orZeros(t[i], in)
			}
			tangent := &operator{name: "tangent of " + op.Name, infer: infer, bind: op.bindCall(count, func(o Op) callFunc { return o.Tangent })}
			return b.insert(&node{op: tangent, graph: g, inputs: slices.Concat(n.inputs, t)})
		}
	}
	return s.insert(&node{op: forward, graph: g, inputs: inputs})
}

func (op Op) infer(in []tensor, graph shape.Bounds) (tensor, error) {
	if op.Forward == nil {
		return tensor{}, errors.New("the op has no Forward")
	}
	if slices.ContainsFunc(in, func(t tensor) bool { return t.Type.IsFloat() && t.Type != in[0].Type }) {
		return tensor{}, fmt.Errorf("the inputs are %v, want all floats to have the type of the first input", abstract.Sequence(in...))
	}
	if op.Shape == nil {
		return in[0], nil
	}
	var inputs []shape.Bounds
	for _, t := range in {
		inputs = append(inputs, slices.Clone(t.Bounds))
	}
	bounds, err := op.Shape(inputs, graph)
	if err == nil {
		bounds, err = shape.Join(bounds, bounds) // This checks and copies them.
	}
	return withBounds(in[0], bounds), err
}

type callFunc = func(*Call) error

func (op *Op) bindCall(count int, pick func(Op) callFunc) func(*site) (func() error, error) {
	return func(s *site) (func() error, error) {
		call, frozen := &Call{Threads: s.threads, Output: (*ndarray.Array)(s.out)}, make([]*ndarray.Array, len(s.in))
		if s.node.graph.scope != nil {
			call.Graph = (*graph.Graph)(s.topology())
		}
		if _, known := s.ops[op]; !known && op.Bind != nil {
			bound, err := op.Bind(call.Graph)
			if err != nil {
				return nil, err
			}
			s.ops[op] = bound
		}
		f := pick(s.ops[op])
		if f == nil {
			f = pick(*op)
		}
		for _, grad := range s.results() {
			call.Grads = append(call.Grads, (*ndarray.Array)(grad))
		}
		return func() error {
			for i, in := range s.in {
				// Arrays are immutable to their users, so one that has moved gets a new header.
				if frozen[i] == nil || raw(frozen[i]).Base() != in.Base() {
					frozen[i] = (*ndarray.Array)(in.Frozen())
				}
			}
			call.Context, call.Inputs, call.Tangents = s.ctx, frozen[:count:count], frozen[count:]
			if call.Grads != nil {
				call.Output, call.GradOutput, call.Tangents = nil, frozen[count], nil
			}
			return f(call)
		}, nil
	}
}
