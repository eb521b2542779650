package trace

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/shape"
)

// A View lies in the memory of its first input.
type View interface {
	Op
	// Locate returns where, in elements. out has the view's shape, and the strides of a contiguous array.
	Locate(in []*strided.Array, out *strided.Array) (offset int, strides []int)
}

type (
	// Reshape takes the shape of a second input, or else Dims, of which one may be -1.
	Reshape struct {
		Dims []int
		reshaping
	}
	// ExpandDims adds an axis of length 1.
	ExpandDims struct {
		Axis int
		reshaping
	}
	// Squeeze drops one.
	Squeeze struct {
		Axis int
		reshaping
	}
	// Permute makes axis Order[i] axis i. With no order it reverses the axes.
	Permute struct {
		Order []int
		linear
	}
	// Slice takes a range along an axis.
	Slice struct {
		Axis, Start, Stop int
		linear
	}
	// Part is the view of a concatenation that its last input went into, after the others.
	Part struct {
		Axis int
		linear
	}
	// Broadcast repeats its first input to fill the shape of a second, or else To.
	Broadcast struct {
		To shape.Bounds
		linear
	}
)

func (Reshape) String() string    { return "Reshape" }
func (ExpandDims) String() string { return "ExpandDims" }
func (Squeeze) String() string    { return "Squeeze" }
func (Permute) String() string    { return "Permute" }
func (Slice) String() string      { return "Slice" }
func (Part) String() string       { return "Part" }
func (Broadcast) String() string  { return "Broadcast" }

// reshaping is for a view of a contiguous input that keeps its order.
type reshaping struct{ linear }

// Locate implements [View].
func (reshaping) Locate(_ []*strided.Array, out *strided.Array) (int, []int) { return 0, out.Strides() }

func (reshaping) adjoint(b *Builder, n, grad *Node, _ []bool) []*Node {
	return []*Node{b.AddShaped(Reshape{}, 1, grad, n.Inputs[0])}
}

func (r Reshape) infer(in []Tensor, _ shape.Bounds) (Tensor, error) {
	if len(in) > 1 {
		return withBounds(in[0], in[1].Bounds), nil
	}
	elements := shape.Fixed(1)
	for _, d := range in[0].Bounds {
		elements = shape.Dim{Min: elements.Min * d.Min, Max: elements.Max * d.Max}
	}
	known, free := slices.Clone(r.Dims), slices.Index(r.Dims, -1)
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
		return Tensor{}, fmt.Errorf("shape %v cannot become %v", in[0].Bounds, shape.Shape(r.Dims))
	}
	return withBounds(in[0], bounds), nil
}

func (e ExpandDims) infer(in []Tensor, _ shape.Bounds) (Tensor, error) {
	axis, err := checkAxis(e.Axis, in[0], 1)
	return withBounds(in[0], slices.Insert(slices.Clone(in[0].Bounds), axis, shape.Fixed(1))), err
}

func (s Squeeze) infer(in []Tensor, _ shape.Bounds) (Tensor, error) {
	axis, err := checkAxis(s.Axis, in[0], 0)
	if err != nil {
		return Tensor{}, err
	}
	if !mayEqual(in[0].Bounds[axis], shape.Fixed(1)) {
		return Tensor{}, fmt.Errorf("axis %d of shape %v is not of length 1", axis, in[0].Bounds)
	}
	return withBounds(in[0], slices.Delete(slices.Clone(in[0].Bounds), axis, axis+1)), nil
}

// axes returns the order with each axis counted from the start, or nil if one is out of range.
func (p Permute) axes(rank int) []int {
	axes := make([]int, rank)
	for i := range axes {
		switch {
		case len(p.Order) == 0:
			axes[i] = rank - 1 - i
		case len(p.Order) == rank && p.Order[i] >= -rank && p.Order[i] < rank:
			axes[i] = Wrap(p.Order[i], rank)
		default:
			return nil
		}
	}
	return axes
}

