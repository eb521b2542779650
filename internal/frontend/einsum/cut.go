package einsum

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
)

// This file decides which parts of a term become stages of their own. A stage costs a
// store and a load, and saves computing a part again: for another stage, for each
// column, or for each edge of a node.

// heavy is the cost from which a stage pays.
const heavy = 8

// costs counts an addition as 1, as it does the nodes that it does not list.
var costs = map[expr.Op]int{
	expr.OpVar: 0, expr.OpConst: 0, expr.OpDiv: 4, expr.OpSqrt: 4,
	expr.OpExp: 14, expr.OpExpm1: 14, expr.OpFullExpm1: 20, expr.OpLog: 20, expr.OpLog1p: 20, expr.OpSmallLog1p: 14, expr.OpErf: 20,
	expr.OpSin: 25, expr.OpCos: 25, expr.OpAtan2: 30, expr.OpAcosh: 30, expr.OpPow: 90,
	expr.OpExp2: 16, expr.OpLog2: 30, expr.OpLog10: 30, expr.OpErfc: 45,
}

func cost(e *expr.Expr) (total int) {
	for _, n := range expr.Nodes(e) {
		if own, isListed := costs[n.Op]; isListed {
			total += own
		} else {
			total++
		}
	}
	return total
}

func isCondition(e *expr.Expr) bool { return e.Op >= expr.OpEqual && e.Op <= expr.OpAnd }

// reason says why a node might be a stage. The reasons are bits.
type reason uint8

const (
	isShared reason = 1 << iota
	hasFewerIndices
	hasFewerRows
	isRequired
)

// extent is what a node varies with. It has a bit for each index.
type extent struct {
	indices uint
	domain
}

type cutter struct {
	*Builder
	extents map[string]extent
	reasons map[string]reason
	// owners holds the stage that would compute each node, if there is only one.
	owners map[string]string
	stages map[*Array]*Stage
	// whole holds terms without their factors.
	whole map[string]*expr.Expr
}

func (b *Builder) newCutter() *cutter {
	return &cutter{b, map[string]extent{}, map[string]reason{}, map[string]string{}, map[*Array]*Stage{}, map[string]*expr.Expr{}}
}

// cut returns the stages that compute the outputs, each after the ones that it reads.
func (b *Builder) cut(outputs []*Array) (stages []*Stage) {
	c, vectors := b.newCutter(), map[*Stage][]*Stage{}
	termOf := func(a *Array) *expr.Expr { return c.unfactored(cmp.Or(a.Steps, a.Term)) }
	for _, a := range b.needed(termOf, outputs) {
		if a.Op < Map {
			continue
		}
		s := &Stage{Array: a, Term: termOf(a), Over: a.Over}
		if c.stages[a] = s; a.Op == Product || a.Op == Outer {
			vectors[s] = c.vectorsOf(s)
			stages = append(stages, vectors[s]...)
		} else {
			stages = append(stages, s)
		}
	}
	var terms []*expr.Expr
	for _, s := range stages {
		s.Term = lower(s.Term)
		terms = append(terms, s.Term)
	}
	c.findReasons(stages, expr.Nodes(terms...))
	for _, s := range stages {
		c.rewrite(s)
	}

	stages = nil
	for _, a := range b.needed(func(a *Array) *expr.Expr {
		s := c.stage(a)
		if own := vectors[s]; own != nil {
			s.Term = c.joined(s, own)
		}
		return s.Term
	}, outputs) {
		if a.Op >= Map {
			stages = append(stages, c.stage(a))
		}
	}
	return c.fuseSums(stages)
}

// vectorsOf returns a stage for a product's vector, or for each of an outer product's two.
func (c *cutter) vectorsOf(s *Stage) (vectors []*Stage) {
	d := s.domain()
	for i, w := range s.Ranges() {
		if i > 0 || s.Op == Outer {
			term := c.Substitute(s.Term.Args[i], []Index{Index(i)}, Counting(1))
			a := &Array{Name: "vector", Op: Map, Target: d.target, IsLookup: d.isLookup, Widths: []*Width{w}}
			vectors = append(vectors, &Stage{Array: a, Term: term})
		}
	}
	return vectors
}

// joined returns the product's term, which reads each vector as a local that is one row.
func (c *cutter) joined(product *Stage, vectors []*Stage) *expr.Expr {
	factors := slices.Clone(product.Term.Args)
	for i, v := range vectors {
		element := c.Element(v.Term)
		if v.Term.Op != expr.OpVar || !element.IsLocal() || element.domain() != v.domain() || !slices.Equal(element.At, Counting(1)) {
			key := fmt.Sprintf("%p %v %v", v.Widths[0].Root(), v.domain(), v.Term)
			if v.Array.Term = v.Term; c.defined[key] == nil {
				c.defined[key] = c.Add(*v.Array)
			}
			element.Array = c.defined[key]
		}
		along := len(factors) - len(vectors) + i
		factors[along] = c.Read(element.Array, Index(along))
	}
	return expr.Mul(factors[0], factors[1])
}

func (c *cutter) stage(a *Array) *Stage {
	if c.stages[a] == nil {
		c.stages[a] = &Stage{Array: a, Term: a.Term}
	}
	return c.stages[a]
}

func (c *cutter) findReasons(stages []*Stage, nodes []*expr.Expr) {
	for _, n := range nodes {
		c.extents[n.String()] = c.extentOf(n)
	}
	for i, s := range stages {
		all := extent{1<<len(s.indexWidths()) - 1, s.domain()}
		if s.Into != nil {
			all.domain = eachEdge
		}
		c.claim(s.Term, fmt.Sprint("stage ", i), all, 0)
		// Its derivative looks for the peak among the very same numbers.
		if s.Op == Peak {
			c.reasons[s.Term.String()] |= isRequired
		}
	}
	for _, n := range slices.Backward(nodes) {
		owner, passed := c.owners[n.String()], reason(0)
		switch why := c.reasons[n.String()]; {
		case isCondition(n): // No array holds one, so its arguments stand in for it.
			passed = why
		case why != 0:
			owner = n.String()
		}
		for _, arg := range n.Args {
			c.claim(arg, owner, c.extents[n.String()], passed)
		}
	}
}

