package einsum

import (
	"cmp"
	"errors"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// backward takes a gradient from the results to the operands.
type backward struct {
	*Function
	// terms holds what one edge adds to each array's gradient, and outers the products of two vectors that it adds too.
	terms  map[*Array]*expr.Expr
	outers map[*Array][]outer
	masked map[string]bool
	err    error
}

// Gradient returns the arrays that go into the first so many of the function's Gradients.
func (f *Function) Gradient(operands int) (outputs []*Array, err error) {
	b := &backward{Function: f, terms: map[*Array]*expr.Expr{}, outers: map[*Array][]outer{}, masked: map[string]bool{}}
	for _, a := range slices.Backward(f.Needed(f.Results...)) {
		switch i := slices.Index(f.Results, a); {
		case i >= 0:
			b.through(a, f.Whole(f.Seeds[i]))
		case b.terms[a] == nil || a.Op < Map:
		case a.Op == Fold:
			b.through(a, f.sumByDst(a.Widths, b.terms[a]))
		default:
			b.through(a, b.terms[a])
		}
	}
	for i, o := range f.Operands[:operands] {
		outputs = append(outputs, b.collect(o, f.Gradients[i])...)
	}
	b.addShortcuts(outputs)
	return outputs, b.err
}

// through passes an array's gradient on to those that its term reads.
func (b *backward) through(a *Array, grad *expr.Expr) {
	var where *expr.Expr
	switch a.Op {
	case Product:
		b.throughProduct(a, grad)
		return
	case Peak:
		where = b.first(a)
	case Softmax:
		weight := b.Whole(a)
		grad = expr.Mul(weight, expr.Sub(grad, b.sumByDst(nil, expr.Mul(grad, weight))))
	case Fold:
		grad, where = b.savedOf(a).Weigh(a.Reducer, grad, a.Term)
	default:
	}
	b.spread(a.Term, a.indexWidths(), grad, where)
}

// indexWidths returns the width of each index of the array's term.
func (a *Array) indexWidths() []*Width {
	if a.Over == nil {
		return a.Widths
	}
	return append(slices.Clone(a.Widths), a.Over)
}

// spread gives each element that a term reads its share of the term's gradient.
func (b *backward) spread(term *expr.Expr, widths []*Width, grad, where *expr.Expr) {
	for _, v := range term.Find(expr.OpVar) {
		element := b.Element(v)
		if element.Op != Argument && element.Op < Map {
			continue
		}
		part, err := expr.AdjointWhere(where, term, v, grad, b.isMasked(grad))
		if b.err = errors.Join(b.err, err); part != nil {
			b.terms[element.Array] = add(cmp.Or(b.terms[element.Array], zero), b.gather(element, widths, part))
		}
	}
}

// gather adds up the parts that reach each element, and returns them with the indices of the element's own array.
func (b *backward) gather(element Element, widths []*Width, part *expr.Expr) *expr.Expr {
	for i, w := range slices.Backward(widths) {
		if !slices.Contains(element.At, Index(i)) {
			part = b.Sum(Index(i), w, part)
		}
	}
	// A constant index, or one that comes again, reaches only one column.
	var from, to []Index
	for axis, i := range element.At {
		if !i.IsConstant() && !slices.Contains(from, i) {
			from, to = append(from, i), append(to, Index(axis))
		}
	}
	part = b.Substitute(part, from, to)
	for axis, i := range element.At {
		if k := slices.Index(from, i); k >= 0 {
			i = to[k]
		}
		part = b.Where(element.Widths[axis], Index(axis), i, part, zero)
	}
	return part
}

// isMasked reports whether a gradient has zeros for a branch that was not taken.
func (b *backward) isMasked(grad *expr.Expr) bool {
	masked := b.masked
	has := func(e *expr.Expr) bool { return masked[e.String()] || e.Same(zero) }
	for _, n := range expr.Nodes(grad) {
		if _, isKnown := masked[n.String()]; isKnown {
			continue
		}
		switch n.Op {
		case expr.OpVar:
			a := b.Element(n)
			masked[n.String()] = (a.Op == Sum || a.Op == Product || a.Op == Fold) && b.isMasked(a.Term)
		case expr.OpSelect, expr.OpAdd, expr.OpSub, expr.OpNeg, expr.OpMul:
			masked[n.String()] = slices.ContainsFunc(n.Args, has)
		default:
		}
	}
	return masked[grad.String()]
}

// collect returns the arrays that add up an operand's gradient.
func (b *backward) collect(o, into *Array) (outputs []*Array) {
	a := &Array{Op: Fold, Target: o.Target, IsLookup: o.IsLookup, Widths: o.Widths, Term: cmp.Or(b.terms[o], zero), Into: into}
	switch o.Target {
	case abi.Src:
		b.fromWinners(a)
	case abi.Dst:
	case abi.Edge:
		a.Op = Map
	default:
		for _, product := range b.outers[o] {
			total := *a
			total.Op, total.Term = Outer, b.outerTerm(product)
			outputs = append(outputs, &total)
		}
		if a.Op = Total; b.terms[o] == nil && outputs != nil {
			return outputs
		}
	}
	return append(outputs, a)
}

// fromWinners works out what each winner gets while the rows of its destination are in the cache.
// That leaves the sources one number for each element of the result.
func (b *backward) fromWinners(a *Array) {
	for i, result := range b.Results {
		won, seed := b.saved[result].Won, b.Whole(b.Seeds[i])
		if won == nil || a.Term.Op != expr.OpSelect || !a.Term.Args[0].Same(won) || !a.Term.Args[2].Same(zero) ||
			!slices.EqualFunc(a.Widths, result.Widths, sameWidth) {
			continue
		}
		switch a.Factor = 1; {
		case a.Term.Args[1].Same(expr.Neg(seed)):
			a.Factor = -1
		case !a.Term.Args[1].Same(seed):
			a.Term = expr.Select(won, b.sumByDst(a.Widths, a.Term), zero)
		}
	}
}

// addShortcuts lets the sources add up the gradient of an edge operand with the same terms, which reads less than
// computing them again. That pays only if it spares all of them the work.
func (b *backward) addShortcuts(outputs []*Array) {
	shortcuts := map[*Array]*Array{}
	for _, a := range outputs {
		if a.Target != abi.Src {
			continue
		}
		for _, edge := range outputs {
			sign := relativeSign(a.Term, edge.Term)
			sameShape := slices.EqualFunc(a.Widths, edge.Widths, sameWidth)
			if sign != nil && sameShape && edge.Target == abi.Edge && len(b.Elements(a.Term)) > 1 {
				shortcut := *a
				shortcut.Term = sign(b.Whole(edge.Into))
				shortcuts[a] = &shortcut
			}
		}
		if shortcuts[a] == nil {
			return
		}
	}
	for a, shortcut := range shortcuts {
		a.Shortcut = shortcut
	}
}

func sameWidth(a, b *Width) bool { return a.Root() == b.Root() }
