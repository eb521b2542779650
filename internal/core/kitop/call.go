package kitop

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/half"
	"github.com/edgewise/edgewise/internal/core/kit"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// pass returns the function that calls a marked function, or its gradient.
// It serves one session, for one set of shapes.
func (o op) pass(s *kit.Marked, g *kit.Graph) func(*autodiff.Call) error {
	var run func(*autodiff.Call) error
	return func(c *autodiff.Call) error {
		switch t := c.Inputs[0].DType(); {
		case run != nil:
		case t > ndarray.BF16 || s.Function.Helpers[abi.Store][0].Family[t] == [2]*abi.Kernel{}:
			return fmt.Errorf("the operands are %v, for which no kernel was generated", t)
		case t == ndarray.F32:
			run = newCall[float32, float32](o, s, g, c).run
		case t == ndarray.F64:
			run = newCall[float64, float64](o, s, g, c).run
		case t == ndarray.F16:
			run = newCall[ndarray.Float16, half.F16](o, s, g, c).run
		default:
			run = newCall[ndarray.BFloat16, half.BF16](o, s, g, c).run
		}
		return run(c)
	}
}

// call passes arrays of From on as slices of the generated package's own type.
type call[From ndarray.Element, To kit.Element] struct {
	op
	marked  *kit.Marked
	graph   *kit.Graph
	heads   int
	options [3]kit.Option
	// arrays holds the floats and then the indices.
	// read counts the arrays that are held already, and output is the place of the results.
	arrays               []*ndarray.Array
	floats, read, output int
	slices               [][]To
	lookups              []kit.Lookup
	// These are methods, made into values once.
	take       func([]From) error
	takeNarrow func([]int32) error
	takeWide   func([]int64) error
}

func newCall[From ndarray.Element, To kit.Element](
	o op, s *kit.Marked, g *kit.Graph, c *autodiff.Call,
) *call[From, To] {
	inputs := make([]shape.Bounds, len(c.Inputs))
	for i, in := range c.Inputs {
		for _, length := range in.Shape() {
			inputs[i] = append(inputs[i], shape.Fixed(length))
		}
	}
	k := &call[From, To]{op: o, marked: s, graph: g, heads: 1}
	sizes := o.measure(inputs)
	for _, heads := range sizes.heads {
		k.heads = heads.Min
	}
	k.widths = nil
	for _, width := range sizes.widths[:len(o.widths)] {
		k.widths = append(k.widths, width.Min)
	}
	k.take = k.hold
	k.takeNarrow = func(rows []int32) error { return k.holdLookup(kit.NewLookup(rows)) }
	k.takeWide = func(rows []int64) error { return k.holdLookup(kit.NewLookup(rows)) }
	return k
}

func (k *call[From, To]) run(c *autodiff.Call) error {
	operands := len(k.form().Operands)
	changes := c.Tangents[:min(len(c.Tangents), operands)]
	k.arrays = append(k.arrays[:0], c.Output)
	k.slices = k.slices[:0]
	k.lookups = k.lookups[:0]
	k.read = 0
	if c.Grads != nil {
		k.arrays = append(k.arrays[:0], c.Grads[:operands]...)
		for range changes {
			k.arrays = append(k.arrays, nil)
		}
		k.arrays = append(k.arrays, c.GradOutput)
	}
	k.output = len(k.arrays) - 1
	k.arrays = append(append(k.arrays, c.Inputs[:operands]...), changes...)
	k.floats = len(k.arrays)
	k.arrays = append(k.arrays, c.Inputs[operands:]...)
	k.options = [...]kit.Option{kit.Heads(k.heads), kit.Threads(c.Threads), kit.Context(c.Context)}
	return k.readNext()
}

// readNext runs the kernel once it is within a Read of each array. They are contiguous, and so are not copied.
func (k *call[From, To]) readNext() error {
	if k.read == len(k.arrays) {
		return kit.RunMarked(k.marked, k.graph, k.widths, k.lookups, k.options[:], k.parameters, k.slices...)
	}
	next := k.arrays[k.read]
	k.read++
	switch {
	case next == nil:
		return k.hold(nil)
	case k.read <= k.floats:
		return ndarray.Read(next, k.take)
	case next.DType() == ndarray.I32:
		return ndarray.Read(next, k.takeNarrow)
	case next.DType() == ndarray.I64:
		return ndarray.Read(next, k.takeWide)
	}
	return errors.New("a table's index must be int32 or int64")
}

func (k *call[From, To]) hold(elements []From) error {
	all := unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements))
	parts := 1
	if k.read-1 == k.output {
		parts = len(k.form().Results)
	}
	for i := range parts {
		k.slices = append(k.slices, all[i*len(all)/parts:(i+1)*len(all)/parts])
	}
	return k.readNext()
}

func (k *call[From, To]) holdLookup(l kit.Lookup) error {
	k.lookups = append(k.lookups, l)
	return k.readNext()
}
