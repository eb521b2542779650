package ndarray

import "github.com/edgewise/edgewise/generated"

// These take the float types. In f32 and f64 they are within 4 units in the last place.

// ReLU sets dst to max(x, 0).
func ReLU(dst, x *Array, options ...Option) error {
	return function{name: "ReLU", code: &generated.ArrayReLU}.apply(dst, options, resolve(x))
}

// ReLU is the function [ReLU] into a new array.
func (a *Array) ReLU() (*Array, error) {
	return a.transform("ReLU", func(dst *Array) error { return ReLU(dst, a) })
}

// LeakyReLU sets dst to x where x is positive, and to slope * x elsewhere.
func LeakyReLU(dst, x *Array, slope float64, options ...Option) error {
	f := function{name: "LeakyReLU", code: &generated.ArrayLeakyReLU, parameters: [2]float64{slope}}
	return f.apply(dst, options, resolve(x))
}

// LeakyReLU is the function [LeakyReLU] into a new array.
func (a *Array) LeakyReLU(slope float64) (*Array, error) {
	return a.transform("LeakyReLU", func(dst *Array) error { return LeakyReLU(dst, a, slope) })
}

// ELU sets dst to x where x is positive, and to alpha * (eˣ - 1) elsewhere.
func ELU(dst, x *Array, alpha float64, options ...Option) error {
	f := function{name: "ELU", code: &generated.ArrayELU, parameters: [2]float64{alpha}}
	return f.apply(dst, options, resolve(x))
}

// ELU is the function [ELU] into a new array.
func (a *Array) ELU(alpha float64) (*Array, error) {
	return a.transform("ELU", func(dst *Array) error { return ELU(dst, a, alpha) })
}

// Sigmoid sets dst to 1 / (1 + e⁻ˣ).
func Sigmoid(dst, x *Array, options ...Option) error {
	return function{name: "Sigmoid", code: &generated.ArraySigmoid}.apply(dst, options, resolve(x))
}

// Sigmoid is the function [Sigmoid] into a new array.
func (a *Array) Sigmoid() (*Array, error) {
	return a.transform("Sigmoid", func(dst *Array) error { return Sigmoid(dst, a) })
}

// Tanh sets dst to the hyperbolic tangent of x.
func Tanh(dst, x *Array, options ...Option) error {
	return function{name: "Tanh", code: &generated.ArrayTanh}.apply(dst, options, resolve(x))
}

// Tanh is the function [Tanh] into a new array.
func (a *Array) Tanh() (*Array, error) {
	return a.transform("Tanh", func(dst *Array) error { return Tanh(dst, a) })
}

// Exp sets dst to eˣ.
func Exp(dst, x *Array, options ...Option) error {
	return function{name: "Exp", code: &generated.ArrayExp}.apply(dst, options, resolve(x))
}

// Exp is the function [Exp] into a new array.
func (a *Array) Exp() (*Array, error) {
	return a.transform("Exp", func(dst *Array) error { return Exp(dst, a) })
}

// Log sets dst to the natural logarithm of x.
func Log(dst, x *Array, options ...Option) error {
	return function{name: "Log", code: &generated.ArrayLog}.apply(dst, options, resolve(x))
}

// Log is the function [Log] into a new array.
func (a *Array) Log() (*Array, error) {
	return a.transform("Log", func(dst *Array) error { return Log(dst, a) })
}

// Sqrt sets dst to the square root of x.
func Sqrt(dst, x *Array, options ...Option) error {
	return function{name: "Sqrt", code: &generated.ArraySqrt}.apply(dst, options, resolve(x))
}

// Sqrt is the function [Sqrt] into a new array.
func (a *Array) Sqrt() (*Array, error) {
	return a.transform("Sqrt", func(dst *Array) error { return Sqrt(dst, a) })
}

// Softplus sets dst to the logarithm of 1 + eˣ, which cannot overflow.
func Softplus(dst, x *Array, options ...Option) error {
	return function{name: "Softplus", code: &generated.ArraySoftplus}.apply(dst, options, resolve(x))
}

// Softplus is the function [Softplus] into a new array.
func (a *Array) Softplus() (*Array, error) {
	return a.transform("Softplus", func(dst *Array) error { return Softplus(dst, a) })
}

// GELU sets dst to x times the chance that a standard normal number lies below x.
func GELU(dst, x *Array, options ...Option) error {
	return function{name: "GELU", code: &generated.ArrayGELU}.apply(dst, options, resolve(x))
}

// GELU is the function [GELU] into a new array.
func (a *Array) GELU() (*Array, error) {
	return a.transform("GELU", func(dst *Array) error { return GELU(dst, a) })
}
