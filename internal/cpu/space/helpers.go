package space

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// helperFormulas returns the variants of each helper, the most specialised first.
//
// Softmax and attention run these one after another on a few rows at a time,
// with one column for each head, so the values between them stay in cache.
func helperFormulas() ([abi.NumHelpers][]formula, error) {
	var (
		lhs, rhs, bias   = vector(abi.LHS), vector(abi.RHS), vector(abi.Bias)
		value, old       = vector(abi.Value), vector(abi.Old)
		weight, perRow   = vector(abi.Weight), vector(abi.PerRow)
		scale, minusInf  = scalar(abi.Scale), expr.Const(math.Inf(-1))
		zero, unbiased   = expr.Const(0), expr.Add(lhs, rhs)
		biased           = expr.Add(unbiased, bias)
		scaledDot        = expr.Mul(dot(lhs, rhs), scale)
		biasedDot        = expr.Add(scaledDot, scalar(abi.Bias))
		wide             = []abi.Role{abi.Value, abi.Weight, abi.PerRow, abi.Scale}
		inOrder          = accesses{abi.Value: abi.Sequential, abi.Weight: abi.Sequential, abi.PerRow: abi.Ordered}
		scoreAccess      = accesses{abi.RHS: abi.Ordered, abi.Scale: abi.Sequential, abi.Value: abi.Sequential}
		inOrderOverwrite = accesses{abi.Value: abi.Sequential, abi.Old: abi.Sequential}
	)
	leaky := expr.Select(expr.Less(zero, unbiased), unbiased, expr.Mul(unbiased, scale))
	// A bias of -Inf masks its edge, even with a slope of 0.
	unscaled := expr.Select(expr.Equal(biased, minusInf), biased, expr.Mul(biased, scale))
	leakyBiased := expr.Select(expr.Less(zero, biased), biased, unscaled)
	leakyGrad, err := expr.Adjoint(leaky, lhs, value)
	if err != nil {
		return [abi.NumHelpers][]formula{}, err
	}
	leakyBiasedGrad, err := expr.Adjoint(leakyBiased, lhs, value)

	// In a fully masked row the maximum is -Inf and the sum 0. Any other sum is at least 1.
	shift := expr.Select(expr.Equal(perRow, minusInf), zero, perRow)
	total := expr.Max(perRow, expr.Const(1))

	helpers := [abi.NumHelpers][]formula{
		abi.Copy: {
			{name: "copy", value: value, access: inOrder},
			{name: "gather", value: value},
			{name: "copy_to", value: value, access: inOrder, scatter: true},
		},
		abi.Store: {
			{name: "store", value: value, narrow: true, access: inOrder},
			{name: "scatter", value: value, narrow: true, access: inOrder, scatter: true},
		},
		abi.StoreAdd: {
			{name: "store_add", value: expr.Add(old, value), narrow: true, access: inOrderOverwrite},
			{name: "scatter_add", value: expr.Add(old, value), narrow: true, access: inOrder, scatter: true},
		},
		abi.Widen: {
			{name: "widen", value: lhs, access: accesses{abi.LHS: abi.Sequential}},
			{name: "widen", value: lhs},
		},
		abi.Divide: {{name: "divide", value: expr.Div(value, scale), access: scoreAccess}},

		abi.AdditiveScore:           {{name: "additive", value: leaky, access: scoreAccess}},
		abi.AdditiveScoreBiased:     {{name: "additive_biased", value: leakyBiased, access: scoreAccess}},
		abi.AdditiveScoreGrad:       {{name: "d_additive", value: leakyGrad, access: scoreAccess}},
		abi.AdditiveScoreBiasedGrad: {{name: "d_additive_biased", value: leakyBiasedGrad, access: scoreAccess}},

		abi.DotScore: {{name: "scaled_dot", value: scaledDot, contracts: true, access: scoreAccess}},
		abi.DotScoreBiased: {
			{name: "scaled_dot_biased", value: biasedDot, contracts: true, access: scoreAccess},
		},
		abi.Rescale: {{name: "rescale", value: expr.Mul(value, scale), access: scoreAccess}},

		abi.RowMax: {{name: "row", fold: abi.FoldMax, value: value, access: inOrder}},
		abi.RowSum: {
			{name: "row", fold: abi.FoldSum, value: value, access: inOrder},
			{name: "row", fold: abi.FoldSum, value: value},
		},
		abi.ExpShifted:  {{name: "exp_shifted", value: expr.Exp(expr.Sub(value, shift)), access: inOrder}},
		abi.Normalize:   {{name: "normalize", value: expr.Div(value, total), access: inOrder}},
		abi.RowDot:      {{name: "row_dot", fold: abi.FoldSum, value: expr.Mul(value, weight), access: inOrder}},
		abi.SoftmaxGrad: {{name: "d_softmax", value: expr.Mul(weight, expr.Sub(value, perRow)), access: inOrder}},
		abi.WeightedSum: {
			{name: "weighted", fold: abi.FoldSum, value: expr.Mul(lhs, scalar(abi.Weight)), access: inOrder},
			{name: "weighted", fold: abi.FoldSum, value: expr.Mul(lhs, scalar(abi.Weight))},
		},
		abi.EdgeDot: {{name: "edge_dot", value: dot(lhs, rhs), contracts: true, access: scoreAccess}},
	}
	for _, variants := range helpers {
		for i := range variants {
			variants[i].wide = wide
			variants[i].isHelper = true
		}
	}
	return helpers, err
}
