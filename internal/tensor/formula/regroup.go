package formula

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
)

// Regroup merges neighbouring maps, and then gives a part a map of its own where that saves computing the part again:
// for another reader, for each column, or for each edge of a node. Such a map costs a store and a load.
//
//	a = map(exp(x) * y)    becomes    t = map(exp(x))
//	b = map(exp(x) + z)               a = map(t * y)
//	                                  b = map(t + z)
func Regroup(outputs []*tensor.Node, g Graph) []*tensor.Node {
	r := &regrouper{
		inliner: newInliner(),
		hoister: hoister{g, map[*tensor.Node]domain{}},
		parts:   map[string]*part{},
		terms:   map[*tensor.Node]*expr.Expr{},
		made:    map[*tensor.Node]*tensor.Node{},
	}
	outputs = rewrite(outputs, func(n *tensor.Node) *tensor.Node { return n }) // This drops the surrogates.
	r.findReasons(r.findRoots(outputs))
	return tensor.Each(outputs, r.rebuild)
}

// reason says why a part might get a map of its own. The reasons are bits.
type reason uint8

const (
	isShared reason = 1 << iota
	hasFewerAxes
	hasFewerRows
	// isViewed marks a root that is read through a view, and so gets memory anyway.
	isViewed
)

// extent is what a part varies with. It has a bit for each axis beyond the rows and the heads.
type extent struct {
	axes uint
	domain
}

// part is a node of the merged formulas.
type part struct {
	extent
	why reason
	// owner names the map that would compute the part, if there is only one.
	owner string
	// rebuilt reads the new nodes.
	rebuilt *expr.Expr
}

type regrouper struct {
	inliner
	hoister
	parts map[string]*part
	// terms holds the merged formula of each root: a map that something other than a map reads.
	terms map[*tensor.Node]*expr.Expr
	made  map[*tensor.Node]*tensor.Node
}

// root is a map with one of its readers, which is nil for an output.
type root struct{ node, reader *tensor.Node }

func (r *regrouper) findRoots(outputs []*tensor.Node) (roots []root) {
	add := func(n, reader *tensor.Node) {
		if n.Op != tensor.OpMap {
			return
		}
		if r.terms[n] == nil {
			r.terms[n] = expand(r.formula(n))
		}
		roots = append(roots, root{n, reader})
	}
	for _, n := range outputs {
		add(n, nil)
	}
	for _, n := range tensor.Needed(outputs, operands) {
		for _, arg := range operands(n) {
			if n.Op != tensor.OpMap {
				add(arg, n)
			}
		}
	}
	return roots
}

func (r *regrouper) findReasons(roots []root) {
	var terms []*expr.Expr
	for _, each := range roots {
		terms = append(terms, r.terms[each.node])
	}
	nodes := expr.Nodes(terms...)
	for _, n := range nodes {
		r.parts[n.String()] = &part{extent: r.extentOf(n)}
	}
	for i, each := range roots {
		var why reason
		if each.reader != nil && each.reader.Op == tensor.OpReshape {
			why = isViewed
		}
		r.claim(r.terms[each.node], fmt.Sprint("root ", i), extent{axesOf(each.node), eachEdge}, why)
	}
	for _, n := range slices.Backward(nodes) {
		own := r.parts[n.String()]
		owner := own.owner
		var passed reason
		if n.Op.IsCondition() { // No array holds a condition, so its arguments stand in for it.
			passed = own.why
		} else if own.why != 0 {
			owner = n.String()
		}
		for _, arg := range n.Args {
			r.claim(arg, owner, own.extent, passed)
		}
	}
}

func axesOf(n *tensor.Node) (axes uint) {
	const first = 2
	for axis := first; axis < n.Rank(); axis++ {
		if !n.Repeats(axis) {
			axes |= 1 << axis
		}
	}
	return axes
}

func (r *regrouper) extentOf(e *expr.Expr) (own extent) {
	if e.Op == expr.OpVar {
		return extent{axesOf(r.leaves[e.Name]), r.domainOf(r.leaves[e.Name])}
	}
	for _, arg := range e.Args {
		other := r.parts[arg.String()]
		own.axes |= other.axes
		own.domain = own.join(other.domain)
	}
	return own
}

// claim notes a reader of a part.
func (r *regrouper) claim(e *expr.Expr, owner string, reader extent, why reason) {
	p := r.parts[e.String()]
	if p.owner != "" && p.owner != owner {
		why |= isShared
	}
	if p.axes != reader.axes {
		why |= hasFewerAxes
	}
	if !p.equal(reader.domain) {
		why |= hasFewerRows
	}
	p.owner = owner
	p.why |= why
}

