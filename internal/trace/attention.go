package trace

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/trace/abstract"
	"github.com/edgewise/edgewise/shape"
)

// Package program describes how all of these are computed.
type (
	// Softmax normalises scores over each destination's edges.
	Softmax struct{}
	// SoftmaxDerivative takes the scores, a change on either side, and the weights, which it does not read.
	SoftmaxDerivative struct{ likeFirst }

	// Attention takes the score's two operands, the value, and any bias.
	Attention struct {
		Dot         bool
		Slope, Rate float64
		Seed        uint64
	}
	// AttentionGradient also takes the result's gradient, and has Results.
	AttentionGradient struct {
		Of Attention
		likeFirst
	}
	// AttentionTangent also takes the change of one operand.
	AttentionTangent struct {
		Of      Attention
		Operand int
	}
)

func (Softmax) String() string           { return "edge_softmax" }
func (SoftmaxDerivative) String() string { return "derivative of edge_softmax" }
func (Attention) String() string         { return "attention" }
func (AttentionGradient) String() string { return "gradient of attention" }
func (AttentionTangent) String() string  { return "tangent of attention" }

func (Softmax) infer(in []Tensor, graph shape.Bounds) (Tensor, error) {
	return in[0], cmp.Or(sameFloats(in[0]), checkRows(in[0], abi.Edge, graph))
}

func (Softmax) tangent(b *Builder, n *Node, t []*Node) *Node { return b.throughSoftmax(n, t[0]) }

func (Softmax) adjoint(b *Builder, n, grad *Node, _ []bool) []*Node {
	return []*Node{b.throughSoftmax(n, grad)}
}

func (b *Builder) throughSoftmax(weights, change *Node) *Node {
	return b.add(weights.Graph, SoftmaxDerivative{}, 2, []*Node{weights.Inputs[0], change, weights})
}

// tangent is that of weights * (grad - the sum over each destination of weights*grad).
func (SoftmaxDerivative) tangent(b *Builder, n *Node, t []*Node) *Node {
	sum, grad, weights := b.repeat(n, 1, t[1]), n.Inputs[1], n.Inputs[2]
	if t[0] == nil {
		return sum
	}
	// withSums combines x with its destination's sum of factors*grad.
	withSums := func(op string, x, factors *Node) *Node {
		sums := b.AddOn(n.Graph, Kernel{Op: MulOp, Targets: []abi.Target{abi.Edge, abi.Edge}}, factors, grad)
		return b.AddOn(n.Graph, Kernel{Op: op, Reducer: abi.None, Targets: []abi.Target{abi.Edge, abi.Dst}}, x, sums)
	}
	change := b.throughSoftmax(weights, t[0])
	return b.Plus(sum, b.sub(b.mul(change, withSums(SubOp, grad, weights)), withSums(MulOp, weights, change)))
}

// byHead returns an operand's bounds as (heads, columns), or nil. With scalar set, a second axis holds the heads.
func byHead(t Tensor, scalar bool) shape.Bounds {
	switch row, one := t.Bounds[1:], shape.Fixed(1); {
	case len(row) == 2:
		return row
	case len(row) == 1 && !scalar:
		return shape.Bounds{one, row[0]}
	case len(row) == 1:
		return shape.Bounds{row[0], one}
	case len(row) == 0 && scalar:
		return shape.Bounds{one, one}
	}
	return nil
}

func (a Attention) infer(in []Tensor, graph shape.Bounds) (Tensor, error) {
	err := sameFloats(in...)
	for i, t := range in {
		err = cmp.Or(err, checkRows(t, [...]abi.Target{abi.Src, abi.Dst, abi.Src, abi.Edge}[i], graph))
	}
	if err := cmp.Or(err, checkRate(a.Rate)); err != nil {
		return Tensor{}, err
	}
	value := byHead(in[2], false)
	for i, t := range in {
		scalar := i == 3 || i < 2 && !a.Dot
		own, columns := byHead(t, scalar), shape.Bounds{shape.Fixed(1), shape.Fixed(1)}
		if !scalar {
			columns = byHead(in[i/2*2], false)
		}
		if value == nil || own == nil || columns == nil || !mayEqual(own[0], value[0]) || !mayEqual(own[1], columns[1]) {
			return Tensor{}, fmt.Errorf("the operands %v do not agree in heads and depth", abstract.Sequence(in...))
		}
	}
	return withAxis(in[2], 0, graph[abi.Dst]), nil
}

func (t AttentionTangent) infer(in []Tensor, graph shape.Bounds) (Tensor, error) {
	return t.Of.infer(in[:len(in)-1], graph)
}

func (a Attention) adjoint(b *Builder, n, grad *Node, wanted []bool) []*Node {
	return b.addResults(b.AddOn(n.Graph, AttentionGradient{Of: a}, append(slices.Clip(n.Inputs), grad)...), wanted)
}

func (a Attention) tangent(b *Builder, n *Node, t []*Node) (sum *Node) {
	for operand, change := range t {
		if change != nil {
			sum = b.Plus(sum, b.AddOn(n.Graph, AttentionTangent{a, operand}, append(slices.Clip(n.Inputs), change)...))
		}
	}
	return sum
}
