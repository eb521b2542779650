package ndarray

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/dense"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/shape"
)

// An Operand is an [*Array] or a [Scalar].
type Operand interface{ isOperand() }

// Scalar is a number that takes the output's dtype. An integer type must hold it exactly.
type Scalar float64

func (Scalar) isOperand() {}
func (*Array) isOperand() {}

// resolve gives nil the zero Array, which later checks refuse.
func resolve(o Operand) dense.Input {
	if number, is := o.(Scalar); is {
		return dense.Input{Number: float64(number)}
	}
	a, _ := o.(*Array)
	return dense.Input{Array: a.raw()}
}

func checkOperand(name string, dst *Array, in dense.Input) error {
	if a := (*Array)(in.Array); a != nil {
		return cmp.Or(checkInput(name, dst, a), checkElementwise(name, dst, a))
	}
	return checkNumber(name, dst, in.Number)
}

func checkNumber(name string, dst *Array, x float64) error {
	if t := dst.raw().Type(); t.IsInteger() && !dense.Holds(t, x) {
		return fmt.Errorf("%s is %v, which %v cannot hold", name, x, t)
	}
	return nil
}

// function is an element-wise operation.
type function struct {
	name       string
	code       *abi.Function
	parameters [2]float64
}

func (f function) apply(dst *Array, options []Option, inputs ...dense.Input) error {
	return compute(f.name, options, func(r *dense.Run) error {
		if err := f.check(dst, inputs); err != nil {
			return err
		}
		return r.Map(f.code, dst.raw(), f.parameters, inputs...)
	})
}

func (f function) check(dst *Array, inputs []dense.Input) error {
	if err := checkOutput(dst); err != nil {
		return err
	}
	if !dense.Supports(f.code, dst.raw().Type()) {
		return fmt.Errorf("the dtype %v is not supported", dst.DType())
	}
	for i, in := range inputs {
		if err := checkOperand([...]string{"the first input", "the second input"}[i], dst, in); err != nil {
			return err
		}
	}
	if (f.code.Name == "Div" || f.code.Name == "Mod") && dst.raw().Type().IsInteger() && hasZero(inputs[1]) {
		return errors.New("integer division by zero")
	}
	return nil
}

func hasZero(integers dense.Input) bool {
	a := integers.Array
	if a == nil {
		return integers.Number == 0
	}
	for i := range a.Size() {
		bytes := unsafe.Slice((*byte)(a.Element(i)), a.Type().Size())
		if !slices.ContainsFunc(bytes, func(b byte) bool { return b != 0 }) {
			return true
		}
	}
	return false
}

// combine applies a binary function into a new array of the broadcast shape.
func (a *Array) combine(
	op string, f func(dst *Array, a, b Operand, options ...Option) error, b Operand,
) (*Array, error) {
	var other shape.Shape
	if array := resolve(b).Array; array != nil {
		other = array.Dims()
	}
	dims, err := shape.Broadcast(a.raw().Dims(), other)
	if err != nil {
		return nil, fail(op, err)
	}
	return into(a.DType(), dims, func(dst *Array) error { return f(dst, a, b) })
}

// transform lets f fill a new array like a.
func (a *Array) transform(op string, f func(dst *Array) error) (*Array, error) {
	if !a.raw().Valid() {
		return nil, fail(op, errNil)
	}
	return into(a.DType(), a.raw().Dims(), f)
}
