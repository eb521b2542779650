package passes

import (
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// gatherPadding is for the gradient of a trimmed program, which pads a few rows with many of zeros in order to add
// them to others. The padded rows are then looked up where they are added, and the zeros stay in the cache.
//
//	concat(x, zeros)    becomes    take(concat(x, one row of zeros), min(iota, rows of x))
func gatherPadding(p *program) {
	r := p.newRewriter()
	// What is looked up by another index would have to be stored all the same.
	isTable := map[*node]bool{}
	for _, n := range r.nodes {
		if n.Op == tensor.OpTake {
			isTable[n.Args[0].View.Base] = true
		}
	}
	r.apply(func(r *rewriter, n *node) *node {
		if !padsRows(n) || isTable[n] {
			return nil
		}
		x := r.of(n.Args[0])
		places := n.Iota(n.Rows()).Compute(flow.Min, n.Length(x.Rows()))
		return x.Pad(0, nil, x.Rows().Plus(tensor.One)).Take(tensor.Index{Entries: places})
	})
}

// padsRows reports whether a node appends a varying number of rows of zeros, each wide enough to be worth an index.
func padsRows(n *node) bool {
	const narrowest = 16
	if n.Op != tensor.OpConcat || n.IsInteger() || n.Axis != 0 || len(n.Args) != 2 {
		return false
	}
	value, isConstant := n.Args[1].Constant()
	return isConstant && value == 0 && n.Args[1].Rows().IsOpen() && tensor.Fixed(narrowest).AtMost(width(n))
}
