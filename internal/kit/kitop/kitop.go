// Package kitop makes a generated kernel an op of package autodiff. It is copied
// into users' trees and built against later releases, so it uses only public API.
package kitop

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/half"
	"github.com/edgewise/edgewise/internal/kit"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// op is a kernel and its gradient, which may be nil.
type op struct {
	forward, gradient *kit.Function
	parameters        []float64
}

// Apply adds the kernel to a program.
func Apply(forward, gradient *kit.Function, g autodiff.Graph, parameters []float64, operands ...autodiff.Value) autodiff.Value {
	return op{forward, gradient, parameters}.on(nil).ApplyOn(g, operands...)
}

func (o op) on(g *kit.Graph) autodiff.Op {
	bound := autodiff.Op{Name: o.forward.Name, Shape: o.shape, Bind: o.bind}
	bound.Forward = func(c *autodiff.Call) error {
		return o.run(o.forward, g, c, append([]*ndarray.Array{c.Output}, c.Inputs...))
	}
	if o.gradient != nil {
		bound.Backward = func(c *autodiff.Call) error {
			return o.run(o.gradient, g, c, slices.Concat(c.Grads, []*ndarray.Array{c.GradOutput}, c.Inputs))
		}
	}
	return bound
}

func (o op) bind(g *graph.Graph) (autodiff.Op, error) {
	src, dst := g.Edges()
	own, err := kit.NewBipartite(g.NumSrc(), g.NumDst(), src, dst)
	return o.on(own), err
}

// row returns the bounds of a vector operand's rows: (width) or (heads, width).
func (o op) row(operands []shape.Bounds) shape.Bounds {
	for i, bounds := range operands {
		if o.forward.Forms[0].Arrays[1+i].Shape == kit.Vector && len(bounds) > 1 {
			return bounds[1:]
		}
	}
	return shape.Bounds{shape.Fixed(1)}
}

func (o op) shape(operands []shape.Bounds, counts shape.Bounds) (shape.Bounds, error) {
	arrays, vector := o.forward.Forms[0].Arrays, o.row(operands)
	heads := vector[:len(vector)-1]
	bounds := func(rows abi.Target, s kit.Shape) shape.Bounds {
		if s == kit.Vector {
			return slices.Concat(counts[rows:rows+1], vector)
		}
		return slices.Concat(counts[rows:rows+1], heads, shape.Bounds{shape.Fixed(1)})
	}
	mayEqual := func(a, b shape.Dim) bool { return a.Min <= b.Max && b.Min <= a.Max }
	for i, got := range operands {
		a := arrays[1+i]
		want := bounds(a.Target, a.Shape)
		// A scalar may lack its last axis.
		if !slices.EqualFunc(got, want, mayEqual) && (a.Shape == kit.Vector || !slices.EqualFunc(got, want[:len(want)-1], mayEqual)) || len(heads) > 1 {
			return nil, fmt.Errorf("%s has shape %v, want %v, with at most one axis of heads", a.Name, got, want)
		}
	}
	return bounds(arrays[0].Target, arrays[0].Shape), nil
}

func (o op) run(f *kit.Function, g *kit.Graph, c *autodiff.Call, arrays []*ndarray.Array) error {
	var operands []shape.Bounds
	for _, in := range c.Inputs {
		operands = append(operands, in.Shape().Bounds())
	}
	row := append(shape.Shape{1}, o.row(operands).Largest()...)
	width, options := row[len(row)-1], []kit.Option{kit.Heads(row[len(row)-2]), kit.Threads(c.Threads), kit.Context(c.Context)}
	t := c.Inputs[0].DType()
	switch {
	case t > ndarray.BF16 || f.Store[t] == [2]*kit.Kernel{}:
		return fmt.Errorf("the operands are %v, for which no kernel was generated", t)
	case t == ndarray.F32:
		return withSlices[float32](arrays, nil, func(all [][]float32) error { return kit.Run(f, g, width, options, o.parameters, all...) })
	case t == ndarray.F64:
		return withSlices[float64](arrays, nil, func(all [][]float64) error { return kit.Run(f, g, width, options, o.parameters, all...) })
	case t == ndarray.F16:
		return withSlices[ndarray.Float16](arrays, nil, func(all [][]half.F16) error { return kit.Run(f, g, width, options, o.parameters, all...) })
	}
	return withSlices[ndarray.BFloat16](arrays, nil, func(all [][]half.BF16) error { return kit.Run(f, g, width, options, o.parameters, all...) })
}

// withSlices calls use with each array's elements, as the generated package's own type. Outputs are contiguous, and so are not copied.
func withSlices[From ndarray.Element, To kit.Element](arrays []*ndarray.Array, done [][]To, use func([][]To) error) error {
	switch {
	case len(arrays) == 0:
		return use(done)
	case arrays[0] == nil:
		return withSlices[From](arrays[1:], append(done, nil), use)
	}
	return ndarray.Read(arrays[0], func(elements []From) error {
		return withSlices[From](arrays[1:], append(done, unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements))), use)
	})
}
