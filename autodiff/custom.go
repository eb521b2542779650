package autodiff

import (
	"context"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
	"github.com/edgewise/edgewise/internal/sys/fault"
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
	// Contiguous says that the functions need contiguous inputs. The program copies any other view.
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
func (op Op) Apply(inputs ...Value) Value { return apply(op.opaque().Op(), inputs...) }

// ApplyOn is [Op.Apply] for an operation that needs a graph.
func (op Op) ApplyOn(g Graph, inputs ...Value) Value { return applyOn(g, op.opaque().Op(), inputs...) }

func (op Op) passes() [symbolic.NumPasses]func(*Call) error {
	return [...]func(*Call) error{
		symbolic.Forward:         op.Forward,
		symbolic.Backward:        op.Backward,
		symbolic.Tangent:         op.Tangent,
		symbolic.BackwardTangent: op.BackwardTangent,
	}
}

func (op Op) opaque() *symbolic.Opaque {
	o := &symbolic.Opaque{Name: op.Name, Shape: op.Shape, IsConstant: op.Constant, Bind: op.bind}
	for pass, f := range op.passes() {
		o.Has[pass] = f != nil
	}
	return o
}

// bind returns the op's functions for one session and graph.
func (op Op) bind(g *topology.Graph) (passes symbolic.Passes, err error) {
	var bound Op
	if op.Bind != nil {
		if bound, err = op.Bind((*graph.Graph)(g)); err != nil {
			return passes, fault.Foreign(err)
		}
	}
	for pass, f := range bound.passes() {
		if f == nil {
			f = op.passes()[pass]
		}
		call := &Call{Graph: (*graph.Graph)(g)}
		var in, out []*ndarray.Array
		passes[pass] = func(a *symbolic.Arrays) error {
			in = appendArrays(in[:0], a.In)
			out = appendArrays(out[:0], a.Out)
			call.Context = a.Context
			call.Threads = a.Threads
			call.setArrays(symbolic.Pass(pass), in, out)
			return fault.Foreign(f(call))
		}
	}
	return passes, nil
}

func appendArrays(to []*ndarray.Array, arrays []*strided.Array) []*ndarray.Array {
	for _, a := range arrays {
		to = append(to, (*ndarray.Array)(a))
	}
	return to
}

// setArrays sorts what a pass reads and writes into the call's fields.
func (c *Call) setArrays(pass symbolic.Pass, in, out []*ndarray.Array) {
	operands := len(in)
	switch pass {
	case symbolic.Backward, symbolic.BackwardTangent:
		operands = len(out)
		c.Grads = out
		c.GradOutput = in[operands]
	case symbolic.Tangent:
		operands = len(in) / 2
		c.Output = out[0]
	default:
		c.Output = out[0]
	}
	c.Inputs = in[:operands:operands]
	if pass == symbolic.Tangent || pass == symbolic.BackwardTangent {
		c.Tangents = in[len(in)-operands:]
	}
}
