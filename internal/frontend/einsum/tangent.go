package einsum

import (
	"cmp"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// Tangent returns the function that takes the operands and then their changes, and gives the results' changes.
// Its gradient is the change of the function's own.
func (f *Function) Tangent() (*Function, error) {
	t, changes := *f, map[*Array]*expr.Expr{}
	t.Operands, t.saved = slices.Clone(f.Operands), nil
	for _, o := range f.Operands {
		change := f.argumentLike(o, o.Name+"_change")
		t.Operands, changes[o] = append(t.Operands, change), f.Whole(change)
	}
	var results []*Array
	for _, a := range f.Needed(f.Results...) {
		if a.Op < Map {
			continue
		}
		change, err := t.changeOf(a.Term, changes)
		switch {
		case err != nil:
			return nil, err
		case a.Into != nil:
			results = append(results, t.resultChange(a, cmp.Or(change, zero)))
		case change != nil:
			changes[a] = t.localChange(a, change)
		}
	}
	t.setResults(results)
	return &t, nil
}

// changeOf returns that of a term, or nil if it reads nothing that changes.
func (f *Function) changeOf(term *expr.Expr, changes map[*Array]*expr.Expr) (*expr.Expr, error) {
	byName := map[string]*expr.Expr{}
	for _, v := range term.Find(expr.OpVar) {
		if element := f.Element(v); changes[element.Array] != nil {
			byName[v.Name] = f.Substitute(changes[element.Array], Counting(len(element.At)), element.At)
		}
	}
	return expr.Tangent(term, byName)
}

func (f *Function) localChange(a *Array, change *expr.Expr) *expr.Expr {
	switch a.Op {
	case Map:
		return change
	case Softmax:
		weight := f.Whole(a)
		return expr.Mul(weight, expr.Sub(change, f.sumByDst(nil, expr.Mul(change, weight))))
	case Product:
		// The changes of the matrix and of the vector each make a product.
		if change.Op == expr.OpAdd {
			return Simplify(change.Map(func(term *expr.Expr) *expr.Expr { return f.localChange(a, term) }))
		}
	case Peak:
		change = expr.Select(f.first(a), change, zero)
	default:
	}
	return f.Sum(Index(len(a.Widths)), a.Over, change)
}

func (f *Function) resultChange(a *Array, change *expr.Expr) *Array {
	result := Array{Name: a.Name, Op: a.Op, Target: a.Target, Widths: a.Widths, Term: change, Reducer: abi.None}
	if a.Op == Fold {
		term, where := f.savedOf(a).Weigh(a.Reducer, change, a.Term)
		if result.Reducer, result.Term = abi.Sum, term; where != nil {
			result.Term = expr.Select(where, term, zero)
		}
	}
	return &result
}
