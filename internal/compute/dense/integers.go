package dense

import (
	"sync"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/half"
)

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type number interface {
	integer | float32 | float64 | half.F16 | half.BF16 | complex128
}

// integerLoops is everything that is written once for all integer types.
type integerLoops struct {
	arithmetic  map[string]func(*worker)
	load        func(w *worker, first, n int)
	store       func(w *worker, first, n int, c class)
	storeNumber func(at unsafe.Pointer, x float64)
	holds       func(x float64) bool
	reduce      func(*reduction, block)
}

// With sync.OnceValue, every program would link the loops.
var (
	integerTable     map[dtype.Type]*integerLoops
	integerTableOnce sync.Once
)

func loopsOfIntegers() map[dtype.Type]*integerLoops {
	integerTableOnce.Do(func() {
		integerTable = map[dtype.Type]*integerLoops{
			dtype.I8: newIntegerLoops[int8](), dtype.I16: newIntegerLoops[int16](),
			dtype.I32: newIntegerLoops[int32](), dtype.I64: newIntegerLoops[int64](),
			dtype.U8: newIntegerLoops[uint8](), dtype.U16: newIntegerLoops[uint16](),
			dtype.U32: newIntegerLoops[uint32](), dtype.U64: newIntegerLoops[uint64](),
		}
	})
	return integerTable
}

func newIntegerLoops[T integer]() *integerLoops {
	each := func(f func(a, b T) T) func(*worker) {
		return func(w *worker) {
			for i := range w.line.n {
				*element[T](&w.line, out, i) = f(*element[T](&w.line, lhs, i), *element[T](&w.line, rhs, i))
			}
		}
	}
	return &integerLoops{
		arithmetic: map[string]func(*worker){
			"Add": each(func(a, b T) T { return a + b }),
			"Sub": each(func(a, b T) T { return a - b }),
			"Mul": each(func(a, b T) T { return a * b }),
			"Min": each(func(a, b T) T { return min(a, b) }),
			"Max": each(func(a, b T) T { return max(a, b) }),
			"Div": each(func(a, b T) T { quotient, _ := floorDivide(a, b); return quotient }),
			"Mod": each(func(a, b T) T { _, remainder := floorDivide(a, b); return remainder }),
		},
		load: loadIntegers[T], store: storeIntegers[T], reduce: reduceIntegers[T],
		storeNumber: func(at unsafe.Pointer, x float64) { *(*T)(at) = saturate[T](x) },
		// The highest 64-bit integers round up to a power of two that does not fit.
		holds: func(x float64) bool { return float64(saturate[T](x)) == x && (saturate[T](x)%2 == 0 || x < 1<<53) },
	}
}

// floorDivide rounds down, so the remainder has the sign of b. Callers rule out a zero b.
func floorDivide[T integer](a, b T) (quotient, remainder T) {
	if b == 0 {
		return 0, 0
	}
	quotient, remainder = a/b, a%b
	if remainder != 0 && remainder < 0 != (b < 0) {
		return quotient - 1, remainder + b
	}
	return quotient, remainder
}

func integerLoop(f *abi.Function, t dtype.Type) func(*worker) {
	return loopsOfIntegers()[t].arithmetic[f.Name]
}

// Supports reports whether Map has the function for a dtype.
func Supports(f *abi.Function, t dtype.Type) bool {
	return t.IsFloat() || t.IsInteger() && integerLoop(f, t) != nil
}
