package unroll

import (
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// withKnownPeaks replaces each maximum over the whole graph that is the same on all graphs.
// ChebConv has one: the greatest entry of a normalised Laplacian is the 1 on its diagonal.
func withKnownPeaks(outputs []*tensor.Node) []*tensor.Node {
	signs := map[*tensor.Node]sign{}
	for _, n := range tensor.Needed(outputs, reach.Operands) {
		signs[n] = signOf(n, signs)
	}
	return tensor.Each(outputs, outputs[0].Substitute(func(n *tensor.Node) *tensor.Node {
		if peak, isKnown := knownPeak(n, signs); isKnown {
			return n.Number(peak).Broadcast(n.Dims...)
		}
		return nil
	}).Node)
}

// knownPeak is for the maximum of a positive constant for each node, joined with what is never positive.
func knownPeak(n *tensor.Node, signs map[*tensor.Node]sign) (peak float64, isKnown bool) {
	if n.Op != tensor.OpFold || n.IsInteger() || n.Function != flow.Max || !n.Count().IsOne() {
		return 0, false
	}
	joined := peeled(n.Args[0])
	if joined.Op != tensor.OpConcat {
		return 0, false
	}
	for _, part := range joined.Args {
		value, isConstant := part.Constant()
		switch {
		case isConstant && countsNodes(part.Builder, part.Rows()):
			peak = max(peak, value)
		case signs[part]&positive != 0:
			return 0, false
		}
	}
	return peak, peak > 0
}

// countsNodes reports whether a length is that of all nodes of a kind. Unlike edges, those are never none.
func countsNodes(b *tensor.Builder, length tensor.Size) bool {
	atoms := length.Atoms()
	if len(atoms) != 1 || !atoms[0].IsSymbol() || !atoms[0].AsSize().Equal(length) {
		return false
	}
	return reach.New(b).Atom(atoms[0]).Place == reach.Nodes
}

// sign is the set of those that a value may have beside 0.
type sign uint8

const (
	positive sign = 1 << iota
	negative
	either = positive | negative
)

func signOfNumber(x float64) sign {
	switch {
	case x == 0:
		return 0
	case x > 0:
		return positive
	case x < 0:
		return negative
	}
	return either
}

func (s sign) times(t sign) (product sign) {
	if s&t != 0 {
		product |= positive
	}
	if s|t == either && s != 0 && t != 0 {
		product |= negative
	}
	return product
}

func signOf(n *tensor.Node, signs map[*tensor.Node]sign) sign {
	switch value, isConstant := n.Constant(); {
	case isConstant:
		return signOfNumber(value)
	case n.Op == tensor.OpMap:
		byName := map[string]sign{}
		for i, arg := range n.Args {
			byName[tensor.Arg(i).Name] = signs[arg]
		}
		return signOfFormula(n.Formula, byName)
	case n.Op == tensor.OpFold && n.Function == flow.Add:
		return signs[n.Args[0]] | signOfNumber(n.Fill)
	case n.Op == tensor.OpTake || n.Op == tensor.OpCopy || n.Op.IsView():
		return signs[n.Args[0]]
	}
	return either
}

func signOfFormula(e *expr.Expr, variables map[string]sign) sign {
	arg := func(i int) sign { return signOfFormula(e.Args[i], variables) }
	switch e.Op {
	case expr.OpVar:
		return variables[e.Name]
	case expr.OpConst:
		return signOfNumber(e.Value)
	case expr.OpNeg:
		return arg(0).times(negative)
	case expr.OpAdd:
		return arg(0) | arg(1)
	case expr.OpMul:
		return arg(0).times(arg(1))
	case expr.OpDiv:
		return arg(0).times(arg(1) | positive)
	case expr.OpSelect:
		return arg(1) | arg(2)
	case expr.OpSqrt, expr.OpPow:
		return arg(0) | positive
	default:
		return either
	}
}
