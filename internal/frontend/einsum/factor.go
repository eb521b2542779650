package einsum

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
)

// factor makes a Map of each part of a term that varies with fewer indices than its reader. A gradient is
// then summed over the other indices before it goes through that part, and so goes through it only once.
func (b *Builder) factor(roots []*Array) {
	arrays := slices.DeleteFunc(b.Needed(roots...), func(a *Array) bool { return a.Op < Map })
	var terms []*expr.Expr
	for _, a := range arrays {
		terms = append(terms, a.Term)
	}
	c, isApart := b.newCutter(), map[string]bool{}
	for _, n := range expr.Nodes(terms...) {
		own := c.extentOf(n)
		c.extents[n.String()] = own
		for _, arg := range n.Args {
			if len(arg.Args) > 0 && !isCondition(arg) && c.extents[arg.String()].indices != own.indices {
				isApart[arg.String()] = true
			}
		}
	}
	rebuilt := map[string]*expr.Expr{}
	for _, old := range expr.Nodes(terms...) {
		n := old.Map(func(arg *expr.Expr) *expr.Expr { return rebuilt[arg.String()] })
		if isApart[old.String()] {
			n = b.define(Array{Name: "factor", Op: Map, Term: n, isFactor: true}, b.domainOf(n), 0)
		}
		rebuilt[old.String()] = n
	}
	for _, a := range arrays {
		a.Term = rebuilt[a.Term.String()]
	}
}

// unfactored puts those parts back, for the cutter to judge.
func (c *cutter) unfactored(term *expr.Expr) *expr.Expr {
	if known := c.whole[term.String()]; known != nil {
		return known
	}
	c.whole[term.String()] = term.Rewrite(func(n *expr.Expr) *expr.Expr {
		if e := c.Element(n); n.Op == expr.OpVar && e.isFactor {
			return c.Substitute(c.unfactored(e.Term), Counting(len(e.At)), e.At)
		}
		return n
	})
	return c.whole[term.String()]
}
