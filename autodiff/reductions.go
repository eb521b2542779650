package autodiff

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/abstract"
	"github.com/edgewise/edgewise/internal/dense"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/shape"
)

// Sum adds v along an axis, which it drops.
func (v Value) Sum(axis int) Value { return apply(sumOp(axis), v).Squeeze(axis) }

// Mean averages v along an axis, which it drops.
func (v Value) Mean(axis int) Value { return apply(meanOp(axis), v).Squeeze(axis) }

// Max takes the greatest element along an axis, which it drops. The first of equal ones gets the gradient.
func (v Value) Max(axis int) Value { return apply(maxAlongOp(axis), v).Squeeze(axis) }

// ArgMax is the index, in int64, at which [Value.Max] finds its result.
func (v Value) ArgMax(axis int) Value {
	return apply(alongOp("ArgMax", dense.ArgMax, axis), v).Squeeze(axis)
}

// alongOp folds an axis, and keeps it with length 1.
func alongOp(name string, reducer dense.Reducer, axis int) *operator {
	return &operator{
		name: name,
		infer: func(in []tensor, _ shape.Bounds) (tensor, error) {
			axis, err := checkAxis(axis, in[0], 0)
			if err == nil {
				err = sameFloats(in[0])
			}
			if err != nil {
				return tensor{}, err
			}
			folded := withAxis(in[0], axis, shape.Fixed(1))
			if reducer >= dense.Max && in[0].Bounds[axis].Max == 0 {
				return tensor{}, fmt.Errorf("axis %d of shape %v is empty", axis, in[0].Bounds)
			}
			if reducer == dense.ArgMax {
				folded.Type = dtype.I64
			}
			return folded, nil
		},
		bind: func(s *site) (func() error, error) {
			return func() error { return s.dense.Reduce(reducer, s.out, s.in[0], wrap(axis, s.node.rank())) }, nil
		},
	}
}

func sumOp(axis int) *operator {
	op := alongOp("Sum", dense.Sum, axis)
	op.tangent = linear
	op.adjoint = func(b *builder, n, grad *node, _ []bool) []*node { return []*node{b.broadcastLike(grad, n.inputs[0])} }
	return op
}

func meanOp(axis int) *operator {
	op := alongOp("Mean", dense.Mean, axis)
	op.tangent = linear
	op.adjoint = func(b *builder, n, grad *node, _ []bool) []*node {
		x := n.inputs[0]
		// The length is divided by in the wide type, since 16 bits may not hold it.
		wide := b.convert(grad, x.Type.Wide())
		length := b.addShaped(fillOp("Length", numberLike, func(s *site) float64 { return float64(s.in[1].Dims()[wrap(axis, x.rank())]) }), 0, wide, x)
		return []*node{b.broadcastLike(b.convert(b.div(wide, length), x.Type), x)}
	}
	return op
}

func maxAlongOp(axis int) *operator {
	op := alongOp("Max", dense.Max, axis)
	atWinners := func(b *builder, x, t *node) *node {
		winners := b.add(alongOp("ArgMax", dense.ArgMax, axis), x)
		return b.share(b.addShaped(oneHotOp(wrap(axis, x.rank())), 1, winners, x), t, true)
	}
	op.tangent = func(b *builder, n *node, t []*node) *node { return b.add(sumOp(axis), atWinners(b, n.inputs[0], t[0])) }
	op.adjoint = func(b *builder, n, grad *node, _ []bool) []*node { return []*node{atWinners(b, n.inputs[0], grad)} }
	return op
}

// oneHotOp is shaped like its second input, with a 1 at each index that its first has along the axis.
func oneHotOp(axis int) *operator {
	return &operator{name: "OneHot", infer: likeSecond, constant: true, bind: func(s *site) (func() error, error) {
		length, inner := s.out.Dims()[axis], strided.Product(s.out.Dims()[axis+1:])
		return func() error {
			err := s.dense.Copy(s.out, dense.Input{})
			for i := 0; i < s.in[0].Size() && err == nil; i++ {
				winner := int(*(*int64)(s.in[0].Element(i)))
				strided.StoreFloat(s.out.Element((i/inner*length+winner)*inner+i%inner), s.out.Type(), 1)
			}
			return err
		}, nil
	}}
}

// MatMul is the matrix product v·w, in f32 or f64. A [Value.Permute] of either costs nothing.
func (v Value) MatMul(w Value) Value { return apply(matMulOp(), v, w) }

func matMulOp() *operator {
	return &operator{
		name: "MatMul",
		infer: func(in []tensor, _ shape.Bounds) (tensor, error) {
			a, b := in[0].Bounds, in[1].Bounds
			if len(a) != 2 || len(b) != 2 || !mayEqual(a[1], b[0]) {
				return tensor{}, fmt.Errorf("the shapes are %v and %v, want (m, k) and (k, n)", a, b)
			}
			if t := in[0].Type; t != in[1].Type || t != dtype.F32 && t != dtype.F64 {
				return tensor{}, fmt.Errorf("the inputs are %v, want both f32 or both f64", abstract.Sequence(in...))
			}
			return withBounds(in[0], shape.Bounds{a[0], b[1]}), nil
		},
		bind: func(s *site) (func() error, error) {
			return func() error { return s.dense.MatMul(s.out, s.in[0], s.in[1]) }, nil
		},
		tangent: bilinear,
		adjoint: func(b *builder, n, grad *node, _ []bool) []*node {
			transposed := func(i int) *node { return b.add(permuteOp(nil), n.inputs[i]) }
			return []*node{b.add(n.op, grad, transposed(1)), b.add(n.op, transposed(0), grad)}
		},
	}
}

// bilinear is the product rule.
func bilinear(b *builder, n *node, t []*node) *node {
	return b.plus(b.repeat(n, 0, t[0]), b.repeat(n, 1, t[1]))
}
