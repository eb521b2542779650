package fuse

import (
	"cmp"
	"maps"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/tensor"
)

// step is a flow.Step before it is assembled: the nodes that it stores, in order, and what they read.
type step struct {
	nodes []*tensor.Node
	reads []read
	// group is one of its folds, by whose index it sorts its rows.
	group *tensor.Node
}

// read is the use of a stored node, or of one that the step computes for itself.
type read struct {
	node     *tensor.Node
	computed bool
	// A use that goes row by row may do so at the entries of an index.
	byRow   bool
	entries *tensor.Node
}

type scheduler struct {
	*policy
	stepOf map[*tensor.Node]*step
}

// schedule returns the steps in an order in which they can run.
func (p *policy) schedule(wanted []*tensor.Node) []*step {
	s := scheduler{p, map[*tensor.Node]*step{}}
	s.discover(wanted)
	nodes := slices.SortedFunc(maps.Keys(s.stepOf), byID)
	s.joinAll(nodes)

	// What no other step reads need not leave the cache.
	escapes := map[*tensor.Node]bool{}
	for _, n := range nodes {
		for _, r := range s.stepOf[n].reads {
			escapes[r.node] = escapes[r.node] || !r.computed && s.stepOf[r.node] != s.stepOf[n]
		}
	}
	for _, n := range nodes {
		p.isConfined[n] = isRowwise(n) && !escapes[n] && !slices.Contains(wanted, n)
	}

	var order []*step
	s.visit(nodes, map[*step]bool{}, func(next *step) { order = append(order, next) })
	return order
}

func byID(a, b *tensor.Node) int { return cmp.Compare(a.ID, b.ID) }

// discover gives each stored node a step of its own. It assembles that on trial, to see what it reads.
func (s scheduler) discover(wanted []*tensor.Node) {
	const mostSteps = 20_000
	for stack := slices.Clone(wanted); len(stack) > 0; {
		n := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; s.stepOf[n] != nil || n.Op == tensor.OpInput {
			continue
		}
		own := &step{nodes: []*tensor.Node{n}}
		if n.Op == tensor.OpFold && !n.IsInteger() {
			own.group = n
		}
		if s.stepOf[n] = own; len(s.stepOf) > mostSteps {
			tensor.Fail("the model has more than %d steps", mostSteps)
		}
		s.newAssembler().assemble(own)
		for _, r := range own.reads {
			if !r.computed {
				stack = append(stack, r.node)
			}
		}
	}
}

// joinAll offers each step to those that compute what it reads, or that last read or computed the same rows.
func (s scheduler) joinAll(nodes []*tensor.Node) {
	latest := map[read]*tensor.Node{}
	for _, n := range nodes {
		for _, r := range slices.Backward(s.stepOf[n].reads) {
			if !r.byRow {
				continue
			}
			s.join(s.stepOf[n], s.stepOf[r.node])
			if r.computed || isWide(r.node) {
				s.join(s.stepOf[n], s.stepOf[latest[r]])
				latest[r] = n
			}
		}
	}
}

func (s scheduler) join(a, b *step) {
	if b == nil || a == b || !s.match(a, b) || s.waits(a, b) || s.waits(b, a) {
		return
	}
	a.nodes, a.reads, a.group = slices.Concat(a.nodes, b.nodes), slices.Concat(a.reads, b.reads), cmp.Or(a.group, b.group)
	slices.SortFunc(a.nodes, byID)
	for _, n := range b.nodes {
		s.stepOf[n] = a
	}
}

// match reports whether two steps are sweeps that go over the same rows in the same order, and as often.
func (s scheduler) match(a, b *step) bool {
	x, y := a.nodes[0], b.nodes[0]
	isApart := func(n *tensor.Node) bool {
		return isPlain(n) || n.Op == tensor.OpCopy && !isRowwise(n) || s.hasOwnKernel(n)
	}
	if isApart(x) || isApart(y) || x.DependsOn != y.DependsOn {
		return false
	}
	if !sweptRows(x).Equal(sweptRows(y)) || sweptType(x) != sweptType(y) {
		return false
	}
	return a.group == nil || b.group == nil ||
		s.canonical(a.group.Index()) == s.canonical(b.group.Index()) && a.group.Rows().Equal(b.group.Rows())
}

// sweptType returns the type that a node's sweep computes in.
func sweptType(n *tensor.Node) dtype.Type { return n.Storage.Wide() }

// sweptRows returns those that a node's sweep goes over.
func sweptRows(n *tensor.Node) tensor.Size {
	switch {
	case isRowwise(n):
		return n.Rows()
	case n.Op == tensor.OpCopy:
		return n.Dims[tensor.Lead(n.Dims, n.Args...)]
	}
	return n.Args[0].Rows()
}

// waits reports whether a needs more of b than a task that they shared would have.
func (s scheduler) waits(a, b *step) (waits bool) {
	var others []*tensor.Node
	for _, r := range a.reads {
		switch from := s.stepOf[r.node]; {
		case r.computed || from == a:
		case from != b:
			others = append(others, r.node)
		case !s.isWithinTask(r):
			return true
		}
	}
	s.visit(others, map[*step]bool{}, func(earlier *step) { waits = waits || earlier == b })
	return waits
}

func (s scheduler) isWithinTask(r read) bool {
	if r.node.Op == tensor.OpFold {
		return r.byRow && r.entries == s.canonical(r.node.Index()).Entries
	}
	return r.byRow && r.entries == nil && isRowwise(r.node)
}

// visit calls a function for the steps that some nodes need, each after those that it needs.
func (s scheduler) visit(nodes []*tensor.Node, seen map[*step]bool, call func(*step)) {
	for _, n := range nodes {
		next := s.stepOf[n]
		if next == nil || seen[next] {
			continue
		}
		seen[next] = true
		for _, r := range next.reads {
			if !r.computed {
				s.visit([]*tensor.Node{r.node}, seen, call)
			}
		}
		call(next)
	}
}
