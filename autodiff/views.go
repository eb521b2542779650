package autodiff

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/shape"
)

// Reshape gives v another shape. One length may be -1, to take whatever is left.
func (v Value) Reshape(dims ...int) Value {
	return v.then(func(s *Scope, x *node) *node { return s.reshape(x, slices.Clone(dims)) })
}

// ExpandDims adds an axis of length 1 in the given place. Here and elsewhere, axis -1 is the last.
func (v Value) ExpandDims(axis int) Value {
	return v.then(func(s *Scope, x *node) *node { return s.expandDims(x, axis) })
}

// Squeeze drops an axis of length 1.
func (v Value) Squeeze(axis int) Value {
	return v.then(func(s *Scope, x *node) *node { return s.squeeze(x, axis) })
}

// Permute makes v's axis order[i] axis i. With no order it reverses the axes.
func (v Value) Permute(order ...int) Value { return apply(permuteOp(slices.Clone(order)), v) }

// Slice takes the entries from start up to stop along an axis.
func (v Value) Slice(axis, start, stop int) Value { return apply(sliceOp(axis, start, stop), v) }

// Index takes entry i along an axis, which it drops.
func (v Value) Index(axis, i int) Value { return v.Slice(axis, i, i+1).Squeeze(axis) }

// BroadcastTo repeats v to fill the shape.
func (v Value) BroadcastTo(dims ...int) Value {
	to := shape.Shape(dims).Bounds()
	return apply(broadcastOp(func([]tensor) shape.Bounds { return to }), v)
}

// BroadcastLike repeats v to fill the shape of like, whose elements are not read.
func (v Value) BroadcastLike(like Value) Value {
	return record(func(s *Scope, in []*node) *node { return s.addShaped(broadcastOp(secondBounds), 1, in...) }, v, like)
}

// reshapeOp is a view of a contiguous input.
func reshapeOp(name string, infer func(in []tensor) (shape.Bounds, error)) *operator {
	return &operator{
		name: name, keepsOrder: true, tangent: linear,
		infer: func(in []tensor, _ shape.Bounds) (tensor, error) {
			bounds, err := infer(in)
			return withBounds(in[0], bounds), err
		},
		view:    func(_ *strided.Array, s *site) (int, []int) { return 0, s.out.Strides() },
		adjoint: func(b *builder, n, grad *node, _ []bool) []*node { return []*node{b.reshapeLike(grad, n.inputs[0])} },
	}
}

func (b *builder) reshapeLike(x, like *node) *node {
	op := reshapeOp("Reshape", func(in []tensor) (shape.Bounds, error) { return in[1].Bounds, nil })
	return b.addShaped(op, 1, b.contiguous(x), like)
}

func (b *builder) reshape(x *node, dims []int) *node {
	return b.add(reshapeOp("Reshape", func(in []tensor) (shape.Bounds, error) {
		elements := shape.Fixed(1)
		for _, d := range in[0].Bounds {
			elements = shape.Dim{Min: elements.Min * d.Min, Max: elements.Max * d.Max}
		}
		known, free := slices.Clone(dims), slices.Index(dims, -1)
		if free >= 0 {
			known[free] = 1
		}
		size, err := strided.Count(known)
		bounds, fits := shape.Shape(known).Bounds(), mayEqual(shape.Fixed(size), elements)
		if free >= 0 {
			if fits = size > 0; fits {
				bounds[free] = shape.Dim{Min: (elements.Min + size - 1) / size, Max: elements.Max / size}
				fits = bounds[free].Min <= bounds[free].Max
			}
		}
		if err != nil || !fits {
			return nil, fmt.Errorf("shape %v cannot become %v", in[0].Bounds, shape.Shape(dims))
		}
		return bounds, nil
	}), b.contiguous(x))
}

func (b *builder) expandDims(x *node, axis int) *node {
	return b.add(reshapeOp("ExpandDims", func(in []tensor) (shape.Bounds, error) {
		axis, err := checkAxis(axis, in[0], 1)
		return slices.Insert(slices.Clone(in[0].Bounds), axis, shape.Fixed(1)), err
	}), b.contiguous(x))
}

func (b *builder) squeeze(x *node, axis int) *node {
	return b.add(reshapeOp("Squeeze", func(in []tensor) (shape.Bounds, error) {
		axis, err := checkAxis(axis, in[0], 0)
		if err != nil {
			return nil, err
		}
		if !mayEqual(in[0].Bounds[axis], shape.Fixed(1)) {
			return nil, fmt.Errorf("axis %d of shape %v is not of length 1", axis, in[0].Bounds)
		}
		return slices.Delete(slices.Clone(in[0].Bounds), axis, axis+1), nil
	}), b.contiguous(x))
}

