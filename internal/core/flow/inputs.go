package flow

import (
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// given is what the runner knows of an input beyond its array.
type given struct {
	isSet, isConstant bool
	// isSettled is true of a constant whose shape has passed its check, and has no open axis.
	isSettled bool
	givenGraph
	// twin has the edges of a small graph, and sorts them in memory that lasts from one graph to the next.
	twin topology.Graph
	// A symbol has the length of this axis of this input.
	input, axis int
}

// SetFloats lends the next run a contiguous array of the input's type.
func (r *Runner) SetFloats(input int, base unsafe.Pointer, dims []int) {
	a := &r.arrays[input]
	a.base = base
	r.given[input].isSet = true
	if r.shape(a, dims) == 0 {
		a.base = unsafe.Pointer(&nothing)
	}
}

// nothing is the address of an empty input.
var nothing [abi.Line]byte

func (r *Runner) shape(a *array, dims []int) (count int) {
	a.dims = append(a.dims[:0], dims...)
	a.count = 1
	for _, n := range dims {
		a.count = r.times(a.count, n)
	}
	return a.count
}

// SetIntegers copies them, unless they are those of the run before.
func SetIntegers[I index.Int](r *Runner, input int, values []I, dims []int) {
	same := func(old int64, value I) bool { return old == int64(value) }
	a := &r.arrays[input]
	r.given[input].isSet = true
	hasIntegers := a.base != nil && r.given[input].graph == nil
	if hasIntegers && slices.Equal(a.dims, dims) && slices.EqualFunc(whole[int64](r, input), values, same) {
		return
	}
	own := r.change(input, dims)
	widen(own, values[:len(own)])
	if r.code.checkRange != nil {
		r.code.checkRange(r, input)
	}
}

// checkInputType refuses the integers that an input's own type does not hold.
func (r *Runner) checkInputType(input int) {
	in := &r.program.Inputs[input]
	if err := CheckType(in.Name, whole[int64](r, input), in.Type); err != nil {
		r.fail(err)
		r.arrays[input].base = nil
		r.arrays[input].count = 0
	}
}

// SetElements is SetFloats or SetIntegers, for the bytes of elements that have the type of the input's array.
func (r *Runner) SetElements(input int, elements []byte, dims []int) {
	base := unsafe.Pointer(unsafe.SliceData(elements))
	if t := r.elementType(input); t.IsFloat() {
		r.SetFloats(input, base, dims)
	} else {
		SetIntegers(r, input, unsafe.Slice((*int64)(base), len(elements)/t.Size()), dims)
	}
}

func widen[I index.Int](to []int64, from []I) {
	to = to[:len(from)]
	for i, x := range from {
		to[i] = int64(x)
	}
}

func (r *Runner) change(input int, dims []int) []int64 {
	r.stale |= ChangeOf(input)
	r.given[input].givenGraph = givenGraph{}
	r.shape(&r.arrays[input], dims)
	r.reserve(input)
	if r.err != nil {
		r.arrays[input].base = nil // Nothing may take it for the input of the run before.
	}
	return whole[int64](r, input)
}

// Release forgets the caller's memory, and any error. Each run ends with it.
func (r *Runner) Release() {
	r.err = nil
	for _, out := range r.program.Outputs {
		if a := &r.arrays[out]; a.isLent {
			a.base = nil
		}
	}
	for i := range r.given {
		if r.given[i].isConstant {
			continue
		}
		r.given[i].isSet = false
		if r.elementType(i).IsFloat() {
			r.arrays[i].base = nil
			r.arrays[i].count = 0
		}
	}
}

// measureInputs checks their shapes, and sets the symbols.
func (r *Runner) measureInputs() {
	for i := 0; i < len(r.given) && r.err == nil; i++ {
		switch in := &r.program.Inputs[i]; {
		case r.given[i].isSettled || in.IsSymbol || in.IsSeed:
		case !r.given[i].isSet:
			r.fail(in.Missing())
		default:
			r.fail(in.CheckShape(r.arrays[i].dims))
			r.setSymbols(i)
			isFixed := slices.Equal(in.Dims, r.arrays[i].dims)
			r.given[i].isSettled = r.given[i].isConstant && isFixed
		}
	}
}

func (r *Runner) setSymbols(input int) {
	inputs := r.program.Inputs
	dims := r.arrays[input].dims
	for axis, n := range inputs[input].Dims {
		if n >= 0 || r.err != nil {
			continue
		}
		symbol := &r.given[^n]
		if !symbol.isSet {
			SetIntegers(r, ^n, dims[axis:axis+1], nil)
			symbol.input = input
			symbol.axis = axis
		}
		if length := whole[int64](r, ^n); r.err == nil && length[0] != int64(dims[axis]) {
			otherDims := r.arrays[symbol.input].dims
			r.fail(Disagreement(&inputs[input], dims, axis, &inputs[symbol.input], otherDims, symbol.axis))
		}
	}
}
