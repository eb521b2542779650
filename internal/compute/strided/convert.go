package strided

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/half"
)

// LoadFloat reads an element of a float type.
func LoadFloat(at unsafe.Pointer, t dtype.Type) float64 {
	switch t {
	case dtype.F32:
		return float64(*(*float32)(at))
	case dtype.F16:
		return float64((*half.F16)(at).Float32())
	case dtype.BF16:
		return float64((*half.BF16)(at).Float32())
	default:
		return *(*float64)(at)
	}
}

// StoreFloat writes an element of a float type, rounding once.
func StoreFloat(at unsafe.Pointer, t dtype.Type, x float64) {
	switch t {
	case dtype.F32:
		*(*float32)(at) = float32(x)
	case dtype.F16:
		*(*half.F16)(at) = half.ToF16(half.RoundToOdd(x))
	case dtype.BF16:
		*(*half.BF16)(at) = half.ToBF16(half.RoundToOdd(x))
	default:
		*(*float64)(at) = x
	}
}

// Element returns the address of the element with the given number in row-major order.
func (a *Array) Element(number int) unsafe.Pointer {
	offset := 0
	for axis := len(a.dims) - 1; axis >= 0; axis-- {
		offset += number % a.dims[axis] * a.strides[axis]
		number /= a.dims[axis]
	}
	return unsafe.Add(a.base, offset*a.dtype.Size())
}
