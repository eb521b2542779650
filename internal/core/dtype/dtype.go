// Package dtype names the element types of arrays and kernels.
package dtype

import "strconv"

// Type is an element type.
type Type uint8

// The float types come first, so that they can index the kernel table.
const (
	F32 Type = iota
	F64
	F16
	BF16
	I32
	I64
	I8
	I16
	U8
	U16
	U32
	U64
	Bool
	C64
	C128
)

// The sizes of the kernel table's two type axes.
const (
	NumFloats  = 4
	NumIndices = 2
)

// Floats and Indices list the types on those axes.
var (
	Floats  = [NumFloats]Type{F32, F64, F16, BF16}
	Indices = [NumIndices]Type{I32, I64}
)

var properties = [...]struct {
	name string
	size int
}{
	F32: {"f32", 4}, F64: {"f64", 8}, F16: {"f16", 2}, BF16: {"bf16", 2},
	I8: {"int8", 1}, I16: {"int16", 2}, I32: {"int32", 4}, I64: {"int64", 8},
	U8: {"uint8", 1}, U16: {"uint16", 2}, U32: {"uint32", 4}, U64: {"uint64", 8},
	Bool: {"bool", 1}, C64: {"complex64", 8}, C128: {"complex128", 16},
}

// Parse returns the type whose String is name.
func Parse(name string) (Type, bool) {
	for t, p := range properties {
		if p.name == name {
			return Type(t), true
		}
	}
	return 0, false
}

// Valid reports whether t is one of the declared types.
func (t Type) Valid() bool { return int(t) < len(properties) }

// IsFloat reports whether t is a real floating-point type.
func (t Type) IsFloat() bool { return t < NumFloats }

// IsInteger reports whether t is a signed or unsigned integer type.
func (t Type) IsInteger() bool { return t >= I32 && t <= U64 }

// IsUnsigned reports whether t is an integer type without negative values, or Bool.
func (t Type) IsUnsigned() bool { return t >= U8 && t <= Bool }

// IsComplex reports whether t is a complex type.
func (t Type) IsComplex() bool { return t == C64 || t == C128 }

// Size returns the bytes in one element.
func (t Type) Size() int { return properties[t].size }

// Wide returns the type in which the float type t is computed and accumulated.
func (t Type) Wide() Type {
	if t == F64 {
		return F64
	}
	return F32
}

// Rank returns the integer type that fills a vector lane of t.Wide().
func (t Type) Rank() Type {
	if t == F64 {
		return I64
	}
	return I32
}

func (t Type) String() string {
	if !t.Valid() {
		return "dtype(" + strconv.Itoa(int(t)) + ")"
	}
	return properties[t].name
}
