package aten

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// grouping is the sets of elements that a reduction or a scatter combines.
type grouping struct {
	combine func(*node, flow.Function) *node
	// spread gives each element the value of its set.
	spread func(*node) *node
}

func along(axes []int) grouping {
	return grouping{func(n *node, f flow.Function) *node { return n.Reduce(f, axes...) }, same}
}

// share returns a proxy for an extreme, which divides the gradient evenly among the ties.
// The ties are the elements that equal the extreme, and a number of others.
func (g grouping) share(a, extreme, others *node) (proxy, ties *node) {
	won := equal(a, g.spread(extreme))
	ties = g.combine(won, flow.Add).Plus(others).Apply(flow.Max, a.Number(1))
	return g.combine(a.Times(won), flow.Add).Over(ties), ties
}

// reduce is combine with PyTorch's gradient.
func (g grouping) reduce(a *node, f flow.Function) *node {
	result := g.combine(a, f)
	switch {
	case a.IsInteger() || f == flow.Add:
		return result
	case f != flow.Mul:
		proxy, _ := g.share(a, result, a.Number(0))
		return result.Surrogate(proxy)
	}
	isZero := equal(a, a.Number(0))
	nonzero := where(isZero, a.Number(1), a)
	hasNoOtherZero := equal(g.spread(g.combine(isZero, flow.Add)), isZero)
	others := g.spread(g.combine(nonzero, flow.Mul)).Over(nonzero).Times(hasNoOtherZero)
	linear := g.combine(a.Times(others.Detach()), flow.Add)
	return result.Surrogate(g.productToSecondOrder(a, nonzero, isZero)).FirstOrderSurrogate(linear)
}

// productToSecondOrder returns a proxy for a product that has its first and second derivatives, and only sums.
//
// The factors that are not zero give a constant times e^(Σ log(a / constant)).
// The zero factors z give Σ z if there is one, and ((Σ z)² - Σ z²) / 2 if there are two.
// With more zeros, both derivatives vanish.
func (g grouping) productToSecondOrder(a, nonzero, isZero *node) *node {
	logarithms := tensor.Map(expr.Log(expr.Div(x, y)), nonzero, nonzero.Detach())
	growth := tensor.Map(expr.Exp(x), g.combine(logarithms, flow.Add))
	ofNonzeros := g.combine(nonzero, flow.Mul).Detach().Times(growth)

	zeros := where(isZero, a, a.Number(0))
	ofTwo := expr.Select(expr.Equal(z, expr.Const(2)), times(expr.Sub(expr.Mul(x, x), y), 0.5), zero)
	formula := expr.Select(expr.Equal(z, zero), one, expr.Select(expr.Equal(z, one), x, ofTwo))
	sum := func(n *node) *node { return g.combine(n, flow.Add) }
	return ofNonzeros.Times(tensor.Map(formula, sum(zeros), sum(zeros.Times(zeros)), sum(isZero)))
}

// reduced returns the axes that the call names, or else all.
func (c *call) reduced(a *node) []int {
	if !c.has("dim") || a.Rank() == 0 || len(c.sizes("dim")) == 0 {
		return tensor.Axes(a.Rank())
	}
	return c.axes("dim", a.Rank())
}

// drop removes the axes from a result, unless the call keeps them.
func (c *call) drop(result *node, axes []int) *node {
	var dims []tensor.Size
	for axis, length := range result.Dims {
		if c.flag("keepdim") || !slices.Contains(axes, axis) {
			dims = append(dims, length)
		}
	}
	return result.Reshape(dims...)
}

func reduction(f func(c *call, a *node, axes []int) *node) lowering {
	return func(c *call) *node {
		axes := c.reduced(c.self())
		return c.drop(f(c, c.self(), axes), axes)
	}
}

func count(a *node, axes []int) *node {
	n := tensor.One
	for _, axis := range axes {
		n = n.Times(a.Dims[axis])
	}
	return a.Length(n)
}

func mean(a *node, axes []int) *node { return a.Sum(axes...).Over(count(a, axes)) }

func variance(a *node, axes []int, correction *node) *node {
	squares := tensor.Map(expr.Mul(x, x), a.Minus(mean(a, axes))).Sum(axes...)
	return squares.Over(count(a, axes).Convert(a.Storage).Minus(correction).Apply(flow.Max, a.Integer(0)))
}

// variance centres twice, since PyTorch's has no trace of the rounding of a large mean.
func (c *call) variance(a *node, axes []int) *node {
	return variance(a.Minus(mean(a, axes).Detach()), axes, c.tensorOr(c.given("correction", "unbiased"), 1))
}

