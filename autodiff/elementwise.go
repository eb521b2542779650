package autodiff

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dense"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/shape"
)

// Add is v + w. Like the other arithmetic, it broadcasts as package ndarray does.
func (v Value) Add(w Value) Value { return apply(addOp, v, w) }

// Sub is v - w.
func (v Value) Sub(w Value) Value { return apply(subOp, v, w) }

// Mul is v * w.
func (v Value) Mul(w Value) Value { return apply(mulOp, v, w) }

// Div is v / w.
func (v Value) Div(w Value) Value { return apply(divOp, v, w) }

// Mod is the remainder of v / w, with the sign of w.
func (v Value) Mod(w Value) Value { return apply(modOp, v, w) }

// Hypot is √(v² + w²).
func (v Value) Hypot(w Value) Value { return apply(hypotOp, v, w) }

// Minimum is the lesser of v and w. On a tie, v gets the gradient.
func (v Value) Minimum(w Value) Value { return apply(minOp, v, w) }

// Maximum is the greater of v and w. On a tie, v gets the gradient.
func (v Value) Maximum(w Value) Value { return apply(maxOp, v, w) }

// ReLU is max(v, 0).
func (v Value) ReLU() Value { return apply(reluOp, v) }

// LeakyReLU is v where it is positive, and slope * v elsewhere.
func (v Value) LeakyReLU(slope float64) Value { return apply(leakyOp(slope), v) }

// ELU is v where it is positive, and alpha * (eᵛ - 1) elsewhere.
func (v Value) ELU(alpha float64) Value { return apply(eluOp(alpha), v) }

// Sigmoid is 1 / (1 + e⁻ᵛ).
func (v Value) Sigmoid() Value { return apply(sigmoidOp, v) }

// Tanh is the hyperbolic tangent.
func (v Value) Tanh() Value { return apply(tanhOp, v) }

// Exp is eᵛ.
func (v Value) Exp() Value { return apply(expOp, v) }

// Log is the natural logarithm.
func (v Value) Log() Value { return apply(logOp, v) }

// Sqrt is the square root.
func (v Value) Sqrt() Value { return apply(sqrtOp, v) }

// ScaledAdd is a·x + b·y in one pass. Each scale is a [Scalar] or a float value of one element.
func ScaledAdd(a, x, b, y Value) Value {
	return record(func(s *Scope, in []*node) *node {
		for i, scale := range []Value{a, b} {
			if scale.literal != nil { // It is not rounded to the dtype of x.
				in[2+i] = s.wideNumber(*scale.literal)
			} else {
				in[2+i] = s.reshape(in[2+i], nil)
			}
		}
		return s.add(scaledAddOp, in...)
	}, x, y, a, b)
}

func apply(op *operator, values ...Value) Value {
	return record(func(s *Scope, in []*node) *node { return s.add(op, in...) }, values...)
}

// partial returns t times the derivative of an element-wise node by input i, or nil for zero.
// The Jacobian is diagonal, so this one rule serves both modes.
type partial func(b *builder, n *node, i int, t *node) *node

// elementwise returns an operator on one or two arrays. Any further inputs are its parameters, as numbers.
func elementwise(name string, helper abi.Helper, parameter float64, times partial) *operator {
	return &operator{
		name: name, modifies: 2, broadcasts: true, infer: inferElementwise,
		bind: func(s *site) (func() error, error) {
			arrays := []dense.Input{s.input(0)}
			if len(s.in) > 1 {
				arrays = append(arrays, s.input(1))
			}
			return func() error {
				parameters := [2]float64{parameter}
				for i, scale := range s.in[len(arrays):] {
					parameters[i] = strided.LoadFloat(scale.Base(), scale.Type())
				}
				return s.dense.Map(helper, s.out, parameters, arrays...)
			}, nil
		},
		tangent: func(b *builder, n *node, tangents []*node) (sum *node) {
			for i, t := range tangents {
				if t != nil {
					sum = b.plus(sum, times(b, n, i, b.convert(t, n.Type)))
				}
			}
			if sum == nil {
				return nil
			}
			return b.broadcastLike(sum, n)
		},
		adjoint: func(b *builder, n, grad *node, wanted []bool) []*node {
			parts := make([]*node, len(wanted))
			for i, in := range n.inputs {
				if wanted[i] {
					parts[i] = b.convert(b.sumLike(times(b, n, i, grad), in), in.Type)
				}
			}
			return parts
		},
	}
}

func inferElementwise(in []tensor, _ shape.Bounds) (tensor, error) {
	arrays := in[:min(len(in), 2)]
	if err := sameFloats(arrays...); err != nil {
		return tensor{}, err
	}
	for _, scale := range in[len(arrays):] {
		if !scale.Type.IsFloat() {
			return tensor{}, fmt.Errorf("a scale is %v, want a float", scale)
		}
	}
	bounds, err := shape.BroadcastBounds(arrays[0].Bounds, arrays[len(arrays)-1].Bounds)
	return withBounds(in[0], bounds), err
}