func (p Permute) infer(in []Tensor, _ shape.Bounds) (Tensor, error) {
	rank := len(in[0].Bounds)
	if len(slices.Compact(slices.Sorted(slices.Values(p.axes(rank))))) != rank || len(p.Order) > rank {
		return Tensor{}, fmt.Errorf("order is %v, want each axis of shape %v once", p.Order, in[0].Bounds)
	}
	return withBounds(in[0], permuted(in[0].Bounds, p.axes(rank))), nil
}

// Locate implements [View].
func (p Permute) Locate(in []*strided.Array, out *strided.Array) (int, []int) {
	return 0, permuted(in[0].Strides(), p.axes(len(out.Dims())))
}

func (p Permute) adjoint(b *Builder, n, grad *Node, _ []bool) []*Node {
	inverse := make([]int, n.rank())
	for i, axis := range p.axes(n.rank()) {
		inverse[axis] = i
	}
	return []*Node{b.Add(Permute{Order: inverse}, grad)}
}

func permuted[T int | shape.Dim](items []T, order []int) []T {
	moved := make([]T, len(order))
	for i, axis := range order {
		moved[i] = items[axis]
	}
	return moved
}

func (s Slice) infer(in []Tensor, _ shape.Bounds) (Tensor, error) {
	axis, err := checkAxis(s.Axis, in[0], 0)
	if err != nil {
		return Tensor{}, err
	}
	if s.Start < 0 || s.Start > s.Stop || s.Stop > in[0].Bounds[axis].Max {
		return Tensor{}, fmt.Errorf("[%d:%d] is out of range for axis %d of shape %v", s.Start, s.Stop, axis, in[0].Bounds)
	}
	return withAxis(in[0], axis, shape.Fixed(s.Stop-s.Start)), nil
}

// Locate implements [View].
func (s Slice) Locate(in []*strided.Array, out *strided.Array) (int, []int) {
	return s.Start * in[0].Strides()[Wrap(s.Axis, len(out.Dims()))], in[0].Strides()
}

func (s Slice) adjoint(b *Builder, n, grad *Node, _ []bool) []*Node {
	return []*Node{b.AddShaped(Embed{Axis: Wrap(s.Axis, n.rank()), Start: s.Start}, 1, grad, n.Inputs[0])}
}

func (Part) infer(in []Tensor, _ shape.Bounds) (Tensor, error) { return in[len(in)-1], nil }

// Locate implements [View].
func (p Part) Locate(in []*strided.Array, _ *strided.Array) (offset int, strides []int) {
	for _, before := range in[1 : len(in)-1] {
		offset += before.Dims()[p.Axis] * in[0].Strides()[p.Axis]
	}
	return offset, in[0].Strides()
}

func (c Broadcast) infer(in []Tensor, _ shape.Bounds) (Tensor, error) {
	from, to := in[0].Bounds, c.To
	if len(in) > 1 {
		to = in[1].Bounds
	}
	fits := func(own, d shape.Dim) bool { return own == shape.Fixed(1) || mayEqual(own, d) }
	if len(from) > len(to) || !slices.EqualFunc(from, to[len(to)-len(from):], fits) {
		return Tensor{}, fmt.Errorf("shape %v does not broadcast to %v", from, to)
	}
	return withBounds(in[0], to), nil
}

// Locate implements [View].
func (Broadcast) Locate(in []*strided.Array, out *strided.Array) (int, []int) {
	strides := make([]int, len(out.Dims()))
	for axis := range strides {
		strides[axis] = in[0].BroadcastStride(axis, len(strides))
	}
	return 0, strides
}

func (Broadcast) adjoint(b *Builder, n, grad *Node, _ []bool) []*Node {
	return []*Node{b.sumLike(grad, n.Inputs[0])}
}

func (b *Builder) broadcastLike(x, like *Node) *Node {
	if x == nil || x.fills(like.Bounds) {
		return x
	}
	return b.AddShaped(Broadcast{}, 1, x, like)
}

// sumLike undoes a broadcast of like to x's shape.
func (b *Builder) sumLike(x, like *Node) *Node {
	for axis := range x.rank() {
		if like.stretches(axis, x.Bounds) {
			x = b.Add(Along{Sum, axis}, x)
		}
	}
	if x.rank() == like.rank() {
		return x
	}
	return b.AddShaped(Reshape{}, 1, x, like)
}
