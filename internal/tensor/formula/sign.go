package formula

import "github.com/edgewise/edgewise/internal/core/expr"

// signed is an expression without the negations of its factors and masks.
type signed struct {
	bare      *expr.Expr
	isNegated bool
}

// relativeSign returns 1 if two expressions are equal, -1 if they differ only in the sign, and otherwise 0.
func relativeSign(a, b *expr.Expr) int {
	first, second := splitSign(a), splitSign(b)
	switch {
	case !first.bare.Same(second.bare):
		return 0
	case first.isNegated != second.isNegated:
		return -1
	}
	return 1
}

func splitSign(e *expr.Expr) signed {
	known := map[string]signed{}
	bareOf := func(n *expr.Expr) *expr.Expr { return known[n.String()].bare }
	for _, n := range expr.Nodes(e) {
		isNegated := func(arg int) bool { return known[n.Args[arg].String()].isNegated }
		own := signed{bare: n}
		switch {
		case n.Op == expr.OpNeg:
			own = signed{bareOf(n.Args[0]), !isNegated(0)}
		case n.Op == expr.OpMul || n.Op == expr.OpDiv:
			own = signed{n.Map(bareOf), isNegated(0) != isNegated(1)}
		case n.Op == expr.OpSelect && (n.Args[1].Same(zero) || n.Args[2].Same(zero)):
			own = signed{n.Map(bareOf), isNegated(1) != isNegated(2)}
		case n.Op == expr.OpEqual && n.Args[1].Same(zero):
			own.bare = n.Map(bareOf)
		}
		known[n.String()] = own
	}
	return known[e.String()]
}
