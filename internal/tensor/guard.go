package tensor

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
)

// Moving a linear map changes the order of a sum. That costs digits only where large terms cancel, and only if the
// model as written would have cancelled them exactly, as it does with the difference of two map coordinates.
//
// The result of a product already has rounding errors of its own size, so a rewrite may move maps freely after one.
// On other rows, such as the model's inputs, it adds a guard, which measures the cancellation in each run.
// A run in which a guard fails is done again by a program without the guarded rewrites.

// Guards collects the guards of some rewrites. A nil Guards allows only the rewrites that need none.
type Guards struct {
	// nodes holds guards, and products that are to get one. Until then, a later rewrite can still merge a product.
	nodes []*Node
}

// List returns a node for each guard.
func (g *Guards) List() []*Node {
	if g == nil {
		return nil
	}
	return Each(g.nodes, func(n *Node) *Node {
		if n.Op == OpGuard {
			return n
		}
		n = n.View.Base
		n.Module = n.Where
		return boundTerms(termsOfProduct(n.Args[0], n.Matrices()), sumOfSquares(n), Count(n.Inner()))
	})
}

func (g *Guards) add(n *Node) { g.nodes = append(g.nodes, n) }

// drop is for a product that a rewrite replaces. The rewrite's own guard covers both.
func (g *Guards) drop(product *Node) {
	if g != nil {
		g.nodes = slices.DeleteFunc(g.nodes, func(n *Node) bool { return n == product })
	}
}

// Allow reports whether a linear map of the given rows may move.
func (g *Guards) Allow(rows *Node) bool { return g != nil || rows.isRounded }

// For returns the guards that such a move adds to, which are nil if it needs none.
func (g *Guards) For(rows *Node) *Guards {
	if rows.isRounded {
		return nil
	}
	return g
}

// findRounding notes whether each element comes from a product, and so has errors of its own size.
func (n *Node) findRounding() {
	isExact := func(arg *Node) bool { return !arg.isRounded }
	switch n.Op {
	case OpProduct:
		n.isRounded = true
	case OpMap:
		// A bias or a scale is repeated, and leaves the errors of the other operands.
		whole := slices.DeleteFunc(slices.Clone(n.Args), func(arg *Node) bool { return arg.Op == OpBroadcast })
		n.isRounded = len(whole) > 0 && !slices.ContainsFunc(whole, isExact)
	case OpConcat:
		n.isRounded = !slices.ContainsFunc(n.Args, isExact)
	default:
		n.isRounded = !n.IsInteger() && len(n.Args) > 0 && n.Args[0].isRounded
	}
}

// Product is [Node.Product] without keys, for vectors or matrices that a rewrite has added up.
// It adds a guard, unless g is nil.
func (g *Guards) Product(vectors, matrices *Node) *Node {
	product := vectors.Product(matrices, nil)
	if g != nil {
		g.add(product)
	}
	return product
}

// linear is Product for rows and one matrix.
func (g *Guards) linear(rows, matrix *Node) *Node {
	return g.Product(rows.Unsqueeze(1), matrix.Reshape(One, One, matrix.Dims[0], matrix.Dims[1]))
}

// termsOfProduct adds up, for each row, the squares of all terms of its product with matrices [..., depth, columns].
func termsOfProduct(vectors, matrices *Node) *Node {
	stored, columns := matrices, matrices.Rank()-1
	// Transposing a matrix would take as long as multiplying a small graph with it.
	if matrices.isTransposed() {
		stored, columns = matrices.Move(columns-1, columns), columns-1
	}
	weights := stored.Times(stored).Sum(columns).Reshape(matrices.Dims[:matrices.Rank()-1]...)
	return sumOfRows(vectors.Times(weights).Times(vectors))
}

func sumOfSquares(n *Node) *Node { return sumOfRows(n.Times(n)) }

// sumOfRows has one number for each row.
func sumOfRows(n *Node) *Node {
	return n.Sum(Axes(n.Rank())[1:]...).Reshape(n.Rows(), One)
}

// boundTerms returns a guard that the terms of a rewrite are not much larger than what they add up to.
// Both have a sum of squares for each row. The rows of the result have so many elements.
func boundTerms(terms, results *Node, width Size) *Node {
	// One row's terms may be 64 times its results, or as much as so few elements reach by chance in a billion rows.
	const least, rows = 64 * 64, 1e9
	elements, _ := width.Constant()
	limit := max(least, math.E*math.Pow(rows, 2/float64(max(elements, 1))))
	return guard(terms, results, limit)
}

// finite returns a guard that no element has overflowed.
func finite(n *Node) *Node { return boundTerms(sumOfSquares(n), sumOfSquares(n), One) }

// AsTotals returns the same guard with one row, so that a device hands two numbers to the host.
func (n *Node) AsTotals() *Node {
	n.Module = n.Where
	terms, results := Arg(0), Arg(1)
	isExceeded := expr.Less(expr.Mul(results, expr.Const(n.Limit)), terms)
	marked := Map(expr.Select(isExceeded, expr.Const(math.Inf(1)), terms), n.Args...)
	return guard(marked.Sum(0), n.Args[1].Sum(0), n.Limit)
}

// guard is the node of a flow.Guard.
func guard(terms, results *Node, limit float64) *Node {
	args := alike(terms, results)
	return terms.add(Node{Op: OpGuard, Types: args[0].wide(), Limit: limit, Args: args, DependsOn: flow.Always})
}
