package series

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/expr"
)

// doubleFloat is the unevaluated sum of two numbers, which has up to twice the digits of one.
type doubleFloat struct{ high, low *expr.Expr }

// constant takes a number as a sum of two float64, and splits it for the precision.
func (p precision) constant(high, low float64) doubleFloat {
	if !p {
		short := float64(float32(high))
		low = high - short
		high = short
	}
	return doubleFloat{expr.Const(high), expr.Const(low)}
}

func (p precision) ln2() doubleFloat {
	const high = 0x1.62e42fefa39efp-1
	return p.constant(high, math.Ln2-high)
}

// fastTwoSum is the exact sum of a and b, if a is zero or the larger in magnitude.
func fastTwoSum(a, b *expr.Expr) doubleFloat {
	sum := expr.Add(b, a) // The small term is computed first, as it has more inputs that wait in registers.
	return doubleFloat{sum, expr.Add(expr.Sub(a, sum), b)}
}

// twoProduct is the exact product of a and b.
func twoProduct(a, b *expr.Expr) doubleFloat {
	product := expr.Mul(a, b)
	return doubleFloat{product, expr.AddProduct(expr.Neg(product), a, b)}
}

// addProduct is large + a*b, where the product is at most half as large.
func addProduct(large, a, b *expr.Expr) doubleFloat {
	sum := expr.AddProduct(large, a, b)
	return doubleFloat{sum, expr.AddProduct(expr.Sub(large, sum), a, b)}
}

// addToProduct is a*b + small, for an integer a, where small is at most about half as large as b.
func addToProduct(a, b, small *expr.Expr) doubleFloat {
	sum := expr.AddProduct(small, a, b)
	return doubleFloat{sum, expr.Add(expr.AddProduct(expr.Neg(sum), a, b), small)}
}
