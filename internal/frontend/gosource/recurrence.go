package gosource

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/frontend/einsum"
	"github.com/edgewise/edgewise/internal/tensor/formula"
)

// step is what one round of a loop does to a float: it adds the term, or takes the maximum or the minimum with it.
// The op of one that changes nothing is expr.OpVar. A step without a term is none of these.
type step struct {
	op   expr.Op
	term *expr.Expr
}

var neutral = map[expr.Op]*expr.Expr{
	expr.OpVar: zero, expr.OpAdd: zero, expr.OpMax: expr.Const(math.Inf(-1)), expr.OpMin: expr.Const(math.Inf(1)),
}

// then returns the step that goes on with another term.
func (s step) then(op expr.Op, term *expr.Expr) step {
	switch {
	case s.term == nil || s.op != op && s.op != expr.OpVar:
		return step{}
	case s.op == expr.OpVar:
		return step{op, term}
	}
	return step{op, map[expr.Op]binary{expr.OpAdd: add, expr.OpMax: greatest, expr.OpMin: least}[op].of(s.term, term)}
}

// over returns what all rounds make of old.
func (s step) over(b *einsum.Builder, i column, old *expr.Expr) *expr.Expr {
	switch s.op {
	case expr.OpMax:
		return greatest.of(old, b.Peak(i.index, i.width, s.term))
	case expr.OpMin:
		return least.of(old, negative.of(b.Peak(i.index, i.width, negative.of(s.term))))
	default:
		return b.SumFrom(old, i.index, i.width, s.term)
	}
}

// recurrence finds the step that leads from the carried value to an expression.
type recurrence struct {
	carried *expr.Expr
	steps   map[string]step
}

func (r recurrence) stepOf(e *expr.Expr) step {
	s, isKnown := r.steps[e.String()]
	if !isKnown {
		s = r.find(e)
		r.steps[e.String()] = s
	}
	return s
}

func (r recurrence) find(e *expr.Expr) step {
	switch e.Op {
	case expr.OpVar:
		if e.Same(r.carried) {
			return step{expr.OpVar, zero}
		}
	case expr.OpAdd, expr.OpMax, expr.OpMin:
		if s := r.stepOf(e.Args[0]); s.term != nil {
			return s.then(e.Op, e.Args[1])
		}
		return r.stepOf(e.Args[1]).then(e.Op, e.Args[0])
	case expr.OpSub:
		return r.stepOf(e.Args[0]).then(expr.OpAdd, negative.of(e.Args[1]))
	case expr.OpSelect:
		if s := r.either(e.Args[0], r.stepOf(e.Args[1]), r.stepOf(e.Args[2])); s.term != nil {
			return s
		}
		return r.extreme(e.Args[0], e.Args[1], e.Args[2])
	default:
	}
	return step{}
}

func (r recurrence) either(condition *expr.Expr, yes, no step) step {
	op := expr.OpAdd
	for _, s := range []step{yes, no} {
		if s.op != expr.OpVar {
			op = s.op
		}
	}
	yes = yes.then(op, neutral[op])
	no = no.then(op, neutral[op])
	if yes.term == nil || no.term == nil {
		return step{}
	}
	return step{op, formula.Simplify(expr.Select(condition, yes.term, no.term))}
}

// extreme recognises if x > m { m = x } and its like. Unlike max, they pass over a NaN.
func (r recurrence) extreme(condition, yes, no *expr.Expr) step {
	lesser := condition.Args[0]
	greater := condition.Args[1]
	onNaN := no
	if condition.Op == expr.OpExceeds {
		lesser, greater, onNaN = greater, lesser, yes
	}
	op := expr.OpMax
	switch {
	case condition.Op != expr.OpLess && condition.Op != expr.OpExceeds:
		return step{}
	case yes.Same(lesser) && no.Same(greater):
		op = expr.OpMin
	case !yes.Same(greater) || !no.Same(lesser):
		return step{}
	}
	old, x := yes, no
	if r.stepOf(old).term == nil {
		old = no
		x = yes
	}
	if onNaN.Same(old) {
		x = expr.Select(expr.Equal(x, x), x, neutral[op])
	}
	return r.stepOf(old).then(op, x)
}
