package dense

import (
	"math"
	"unsafe"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

// class is the type through which an element passes between two dtypes. That type holds the source exactly.
type class uint8

const (
	viaFloat64 class = iota
	viaInt64
	viaUint64

	stagedElements = 256
)

// Copy sets dst to the input, converted to dst's dtype. Complex types convert only to themselves.
func (r *Run) Copy(dst *strided.Array, src Input) error {
	m := r.bind(dst, src)
	from, to := dst.Type(), dst.Type()
	if src.Array != nil {
		from = src.Array.Type()
	}
	switch {
	case from == to:
		m.loop = moves[to.Size()]
	case to == dtype.F32 && isBuiltHalf(from):
		m.choose(&generated.ArrayWiden, from, 1)
	case from == dtype.F32 && isBuiltHalf(to):
		m.choose(&generated.ArrayNarrow, to, 1)
	default:
		for _, w := range r.workers[:r.provideWorkers(float64(dst.Size())*float64(to.Size()))] {
			w.from, w.to = from, to
		}
		m.loop = convertLine
	}
	return m.execute()
}

// isBuiltHalf is false if a build tag has left the type's kernels out. Plain loops then convert it.
func isBuiltHalf(t dtype.Type) bool { return t.IsFloat() && t.Size() == 2 && generated.Built[t][0] }

var moves = [...]func(*worker){
	1: moveLine[uint8], 2: moveLine[uint16], 4: moveLine[uint32], 8: moveLine[uint64], 16: moveLine[complex128],
}

func moveLine[T number](w *worker) {
	l := &w.line
	first := *element[T](l, lhs, 0)
	size := int(unsafe.Sizeof(first))
	switch {
	case l.steps[out] == size && l.steps[lhs] == size:
		copy(unsafe.Slice(element[T](l, out, 0), l.n), unsafe.Slice(element[T](l, lhs, 0), l.n))
	case l.steps[out] == size && l.steps[lhs] == 0:
		filled := unsafe.Slice(element[T](l, out, 0), l.n)
		filled[0] = first
		for done := 1; done < l.n; done *= 2 {
			copy(filled[done:], filled[:done])
		}
	default:
		for i := range l.n {
			*element[T](l, out, i) = *element[T](l, lhs, i)
		}
	}
}

func convertLine(w *worker) {
	for first := 0; first < w.line.n; first += stagedElements {
		n := min(stagedElements, w.line.n-first)
		store(w, first, n, load(w, first, n))
	}
}

func load(w *worker, first, n int) class {
	switch {
	case w.from.IsFloat():
		for i := range n {
			at := unsafe.Pointer(element[uint8](&w.line, lhs, first+i))
			w.staged[i] = math.Float64bits(strided.LoadFloat(at, w.from))
		}
		return viaFloat64
	case w.from == dtype.Bool:
		loadIntegers[uint8](w, first, n)
	default:
		loopsOfIntegers()[w.from].load(w, first, n)
	}
	if w.from == dtype.U64 {
		return viaUint64
	}
	return viaInt64
}

func loadIntegers[T integer](w *worker, first, n int) {
	for i := range n {
		w.staged[i] = uint64(*element[T](&w.line, lhs, first+i))
	}
}

func store(w *worker, first, n int, c class) {
	if w.to.IsInteger() {
		loopsOfIntegers()[w.to].store(w, first, n, c)
		return
	}
	for i, bits := range w.staged[:n] {
		at := unsafe.Pointer(element[uint8](&w.line, out, first+i))
		switch {
		case c == viaFloat64:
			StoreNumber(at, w.to, math.Float64frombits(bits))
		case w.to == dtype.F32 && c == viaInt64: // By way of float64, a large integer would round twice.
			*(*float32)(at) = float32(int64(bits))
		case w.to == dtype.F32:
			*(*float32)(at) = float32(bits)
		case c == viaInt64:
			StoreNumber(at, w.to, float64(int64(bits)))
		default:
			StoreNumber(at, w.to, float64(bits))
		}
	}
}

// storeIntegers wraps integers around, as Go does, and saturates floats.
func storeIntegers[T integer](w *worker, first, n int, c class) {
	for i, bits := range w.staged[:n] {
		if to := element[T](&w.line, out, first+i); c == viaFloat64 {
			*to = saturate[T](math.Float64frombits(bits))
		} else {
			*to = T(bits)
		}
	}
}

// saturate truncates x. Go leaves the result open where it does not fit, so this fixes it.
func saturate[T integer](x float64) T {
	lowest, highest := T(0), ^T(0)
	if highest < 0 {
		lowest = 1 << (8*unsafe.Sizeof(lowest) - 1)
		highest = ^lowest
	}
	switch {
	case x >= float64(highest):
		return highest
	case x <= float64(lowest):
		return lowest
	case math.IsNaN(x):
		return 0
	}
	return T(x)
}

// StoreNumber writes x as an element of any dtype.
func StoreNumber(at unsafe.Pointer, t dtype.Type, x float64) {
	switch t {
	case dtype.Bool:
		*(*bool)(at) = x != 0
	case dtype.C64:
		*(*complex64)(at) = complex64(complex(x, 0))
	case dtype.C128:
		*(*complex128)(at) = complex(x, 0)
	case dtype.F32, dtype.F64, dtype.F16, dtype.BF16:
		strided.StoreFloat(at, t, x)
	default:
		loopsOfIntegers()[t].storeNumber(at, x)
	}
}

// Holds reports whether an element of an integer type can be x exactly.
func Holds(t dtype.Type, x float64) bool { return loopsOfIntegers()[t].holds(x) }
