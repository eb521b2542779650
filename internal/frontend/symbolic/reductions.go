package symbolic

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/elementwise"
	"github.com/edgewise/edgewise/shape"
)

// Sum adds along an axis, which it drops.
func Sum(axis int) Op { return along("Sum", axis, sum) }

// Mean averages along an axis, which it drops.
func Mean(axis int) Op {
	return along("Mean", axis, func(c *Context, x *tensor.Node, axis int) *tensor.Node {
		return sum(c, x, axis).Over(c.Length(x.Dims[axis]))
	})
}

// sum spares a long list of numbers a loop that takes them one by one.
func sum(c *Context, x *tensor.Node, axis int) *tensor.Node {
	const block, shortest = 128, 4096
	switch {
	case axis > 0 || c.IsWhole() || !tensor.Count(x.Inner()).IsOne() || c.Types[0].Bounds[0].Max < shortest:
		return x.Sum(axis)
	case x.Op == tensor.OpReshape && !tensor.Count(x.Args[0].Inner()).IsOne():
		return x.Args[0].Sum(tensor.Axes(x.Args[0].Rank())...)
	}
	list := x.Flat()
	blocks := c.Combine(flow.Quotient, list.Rows(), tensor.Fixed(block))
	inBlocks := blocks.Times(tensor.Fixed(block))
	most := list.Slice(0, nil, inBlocks).Reshape(blocks, tensor.Fixed(block)).Sum(0, 1).Flat()
	rest := list.Slice(0, inBlocks, list.Rows().Minus(inBlocks)).Sum(0)
	return most.Plus(rest).Surrogate(list.Sum(0))
}

// Max takes the greatest element along an axis, which it drops. The first of equal elements gets the gradient.
func Max(axis int) Op {
	return nonEmpty(axis, along("Max", axis, func(c *Context, x *tensor.Node, axis int) *tensor.Node {
		winners := c.argMax(x, axis)
		var isWinner *tensor.Node
		if winners.IsInteger() {
			isWinner = x.Places(axis).Compute(flow.Equal, winners)
		} else {
			isWinner = tensor.Map(elementwise.Indicator(expr.Equal(first, second)), x.Places(axis), winners)
		}
		chosen := tensor.Map(expr.Select(expr.Equal(second, expr.Const(0)), expr.Const(0), first), x, isWinner.Detach())
		return x.Reduce(flow.Max, axis).Surrogate(chosen.Sum(axis))
	}))
}

// ArgMax is the place, in int64, at which [Max] finds its result.
func ArgMax(axis int) Op {
	op := nonEmpty(axis, along("ArgMax", axis, (*Context).argMax))
	ofFloats := op.Infer
	op.Infer = func(in []Type, graph shape.Bounds) (Type, error) {
		t, err := ofFloats(in, graph)
		return Type{dtype.I64, t.Bounds}, err
	}
	return op
}

// argMax counts NaN as the greatest. It stays in floats, and so in the sweep, while those hold each place exactly.
func (c *Context) argMax(x *tensor.Node, axis int) *tensor.Node {
	const mostExactPlaces = 1 << 24
	x = x.Detach()
	peak := x.Reduce(flow.Max, axis)
	places := x.Places(axis)
	beyond := c.Length(x.Dims[axis])
	choose := func(yes, no *expr.Expr) *expr.Expr {
		return expr.Select(expr.Equal(first, first), expr.Select(expr.Equal(first, second), yes, no), yes)
	}
	if c.IsWhole() || c.Types[0].Bounds[axis].Max <= mostExactPlaces {
		return tensor.Map(choose(third, tensor.Arg(3)), x, peak, places, beyond).Reduce(flow.Min, axis)
	}
	loses := tensor.Map(choose(expr.Const(0), expr.Const(1)), x, peak).ToInteger()
	return places.Plus(loses.Times(beyond)).Reduce(flow.Min, axis)
}

// along returns an op that reduces an axis of floats, and drops it.
func along(name string, axis int, reduce func(c *Context, x *tensor.Node, axis int) *tensor.Node) Op {
	infer := func(in []Type, _ shape.Bounds) (Type, error) {
		axis, err := checkAxis(axis, in[0], 0)
		if err := cmp.Or(err, sameFloats(in[0])); err != nil {
			return Type{}, err
		}
		return in[0].WithBounds(slices.Delete(slices.Clone(in[0].Bounds), axis, axis+1)...), nil
	}
	return Op{Name: name, Infer: infer, Build: func(c *Context) *tensor.Node {
		x := c.In[0]
		axis := wrap(axis, x.Rank())
		return reduce(c, x, axis).Reshape(x.With(axis)...)
	}}
}

// nonEmpty makes a reduction refuse an axis without elements.
func nonEmpty(axis int, op Op) Op {
	infer := op.Infer
	op.Infer = func(in []Type, graph shape.Bounds) (Type, error) {
		t, err := infer(in, graph)
		if err == nil && in[0].Bounds[wrap(axis, in[0].rank())].Max == 0 {
			err = fmt.Errorf("axis %d of shape %v is empty", wrap(axis, in[0].rank()), in[0].Bounds)
		}
		return t, err
	}
	return op
}

// AxisSoftmax is the softmax along an axis, or its logarithm.
func AxisSoftmax(axis int, isLog bool) Op {
	infer := func(in []Type, _ shape.Bounds) (Type, error) {
		_, err := checkAxis(axis, in[0], 0)
		return in[0], cmp.Or(err, sameFloats(in[0]))
	}
	if isLog {
		return Op{Name: "LogSoftmax", Infer: infer, Build: func(c *Context) *tensor.Node {
			return c.In[0].LogSoftmax(wrap(axis, c.Result.rank()))
		}}
	}
	return Op{Name: "Softmax", Infer: infer, Build: func(c *Context) *tensor.Node {
		return c.In[0].Softmax(wrap(axis, c.Result.rank()))
	}}
}
