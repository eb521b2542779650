package ndarray

import "github.com/edgewise/edgewise/generated"

// Add sets dst to a + b.
func Add(dst *Array, a, b Operand, options ...Option) error {
	return function{name: "Add", code: &generated.ArrayAdd}.apply(dst, options, resolve(a), resolve(b))
}

// Add is the function [Add] into a new array.
func (a *Array) Add(b Operand) (*Array, error) { return a.combine("Add", Add, b) }

// Sub sets dst to a - b.
func Sub(dst *Array, a, b Operand, options ...Option) error {
	return function{name: "Sub", code: &generated.ArraySub}.apply(dst, options, resolve(a), resolve(b))
}

// Sub is the function [Sub] into a new array.
func (a *Array) Sub(b Operand) (*Array, error) { return a.combine("Sub", Sub, b) }

// Mul sets dst to a * b.
func Mul(dst *Array, a, b Operand, options ...Option) error {
	return function{name: "Mul", code: &generated.ArrayMul}.apply(dst, options, resolve(a), resolve(b))
}

// Mul is the function [Mul] into a new array.
func (a *Array) Mul(b Operand) (*Array, error) { return a.combine("Mul", Mul, b) }

// Div sets dst to a / b. Integers round down, and a zero among b is an error.
func Div(dst *Array, a, b Operand, options ...Option) error {
	return function{name: "Div", code: &generated.ArrayDiv}.apply(dst, options, resolve(a), resolve(b))
}

// Div is the function [Div] into a new array.
func (a *Array) Div(b Operand) (*Array, error) { return a.combine("Div", Div, b) }

// Mod sets dst to the remainder of a / b, which has the sign of b as in Python.
func Mod(dst *Array, a, b Operand, options ...Option) error {
	return function{name: "Mod", code: &generated.ArrayMod}.apply(dst, options, resolve(a), resolve(b))
}

// Mod is the function [Mod] into a new array.
func (a *Array) Mod(b Operand) (*Array, error) { return a.combine("Mod", Mod, b) }

// Hypot sets dst to √(a² + b²) for floats, without overflow on the way.
func Hypot(dst *Array, a, b Operand, options ...Option) error {
	return function{name: "Hypot", code: &generated.ArrayHypot}.apply(dst, options, resolve(a), resolve(b))
}

// Hypot is the function [Hypot] into a new array.
func (a *Array) Hypot(b Operand) (*Array, error) { return a.combine("Hypot", Hypot, b) }

// Minimum sets dst to the lesser of a and b, or NaN if either is.
func Minimum(dst *Array, a, b Operand, options ...Option) error {
	return function{name: "Minimum", code: &generated.ArrayMin}.apply(dst, options, resolve(a), resolve(b))
}

// Minimum is the function [Minimum] into a new array.
func (a *Array) Minimum(b Operand) (*Array, error) { return a.combine("Minimum", Minimum, b) }

// Maximum sets dst to the greater of a and b, or NaN if either is.
func Maximum(dst *Array, a, b Operand, options ...Option) error {
	return function{name: "Maximum", code: &generated.ArrayMax}.apply(dst, options, resolve(a), resolve(b))
}

// Maximum is the function [Maximum] into a new array.
func (a *Array) Maximum(b Operand) (*Array, error) { return a.combine("Maximum", Maximum, b) }