func norm(a *node, order float64, axes []int) *node {
	switch order {
	case 0:
		return not(equal(a, a.Number(0))).Sum(axes...)
	case 1:
		return abs(a).Sum(axes...)
	case 2:
		return tensor.Map(expr.FlatSqrt(x), a.Times(a).Sum(axes...))
	case math.Inf(1):
		return along(axes).reduce(abs(a), flow.Max)
	case math.Inf(-1):
		return along(axes).reduce(abs(a), flow.Min)
	}
	sum := power(abs(a), a.Number(order)).Sum(axes...)
	return tensor.Map(expr.Select(expr.Equal(x, zero), zero, expr.Pow(x, y)), sum, a.Number(1/order))
}

// shifted subtracts the maximum, if that is finite.
func shifted(a *node, axes []int) (difference, shift *node) {
	shift = tensor.Map(expr.Select(expr.Equal(expr.Abs(x), inf), zero, x), a.Reduce(flow.Max, axes...)).Detach()
	return a.Minus(shift), shift
}

// safeSoftmax has zeros for a row that is all masked.
func safeSoftmax(a *node, axis int) *node {
	difference, _ := shifted(a, []int{axis})
	powers := tensor.Map(expr.Exp(x), difference)
	return powers.Over(tensor.Map(expr.Select(expr.Equal(x, zero), one, x), powers.Sum(axis)))
}

func logOfSum(difference *node, axes ...int) *node {
	return tensor.Map(expr.Log(x), tensor.Map(expr.Exp(x), difference).Sum(axes...))
}

func reductions() family {
	by := func(f flow.Function) lowering {
		return reduction(func(_ *call, a *node, axes []int) *node { return along(axes).reduce(a, f) })
	}
	vectorNorm := reduction(func(c *call, a *node, axes []int) *node {
		return norm(a, c.floatOr(c.given("ord", "p"), 2), axes)
	})
	deviation := func(c *call, a *node, axes []int) *node { return tensor.Map(expr.FlatSqrt(x), c.variance(a, axes)) }
	average := reduction(func(_ *call, a *node, axes []int) *node { return mean(a, axes) })
	withMean := func(spread lowering) lowering {
		return func(c *call) *node { return c.addResults(spread(c), average(c)) }
	}
	over := func(f func(a *node, axis int) *node) lowering {
		return func(c *call) *node {
			a := c.selfWithAxis()
			return f(c.widened(a), c.dim(a, 0))
		}
	}
	return family{
		"sum: self dim keepdim":     by(flow.Add),
		"prod: self dim keepdim":    by(flow.Mul),
		"amax: self dim keepdim":    by(flow.Max),
		"amin: self dim keepdim":    by(flow.Min),
		"mean: self dim keepdim":    average,
		"aminmax: self dim keepdim": func(c *call) *node { return c.addResults(by(flow.Min)(c), by(flow.Max)(c)) },
		"nansum: self dim keepdim": reduction(func(_ *call, a *node, axes []int) *node {
			return where(equal(a, a), a, a.Filled(0)).Sum(axes...)
		}),
		"nanmean: self dim keepdim": reduction(func(_ *call, a *node, axes []int) *node {
			return where(equal(a, a), a, a.Filled(0)).Sum(axes...).Over(equal(a, a).Sum(axes...))
		}),
		"count_nonzero: self dim": reduction(func(c *call, _ *node, axes []int) *node {
			return c.truth("self").ToInteger().Sum(axes...)
		}),
		"any: self dim keepdim": reduction(func(c *call, _ *node, axes []int) *node {
			return less(c.Integer(0), c.truth("self").Sum(axes...))
		}),
		"all: self dim keepdim": reduction(func(c *call, _ *node, axes []int) *node {
			return equal(c.Integer(0), not(c.truth("self")).Sum(axes...))
		}),
		"var: self dim unbiased correction keepdim":      reduction((*call).variance),
		"std: self dim unbiased correction keepdim":      reduction(deviation),
		"var_mean: self dim unbiased correction keepdim": withMean(reduction((*call).variance)),
		"std_mean: self dim unbiased correction keepdim": withMean(reduction(deviation)),
		"linalg_vector_norm: self ord dim keepdim":       vectorNorm,
		"linalg_norm: self ord dim keepdim": reduction(func(c *call, a *node, axes []int) *node {
			if c.has("ord") && len(axes) == 1 {
				return norm(a, c.floatOr("ord", 2), axes)
			}
			if c.has("ord") && c.arguments["ord"].String == nil {
				tensor.Fail("of a matrix's norms, only fro is known")
			}
			c.choice("ord", "fro")
			return norm(a, 2, axes)
		}),
		"norm frobenius_norm: self p dim keepdim": vectorNorm,
		"logsumexp: self dim keepdim": reduction(func(c *call, a *node, axes []int) *node {
			difference, shift := shifted(c.floating(a), axes)
			return logOfSum(difference, axes...).Plus(shift)
		}),
		"softmax _softmax: self dim half_to_float":         over((*node).Softmax),
		"_safe_softmax: self dim":                          over(safeSoftmax),
		"log_softmax _log_softmax: self dim half_to_float": over((*node).LogSoftmax),
		"cumsum: self dim":                                 over((*node).Scan),
	}
}
