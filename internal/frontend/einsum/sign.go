package einsum

import "github.com/edgewise/edgewise/internal/core/expr"

// relativeSign returns the function that keeps or negates b to give a. It is nil if they differ in more than the sign.
func relativeSign(a, b *expr.Expr) func(*expr.Expr) *expr.Expr {
	bareA, isNegatedA := splitSign(a)
	bareB, isNegatedB := splitSign(b)
	switch {
	case !bareA.Same(bareB):
		return nil
	case isNegatedA != isNegatedB:
		return negate
	}
	return func(e *expr.Expr) *expr.Expr { return e }
}

// splitSign takes the negations out of a gradient's factors and masks.
func splitSign(e *expr.Expr) (bare *expr.Expr, isNegated bool) {
	bares, negated := map[string]*expr.Expr{}, map[string]bool{}
	bareOf := func(n *expr.Expr) *expr.Expr { return bares[n.String()] }
	for _, n := range expr.Nodes(e) {
		key := n.String()
		argIsNegated := func(i int) bool { return negated[n.Args[i].String()] }
		switch {
		case n.Op == expr.OpNeg:
			bares[key], negated[key] = bareOf(n.Args[0]), !argIsNegated(0)
		case n.Op == expr.OpMul || n.Op == expr.OpDiv:
			bares[key], negated[key] = n.Map(bareOf), argIsNegated(0) != argIsNegated(1)
		case n.Op == expr.OpSelect && (n.Args[1].Same(zero) || n.Args[2].Same(zero)):
			bares[key], negated[key] = n.Map(bareOf), argIsNegated(1) != argIsNegated(2)
		case n.Op == expr.OpEqual && n.Args[1].Same(zero):
			bares[key] = n.Map(bareOf)
		default:
			bares[key] = n
		}
	}
	return bareOf(e), negated[e.String()]
}
