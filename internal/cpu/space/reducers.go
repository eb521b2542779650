package space

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// The variables that a fold's step reads besides the message. Emitters bind them.
var (
	// StateNames names the states, which end up in Args.Out.
	StateNames = [2]string{"out", "aux"}
	// EdgeRank counts a row's edges from 0.
	EdgeRank = expr.IntVar("rank", true)

	acc    = expr.Var(StateNames[0], false)
	others = expr.Var(StateNames[1], false)
	winner = expr.IntVar(StateNames[1], false)
)

// fold says how the states of a row begin, and how a message changes them.
// A second state always begins at 0.
type fold struct {
	name     string
	identity float64
	step     func(m *expr.Expr) []*expr.Expr
}

var folds = [...]fold{
	abi.NoFold:  {"map", 0, func(m *expr.Expr) []*expr.Expr { return []*expr.Expr{m} }},
	abi.FoldSum: {"sum", math.Copysign(0, -1), combine(expr.Add)},
	abi.FoldMax: {"max", math.Inf(-1), combine(expr.Max)},
	abi.FoldMin: {"min", math.Inf(1), combine(expr.Min)},

	abi.FoldProd: {"prod", 1, combine(expr.Mul)},
	abi.FoldArgMax: {"argmax", math.Inf(-1), func(m *expr.Expr) []*expr.Expr {
		return takeIf(expr.Exceeds(m, acc), m)
	}},
	abi.FoldArgMin: {"argmin", math.Inf(1), func(m *expr.Expr) []*expr.Expr { return takeIf(expr.Exceeds(acc, m), m) }},
	abi.FoldProdOthers: {"prodothers", 1, func(m *expr.Expr) []*expr.Expr {
		// A first zero moves the product so far into others. A second moves 0 there.
		return []*expr.Expr{expr.Mul(acc, m), expr.Select(isZero(m), acc, expr.Mul(others, m))}
	}},
}

func combine(op func(a, b *expr.Expr) *expr.Expr) func(*expr.Expr) []*expr.Expr {
	return func(m *expr.Expr) []*expr.Expr { return []*expr.Expr{op(acc, m)} }
}

// takeIf keeps the first of equal messages, and the first NaN.
func takeIf(better, m *expr.Expr) []*expr.Expr {
	take := expr.And(better, expr.Equal(acc, acc))
	return []*expr.Expr{expr.Select(take, m, acc), expr.Select(take, EdgeRank, winner)}
}

func isZero(e *expr.Expr) *expr.Expr { return expr.Equal(e, expr.Const(0)) }

// reducer says how a reducer is computed and differentiated.
type reducer struct {
	// fold computes the result. saving, if it is not NoFold, does so when a gradient is wanted.
	fold, saving abi.Fold
	// winnersOnly is true if the other edges get no gradient.
	winnersOnly bool
}

var reducers = [abi.NumReducers]reducer{
	abi.Sum:  {fold: abi.FoldSum},
	abi.None: {fold: abi.FoldSum},
	abi.Mean: {fold: abi.FoldSum},
	abi.Max:  {fold: abi.FoldMax, saving: abi.FoldArgMax, winnersOnly: true},
	abi.Min:  {fold: abi.FoldMin, saving: abi.FoldArgMin, winnersOnly: true},
	abi.Prod: {fold: abi.FoldProd, saving: abi.FoldProdOthers},
}

// gradient returns what one edge adds to the gradient of the operand v of the
// message m, or nil if m does not read v. The result has one number for a run if it contracts.
func gradient(r abi.Reducer, m, v *expr.Expr, contracts bool) (*expr.Expr, error) {
	seed := input(abi.Grad, contracts)
	var where *expr.Expr
	switch r {
	case abi.Mean:
		seed = expr.Mul(seed, scalar(abi.Scale))
	case abi.Max, abi.Min:
		where = expr.Equal(expr.IntVar(string(abi.Winner), contracts), expr.IntVar(string(abi.Rank), true))
	case abi.Prod:
		slope := expr.Select(isZero(m), input(abi.Others, contracts), expr.Div(input(abi.Product, contracts), m))
		seed = expr.Mul(seed, slope)
	default:
	}
	return expr.AdjointWhere(where, m, v, seed, false)
}

// constantFactor returns 1 or -1 if a winner's term is the gradient times that, and otherwise 0.
func constantFactor(term *expr.Expr) int {
	switch grad := vector(abi.Grad); {
	case term.Op != expr.OpSelect:
		return 0
	case term.Args[1].Same(grad):
		return 1
	case term.Args[1].Same(expr.Neg(grad)):
		return -1
	}
	return 0
}