func (c *cutter) extentOf(n *expr.Expr) extent {
	e := extent{domain: once}
	if n.Op == expr.OpVar {
		element := c.Element(n)
		for _, i := range element.At {
			if !i.IsConstant() {
				e.indices |= 1 << i
			}
		}
		e.domain = element.domain()
	}
	for _, arg := range n.Args {
		other := c.extents[arg.String()]
		e = extent{e.indices | other.indices, e.join(other.domain)}
	}
	return e
}

// claim notes a reader of the node.
func (c *cutter) claim(n *expr.Expr, owner string, reader extent, why reason) {
	key := n.String()
	if c.owners[key] != "" && c.owners[key] != owner {
		why |= isShared
	}
	if c.extents[key].indices != reader.indices {
		why |= hasFewerIndices
	}
	if c.extents[key].domain != reader.domain {
		why |= hasFewerRows
	}
	c.owners[key] = owner
	c.reasons[key] |= why
}

// rewrite makes the stage's term read the parts that pay as stages.
func (c *cutter) rewrite(s *Stage) {
	rebuilt := map[string]*expr.Expr{}
	for _, old := range expr.Nodes(s.Term) {
		n := old.Map(func(arg *expr.Expr) *expr.Expr { return rebuilt[arg.String()] })
		if c.pays(n, c.reasons[old.String()], c.extents[old.String()]) {
			n = c.apart(n, c.domainOf(n))
		}
		rebuilt[old.String()] = n
	}

	// A fold takes one edge at a time, where a flat stage takes several.
	if s.Term = rebuilt[s.Term.String()]; len(s.indexWidths()) == 0 && cost(s.Term) >= heavy {
		s.Term = c.apart(s.Term, c.domainOf(s.Term))
	}
}

// pays judges a node by what is left of it beside its own stages.
func (c *cutter) pays(n *expr.Expr, why reason, e extent) bool {
	isLocal := func(element Element) bool { return element.IsKept() }
	switch {
	case why == 0 || len(n.Args) == 0 || isCondition(n):
		return false
	case why&isRequired != 0 || cost(n) >= heavy:
		return true
	case why&hasFewerIndices == 0:
		return false
	}
	// A sweep by source then gathers one number for the edge, and not several.
	return e.indices != 0 && cost(n) > 1 || e.indices == 0 && slices.ContainsFunc(c.Elements(n), isLocal)
}

// apart returns an element of the stage that computes e.
func (c *cutter) apart(e *expr.Expr, d domain) *expr.Expr {
	free, _ := c.Free(e)
	isFlat := false
	if len(free) == 0 {
		e, isFlat = c.flatten(e, d)
	}
	element := c.define(Array{Name: "part", Op: Map, Term: e}, d, 0)
	c.stage(c.Element(element).Array).IsFlat = isFlat
	return element
}

// flatten makes a formula of scalars read only arrays whose rows lie side by side, if it is dear or does so already.
// A vector then holds several edges.
func (c *cutter) flatten(e *expr.Expr, d domain) (_ *expr.Expr, isFlat bool) {
	isForeign := func(element Element) bool {
		return element.Op != Parameter && element.Op != Length && !c.isScalarOf(element, d)
	}
	elements := c.Elements(e)
	switch {
	case d == once || slices.ContainsFunc(elements, func(element Element) bool { return element.IsInteger }):
		return e, false
	case !slices.ContainsFunc(elements, isForeign):
		return e, slices.ContainsFunc(elements, func(element Element) bool { return c.isScalarOf(element, d) })
	case cost(e) < heavy || isCheap(e):
		return e, false
	}
	gathered := map[string]*expr.Expr{}
	var gather func(*expr.Expr) *expr.Expr
	gather = func(n *expr.Expr) *expr.Expr {
		switch key := n.String(); {
		case gathered[key] != nil:
		case !slices.ContainsFunc(c.Elements(n), isForeign):
			gathered[key] = n
		case isCheap(n) && !isCondition(n):
			gathered[key] = c.apart(n, d)
		default:
			gathered[key] = n.Map(gather)
		}
		return gathered[n.String()]
	}
	return gather(e), true
}

func isCheap(e *expr.Expr) bool {
	return !slices.ContainsFunc(expr.Nodes(e), func(n *expr.Expr) bool { return costs[n.Op] > 1 })
}

func (c *cutter) isScalarOf(element Element, d domain) bool {
	return element.IsLocal() && len(element.Widths) == 0 && element.domain() == d
}

// fuseSums lets an output that is just a sum over the columns take it itself.
func (c *cutter) fuseSums(stages []*Stage) []*Stage {
	readers := map[*Array]int{}
	for _, s := range stages {
		for _, element := range c.Elements(s.Term) {
			readers[element.Array]++
		}
	}
	for _, s := range slices.Clone(stages) {
		if s.Into == nil || s.Op > Fold || s.Term.Op != expr.OpVar || len(s.Widths) > 0 {
			continue
		}
		sum := c.stages[c.Element(s.Term).Array]
		if sum != nil && sum.Op == Sum && sum.IsKept() && readers[sum.Array] == 1 && c.Contracts(sum) {
			s.Term, s.Over = sum.Term, sum.Over
			stages = slices.DeleteFunc(stages, func(other *Stage) bool { return other == sum })
		}
	}
	return stages
}
