package ndarray

import (
	"cmp"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/compute/strided"
)

// These take the float types, and have the special cases of package math. The manual gives their errors.

// Abs sets dst to |x|.
func Abs(dst, x *Array, options ...Option) error {
	return function{name: "Abs", code: &generated.ArrayAbs}.apply(dst, options, resolve(x))
}

// Abs is the function [Abs] into a new array.
func (a *Array) Abs() (*Array, error) {
	return a.transform("Abs", func(dst *Array) error { return Abs(dst, a) })
}

// Sin sets dst to the sine of x.
func Sin(dst, x *Array, options ...Option) error {
	return function{name: "Sin", code: &generated.ArraySin}.apply(dst, options, resolve(x))
}

// Sin is the function [Sin] into a new array.
func (a *Array) Sin() (*Array, error) {
	return a.transform("Sin", func(dst *Array) error { return Sin(dst, a) })
}

// Cos sets dst to the cosine of x.
func Cos(dst, x *Array, options ...Option) error {
	return function{name: "Cos", code: &generated.ArrayCos}.apply(dst, options, resolve(x))
}

// Cos is the function [Cos] into a new array.
func (a *Array) Cos() (*Array, error) {
	return a.transform("Cos", func(dst *Array) error { return Cos(dst, a) })
}

// Log1p sets dst to the logarithm of 1 + x, accurately near zero.
func Log1p(dst, x *Array, options ...Option) error {
	return function{name: "Log1p", code: &generated.ArrayLog1p}.apply(dst, options, resolve(x))
}

// Log1p is the function [Log1p] into a new array.
func (a *Array) Log1p() (*Array, error) {
	return a.transform("Log1p", func(dst *Array) error { return Log1p(dst, a) })
}

// Expm1 sets dst to eˣ - 1, accurately near zero.
func Expm1(dst, x *Array, options ...Option) error {
	return function{name: "Expm1", code: &generated.ArrayExpm1}.apply(dst, options, resolve(x))
}

// Expm1 is the function [Expm1] into a new array.
func (a *Array) Expm1() (*Array, error) {
	return a.transform("Expm1", func(dst *Array) error { return Expm1(dst, a) })
}

// Erf sets dst to the error function of x.
func Erf(dst, x *Array, options ...Option) error {
	return function{name: "Erf", code: &generated.ArrayErf}.apply(dst, options, resolve(x))
}

// Erf is the function [Erf] into a new array.
func (a *Array) Erf() (*Array, error) {
	return a.transform("Erf", func(dst *Array) error { return Erf(dst, a) })
}

// Acosh sets dst to the inverse hyperbolic cosine of x.
func Acosh(dst, x *Array, options ...Option) error {
	return function{name: "Acosh", code: &generated.ArrayAcosh}.apply(dst, options, resolve(x))
}

// Acosh is the function [Acosh] into a new array.
func (a *Array) Acosh() (*Array, error) {
	return a.transform("Acosh", func(dst *Array) error { return Acosh(dst, a) })
}

// Floor sets dst to the greatest integer up to x.
func Floor(dst, x *Array, options ...Option) error {
	return function{name: "Floor", code: &generated.ArrayFloor}.apply(dst, options, resolve(x))
}

// Floor is the function [Floor] into a new array.
func (a *Array) Floor() (*Array, error) {
	return a.transform("Floor", func(dst *Array) error { return Floor(dst, a) })
}

// Round sets dst to the integer nearest to x, away from zero on a tie.
func Round(dst, x *Array, options ...Option) error {
	return function{name: "Round", code: &generated.ArrayRound}.apply(dst, options, resolve(x))
}

// Round is the function [Round] into a new array.
func (a *Array) Round() (*Array, error) {
	return a.transform("Round", func(dst *Array) error { return Round(dst, a) })
}

// Atan2 sets dst to the angle of the point (x, y).
func Atan2(dst *Array, y, x Operand, options ...Option) error {
	return function{name: "Atan2", code: &generated.ArrayAtan2}.apply(dst, options, resolve(y), resolve(x))
}

// Atan2 is the function [Atan2] into a new array.
func (a *Array) Atan2(x Operand) (*Array, error) { return a.combine("Atan2", Atan2, x) }

// Pow sets dst to x to the power y.
func Pow(dst *Array, x, y Operand, options ...Option) error {
	return function{name: "Pow", code: &generated.ArrayPow}.apply(dst, options, resolve(x), resolve(y))
}

// Pow is the function [Pow] into a new array.
func (a *Array) Pow(y Operand) (*Array, error) { return a.combine("Pow", Pow, y) }

// Sincos sets sin and cos to the sine and the cosine of x. Either may be x.
func Sincos(sin, cos, x *Array, options ...Option) error {
	err := cmp.Or(checkOutput(sin), checkOutput(cos))
	if err == nil {
		err = cmp.Or(checkApart("the other", sin, cos),
			checkOperand("x", sin, resolve(x)), checkOperand("x", cos, resolve(x)))
	}
	if err != nil {
		return fail("Sincos", err)
	}
	first, second := sin, cos
	functions := [...]func(dst, x *Array, options ...Option) error{Sin, Cos}
	if strided.Overlap(sin.raw(), x.raw()) {
		first, second, functions[0], functions[1] = cos, sin, Cos, Sin
	}
	if err := functions[0](first, x, options...); err != nil {
		return err
	}
	return functions[1](second, x, options...)
}

// Sincos is the function [Sincos] into new arrays.
func (a *Array) Sincos() (sin, cos *Array, err error) {
	if sin, err = a.Sin(); err != nil {
		return nil, nil, err
	}
	cos, err = a.Cos()
	return sin, cos, err
}
