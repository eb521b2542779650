package autodiff

import (
	"context"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/trace"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// An Op is an operation of the user's, whose result has the dtype of its first
// input. Other inputs have that dtype too, or are not floats. Sessions may call
// its functions at the same time.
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
	// BackwardTangent writes to Call.Grads the change of what Backward writes, for the
	// inputs' changes and the same GradOutput. Without it, a Hessian product is an error.
	BackwardTangent func(*Call) error
	// Contiguous asks for contiguous inputs. The program copies views into buffers of its own.
	Contiguous bool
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
	// GradOutput and Grads are for Backward and BackwardTangent.
	GradOutput *ndarray.Array
	Grads      []*ndarray.Array
	// Tangents is for Tangent and BackwardTangent, and has the change of each input.
	Tangents []*ndarray.Array
}

// Apply adds the operation to a program.
func (op Op) Apply(inputs ...Value) Value {
	return record(func(s *Scope, in []*trace.Node) *trace.Node { return op.add(s, nil, in) }, inputs...)
}

// ApplyOn is [Op.Apply] for an operation that needs a graph.
func (op Op) ApplyOn(g Graph, inputs ...Value) Value {
	return recordOn(g, func(s *Scope, in []*trace.Node) *trace.Node { return op.add(s, &g.of, in) }, inputs...)
}

func (op Op) passes() [trace.NumPasses]func(*Call) error {
	return [...]func(*Call) error{op.Forward, op.Backward, op.Tangent, op.BackwardTangent}
}

func (op *Op) add(s *Scope, g *trace.Graph, inputs []*trace.Node) *trace.Node {
	d := &trace.Definition{Name: op.Name, Number: len(s.ops), Operands: len(inputs), Shape: op.Shape}
	d.Constant, d.Contiguous, s.ops = op.Constant, op.Contiguous, append(s.ops, op)
	for pass, f := range op.passes() {
		d.Has[pass] = f != nil
	}
	return s.trace.AddOn(g, trace.Custom{Definition: d}, inputs...)
}

func (s *site) custom(c trace.Custom) (step, error) {
	op, call := s.program.ops[c.Number], &Call{Threads: s.threads, Output: (*ndarray.Array)(s.out)}
	if s.node.Graph != nil {
		call.Graph = (*graph.Graph)(s.topology())
	}
	if _, known := s.ops[op]; !known && op.Bind != nil {
		bound, err := op.Bind(call.Graph)
		if err != nil {
			return nil, fault.Foreign(err)
		}
		s.ops[op] = bound
	}
	f := s.ops[op].passes()[c.Pass]
	if f == nil {
		f = op.passes()[c.Pass]
	}
	for _, grad := range s.results() {
		call.Output, call.Grads = nil, append(call.Grads, (*ndarray.Array)(grad))
	}
	frozen := make([]*ndarray.Array, len(s.in))
	return func() error {
		for i, in := range s.in {
			// Arrays are immutable to their users, so one that has moved gets a new header.
			if frozen[i] == nil || raw(frozen[i]).Base() != in.Base() {
				frozen[i] = (*ndarray.Array)(in.Frozen())
			}
		}
		call.Context, call.Inputs, call.Tangents = s.ctx, frozen[:c.Operands:c.Operands], nil
		if c.Pass&trace.Backward != 0 {
			call.GradOutput = frozen[c.Operands]
		}
		if c.Pass&trace.Tangent != 0 {
			call.Tangents = frozen[len(frozen)-c.Operands:]
		}
		return fault.Foreign(f(call))
	}, nil
}