func permuteOp(given []int) *operator {
	order := func(rank int) []int {
		axes := make([]int, rank)
		for i := range axes {
			if axes[i] = rank - 1 - i; len(given) == rank && given[i] >= -rank && given[i] < rank {
				axes[i] = wrap(given[i], rank)
			} else if len(given) > 0 {
				return nil
			}
		}
		return axes
	}
	return &operator{
		name: "Permute", tangent: linear,
		infer: func(in []tensor, _ shape.Bounds) (tensor, error) {
			rank := len(in[0].Bounds)
			if len(slices.Compact(slices.Sorted(slices.Values(order(rank))))) != rank || len(given) > rank {
				return tensor{}, fmt.Errorf("order is %v, want each axis of shape %v once", given, in[0].Bounds)
			}
			return withBounds(in[0], permuted(in[0].Bounds, order(rank))), nil
		},
		view: func(in *strided.Array, s *site) (int, []int) { return 0, permuted(in.Strides(), order(s.node.rank())) },
		adjoint: func(b *builder, n, grad *node, _ []bool) []*node {
			inverse := make([]int, n.rank())
			for i, axis := range order(n.rank()) {
				inverse[axis] = i
			}
			return []*node{b.add(permuteOp(inverse), grad)}
		},
	}
}

func permuted[T int | shape.Dim](items []T, order []int) []T {
	moved := make([]T, len(order))
	for i, axis := range order {
		moved[i] = items[axis]
	}
	return moved
}

func sliceOp(axis, start, stop int) *operator {
	return &operator{
		name: "Slice", tangent: linear,
		infer: func(in []tensor, _ shape.Bounds) (tensor, error) {
			axis, err := checkAxis(axis, in[0], 0)
			if err != nil {
				return tensor{}, err
			}
			if start < 0 || start > stop || stop > in[0].Bounds[axis].Max {
				return tensor{}, fmt.Errorf("[%d:%d] is out of range for axis %d of shape %v", start, stop, axis, in[0].Bounds)
			}
			return withAxis(in[0], axis, shape.Fixed(stop-start)), nil
		},
		view: func(in *strided.Array, s *site) (int, []int) {
			return start * in.Strides()[wrap(axis, s.node.rank())], in.Strides()
		},
		adjoint: func(b *builder, n, grad *node, _ []bool) []*node {
			return []*node{b.addShaped(embedOp(wrap(axis, n.rank()), start), 1, grad, n.inputs[0])}
		},
	}
}

func secondBounds(in []tensor) shape.Bounds { return in[1].Bounds }

func broadcastOp(target func(in []tensor) shape.Bounds) *operator {
	return &operator{
		name: "Broadcast", broadcasts: true, tangent: linear,
		infer: func(in []tensor, _ shape.Bounds) (tensor, error) {
			from, to := in[0].Bounds, target(in)
			fits := func(own, d shape.Dim) bool { return own == shape.Fixed(1) || mayEqual(own, d) }
			if len(from) > len(to) || !slices.EqualFunc(from, to[len(to)-len(from):], fits) {
				return tensor{}, fmt.Errorf("shape %v does not broadcast to %v", from, to)
			}
			return withBounds(in[0], to), nil
		},
		view: func(in *strided.Array, s *site) (int, []int) {
			strides := make([]int, s.node.rank())
			for axis := range strides {
				strides[axis] = in.BroadcastStride(axis, len(strides))
			}
			return 0, strides
		},
		adjoint: func(b *builder, n, grad *node, _ []bool) []*node { return []*node{b.sumLike(grad, n.inputs[0])} },
	}
}

func (b *builder) broadcastLike(x, like *node) *node {
	if x.fills(like.Bounds) {
		return x
	}
	return b.addShaped(broadcastOp(secondBounds), 1, x, like)
}

// sumLike undoes a broadcast of like to x's shape.
func (b *builder) sumLike(x, like *node) *node {
	for axis := range x.rank() {
		if like.stretches(axis, x.Bounds) {
			x = b.add(sumOp(axis), x)
		}
	}
	if x.rank() == like.rank() {
		return x
	}
	return b.reshapeLike(x, like)
}
