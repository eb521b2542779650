package cut

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/passes"
)

type rewriter struct {
	*graph
	done map[*node]*node
}

// splittable returns the program with folds and checks that can be put together from partial results.
func (g *graph) splittable(arguments []*node) *graph {
	r := &rewriter{g, map[*node]*node{}}
	var checks []check
	for _, c := range g.checks {
		holds := r.rewritten(c.holds)
		failures := holds.Compute(flow.Equal, holds.Integer(0)).Sum(tensor.Axes(holds.Rank())...)
		checks = append(checks, check{failures.Compute(flow.Equal, holds.Integer(0)), c.complaint})
	}
	return newGraph(arguments, r.rewritten(g.output), checks)
}

func (r *rewriter) rewritten(n *node) *node {
	if r.done[n] == nil {
		r.done[n] = r.rewriteOnce(n)
	}
	return r.done[n]
}

func (r *rewriter) rewriteOnce(n *node) *node {
	switch n.Op {
	case tensor.OpInput:
		return n
	case tensor.OpSurrogate:
		return r.rewritten(n.Args[0])
	}

	rebuilt := n.Rebuild(n, tensor.Each(n.Args, r.rewritten), r.resize)
	if !r.isJoint(n) || n.Op != tensor.OpFold || n.IsInteger() || n.Fill == tensor.Identity(n.Function) {
		return rebuilt
	}
	// A partial result must start from the identity. Only all of them together tell that a row has no entries.
	values := r.rewritten(n.Args[0])
	index := tensor.Index{Entries: r.rewritten(n.Args[1]), Wraps: n.Wraps}
	fold := values.Fold(n.Function, index, rebuilt.Rows(), tensor.Identity(n.Function))
	entries := n.Number(1).Broadcast(index.Length()).Fold(flow.Add, index, rebuilt.Rows(), 0)
	entries = entries.Reshape(slices.Concat(entries.Dims, slices.Repeat([]tensor.Size{tensor.One}, n.Rank()-1))...)
	isEmpty := expr.Equal(tensor.Arg(0), expr.Const(0))
	return tensor.Map(expr.Select(isEmpty, tensor.Arg(1), tensor.Arg(2)), entries, n.Number(n.Fill), fold)
}

func (r *rewriter) resize(size tensor.Size) tensor.Size {
	return size.Substitute(func(atom *node) tensor.Size { return r.rewritten(atom).AsSize() })
}

// narrowed returns the program with its products before the gathers that they narrow.
func (g *graph) narrowed(arguments []*node) *graph {
	results := passes.Rewrite(g.results(), passes.Options{IsForPartitions: true})
	checks := slices.Clone(g.checks)
	for i := range checks {
		checks[i].holds = results[1+i]
	}
	return newGraph(arguments, results[0], checks)
}
