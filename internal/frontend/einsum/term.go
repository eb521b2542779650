package einsum

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/operation"
)

// This file lowers arrays and their terms. Index i of a term is axis firstAxis+i of its node.

// firstAxis follows the rows and the heads.
const firstAxis = 2

// array returns an array with a row for each edge.
func (l *lowering) array(a *Array) *tensor.Node {
	if l.onEdges[a] == nil {
		l.onEdges[a] = l.define(a).Broadcast(l.shape(l.edges(), a.Widths)...)
	}
	return l.onEdges[a]
}

func (l *lowering) define(a *Array) *tensor.Node {
	switch a.Op {
	case Argument:
		return l.argument(a)
	case Parameter:
		return l.inputs[a]
	case Length:
		return l.Length(l.width(a.Over)).Convert(l.floats)
	case Position:
		return l.positions(l.width(a.Widths[0]))
	case Sum:
		return sumOfLastAxis(l.term(a.Term, a.Widths, a.Over).node())
	case Peak:
		return l.peak(l.term(a.Term, a.Widths, a.Over))
	case Product:
		return l.product(a)
	default:
		return l.term(a.Term, a.Widths, nil).node()
	}
}

func (l *lowering) positions(length tensor.Size) *tensor.Node {
	return l.Iota(length).Convert(l.floats)
}

// positionsAlong has each element's place on an axis of a node.
func (l *lowering) positionsAlong(n *tensor.Node, axis int) *tensor.Node {
	return l.positions(n.Dims[axis]).Reshape(n.Places(axis).Dims...)
}

func sumOfLastAxis(n *tensor.Node) *tensor.Node {
	last := n.Rank() - 1
	return n.Sum(last).Reshape(n.With(last)...)
}

// mapped is a formula with its operands, before it becomes a node. The operands have the formula's whole shape.
type mapped struct{ operation.Message }

func (m mapped) node() *tensor.Node { return operation.Apply(m.Message).Result }

// term lowers a formula of the indices that count along the widths, and then along over if that is set.
//
// A part that varies with fewer indices than its reader becomes an array of its own. A gradient is then summed
// over the other indices before it goes through that part, and so goes through the part only once.
func (l *lowering) term(e *expr.Expr, widths []*Width, over *Width) mapped {
	if over != nil {
		widths = append(slices.Clone(widths), over)
	}
	var m mapped
	dims := l.shape(l.edges(), widths)
	indices := l.indicesOfParts(e)
	lowered := map[string]*expr.Expr{}
	var lower func(part *expr.Expr) *expr.Expr
	lower = func(part *expr.Expr) *expr.Expr {
		key := part.String()
		isNarrower := indices[key] != 1<<len(widths)-1 || l.isScalarPart[key] && part != e
		switch {
		case lowered[key] != nil:
		case part.Op == expr.OpConst:
			lowered[key] = part
		case part.Op == expr.OpVar:
			lowered[key] = tensor.Arg(len(m.Operands))
			m.Operands = append(m.Operands, l.element(l.source.Element(part), dims))
		case isNarrower && !part.Op.IsCondition():
			lowered[key] = lower(l.source.define(Array{Name: "part", Op: Map, Term: part}, 0))
		default:
			lowered[key] = keepZero(part.Map(lower))
		}
		return lowered[key]
	}
	m.Formula = lower(e)
	if m.Operands == nil {
		m.Operands = []*tensor.Node{l.Float(l.floats, 0).Broadcast(dims...)} // A map needs an operand.
	}
	return m
}

// findScalarParts lets a formula of scalars read the same node for a part as the formulas with indices do.
// The gradients of all readers then add up before they go through the part.
func (l *lowering) findScalarParts() {
	l.isScalarPart = map[string]bool{}
	for _, a := range l.source.Arrays() {
		if !a.IsDefined() {
			continue
		}
		indices := l.indicesOfParts(a.Term)
		for _, n := range expr.Nodes(a.Term) {
			for _, arg := range n.Args {
				if indices[n.String()] != 0 && indices[arg.String()] == 0 {
					l.isScalarPart[arg.String()] = true
				}
			}
		}
	}
}

