package symbolic

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/shape"
)

// Reshape gives its operand other lengths, of which one may be -1.
func Reshape(lengths []int) Op {
	lengths = slices.Clone(lengths)
	infer := func(in []Type, _ shape.Bounds) (Type, error) { return inferReshape(in[0], lengths) }
	return Op{Name: "Reshape", Infer: infer, Build: func(c *Context) *tensor.Node {
		x := c.In[0]
		dims := c.fixed(lengths)
		if free := slices.Index(lengths, -1); free >= 0 {
			dims[free] = tensor.One
			dims[free] = c.quotient(x.Count(), tensor.Count(dims))
		}
		return x.Reshape(dims...)
	}}
}

// fixed returns the sizes of some lengths. Rows that are as many as the first operand's keep their symbol.
func (c *Context) fixed(lengths []int) []tensor.Size {
	dims := make([]tensor.Size, len(lengths))
	for axis, length := range lengths {
		dims[axis] = c.scope.length(length)
	}
	if bounds := c.Types[0].Bounds; len(lengths) > 0 && len(bounds) > 0 && bounds[0] == shape.Fixed(lengths[0]) {
		dims[0] = c.In[0].Rows()
	}
	return dims
}

func (c *Context) quotient(count, known tensor.Size) tensor.Size {
	if rest, isExact := count.Over(known); isExact {
		return rest
	}
	if c.IsWhole() {
		tensor.Fail("the shape mixes the rows of different nodes or edges")
	}
	return c.Combine(flow.Quotient, count, known)
}

func inferReshape(t Type, lengths []int) (Type, error) {
	elements := t.Count()
	known, free := slices.Clone(lengths), slices.Index(lengths, -1)
	if free >= 0 {
		known[free] = 1
	}
	size, err := strided.Count(known)
	bounds := shape.Shape(known).Bounds()

	fits := MayEqual(shape.Fixed(size), elements)
	if free >= 0 {
		bounds[free] = shape.Dim{Min: (elements.Min + size - 1) / max(size, 1), Max: elements.Max / max(size, 1)}
		fits = size > 0 && bounds[free].Min <= bounds[free].Max
	}
	if err != nil || !fits {
		return Type{}, fmt.Errorf("shape %v cannot become %v", t.Bounds, shape.Shape(lengths))
	}
	return t.WithBounds(bounds...), nil
}

// ExpandDims adds an axis of length 1.
func ExpandDims(axis int) Op {
	infer := func(in []Type, _ shape.Bounds) (Type, error) {
		axis, err := checkAxis(axis, in[0], 1)
		return in[0].WithBounds(slices.Insert(slices.Clone(in[0].Bounds), axis, shape.Fixed(1))...), err
	}
	return Op{Name: "ExpandDims", Infer: infer, Build: func(c *Context) *tensor.Node {
		return c.In[0].Unsqueeze(wrap(axis, c.Result.rank()))
	}}
}

// Squeeze drops an axis of length 1.
func Squeeze(axis int) Op {
	infer := func(in []Type, _ shape.Bounds) (Type, error) {
		axis, err := checkAxis(axis, in[0], 0)
		if err != nil {
			return Type{}, err
		}
		if !MayEqual(in[0].Bounds[axis], shape.Fixed(1)) {
			return Type{}, fmt.Errorf("axis %d of shape %v is not of length 1", axis, in[0].Bounds)
		}
		return in[0].WithBounds(slices.Delete(slices.Clone(in[0].Bounds), axis, axis+1)...), nil
	}
	return Op{Name: "Squeeze", Infer: infer, Build: func(c *Context) *tensor.Node {
		x := c.In[0]
		return x.Reshape(x.With(wrap(axis, x.Rank()))...)
	}}
}

// Permute makes axis order[i] axis i. With no order it reverses the axes.
func Permute(order []int) Op {
	order = slices.Clone(order)
	infer := func(in []Type, _ shape.Bounds) (Type, error) {
		axes := axesOf(order, in[0].rank())
		if !slices.Equal(slices.Sorted(slices.Values(axes)), tensor.Axes(in[0].rank())) {
			return Type{}, fmt.Errorf("order is %v, want each axis of shape %v once", order, in[0].Bounds)
		}
		bounds := make(shape.Bounds, len(axes))
		for i, axis := range axes {
			bounds[i] = in[0].Bounds[axis]
		}
		return in[0].WithBounds(bounds...), nil
	}
	return Op{Name: "Permute", Infer: infer, Build: func(c *Context) *tensor.Node {
		return c.In[0].Permute(axesOf(order, c.Result.rank())...)
	}}
}

