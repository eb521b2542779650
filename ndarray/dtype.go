package ndarray

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/half"
)

// DType is the type of an array's elements.
type DType uint8

// The element types. Kernels take the four float types.
const (
	F32  = DType(dtype.F32)
	F64  = DType(dtype.F64)
	F16  = DType(dtype.F16)
	BF16 = DType(dtype.BF16)
	I8   = DType(dtype.I8)
	I16  = DType(dtype.I16)
	I32  = DType(dtype.I32)
	I64  = DType(dtype.I64)
	U8   = DType(dtype.U8)
	U16  = DType(dtype.U16)
	U32  = DType(dtype.U32)
	U64  = DType(dtype.U64)
	Bool = DType(dtype.Bool)
	C64  = DType(dtype.C64)
	C128 = DType(dtype.C128)
)

// Size returns the bytes in one element, or 0 for an unknown type.
func (t DType) Size() int {
	if !dtype.Type(t).Valid() {
		return 0
	}
	return dtype.Type(t).Size()
}

// String returns a name such as "f32", "bf16" or "int64".
func (t DType) String() string { return dtype.Type(t).String() }

// Float16 holds the bits of an IEEE 754 half-precision number.
type Float16 uint16

// NewFloat16 rounds x to nearest even.
func NewFloat16(x float32) Float16 { return Float16(half.ToF16(x)) }

// Float32 returns h exactly.
func (h Float16) Float32() float32 { return half.F16(h).Float32() }

// BFloat16 holds the bits of a bfloat16: the upper half of a float32.
type BFloat16 uint16

// NewBFloat16 rounds x to nearest even.
func NewBFloat16(x float32) BFloat16 { return BFloat16(half.ToBF16(x)) }

// Float32 returns h exactly.
func (h BFloat16) Float32() float32 { return half.BF16(h).Float32() }

// Element is the Go type of a DType.
type Element interface {
	float32 | float64 | Float16 | BFloat16 |
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		bool | complex64 | complex128
}

func typeOf[T Element]() dtype.Type {
	switch any((*T)(nil)).(type) {
	case *float32:
		return dtype.F32
	case *float64:
		return dtype.F64
	case *Float16:
		return dtype.F16
	case *BFloat16:
		return dtype.BF16
	case *int8:
		return dtype.I8
	case *int16:
		return dtype.I16
	case *int32:
		return dtype.I32
	case *int64:
		return dtype.I64
	case *uint8:
		return dtype.U8
	case *uint16:
		return dtype.U16
	case *uint32:
		return dtype.U32
	case *uint64:
		return dtype.U64
	case *bool:
		return dtype.Bool
	case *complex64:
		return dtype.C64
	default:
		return dtype.C128
	}
}
