package trace

import (
	"cmp"
	"fmt"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/shape"
)

// Along folds an axis, and keeps it with length 1.
type Along struct {
	Fold Fold
	Axis int
}

// Fold is how.
type Fold uint8

// ArgMax gives the index, in int64, of the first of the greatest.
const (
	Sum Fold = iota
	Mean
	Max
	ArgMax
)

func (a Along) String() string { return [...]string{"Sum", "Mean", "Max", "ArgMax"}[a.Fold] }

func (a Along) infer(in []Tensor, _ shape.Bounds) (Tensor, error) {
	axis, err := checkAxis(a.Axis, in[0], 0)
	if err := cmp.Or(err, sameFloats(in[0])); err != nil {
		return Tensor{}, err
	}
	if a.Fold >= Max && in[0].Bounds[axis].Max == 0 {
		return Tensor{}, fmt.Errorf("axis %d of shape %v is empty", axis, in[0].Bounds)
	}
	folded := withAxis(in[0], axis, shape.Fixed(1))
	if a.Fold == ArgMax {
		folded.Type = dtype.I64
	}
	return folded, nil
}

func (a Along) tangent(b *Builder, n *Node, t []*Node) *Node {
	if a.Fold == Max {
		return b.Add(Along{Sum, a.Axis}, a.atWinners(b, n.Inputs[0], t[0]))
	}
	return b.Add(a, t[0])
}

func (a Along) adjoint(b *Builder, n, grad *Node, _ []bool) []*Node {
	x := n.Inputs[0]
	if a.Fold == Max {
		return []*Node{a.atWinners(b, x, grad)}
	}
	if a.Fold == Mean { // The length is divided by in the wide type, since 16 bits may not hold it.
		wide := b.convert(grad, x.Type.Wide())
		grad = b.convert(b.div(wide, b.AddShaped(Length{Wrap(a.Axis, x.rank())}, 0, wide, x)), x.Type)
	}
	return []*Node{b.broadcastLike(grad, x)}
}

func (a Along) atWinners(b *Builder, x, change *Node) *Node {
	winners := b.Add(Along{ArgMax, a.Axis}, x)
	return b.where(b.AddShaped(OneHot{Axis: Wrap(a.Axis, x.rank())}, 1, winners, x), change)
}

// OneHot is shaped like its second input, with a 1 at each index that its first has along the axis.
type OneHot struct {
	Axis int
	likeSecond
}

func (OneHot) String() string { return "OneHot" }

// AxisSoftmax is the softmax along an axis, or its logarithm.
type AxisSoftmax struct {
	Axis  int
	IsLog bool
}

func (s AxisSoftmax) String() string {
	if s.IsLog {
		return "LogSoftmax"
	}
	return "Softmax"
}

func (s AxisSoftmax) infer(in []Tensor, _ shape.Bounds) (Tensor, error) {
	_, err := checkAxis(s.Axis, in[0], 0)
	return in[0], cmp.Or(err, sameFloats(in[0]))
}

func (s AxisSoftmax) tangent(b *Builder, n *Node, t []*Node) *Node {
	if s.IsLog {
		return b.sub(t[0], b.Add(Along{Sum, s.Axis}, b.mul(t[0], b.Add(Map{Function: Exp}, n))))
	}
	return b.mul(n, b.sub(t[0], b.Add(Along{Sum, s.Axis}, b.mul(t[0], n))))
}

func (s AxisSoftmax) adjoint(b *Builder, n, grad *Node, _ []bool) []*Node {
	if s.IsLog {
		return []*Node{b.sub(grad, b.mul(b.Add(Map{Function: Exp}, n), b.Add(Along{Sum, s.Axis}, grad)))}
	}
	return []*Node{s.tangent(b, n, []*Node{grad})} // The Jacobian is symmetric.
}
