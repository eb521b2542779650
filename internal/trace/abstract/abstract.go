// Package abstract describes values by what is known of them before a program
// runs, and finds the narrowest description that covers several.
package abstract

import (
	"fmt"
	"math"
	"strings"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/shape"
)

// Kind is the sort of a value.
type Kind uint8

// The kinds. The zero Value is none.
const (
	KindNone Kind = iota
	KindScalar
	KindTensor
	KindSequence
)

// AnyType stands for a dtype that differs between the values covered.
const AnyType = dtype.Type(math.MaxUint8)

// Value covers a set of values of one kind.
type Value struct {
	Kind Kind
	// Type belongs to scalars and tensors, and Bounds to tensors.
	Type   dtype.Type
	Bounds shape.Bounds
	// Constant is a scalar's value, or nil for any.
	Constant *float64
	Elements []Value
}

// Scalar covers every number of a dtype.
func Scalar(t dtype.Type) Value { return Value{Kind: KindScalar, Type: t} }

// Constant covers one number.
func Constant(t dtype.Type, x float64) Value { return Value{Kind: KindScalar, Type: t, Constant: &x} }

// Tensor covers the arrays within the bounds.
func Tensor(t dtype.Type, bounds shape.Bounds) Value {
	return Value{Kind: KindTensor, Type: t, Bounds: bounds}
}

// Sequence covers lists, such as a function's arguments, element by element.
func Sequence(elements ...Value) Value { return Value{Kind: KindSequence, Elements: elements} }

// Join returns the narrowest value that covers both.
func Join(a, b Value) (joined Value, err error) {
	if a.Kind != b.Kind || len(a.Elements) != len(b.Elements) {
		return Value{}, fmt.Errorf("%v and %v do not join", a, b)
	}
	joined = Value{Kind: a.Kind, Type: a.Type}
	if a.Type != b.Type {
		joined.Type = AnyType
	}
	if a.Constant != nil && b.Constant != nil && math.Float64bits(*a.Constant) == math.Float64bits(*b.Constant) {
		joined.Constant = a.Constant
	}
	if a.Kind == KindTensor {
		if joined.Bounds, err = shape.Join(a.Bounds, b.Bounds); err != nil {
			return Value{}, err
		}
	}
	for i := range a.Elements {
		element, err := Join(a.Elements[i], b.Elements[i])
		if err != nil {
			return Value{}, fmt.Errorf("element %d: %w", i, err)
		}
		joined.Elements = append(joined.Elements, element)
	}
	return joined, nil
}

// MaxBytes returns the size of the largest value covered.
func (v Value) MaxBytes() (total int, err error) {
	if v.Kind == KindScalar || v.Kind == KindTensor {
		element := dtype.C128
		if v.Type != AnyType {
			element = v.Type
		}
		if total, err = append(v.Bounds.Largest(), element.Size()).Size(); err != nil {
			return 0, fault.TooLarge(fmt.Errorf("the size of %v overflows", v))
		}
	}
	for _, element := range v.Elements {
		bytes, err := element.MaxBytes()
		if err != nil || bytes > math.MaxInt-total {
			return 0, fault.TooLarge(fmt.Errorf("the size of %v overflows", v))
		}
		total += bytes
	}
	return total, nil
}

// Gradient covers the gradients of the values. Only floats have one.
func (v Value) Gradient() Value {
	if v.Kind == KindSequence {
		gradients := make([]Value, len(v.Elements))
		for i, element := range v.Elements {
			gradients[i] = element.Gradient()
		}
		return Sequence(gradients...)
	}
	if v.Constant = nil; v.Type.IsFloat() || v.Type == AnyType {
		return v
	}
	return Value{}
}

func (v Value) String() string {
	t := "any"
	if v.Type != AnyType {
		t = v.Type.String()
	}
	switch {
	case v.Kind == KindNone:
		return "none"
	case v.Kind == KindTensor:
		return t + v.Bounds.String()
	case v.Constant != nil:
		return fmt.Sprint(t, " ", *v.Constant)
	case v.Kind == KindScalar:
		return t
	}
	elements := make([]string, len(v.Elements))
	for i, element := range v.Elements {
		elements[i] = element.String()
	}
	return "[" + strings.Join(elements, ", ") + "]"
}
