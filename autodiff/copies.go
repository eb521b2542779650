package autodiff

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/abstract"
	"github.com/edgewise/edgewise/internal/dense"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// Convert returns v in another dtype. Derivatives flow between float types.
func (v Value) Convert(t ndarray.DType) Value {
	return v.then(func(s *Scope, x *node) *node { return s.add(convertOp(dtype.Type(t)), x) })
}

func convertOp(to dtype.Type) *operator {
	return copyOp("Convert", func(in []tensor, _ shape.Bounds) (tensor, error) {
		if !to.Valid() || to != in[0].Type && (to.IsComplex() || in[0].Type.IsComplex()) {
			return tensor{}, fmt.Errorf("%v does not convert to %v", in[0].Type, to)
		}
		return abstract.Tensor(to, in[0].Bounds), nil
	})
}

func copyOp(name string, infer func([]tensor, shape.Bounds) (tensor, error)) *operator {
	return &operator{
		name: name, infer: infer, modifies: 1,
		bind: func(s *site) (func() error, error) {
			return func() error { return s.dense.Copy(s.out, s.input(0)) }, nil
		},
		tangent: func(b *builder, n *node, t []*node) *node { return b.convert(t[0], n.Type) },
		adjoint: func(b *builder, n, grad *node, _ []bool) []*node { return []*node{b.convert(grad, n.inputs[0].Type)} },
	}
}

// assignment copies its first input, which must be like its second.
var assignment *operator

func init() {
	assignment = copyOp("Set", func(in []tensor, _ shape.Bounds) (tensor, error) {
		if in[0].Type != in[1].Type || !slices.EqualFunc(in[0].Bounds, in[1].Bounds, mayEqual) {
			return tensor{}, fmt.Errorf("the value is %v, want %v like its target", in[0], in[1])
		}
		return in[1], nil
	})
}

func (b *builder) convert(x *node, to dtype.Type) *node {
	if x.Type == to {
		return x
	}
	return b.add(convertOp(to), x)
}

func (b *builder) contiguous(x *node) *node {
	if x.contiguous() {
		return x
	}
	return b.add(copyOp("Copy", likeFirst), x)
}

// ownMemory returns x in a buffer of the session's, as results must be.
func (b *builder) ownMemory(x *node) *node {
	if x.op.view == nil && !x.isExternal() {
		return x
	}
	return b.add(copyOp("Copy", likeFirst), x)
}

// fillOp is a constant, which may depend on the shapes of its inputs.
func fillOp(name string, infer func([]tensor, shape.Bounds) (tensor, error), value func(*site) float64) *operator {
	return &operator{name: name, infer: infer, constant: true, bind: func(s *site) (func() error, error) {
		number := dense.Input{Number: value(s)}
		return func() error { return s.dense.Copy(s.out, number) }, nil
	}}
}

func numberLike(in []tensor, _ shape.Bounds) (tensor, error) { return withBounds(in[0], nil), nil }

// number is a scalar with the dtype of like.
func (b *builder) number(x float64, like *node) *node {
	return b.addShaped(fillOp(fmt.Sprint(x), numberLike, func(*site) float64 { return x }), 0, like)
}

func (b *builder) wideNumber(x float64) *node {
	infer := func([]tensor, shape.Bounds) (tensor, error) { return abstract.Tensor(dtype.F64, nil), nil }
	return b.add(fillOp(fmt.Sprint(x), infer, func(*site) float64 { return x }))
}

func (b *builder) full(x float64, like *node) *node {
	return b.addShaped(fillOp(fmt.Sprint("Full of ", x), likeFirst, func(*site) float64 { return x }), 0, like)
}

// Concat returns the values side by side along an axis.
func Concat(axis int, values ...Value) Value { return apply(concatOp(axis), values...) }

func concatOp(axis int) *operator {
	return &operator{
		name: "Concat",
		infer: func(in []tensor, _ shape.Bounds) (tensor, error) {
			axis, err := checkAxis(axis, in[0], 0)
			var total shape.Dim
			for i := 0; i < len(in) && err == nil; i++ {
				if in[i].Type != in[0].Type || len(in[i].Bounds) != len(in[0].Bounds) ||
					!slices.EqualFunc(withAxis(in[i], axis, in[0].Bounds[axis]).Bounds, in[0].Bounds, mayEqual) {
					return tensor{}, fmt.Errorf("%v and %v differ in more than axis %d", in[0], in[i], axis)
				}
				total = shape.Dim{Min: total.Min + in[i].Bounds[axis].Min, Max: total.Max + in[i].Bounds[axis].Max}
			}
			if err != nil {
				return tensor{}, err
			}
			return withAxis(in[0], axis, total), nil
		},
		bind: func(s *site) (func() error, error) {
			axis, start := wrap(axis, s.node.rank()), 0
			var parts []*strided.Array
			for _, in := range s.in {
				parts = append(parts, s.out.View(start*s.out.Strides()[axis], in.Dims(), s.out.Strides()))
				start += in.Dims()[axis]
			}
			return func() (err error) {
				for i := 0; i < len(parts) && err == nil; i++ {
					err = s.dense.Copy(parts[i], s.input(i))
				}
				return err
			}, nil
		},
		tangent: func(b *builder, n *node, t []*node) *node {
			for i, in := range n.inputs {
				t[i] = b.orZeros(t[i], in)
			}
			return b.add(n.op, t...)
		},
		adjoint: func(b *builder, n, grad *node, _ []bool) (parts []*node) {
			for i := range n.inputs {
				parts = append(parts, b.addShaped(partOp(wrap(axis, n.rank())), 1, append([]*node{grad}, n.inputs[:i+1]...)...))
			}
			return parts
		},
	}
}

// partOp is the view of a concatenation that its last input went into, after the others.
func partOp(axis int) *operator {
	return &operator{
		name: "Part", tangent: linear,
		infer: func(in []tensor, _ shape.Bounds) (tensor, error) { return in[len(in)-1], nil },
		view: func(whole *strided.Array, s *site) (offset int, strides []int) {
			for _, before := range s.in[1 : len(s.in)-1] {
				offset += before.Dims()[axis] * whole.Strides()[axis]
			}
			return offset, whole.Strides()
		},
	}
}

// embedOp puts its first input into zeros shaped like its second, from start on along an axis.
func embedOp(axis, start int) *operator {
	return &operator{name: "Embed", infer: likeSecond, tangent: linear, bind: func(s *site) (func() error, error) {
		part := s.out.View(start*s.out.Strides()[axis], s.in[0].Dims(), s.out.Strides())
		return func() error {
			if err := s.dense.Copy(s.out, dense.Input{}); err != nil {
				return err
			}
			return s.dense.Copy(part, s.input(0))
		}, nil
	}}
}
