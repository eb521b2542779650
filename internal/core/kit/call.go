package kit

import (
	"context"
	"errors"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/half"
	"github.com/edgewise/edgewise/internal/core/program"
)

// Element is a type that kernels take.
type Element interface{ ~float32 | ~float64 | ~uint16 }

// TypeOf returns the dtype of T.
func TypeOf[T Element]() dtype.Type {
	switch any(T(0)).(type) {
	case float32:
		return dtype.F32
	case float64:
		return dtype.F64
	case half.F16:
		return dtype.F16
	}
	return dtype.BF16
}

// call is one call of a function, or of its gradient. It stays on the stack.
type call struct {
	function *Function
	graph    *Graph
	key      key
	ctx      context.Context
	adds     bool
	// The slices are the gradients, if any, then the results or their gradients, and then the operands.
	slices                             [mostSlices]slice
	gradients, results, count, strides int
	isTable                            [mostTargets]bool
}

// slice is an argument. Its length is -1 if it is nil, and its stride 0 if it has no gaps.
type slice struct {
	base                        unsafe.Pointer
	length, stride, rows, width int
}

// Run checks the arguments of a function, or if they start with gradients those of its gradient, and calls it.
func Run[T Element](f *Function, g *Graph, width int, options []Option, parameters []float64, slices ...[]T) error {
	c := newCall(f, g, options, slices)
	c.key.layout.Widths[0] = width
	if err := c.check(); err != nil {
		return c.blame(err)
	}
	p := g.takePlan(&c.key)
	if p == nil {
		p = c.newPlan(f.Describe(c.key.form, c.key.layout), c.host())
	}
	return c.run(p, parameters)
}

func newCall[T Element](f *Function, g *Graph, options []Option, slices [][]T) call {
	c := call{function: f, graph: g, ctx: context.Background(), count: len(slices), strides: -1}
	c.results = len(f.Forms[0].Results)
	c.key = key{layout: Layout{Type: TypeOf[T](), Heads: 1}, threads: 1, isa: ISA}
	c.gradients = len(slices) - c.results - len(f.Forms[0].Operands)
	for i, s := range slices {
		c.slices[i] = slice{base: unsafe.Pointer(unsafe.SliceData(s)), length: len(s)}
		if s == nil {
			c.slices[i] = slice{base: unsafe.Pointer(f), length: -1} // Even an empty row needs an address.
		}
	}
	for i := range options {
		c.apply(&options[i])
	}
	return c
}

func (c *call) blame(err error) error {
	if c.gradients > 0 {
		return errors.New(c.function.Name + "Grad: " + err.Error())
	}
	return errors.New(c.function.Name + ": " + err.Error())
}

func (c *call) run(p *plan, parameters []float64) error {
	defer c.graph.returnPlan(p)
	x := p.exec
	defer x.Release()
	bind := func(values []*program.Value, first int) {
		for i, v := range values {
			s := &c.slices[first+i]
			x.Buffer(v).Bind(s.base, s.stride*v.Type.Size())
		}
	}
	for i, v := range p.arrays.Parameters {
		x.Buffer(v).SetFloat(0, parameters[i])
	}
	bind(p.arrays.Operands, c.gradients+c.results)
	if c.gradients == 0 {
		bind(p.arrays.Results, 0)
		return x.Forward(c.ctx, c.adds)
	}
	bind(p.arrays.GradResults, c.gradients)
	bind(p.arrays.Changes, 0)
	for i, s := range c.slices[:c.gradients] {
		p.wanted[i] = s.rows*s.width > 0
	}
	return x.Backward(c.ctx, p.wanted[:len(p.arrays.Changes)], c.adds)
}
