package strided

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// NextNonFinite returns the number of the first element from the given one on that is infinite or NaN, or -1.
func (a *Array) NextNonFinite(from int) int {
	if !a.dtype.IsFloat() {
		return -1
	}
	if !a.ContiguousFrom(0) {
		for i := from; i < a.Size(); i++ {
			if x := LoadFloat(a.Element(i), a.dtype); math.IsNaN(x) || math.IsInf(x, 0) {
				return i
			}
		}
		return -1
	}
	switch a.dtype {
	case dtype.F16:
		return nextWithAll[uint16](a, from, 0x7c00)
	case dtype.BF16:
		return nextWithAll[uint16](a, from, 0x7f80)
	case dtype.F32:
		return nextWithAll[uint32](a, from, 0x7f80_0000)
	default:
		return nextWithAll[uint64](a, from, 0x7ff0<<48)
	}
}

// nextWithAll finds an element that has every bit of the exponent set.
func nextWithAll[T uint16 | uint32 | uint64](a *Array, from int, exponent T) int {
	for i, bits := range unsafe.Slice((*T)(a.base), a.Size())[from:] {
		if bits&exponent == exponent {
			return from + i
		}
	}
	return -1
}

// CheckConverted returns an error if an element was finite before a conversion, and is no longer.
func CheckConverted(after, before *Array) error {
	for i := after.NextNonFinite(0); i >= 0; i = after.NextNonFinite(i + 1) {
		x := before.float(i)
		if !math.IsNaN(x) && !math.IsInf(x, 0) {
			return fmt.Errorf("row %d has %v, which is too large for %v", after.RowOf(i), x, after.dtype)
		}
	}
	return nil
}

// RowOf returns the row of the element with the given number.
func (a *Array) RowOf(element int) int { return element / Product(a.dims[min(len(a.dims), 1):]) }

// float reads an element of a type that is large enough to overflow a float.
func (a *Array) float(i int) float64 {
	switch at := a.Element(i); a.dtype {
	case dtype.U16:
		return float64(*(*uint16)(at))
	case dtype.I32:
		return float64(*(*int32)(at))
	case dtype.U32:
		return float64(*(*uint32)(at))
	case dtype.I64:
		return float64(*(*int64)(at))
	case dtype.U64:
		return float64(*(*uint64)(at))
	default:
		return LoadFloat(at, a.dtype)
	}
}