// indicesOfParts has a bit for each index that a part of the expression varies with.
func (l *lowering) indicesOfParts(e *expr.Expr) map[string]uint {
	indices := map[string]uint{}
	for _, n := range expr.Nodes(e) {
		var own uint
		for _, arg := range n.Args {
			own |= indices[arg.String()]
		}
		if n.Op == expr.OpVar {
			for _, i := range l.source.Element(n).At {
				if !i.IsConstant() {
					own |= 1 << i
				}
			}
		}
		indices[n.String()] = own
	}
	return indices
}

// keepZero writes 0 + x as 0 - (-x), which the IR does not shorten to x. Such a sum is left only where it matters
// that it turns -0 into 0.
func keepZero(e *expr.Expr) *expr.Expr {
	if e.Op != expr.OpAdd {
		return e
	}
	if at := slices.IndexFunc(e.Args, zero.Same); at >= 0 {
		return expr.Sub(zero, expr.Neg(e.Args[1-at]))
	}
	return e
}

// element returns a view of an array in which each index of the element is its own axis of the given shape.
func (l *lowering) element(e Element, dims []tensor.Size) *tensor.Node {
	n := l.array(e.Array)
	at := slices.Clone(e.At)
	for axis, i := range slices.Backward(e.At) {
		if i.IsConstant() {
			n = l.column(n, firstAxis+axis, int(^i))
		} else if first := slices.Index(at, i); first < axis {
			n = l.diagonal(n, firstAxis+first, firstAxis+axis)
		} else {
			continue
		}
		at = slices.Delete(at, axis, axis+1)
	}

	order := []int{0, 1}
	compact := slices.Clone(dims)
	for axis := firstAxis; axis < len(dims); axis++ {
		if from := slices.Index(at, Index(axis-firstAxis)); from >= 0 {
			order = append(order, firstAxis+from)
		} else {
			compact[axis] = tensor.One
		}
	}
	return n.Permute(order...).Reshape(compact...).Broadcast(dims...)
}

// column drops an axis at a constant index. The gradient is that of a masked sum, so that the gradients of several
// columns add up in one formula where those of slices would each be padded with zeros.
func (l *lowering) column(n *tensor.Node, axis, column int) *tensor.Node {
	isColumn := expr.Equal(tensor.Arg(1), expr.Const(float64(column)))
	masked := tensor.Map(expr.Select(isColumn, tensor.Arg(0), zero), n, l.positionsAlong(n, axis))
	dims := n.With(axis)
	return n.Slice(axis, tensor.Fixed(column), tensor.One).Reshape(dims...).Surrogate(masked.Sum(axis).Reshape(dims...))
}

// diagonal drops the second of two axes that have one index.
func (l *lowering) diagonal(n *tensor.Node, first, second int) *tensor.Node {
	elements := operation.Message{Formula: tensor.Arg(0), Operands: []*tensor.Node{n}}
	masked := elements.TermsWhereEqual(l.positionsAlong(n, first), l.positionsAlong(n, second))
	return masked.Sum(second).Reshape(n.With(second)...)
}

// peak is the maximum along the last axis. The first of equal terms gets the gradient.
func (l *lowering) peak(terms mapped) *tensor.Node {
	// The copy makes both readers see the very same numbers, which a formula need not give in two loops.
	values := terms.node().Copy()
	last := values.Rank() - 1
	peak := values.Reduce(flow.Max, last)
	negated := tensor.Map(expr.Neg(tensor.Arg(0)), l.positionsAlong(values, last))
	candidate := expr.Select(expr.Equal(tensor.Arg(0), tensor.Arg(1)), tensor.Arg(2), minusInfinity)
	first := tensor.Map(candidate, values, peak, negated).Reduce(flow.Max, last)
	return peak.Reshape(values.With(last)...).Surrogate(sumOfLastAxis(terms.TermsWhereEqual(negated, first)))
}

// product multiplies a vector by a shared or looked-up matrix. Its term is matrix[i][j] * vector[j], or the transpose.
func (l *lowering) product(a *Array) *tensor.Node {
	const row, column Index = 0, 1
	matrix := l.source.Element(a.Term.Args[0])
	vector := l.source.Substitute(a.Term.Args[1], []Index{column}, Counting(1))
	matrices := l.table(matrix.Array)
	if matrix.At[0] == row {
		matrices = matrices.Move(firstAxis, firstAxis+1)
	}
	return l.term(vector, nil, a.Over).node().Product(matrices, l.keys[matrix.Target])
}
