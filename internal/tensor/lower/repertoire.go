package lower

import (
	"slices"
	"sync"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
)

// Repertoire lists the library's loops. Go cannot compile at run time, so they must be able to make up any formula.
func Repertoire() []Loop { return slices.Clone(repertoire()) }

var repertoire = sync.OnceValue(func() (loops []Loop) {
	addLoop := func(fold abi.Fold, formula *expr.Expr, accesses ...abi.Access) {
		loops = append(loops, Loop{Formula: formula, Fold: fold, Access: accesses})
	}
	add := func(fold abi.Fold, access abi.Access, formulas ...*expr.Expr) {
		for _, f := range formulas {
			inputs := slices.DeleteFunc(f.Find(expr.OpVar), old.Same)
			addLoop(fold, f, slices.Repeat([]abi.Access{access}, len(inputs))...)
		}
	}
	scalar := func(i int) *expr.Expr { return expr.Var(tensor.Arg(i).Name, true) }
	a, b, c, d := tensor.Arg(0), tensor.Arg(1), tensor.Arg(2), tensor.Arg(3)
	forms := func(ops ...func(a, b *expr.Expr) *expr.Expr) (all []*expr.Expr) {
		for _, op := range ops {
			all = append(all, op(a, b), op(a, scalar(1)))
			if !op(a, b).Commutes() {
				all = append(all, op(scalar(0), b))
			}
		}
		return all
	}
	rectified := expr.Max(expr.Add(a, b), zero)
	for _, access := range []abi.Access{abi.Sequential, abi.Gathered} {
		add(abi.NoFold, access, a, scalar(0), rectified)
		add(abi.NoFold, access, forms(expr.Add, expr.Sub, expr.Mul, expr.Div)...)
	}
	add(abi.NoFold, abi.Sequential, forms(expr.Max, expr.Min, expr.Mod, expr.Hypot, expr.Atan2, expr.Pow)...)
	for _, op := range []func(*expr.Expr) *expr.Expr{
		expr.Abs, expr.Sqrt, expr.FlatSqrt, expr.Exp, expr.FullExpm1, expr.Log, expr.Log1p, expr.Sigmoid, expr.Tanh,
		expr.Softplus, expr.GELU, expr.Sin, expr.Cos, expr.Erf, expr.Acosh, expr.Floor, expr.Round,
		expr.RoundToF16, expr.RoundToBF16,
		expr.Log2, expr.Log10, expr.Exp2, expr.Erfc,
	} {
		add(abi.NoFold, abi.Sequential, op(a))
	}
	add(abi.NoFold, abi.Sequential,
		expr.Max(a, zero), expr.Leaky(a, a, scalar(1)), expr.Leaky(a, b, scalar(2)),
		expr.ELU(a, scalar(1)), expr.Add(expr.Mul(a, b), c),
		expr.Select(expr.Less(a, b), c, d), expr.Select(expr.Equal(a, b), c, d),
		expr.Select(expr.Exceeds(a, b), c, d),
		expr.Add(old, a), expr.Add(old, expr.Mul(a, b)), expr.Add(old, expr.Mul(a, scalar(1))),
		expr.Max(old, a), expr.Mul(old, a), expr.Sum(a), expr.Peak(a))
	// A sum of squares comes before the dot product, which would match it too and load each row twice.
	add(abi.NoFold, abi.Sequential, expr.Sum(expr.Mul(a, a)))
	add(abi.NoFold, abi.Gathered, expr.Sum(expr.Mul(a, a)), expr.Sum(expr.Mul(a, b)))
	add(abi.FoldSum, abi.Gathered, a, expr.Mul(a, scalar(1)), expr.Mul(a, b), rectified)
	for _, fold := range []abi.Fold{abi.FoldMax, abi.FoldMin, abi.FoldProd} {
		add(fold, abi.Gathered, a)
	}
	// A message may end with a bias that no product could take.
	addLoop(abi.FoldMax, expr.Add(a, b), abi.Gathered, abi.Sequential)

	// A gate and GATv2's score are long, so they can do arithmetic while the next rows are on their way.
	ends := expr.Add(a, b)
	add(abi.FoldSum, abi.Gathered, expr.Mul(expr.Sigmoid(ends), c))
	score := expr.Sum(expr.Mul(expr.Leaky(ends, ends, scalar(2)), d))
	addLoop(abi.NoFold, score, abi.Gathered, abi.Gathered, abi.Sequential, abi.Sequential)
	loops[len(loops)-1].TakesHeads = true

	// Guards add up the weighted squares of a row, or of the difference between an edge's ends.
	apart := expr.Sub(a, b)
	addLoop(abi.NoFold, expr.Sum(expr.Mul(expr.Mul(a, b), a)), abi.Sequential, abi.Sequential)
	addLoop(abi.NoFold, expr.Sum(expr.Mul(expr.Mul(apart, c), apart)), abi.Gathered, abi.Gathered, abi.Sequential)

	first := len(loops)
	add(abi.FoldSum, abi.Gathered, a, expr.Mul(a, scalar(1)))
	for _, fold := range []abi.Fold{abi.NoFold, abi.FoldMax, abi.FoldMin} {
		add(fold, abi.Gathered, a)
	}
	for i := range loops[first:] {
		loops[first+i].ReadsHalf = true
	}
	add(abi.NoFold, abi.Sequential, a)
	loops[len(loops)-1].WritesHalf = true

	hasWon := expr.Equal(expr.IntVar(a.Name, false), expr.IntVar(b.Name, true))
	add(abi.FoldArgMax, abi.Gathered, a)
	add(abi.FoldArgMin, abi.Gathered, a)
	add(abi.NoFold, abi.Gathered, expr.Select(hasWon, c, zero))
	for _, term := range []*expr.Expr{c, expr.Neg(c)} {
		add(abi.FoldSum, abi.Gathered, expr.Select(hasWon, term, zero))
		loops[len(loops)-1].Factor = scatterFactor(loops[len(loops)-1].Formula)
	}

	// The gradient of GATv2's score adds up these slopes.
	slopes := expr.Leaky(ends, scalar(2), scalar(3))
	addLoop(abi.FoldSum, slopes, abi.Gathered, abi.Gathered, abi.Gathered, abi.Sequential)
	loops[len(loops)-1].TakesHeads = true
	// Gradients scale and mask whole rows by one number.
	add(abi.NoFold, abi.Sequential,
		expr.Add(expr.Mul(a, scalar(1)), c), expr.Select(expr.Equal(scalar(0), zero), zero, b))
	// This is SiLU.
	add(abi.NoFold, abi.Sequential, expr.Mul(a, expr.Sigmoid(a)))
	return loops
})
