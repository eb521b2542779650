package formula

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
)

// JoinOuters adds up the vectors of two outer products that share a factor, so that large columns cancel before
// the edges are added up. It also saves a product.
//
//	outer(g, a) + outer(-g, b)    becomes    outer(g, a - b)
func JoinOuters(outputs []*tensor.Node) []*tensor.Node {
	in := newInliner()
	return rewrite(outputs, func(n *tensor.Node) *tensor.Node {
		terms := summands(n)
		var kept []*tensor.Node
		for _, term := range terms {
			kept = in.joinAny(kept, term)
		}
		if len(kept) == len(terms) {
			return n
		}
		sum := kept[0]
		for _, term := range kept[1:] {
			sum = sum.Plus(term)
		}
		return sum
	})
}

// summands takes apart the sums that have an outer product as a term.
func summands(n *tensor.Node) []*tensor.Node {
	sum := n.Plain()
	isOuter := func(arg *tensor.Node) bool { return arg.View.Base.Op == tensor.OpOuter }
	isSum := sum.Op == tensor.OpMap && sum.Formula.Same(expr.Add(tensor.Arg(0), tensor.Arg(1)))
	if !isSum || !slices.ContainsFunc(sum.Args, isOuter) {
		return []*tensor.Node{n}
	}
	return slices.Concat(summands(sum.Args[0]), summands(sum.Args[1]))
}

func (in inliner) joinAny(kept []*tensor.Node, term *tensor.Node) []*tensor.Node {
	for i, old := range kept {
		if joined := in.join(old, term); joined != nil {
			kept[i] = joined
			return kept
		}
	}
	return append(kept, term)
}

// join returns the sum of two views of outer products as a view of one, or nil if they share no factor.
func (in inliner) join(a, b *tensor.Node) *tensor.Node {
	first := a.View.Base
	second := b.View.Base
	if first.Op != tensor.OpOuter || second.Op != tensor.OpOuter || first.Index() != second.Index() ||
		!tensor.SameShape(first.Dims, second.Dims) || !tensor.SameShape(a.View.Strides, b.View.Strides) ||
		!a.View.Offset.Equal(b.View.Offset) {
		return nil
	}
	for shared := range 2 {
		sign := relativeSign(in.formula(first.Args[shared]), in.formula(second.Args[shared]))
		own := first.Args[1-shared]
		other := second.Args[1-shared]
		if sign == 0 || !tensor.SameShape(own.Dims, other.Dims) {
			continue
		}
		sum := own.Plus(other)
		if sign < 0 {
			sum = own.Minus(other)
		}
		factors := slices.Clone(first.Args)
		factors[1-shared] = sum
		return sameViewOf(first.Rebuild(first, factors, func(s tensor.Size) tensor.Size { return s }), a)
	}
	return nil
}

// sameViewOf returns the view of another base.
func sameViewOf(base, view *tensor.Node) *tensor.Node {
	if view == view.View.Base {
		return base
	}
	return withOperands(view, func(arg *tensor.Node) *tensor.Node { return sameViewOf(base, arg) })
}
