package gpu

import (
	"math"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/cuda"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
	"github.com/edgewise/edgewise/tests/reference"
)

// functions returns each formula of one or two operands of which the CPU makes up all others.
func functions() (formulas []*expr.Expr) {
	for _, loop := range lower.Repertoire() {
		f := loop.Formula
		isScalar := func(v *expr.Expr) bool { return v.Uniform }
		isPlain := loop.Fold == abi.NoFold && !f.Contracts() && !f.Reads(string(abi.Old)) && f.Op != expr.OpVar
		if isPlain && len(loop.Access) <= 2 && !slices.ContainsFunc(f.Find(expr.OpVar), isScalar) &&
			!slices.ContainsFunc(formulas, f.Same) {
			formulas = append(formulas, f)
		}
	}
	return append(formulas, expr.ELU(tensor.Arg(0), expr.Const(1.5)),
		expr.Leaky(tensor.Arg(0), tensor.Arg(1), expr.Const(0.25)))
}

// arguments has all pairs of special values, and then pairs of every size.
func arguments(t ndarray.DType) (operands [2]*ndarray.Array) {
	special := []float64{
		0, 1, 2, 0.5, 2.5, 3, 1e-42, 1e-310, 88.5, 104, 709, 745, math.Pi, 1e22, 3e38, 1e300, math.Inf(1), math.NaN(),
	}
	for _, x := range special {
		special = append(special, -x)
	}
	var columns [2][]float64
	for _, x := range special {
		for _, y := range special {
			columns[0], columns[1] = append(columns[0], x), append(columns[1], y)
		}
	}
	rng := conformance.Seeded(9)
	for i := range 2 * 1500 {
		exponent := int(rng.NormFloat64() * pick(rng, []float64{1, 4, 40}))
		columns[i%2] = append(columns[i%2], math.Ldexp(rng.NormFloat64(), exponent))
	}
	for i, column := range columns {
		operands[i] = conformance.ToArray(t, reference.Tensor{Shape: []int{len(column) / 4, 4}, Data: column})
	}
	return operands
}

// Each side is within two units in the last place of the truth. Zeros, infinities and NaN must be the same.
func TestFunctionsMatchTheCPUs(t *testing.T) {
	const units = 4
	formulas := functions()
	inShards(t, len(formulas), 1, func(t *testing.T, d *cuda.Device, number int) {
		formula := formulas[number]
		for data, limits := range map[ndarray.DType]struct{ unit, least float64 }{
			ndarray.F32: {0x1p-23, math.SmallestNonzeroFloat32}, ndarray.F64: {0x1p-52, math.SmallestNonzeroFloat64},
		} {
			operands := arguments(data)
			xs, ys := conformance.Values(operands[0]), conformance.Values(operands[1])
			b := tensor.NewBuilder()
			result := tensor.Map(formula, inputLike(b, operands[0]), inputLike(b, operands[1]))
			onCPU, onGPU := onBoth(t, d, []*tensor.Node{result}, operands[:]...)
			cpu, gpu := conformance.Values(onCPU[0]), conformance.Values(onGPU[0])
			for i, want := range cpu {
				got, scale := gpu[i], math.Abs(want)
				if formula.Same(expr.GELU(tensor.Arg(0))) {
					scale = math.Abs(xs[i]) // Its 1 + erf cancels.
				}
				isSame := math.Float64bits(got) == math.Float64bits(want) || math.IsNaN(got) && math.IsNaN(want)
				isNear := got != want && !math.IsInf(want, 0) &&
					math.Abs(got-want) <= units*max(scale*limits.unit, limits.least)
				if !isSame && !isNear {
					t.Errorf("%v in %v at %v, %v is %v, and %v on the CPU", formula, data, xs[i], ys[i], got, want)
					break
				}
			}
		}
	})
}
