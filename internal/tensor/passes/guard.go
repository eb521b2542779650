package passes

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
)

// Moving a matrix product changes the order of a sum. That costs digits only where large terms cancel, and only if the
// model as written would have cancelled them exactly, as it does with the difference of two map coordinates.
//
// The result of a product already has rounding errors of its own size, so products move freely after another product.
// On other rows, such as the model's inputs, a move adds a guard, which measures the cancellation in each run.
// A run in which a guard fails is done again by a program without the guarded rewrites.

// isRounded reports whether each element of a node comes from a product, and so has errors of its own size.
func (p *program) isRounded(n *node) bool {
	isRounded, isKnown := p.rounded[n]
	if !isKnown {
		isRounded = p.findRounding(n)
		p.rounded[n] = isRounded
	}
	return isRounded
}

func (p *program) findRounding(n *node) bool {
	isExact := func(arg *node) bool { return !p.isRounded(arg) }
	switch n.Op {
	case tensor.OpProduct:
		return true
	case tensor.OpMap:
		// A bias, a scale or dropout's mask leaves the errors of the other operands.
		isFactor := func(arg *node) bool { return arg.Op == tensor.OpBroadcast || arg.Op == tensor.OpMask }
		whole := slices.DeleteFunc(slices.Clone(n.Args), isFactor)
		return len(whole) > 0 && !slices.ContainsFunc(whole, isExact)
	case tensor.OpConcat:
		return !slices.ContainsFunc(n.Args, isExact)
	case tensor.OpCall:
		return false
	default:
		return !n.IsInteger() && len(n.Args) > 0 && p.isRounded(n.Args[0])
	}
}

// mayMove reports whether a product of the given rows may move.
func (p *program) mayMove(rows *node) bool { return p.mayGuard || p.isRounded(rows) }

// guardLater notes a product that is to get a guard. Until [guardProducts], another move can still replace the product.
func (p *program) guardLater(product *node) { p.guards = append(p.guards, product) }

// unguard is for a product that a move replaces. The move's own guard covers both.
func (p *program) unguard(product *node) {
	p.guards = slices.DeleteFunc(p.guards, func(n *node) bool { return n == product })
}

// guardProducts replaces each product that [program.guardLater] has noted by its guard.
func guardProducts(p *program) {
	p.guards = tensor.Each(p.guards, func(n *node) *node {
		if n.Op == tensor.OpGuard {
			return n
		}
		product := n.View.Base
		defer product.In(product.Where)()
		return boundTerms(termsOfProduct(product.Args[0], product.Matrices()), sumOfSquares(product), width(product))
	})
}

// termsOfProduct adds up, for each row, the squares of all terms of its product with matrices [..., depth, columns].
func termsOfProduct(vectors, matrices *node) *node {
	return sumOfRows(vectors.Times(squaresOfRows(matrices)).Times(vectors))
}

// termsOfDifference is termsOfProduct for a - b. One formula computes it, so that the difference needs no scratch.
func termsOfDifference(a, b, matrix *node) *node {
	formula := expr.Mul(expr.Mul(subtraction, tensor.Arg(2)), subtraction)
	return sumOfRows(tensor.Map(formula, a, b, squaresOfRows(matrix)))
}

// squaresOfRows adds up the squares along the last axis of matrices [..., depth, columns].
func squaresOfRows(matrices *node) *node {
	stored := matrices
	columns := matrices.Rank() - 1
	// Transposing a matrix would take as long as multiplying a small graph with it.
	if matrices.IsTransposed() {
		stored = matrices.Move(columns-1, columns)
		columns--
	}
	return stored.Times(stored).Sum(columns).Reshape(matrices.Dims[:matrices.Rank()-1]...)
}

func sumOfSquares(n *node) *node { return sumOfRows(n.Times(n)) }

// sumOfRows has one number for each row.
func sumOfRows(n *node) *node {
	return n.Sum(tensor.Axes(n.Rank())[1:]...).Reshape(n.Rows(), tensor.One)
}

// boundTerms returns a guard that the terms of a rewrite are not much larger than what they add up to.
// Both have a sum of squares for each row. The rows of the result have so many elements.
func boundTerms(terms, results *node, width tensor.Size) *node {
	// One row's terms may be 64 times its results, or as much as so few elements reach by chance in a billion rows.
	const least, rows = 64 * 64, 1e9
	elements, _ := width.Constant()
	limit := max(least, math.E*math.Pow(rows, 2/float64(max(elements, 1))))
	return tensor.Guard(terms, results, limit)
}

// finite returns a guard that no element has overflowed.
func finite(n *node) *node { return boundTerms(sumOfSquares(n), sumOfSquares(n), tensor.One) }
