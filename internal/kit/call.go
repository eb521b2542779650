package kit

import (
	"context"
	"errors"
	"math"
	"os"
	"unsafe"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/half"
	"github.com/edgewise/edgewise/internal/sched"
	"github.com/edgewise/edgewise/internal/topology"
)

// UseVector chooses the assembly. EDGEWISE_ISA=generic forces the portable kernels.
var UseVector = hasVectorUnit() && os.Getenv("EDGEWISE_ISA") != "generic"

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

// call is one call of a function.
type call struct {
	function   *Function
	form       *Form
	graph      *topology.Graph
	data       dtype.Type
	width      int
	options    settings
	parameters []float64
	buffers    []buffer
	borrowed   []*[]uint64
	team       sched.Team
}

// Run checks a function's arguments, and makes the passes that its outputs need.
func Run[T Element](f *Function, g *Graph, width int, options []Option, parameters []float64, slices ...[]T) error {
	c := &call{function: f, graph: g.topology(), data: TypeOf[T](), width: width, parameters: parameters}
	c.options = settings{ctx: context.Background(), threads: 1, heads: 1}
	for _, o := range options {
		if o.set != nil {
			o.set(&c.options)
		}
	}
	for _, slice := range slices {
		b := buffer{base: unsafe.Pointer(unsafe.SliceData(slice)), length: len(slice)}
		if slice == nil {
			b.length = -1
		}
		c.buffers = append(c.buffers, b)
	}
	if err := c.check(g); err != nil {
		return errors.New(f.Name + ": " + err.Error())
	}
	defer c.recycle()
	for _, p := range c.neededPasses() {
		if err := c.sweep(p); err != nil {
			return err
		}
	}
	return nil
}

// neededPasses also provides the arrays that those use.
func (c *call) neededPasses() (passes []*Pass) {
	needed := make([]bool, len(c.form.Arrays))
	for i, b := range c.buffers {
		needed[i] = c.form.Arrays[i].Kind != Input && b.rows*b.width > 0
	}
	for i := len(c.form.Passes) - 1; i >= 0; i-- {
		p := &c.form.Passes[i]
		if p.Shortcut != nil && c.buffers[p.Shortcut.Variants[0].In[0]].rows > 0 && c.data == c.data.Wide() && !c.options.accumulate {
			p = p.Shortcut
		}
		if needed[p.Out[0]] || needed[p.Out[len(p.Out)-1]] {
			passes = append([]*Pass{p}, passes...)
			for _, array := range p.Variants[0].In {
				needed[array] = true
			}
			needed[p.Out[0]], needed[p.Out[len(p.Out)-1]] = true, true
		}
	}
	parameters := c.parameters
	for i := len(c.buffers); i < len(needed); i++ {
		var b buffer
		switch a := c.form.Arrays[i]; {
		case a.Kind == Parameter:
			b, parameters = c.constant(parameters[0]), parameters[1:]
		case needed[i]:
			b = c.provide(a)
		}
		c.buffers = append(c.buffers, b)
	}
	return passes
}

func (c *call) rowWidth(s Shape) int {
	return [...]int{c.options.heads * c.width, c.options.heads, 1, 0}[s]
}

func (c *call) provide(a Array) buffer {
	if a.Kind == Temperature {
		return c.constant(1 / math.Sqrt(float64(max(c.width, 1))))
	}
	// Ranks are as wide as the floats beside them.
	b := c.borrow(c.graph.Count(a.Target), c.rowWidth(a.Shape))
	if a.Kind != InverseDegree && a.Kind != Rank {
		return b
	}
	incoming := c.graph.By(abi.Dst)
	for v := range incoming.Rows {
		first, degree := incoming.Offset(v), incoming.Degree(v)
		if a.Kind == InverseDegree {
			c.setFloat(b.row(v), 1/float64(max(degree, 1)))
			continue
		}
		for rank := range degree {
			if at := b.row(incoming.Order.Map(first + rank)); c.data == dtype.F64 {
				*(*int64)(at) = int64(rank)
			} else {
				*(*int32)(at) = int32(rank)
			}
		}
	}
	return b
}

func (c *call) constant(value float64) buffer {
	b := newBuffer(c.data.Wide(), 1, 1)
	c.setFloat(b.base, value)
	b.stride = 0
	return b
}

func (c *call) setFloat(at unsafe.Pointer, value float64) {
	if c.data == dtype.F64 {
		*(*float64)(at) = value
	} else {
		*(*float32)(at) = float32(value)
	}
}