// axesOf returns an order with each axis counted from the start.
func axesOf(order []int, rank int) []int {
	if len(order) == 0 {
		axes := tensor.Axes(rank)
		slices.Reverse(axes)
		return axes
	}
	axes := slices.Clone(order)
	for i, axis := range axes {
		if axis < 0 {
			axes[i] += rank
		}
	}
	return axes
}

// Slice takes the entries from start up to stop along an axis.
func Slice(axis, start, stop int) Op {
	infer := func(in []Type, _ shape.Bounds) (Type, error) {
		axis, err := checkAxis(axis, in[0], 0)
		if err != nil {
			return Type{}, err
		}
		if start < 0 || start > stop || stop > in[0].Bounds[axis].Max {
			return Type{}, fmt.Errorf("[%d:%d] is out of range for axis %d of shape %v",
				start, stop, axis, in[0].Bounds)
		}
		return in[0].withAxis(axis, shape.Fixed(stop-start)), nil
	}
	return Op{Name: "Slice", Infer: infer, Build: func(c *Context) *tensor.Node {
		x, axis := c.In[0], wrap(axis, c.Result.rank())
		if c.Types[0].Bounds[axis] == c.Result.Bounds[axis] {
			return x
		}
		if !c.IsWhole() {
			c.Integer(stop-1).Compute(flow.Less, c.Length(x.Dims[axis])).Check("the slice is out of range")
		}
		return x.Slice(axis, tensor.Fixed(start), c.scope.length(stop-start))
	}}
}

// BroadcastTo repeats its operand to fill a shape.
func BroadcastTo(lengths []int) Op {
	lengths = slices.Clone(lengths)
	infer := func(in []Type, _ shape.Bounds) (Type, error) {
		return inferBroadcast(in[0], shape.Shape(lengths).Bounds())
	}
	return Op{Name: "Broadcast", Infer: infer, Build: func(c *Context) *tensor.Node {
		return c.repeat(c.fixed(lengths))
	}}
}

// BroadcastLike repeats its first operand to fill the shape of its second.
var BroadcastLike = Op{
	Name:  "Broadcast",
	Infer: func(in []Type, _ shape.Bounds) (Type, error) { return inferBroadcast(in[0], in[1].Bounds) },
	Build: func(c *Context) *tensor.Node { return c.repeat(c.In[1].Dims) },
}

func inferBroadcast(t Type, to shape.Bounds) (Type, error) {
	fits := func(own, d shape.Dim) bool { return own == shape.Fixed(1) || MayEqual(own, d) }
	if t.rank() > len(to) || !slices.EqualFunc(t.Bounds, to[len(to)-t.rank():], fits) {
		return Type{}, fmt.Errorf("shape %v does not broadcast to %v", t.Bounds, to)
	}
	return t.WithBounds(to...), nil
}

// repeat broadcasts the first operand.
func (c *Context) repeat(to []tensor.Size) *tensor.Node {
	x := c.In[0]
	dims := slices.Clone(to[len(to)-x.Rank():])
	for axis, d := range c.Types[0].Bounds {
		if d == shape.Fixed(1) && !dims[axis].Equal(x.Dims[axis]) {
			dims[axis] = tensor.One
		}
	}
	return c.Conform(x, dims).Broadcast(to...)
}

// Concat puts its operands side by side.
func Concat(axis int) Op {
	infer := func(in []Type, _ shape.Bounds) (Type, error) {
		axis, err := checkAxis(axis, in[0], 0)
		if err != nil {
			return Type{}, err
		}
		var total shape.Dim
		for _, t := range in {
			if t.DType != in[0].DType || t.rank() != in[0].rank() ||
				!slices.EqualFunc(t.withAxis(axis, in[0].Bounds[axis]).Bounds, in[0].Bounds, MayEqual) {
				return Type{}, fmt.Errorf("%v and %v differ in more than axis %d", in[0], t, axis)
			}
			total.Min += t.Bounds[axis].Min
			total.Max += t.Bounds[axis].Max
		}
		return in[0].withAxis(axis, total), nil
	}
	return Op{Name: "Concat", Infer: infer, Build: func(c *Context) *tensor.Node {
		axis := wrap(axis, c.Result.rank())
		dims := slices.Clone(c.In[0].Dims)
		for _, part := range c.In {
			for i, size := range part.Dims {
				dims[i] = prefer(i, dims[i], size)
			}
		}
		return tensor.Concat(axis, tensor.Each(c.In, func(part *tensor.Node) *tensor.Node {
			dims[axis] = part.Dims[axis]
			return c.Conform(part, slices.Clone(dims))
		})...)
	}}
}