func (r *regrouper) rebuild(n *tensor.Node) *tensor.Node {
	if r.made[n] != nil {
		return r.made[n]
	}
	var made *tensor.Node
	switch n.Op {
	case tensor.OpMap:
		made = r.apart(r.rebuildPart(r.terms[n], n), n)
	case tensor.OpReduce, tensor.OpProduct:
		made = r.hoist(withOperands(n, r.rebuild))
	default:
		made = withOperands(n, r.rebuild)
	}
	r.made[n] = made
	return made
}

// rebuildPart returns a part as a formula of the new nodes, which have the shape of like.
func (r *regrouper) rebuildPart(e *expr.Expr, like *tensor.Node) *expr.Expr {
	p := r.parts[e.String()]
	switch {
	case p.rebuilt != nil:
	case e.Op == expr.OpVar:
		p.rebuilt = r.variable(r.rebuild(r.leaves[e.Name]))
	default:
		p.rebuilt = e.Map(func(arg *expr.Expr) *expr.Expr { return r.rebuildPart(arg, like) })
		if r.pays(p) {
			p.rebuilt = r.variable(r.apart(p.rebuilt, like))
		}
	}
	return p.rebuilt
}

// pays judges a part by what is left of it beside the maps of its own parts.
func (r *regrouper) pays(p *part) bool {
	switch {
	case p.why == 0 || len(p.rebuilt.Args) == 0 || p.rebuilt.Op.IsCondition():
		return false
	case p.why&isViewed != 0 || p.rebuilt.Cost() >= Heavy:
		return true
	case p.why&hasFewerAxes == 0:
		return false
	case p.axes != 0:
		return p.rebuilt.Cost() > 1
	}
	// A sweep by source then gathers one number for the edge, and not several.
	return slices.ContainsFunc(r.nodes(p.rebuilt), r.isComputedScalar)
}

// isComputedScalar reports whether a node repeats, at most, a number that is computed for each edge and head.
func (r *regrouper) isComputedScalar(n *tensor.Node) bool {
	base := n.View.Base
	isComputed := base.Op == tensor.OpMap || base.Op == tensor.OpReduce || base.Op == tensor.OpCopy
	return isComputed && n.View.KeepsRows && base.Rows().Equal(r.Edges()) && r.IsScalar(base)
}

// apart returns the node that computes a formula.
func (r *regrouper) apart(e *expr.Expr, like *tensor.Node) *tensor.Node {
	n := r.node(e, like)
	if e.Cost() < Heavy {
		return n
	}
	if hoisted := r.hoist(n); hoisted != n {
		return hoisted
	}
	if base := n.View.Base; base.Op == tensor.OpMap && r.IsScalar(base) && base.Rows().Equal(r.Edges()) {
		return sameViewOf(r.vectorised(base), n)
	}
	return n
}

// vectorised returns an expensive map of scalars in the form in which a vector holds the scalars of several edges.
// Its operands must lie side by side in scratch for that, so the cheap parts that gather get their own loops.
// A copy keeps the schedule from merging a map with its reader.
func (r *regrouper) vectorised(n *tensor.Node) *tensor.Node {
	if slices.ContainsFunc(n.Args, (*tensor.Node).HoldsRanks) {
		return n.Copy()
	}
	isGathered := func(arg *tensor.Node) bool { return !r.isComputedScalar(arg) && !arg.View.Base.Count().IsOne() }
	var args []*expr.Expr
	for _, arg := range n.Args {
		args = append(args, r.variable(arg))
	}
	whole := tensor.Substitute(n.Formula, args)
	if isCheap(whole) {
		return n.Copy()
	}
	known := map[string]*expr.Expr{}
	var gather func(*expr.Expr) *expr.Expr
	gather = func(e *expr.Expr) *expr.Expr {
		key := e.String()
		switch {
		case known[key] != nil:
		case !slices.ContainsFunc(r.nodes(e), isGathered):
			known[key] = e
		case isCheap(e) && !e.Op.IsCondition():
			known[key] = r.variable(r.node(e, n).Copy())
		default:
			known[key] = e.Map(gather)
		}
		return known[key]
	}
	return r.node(gather(whole), n).Copy()
}

// isCheap reports whether each node of a formula takes one instruction.
func isCheap(e *expr.Expr) bool {
	operations := slices.DeleteFunc(expr.Nodes(e), func(n *expr.Expr) bool { return len(n.Args) == 0 })
	return e.Cost() <= len(operations)
}
