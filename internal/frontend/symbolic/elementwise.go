package symbolic

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/elementwise"
	"github.com/edgewise/edgewise/shape"
)

var first, second, third = tensor.Arg(0), tensor.Arg(1), tensor.Arg(2)

// Elementwise returns the op for a row of the table of element-wise functions. Its operands broadcast.
func Elementwise(name string) Op {
	f := elementwise.Named(name)
	return Op{Name: name, Infer: inferElementwise, Build: func(c *Context) *tensor.Node {
		return tensor.Map(f.Of(first, second), c.broadcastAll()...)
	}}
}

// WithParameter is [Elementwise] for a function of one operand and a number, such as a slope.
func WithParameter(name string, parameter float64) Op {
	f := elementwise.Named(name)
	return Op{Name: name, Infer: inferElementwise, Build: func(c *Context) *tensor.Node {
		return tensor.Map(f.Of(first, second), c.In[0], c.In[0].Number(parameter))
	}}
}

func inferElementwise(in []Type, _ shape.Bounds) (Type, error) {
	if err := sameFloats(in...); err != nil {
		return Type{}, err
	}
	bounds, err := shape.BroadcastBounds(in[0].Bounds, in[len(in)-1].Bounds)
	return in[0].WithBounds(bounds...), err
}

func (c *Context) broadcastAll() []*tensor.Node {
	return c.broadcast(c.Result.Bounds, 0, c.aligned(0, len(c.In))...)
}

// ScaledAdd is a·x + b·y. Each scale is a Scalar, or a float value of one element.
func ScaledAdd(a, x, b, y Value) Value {
	scales := [...]Value{a, b}
	infer := func(in []Type, _ shape.Bounds) (Type, error) {
		for _, scale := range in[2:] {
			if !scale.DType.IsFloat() {
				return Type{}, fmt.Errorf("a scale is %v, want a float", scale)
			}
			if _, err := inferReshape(scale, nil); err != nil {
				return Type{}, err
			}
		}
		return inferElementwise(in[:2], nil)
	}
	build := func(c *Context) *tensor.Node {
		terms := c.broadcast(c.Result.Bounds, 0, c.aligned(0, 2)...)
		for i, scale := range scales {
			factor := c.In[2+i].Reshape().Convert(terms[i].Storage)
			// A number is not rounded to 16 bits.
			if scale.literal != nil {
				factor = terms[i].Number(*scale.literal)
			}
			terms[i] = terms[i].Times(factor)
		}
		return terms[0].Plus(terms[1])
	}
	return Op{Name: "ScaledAdd", Infer: infer, Build: build}.Apply(x, y, a, b)
}

// Where is its first operand where its third is not zero, and its second elsewhere. They broadcast.
var Where = Op{
	Name: "Where",
	Infer: func(in []Type, _ shape.Bounds) (Type, error) {
		if in[0].DType != in[1].DType {
			return Type{}, fmt.Errorf("the choices are %v, want one dtype", list(in[:2]...))
		}
		choices, err := shape.BroadcastBounds(in[0].Bounds, in[1].Bounds)
		if err != nil {
			return Type{}, err
		}
		bounds, err := shape.BroadcastBounds(choices, in[2].Bounds)
		return in[0].WithBounds(bounds...), err
	},
	Build: func(c *Context) *tensor.Node {
		in := c.broadcastAll()
		yes, no := in[0], in[1]
		condition := in[2].Detach()
		// In the type of the choices, a small or a large condition could change.
		if condition.Storage != yes.Storage || yes.IsInteger() {
			condition = condition.Convert(dtype.Bool).Convert(yes.Storage)
		}
		if yes.IsInteger() {
			return no.Plus(yes.Minus(no).Times(condition))
		}
		return tensor.Map(expr.Select(expr.Equal(third, expr.Const(0)), second, first), yes, no, condition)
	},
}

// Convert changes the dtype.
func Convert(to dtype.Type) Op {
	infer := func(in []Type, _ shape.Bounds) (Type, error) {
		if !to.Valid() || to.IsComplex() {
			return Type{}, fmt.Errorf("%v does not convert to %v", in[0].DType, to)
		}
		return Type{to, in[0].Bounds}, nil
	}
	return Op{Name: "Convert", Infer: infer, Build: func(c *Context) *tensor.Node { return c.In[0].Convert(to) }}
}

// StopGradient has no derivative.
var StopGradient = Op{
	Name:  "StopGradient",
	Infer: LikeFirst,
	Build: func(c *Context) *tensor.Node { return c.In[0].Detach() },
}

// LikeFirst is Infer for an op whose result is like its first operand.
func LikeFirst(in []Type, _ shape.Bounds) (Type, error) { return in[0], nil }
