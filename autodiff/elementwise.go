package autodiff

import "github.com/edgewise/edgewise/internal/frontend/symbolic"

// Add is v + w. Like the other arithmetic, it broadcasts as package ndarray does.
func (v Value) Add(w Value) Value { return apply(symbolic.Elementwise("Add"), v, w) }

// Sub is v - w.
func (v Value) Sub(w Value) Value { return apply(symbolic.Elementwise("Sub"), v, w) }

// Mul is v * w.
func (v Value) Mul(w Value) Value { return apply(symbolic.Elementwise("Mul"), v, w) }

// Div is v / w.
func (v Value) Div(w Value) Value { return apply(symbolic.Elementwise("Div"), v, w) }

// Mod is the remainder of v / w, with the sign of w.
func (v Value) Mod(w Value) Value { return apply(symbolic.Elementwise("Mod"), v, w) }

// Hypot is √(v² + w²).
func (v Value) Hypot(w Value) Value { return apply(symbolic.Elementwise("Hypot"), v, w) }

// Minimum is the lesser of v and w. On a tie, v gets the gradient.
func (v Value) Minimum(w Value) Value { return apply(symbolic.Elementwise("Minimum"), v, w) }

// Maximum is the greater of v and w. On a tie, v gets the gradient.
func (v Value) Maximum(w Value) Value { return apply(symbolic.Elementwise("Maximum"), v, w) }

// ReLU is max(v, 0).
func (v Value) ReLU() Value { return apply(symbolic.Elementwise("ReLU"), v) }

// LeakyReLU is v where it is positive, and slope * v elsewhere.
func (v Value) LeakyReLU(slope float64) Value {
	return apply(symbolic.WithParameter("LeakyReLU", slope), v)
}

// ELU is v where it is positive, and alpha * (eᵛ - 1) elsewhere.
func (v Value) ELU(alpha float64) Value {
	return apply(symbolic.WithParameter("ELU", alpha), v)
}

// Sigmoid is 1 / (1 + e⁻ᵛ).
func (v Value) Sigmoid() Value { return apply(symbolic.Elementwise("Sigmoid"), v) }

// Tanh is the hyperbolic tangent.
func (v Value) Tanh() Value { return apply(symbolic.Elementwise("Tanh"), v) }

// Exp is eᵛ.
func (v Value) Exp() Value { return apply(symbolic.Elementwise("Exp"), v) }

// Log is the natural logarithm.
func (v Value) Log() Value { return apply(symbolic.Elementwise("Log"), v) }

// Sqrt is the square root.
func (v Value) Sqrt() Value { return apply(symbolic.Elementwise("Sqrt"), v) }

// Abs is |v|. Its slope at 0 is 0.
func (v Value) Abs() Value { return apply(symbolic.Elementwise("Abs"), v) }

// Sin is the sine of v.
func (v Value) Sin() Value { return apply(symbolic.Elementwise("Sin"), v) }

// Cos is the cosine of v.
func (v Value) Cos() Value { return apply(symbolic.Elementwise("Cos"), v) }

// Log1p is the logarithm of 1 + v, accurately near zero.
func (v Value) Log1p() Value { return apply(symbolic.Elementwise("Log1p"), v) }

// Expm1 is eᵛ - 1, accurately near zero.
func (v Value) Expm1() Value { return apply(symbolic.Elementwise("Expm1"), v) }

// Erf is the error function of v.
func (v Value) Erf() Value { return apply(symbolic.Elementwise("Erf"), v) }

// Acosh is the inverse hyperbolic cosine of v.
func (v Value) Acosh() Value { return apply(symbolic.Elementwise("Acosh"), v) }

// Floor is the greatest integer up to v.
func (v Value) Floor() Value { return apply(symbolic.Elementwise("Floor"), v) }

// Round is the integer nearest to v, away from zero on a tie.
func (v Value) Round() Value { return apply(symbolic.Elementwise("Round"), v) }

// Softplus is the logarithm of 1 + eᵛ, which cannot overflow.
func (v Value) Softplus() Value { return apply(symbolic.Elementwise("Softplus"), v) }

// GELU is v times the chance that a standard normal number lies below v.
func (v Value) GELU() Value { return apply(symbolic.Elementwise("GELU"), v) }

// Atan2 is the angle of the point (w, v).
func (v Value) Atan2(w Value) Value { return apply(symbolic.Elementwise("Atan2"), v, w) }

// Pow is v to the power w.
func (v Value) Pow(w Value) Value { return apply(symbolic.Elementwise("Pow"), v, w) }

// ScaledAdd is a·x + b·y in one pass. Each scale is a [Scalar] or a float value of one element.
func ScaledAdd(a, x, b, y Value) Value {
	return Value(symbolic.ScaledAdd(symbolic.Value(a), symbolic.Value(x), symbolic.Value(b), symbolic.Value(y)))
}

// Sincos returns [Value.Sin] and [Value.Cos].
func (v Value) Sincos() (sin, cos Value) { return v.Sin(), v.Cos() }
