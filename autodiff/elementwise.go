package autodiff

import "github.com/edgewise/edgewise/internal/trace"

// Add is v + w. Like the other arithmetic, it broadcasts as package ndarray does.
func (v Value) Add(w Value) Value { return apply(trace.Map{Function: trace.Add}, v, w) }

// Sub is v - w.
func (v Value) Sub(w Value) Value { return apply(trace.Map{Function: trace.Sub}, v, w) }

// Mul is v * w.
func (v Value) Mul(w Value) Value { return apply(trace.Map{Function: trace.Mul}, v, w) }

// Div is v / w.
func (v Value) Div(w Value) Value { return apply(trace.Map{Function: trace.Div}, v, w) }

// Mod is the remainder of v / w, with the sign of w.
func (v Value) Mod(w Value) Value { return apply(trace.Map{Function: trace.Mod}, v, w) }

// Hypot is √(v² + w²).
func (v Value) Hypot(w Value) Value { return apply(trace.Map{Function: trace.Hypot}, v, w) }

// Minimum is the lesser of v and w. On a tie, v gets the gradient.
func (v Value) Minimum(w Value) Value { return apply(trace.Map{Function: trace.Minimum}, v, w) }

// Maximum is the greater of v and w. On a tie, v gets the gradient.
func (v Value) Maximum(w Value) Value { return apply(trace.Map{Function: trace.Maximum}, v, w) }

// ReLU is max(v, 0).
func (v Value) ReLU() Value { return apply(trace.Map{Function: trace.ReLU}, v) }

// LeakyReLU is v where it is positive, and slope * v elsewhere.
func (v Value) LeakyReLU(slope float64) Value {
	return apply(trace.Map{Function: trace.LeakyReLU, Parameter: slope}, v)
}

// ELU is v where it is positive, and alpha * (eᵛ - 1) elsewhere.
func (v Value) ELU(alpha float64) Value {
	return apply(trace.Map{Function: trace.ELU, Parameter: alpha}, v)
}

// Sigmoid is 1 / (1 + e⁻ᵛ).
func (v Value) Sigmoid() Value { return apply(trace.Map{Function: trace.Sigmoid}, v) }

// Tanh is the hyperbolic tangent.
func (v Value) Tanh() Value { return apply(trace.Map{Function: trace.Tanh}, v) }

// Exp is eᵛ.
func (v Value) Exp() Value { return apply(trace.Map{Function: trace.Exp}, v) }

// Log is the natural logarithm.
func (v Value) Log() Value { return apply(trace.Map{Function: trace.Log}, v) }

// Sqrt is the square root.
func (v Value) Sqrt() Value { return apply(trace.Map{Function: trace.Sqrt}, v) }

// Abs is |v|. Its slope at 0 is 0.
func (v Value) Abs() Value { return apply(trace.Map{Function: trace.Abs}, v) }

// Sin is the sine of v.
func (v Value) Sin() Value { return apply(trace.Map{Function: trace.Sin}, v) }

// Cos is the cosine of v.
func (v Value) Cos() Value { return apply(trace.Map{Function: trace.Cos}, v) }

// Log1p is the logarithm of 1 + v, accurately near zero.
func (v Value) Log1p() Value { return apply(trace.Map{Function: trace.Log1p}, v) }

// Expm1 is eᵛ - 1, accurately near zero.
func (v Value) Expm1() Value { return apply(trace.Map{Function: trace.Expm1}, v) }

// Erf is the error function of v.
func (v Value) Erf() Value { return apply(trace.Map{Function: trace.Erf}, v) }

// Acosh is the inverse hyperbolic cosine of v.
func (v Value) Acosh() Value { return apply(trace.Map{Function: trace.Acosh}, v) }

// Floor is the greatest integer up to v.
func (v Value) Floor() Value { return apply(trace.Map{Function: trace.Floor}, v) }

// Round is the integer nearest to v, away from zero on a tie.
func (v Value) Round() Value { return apply(trace.Map{Function: trace.Round}, v) }

// Softplus is the logarithm of 1 + eᵛ, which cannot overflow.
func (v Value) Softplus() Value { return apply(trace.Map{Function: trace.Softplus}, v) }

// GELU is v times the chance that a standard normal number lies below v.
func (v Value) GELU() Value { return apply(trace.Map{Function: trace.GELU}, v) }

// Atan2 is the angle of the point (w, v).
func (v Value) Atan2(w Value) Value { return apply(trace.Map{Function: trace.Atan2}, v, w) }

// Pow is v to the power w.
func (v Value) Pow(w Value) Value { return apply(trace.Map{Function: trace.Pow}, v, w) }

// ScaledAdd is a·x + b·y in one pass. Each scale is a [Scalar] or a float value of one element.
func ScaledAdd(a, x, b, y Value) Value {
	return record(func(s *Scope, in []*trace.Node) *trace.Node {
		for i, scale := range []Value{a, b} {
			if scale.literal != nil { // It is not rounded to the dtype of x.
				in[2+i] = s.trace.Add(trace.Number{Value: *scale.literal})
			} else {
				in[2+i] = s.trace.Add(trace.Reshape{}, in[2+i])
			}
		}
		return s.trace.Add(trace.Map{Function: trace.ScaledAdd}, in...)
	}, x, y, a, b)
}

// Sincos returns [Value.Sin] and [Value.Cos].
func (v Value) Sincos() (sin, cos Value) { return v.Sin(), v.Cos() }
