package model

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/exported"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// Apply adds the model's first output to a program, whose parameters then include those of the [Model.Store].
// Reverse mode gives the gradients of those, and of each float [Value]. An [Array] or a [Graph] is a constant.
//
// The output must be floats, and its shape must follow from those of the inputs.
func (m *Model) Apply(s *autodiff.Scope, inputs ...Input) autodiff.Value {
	if !m.valid() {
		s.Fail(errNoModel)
		return autodiff.Value{}
	}
	a := &application{compiled: m.compiled}
	for _, i := range m.parameters() {
		a.values, a.operands = append(a.values, s.Param(m.weights[i])), append(a.operands, m.graph.Weights[i].Node)
	}
	if err := a.sort(inputs); err != nil {
		s.Fail(fault.Errorf("model: %w", err))
		return autodiff.Value{}
	}
	op := autodiff.Op{Name: "model", Shape: a.shape, Contiguous: true}
	op.Forward, op.Backward = a.bind()
	op.Bind = func(*graph.Graph) (own autodiff.Op, _ error) {
		own.Forward, own.Backward = a.bind()
		return own, nil
	}
	if a.edgeList == nil {
		return op.Apply(a.values...)
	}
	return op.ApplyOn(*a.edgeList.scopeGraph, a.values...)
}

// application is one call of Apply.
type application struct {
	*compiled
	// values holds the op's inputs, the floats first, and operands the node of each.
	values    []autodiff.Value
	operands  []*tensor.Node
	constants []Input
	edgeList  *Input
}

func (a *application) sort(inputs []Input) error {
	for i, in := range inputs {
		port, err := a.argument(inputs[:i+1])
		switch {
		case err != nil:
			return err
		case in.scopeGraph != nil && a.edgeList != nil:
			return errors.New("a call takes one GraphValue; give the other edge lists as a Graph or a Value")
		case in.scopeGraph != nil:
			a.edgeList = &in
		case in.value == nil:
			a.constants = append(a.constants, in)
		case port.Node.IsInteger():
			a.values, a.operands = append(a.values, *in.value), append(a.operands, port.Node)
		default:
			a.values, a.operands = slices.Insert(a.values, 0, *in.value), slices.Insert(a.operands, 0, port.Node)
		}
	}
	if len(a.operands) == 0 || a.operands[0].IsInteger() || a.graph.Results[0].Node.IsInteger() {
		return errors.New("Apply needs a parameter or a Value of floats, and an output of floats") //nolint:staticcheck // It is a name.
	}
	return nil
}

// shape finds the bounds of each symbol, and from those the output's.
func (a *application) shape(inputs []shape.Bounds, edges shape.Bounds) (out shape.Bounds, err error) {
	symbols := map[*tensor.Node]shape.Dim{}
	meet := func(n *tensor.Node, bounds shape.Bounds) {
		for axis := range min(n.Rank(), len(bounds)) {
			for _, symbol := range n.Dims[axis].Atoms() {
				symbols[symbol] = bounds[axis]
			}
		}
	}
	for _, in := range a.constants {
		if port, _ := a.argument([]Input{in}); in.graph != nil {
			meet(port.Node, shape.Shape{2, in.graph.NumEdges()}.Bounds())
		} else {
			meet(port.Node, in.array.Shape().Bounds())
		}
	}
	if a.edgeList != nil {
		port, _ := a.argument([]Input{*a.edgeList})
		meet(port.Node, shape.Bounds{shape.Fixed(2), edges[2]})
	}
	for i, n := range a.operands {
		meet(n, inputs[i])
	}
	for _, size := range a.graph.Results[0].Node.Dims {
		var least, most float64
		for _, t := range size {
			ends := [...]float64{float64(t.Factor), float64(t.Factor)}
			for _, atom := range t.Of {
				bounds, isKnown := symbols[atom]
				if !isKnown {
					return nil, errors.New("the shape of the model's output depends on its data, or on an input that is missing")
				}
				ends[0], ends[1] = ends[0]*float64(bounds.Min), ends[1]*float64(bounds.Max)
			}
			least, most = least+min(ends[0], ends[1]), most+max(ends[0], ends[1])
		}
		out = append(out, shape.Dim{Min: int(min(max(least, 0), math.MaxInt/2)), Max: int(min(max(most, 0), math.MaxInt/2))})
	}
	return out, nil
}

// bind returns the op's functions for one session, which may call them for one set of wanted gradients after another.
func (a *application) bind() (forward, backward func(*autodiff.Call) error) {
	var (
		extras []extra
		inputs []Input
		leaves []*tensor.Node
		g      *exported.Gradient
	)
	ahead, back := &pass{compiled: a.compiled, program: a.forward}, new(pass)
	run := func(p *pass, c *autodiff.Call, seed ...extra) error {
		extras, inputs = append(extras[:0], seed...), append(inputs[:0], a.constants...)
		for i, n := range a.operands {
			extras = append(extras, extra{n.Position, c.Inputs[i]})
		}
		if a.edgeList != nil {
			inputs = append(inputs, Graph(a.edgeList.name, c.Graph))
		}
		return p.run(c.Context, c.Threads, inputs, extras)
	}
	forward = func(c *autodiff.Call) error {
		if err := run(ahead, c); err != nil {
			return err
		}
		return deliver(c.Output, ahead.outputs[0])
	}
	backward = func(c *autodiff.Call) (err error) {
		leaves = leaves[:0]
		for i, grad := range c.Grads {
			if grad != nil {
				leaves = append(leaves, a.operands[i])
			}
		}
		if g == nil || !slices.Equal(g.Leaves, leaves) {
			isSeeded := append([]bool{true}, make([]bool, len(a.graph.Results)-1)...)
			if g, err = a.differentiate(isSeeded, slices.Clone(leaves)); err != nil {
				return err
			}
			back = &pass{compiled: a.compiled, program: g.Program}
		}
		err = run(back, c, extra{g.Seeds[0], c.GradOutput})
		for i := 0; i < len(leaves) && err == nil; i++ {
			err = deliver(c.Grads[slices.Index(a.operands, leaves[i])], back.outputs[i])
		}
		return err
	}
	return forward, backward
}

func deliver(to, from *ndarray.Array) error {
	if a, b := (*strided.Array)(to), (*strided.Array)(from); a.Type() == b.Type() && slices.Equal(a.Dims(), b.Dims()) {
		copy(a.Bytes(), b.Bytes())
		return nil
	}
	return fmt.Errorf("the model gives %v%v where the program has %v%v", from.DType(), from.Shape(), to.DType(), to.Shape())
}
