package schedule

import (
	"cmp"
	"maps"
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/formula"
)

// joiner is the fuser. It starts with a step for each stored node, and joins the steps that share work:
//
//	sweep: store a = f(x)            sweep: compute a = f(x)
//	sweep: store b = g(a)    =>             store b = g(a)
//	sweep: store c = h(a)                   store c = h(a)
type joiner struct {
	*storage
	stepOf map[*tensor.Node]*Step
}

// steps returns the steps in an order in which they can run.
func (j joiner) steps(wanted []*tensor.Node) (order []*Step) {
	j.discover(wanted)
	nodes := slices.SortedFunc(maps.Keys(j.stepOf), tensor.ByID)
	j.joinCalls(nodes)
	if k := j.costs.Kernel; k != nil {
		j.joinKernel(nodes)
		j.joinSweeps(slices.DeleteFunc(slices.Clone(nodes), func(n *tensor.Node) bool {
			return j.stepOf[n].IsSweep() && j.stepOf[n].Rows().Equal(k.Edges())
		}))
	} else {
		j.joinSweeps(nodes)
	}
	j.confine(nodes, wanted)

	j.visit(nodes, map[*Step]bool{}, func(next *Step) { order = append(order, next) })
	for _, step := range order {
		step.Stored = slices.DeleteFunc(step.Stored, func(n *tensor.Node) bool { return j.isConfined[n] })
		j.findReads(step)
	}
	return order
}

// discover gives each stored node a step of its own.
func (j joiner) discover(wanted []*tensor.Node) {
	const mostSteps = 20_000
	for stack := slices.Clone(wanted); len(stack) > 0; {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if j.stepOf[n] != nil || n.Op == tensor.OpInput {
			continue
		}
		if len(j.stepOf) == mostSteps {
			tensor.Fail("the model has more than %d steps", mostSteps)
		}
		j.stepOf[n] = j.newStep(n)
		stack = append(stack, j.stepOf[n].Loads()...)
	}
}

// joinCalls gives the results of one call one step.
func (j joiner) joinCalls(nodes []*tensor.Node) {
	calls := map[*tensor.Callee][]*tensor.Node{}
	for _, n := range nodes {
		if n.Op != tensor.OpCall {
			continue
		}
		earlier := calls[n.Callee]
		hasSameArgs := func(other *tensor.Node) bool { return slices.Equal(other.Args, n.Args) }
		if i := slices.IndexFunc(earlier, hasSameArgs); i >= 0 {
			j.merge(j.stepOf[earlier[i]], j.stepOf[n])
		} else {
			calls[n.Callee] = append(earlier, n)
		}
	}
}

// joinSweeps offers each step to those that store what it reads, or that last read or computed the same rows.
func (j joiner) joinSweeps(nodes []*tensor.Node) {
	latestReader := map[Read]*tensor.Node{}
	for _, n := range nodes {
		for _, r := range slices.Backward(j.stepOf[n].Reads) {
			if !r.ByRow {
				continue
			}
			j.join(j.stepOf[n], j.stepOf[r.Node])
			if !r.IsComputed && !isWide(r.Node) {
				continue
			}
			if other := j.stepOf[latestReader[r]]; other != nil && paysToShare(r, j.stepOf[n], other) {
				j.join(j.stepOf[n], other)
			}
			latestReader[r] = n
		}
	}
}

// paysToShare reports whether a read that two steps have in common is a reason to join them. A sweep that sorts its
// rows must scatter the rows that it stores, which costs more than loading a few numbers again in order.
func paysToShare(r Read, a, b *Step) bool {
	const shortRow = 4
	isCheap := !r.IsComputed && r.Entries == nil && tensor.Count(r.Node.Inner()).AtMost(tensor.Fixed(shortRow))
	return !isCheap || (a.Group == nil) == (b.Group == nil)
}

// confine marks the nodes that no other step reads, which need not leave the cache.
func (j joiner) confine(nodes, wanted []*tensor.Node) {
	escapes := map[*tensor.Node]bool{}
	for _, n := range wanted {
		escapes[n] = true
	}
	for _, n := range nodes {
		for _, loaded := range j.stepOf[n].Loads() {
			if j.stepOf[loaded] != j.stepOf[n] {
				escapes[loaded] = true
			}
		}
	}
	for _, n := range nodes {
		j.isConfined[n] = IsRowwise(n) && !n.IsHalf() && !escapes[n]
	}
}

// join merges two steps if they can be one sweep. The second may be nil.
func (j joiner) join(a, b *Step) {
	if b != nil && a != b && j.match(a, b) && !j.waits(a, b) && !j.waits(b, a) {
		j.merge(a, b)
	}
}

func (j joiner) merge(into, from *Step) {
	into.Stored = slices.Concat(into.Stored, from.Stored)
	slices.SortFunc(into.Stored, tensor.ByID)
	into.Reads = slices.Concat(into.Reads, from.Reads)
	into.Group = cmp.Or(into.Group, from.Group)
	for _, n := range from.Stored {
		j.stepOf[n] = into
	}
}

// match reports whether two steps are sweeps that go over the same rows in the same order, and as often.
func (j joiner) match(a, b *Step) bool {
	switch {
	case j.staysAlone(a) || j.staysAlone(b):
		return false
	case a.First().DependsOn != b.First().DependsOn || !a.Rows().Equal(b.Rows()) || a.Type() != b.Type():
		return false
	case a.Group == nil || b.Group == nil:
		return true
	}
	return j.Canonical(a.Group.Index()) == j.Canonical(b.Group.Index()) && a.Group.Rows().Equal(b.Group.Rows())
}

func (j joiner) staysAlone(s *Step) bool {
	n := s.First()
	transposes := n.Op == tensor.OpCopy && !IsRowwise(n)
	// Alone, a matrix's gradient takes long tasks, and so seldom has to add its tiles to memory.
	isIsolated := j.costs.IsolatesMatrixGradients && n.Op == tensor.OpOuter && !j.sizes.CountsEdges(s.Rows())
	return IsPlain(n) || transposes || isIsolated || formula.IsScatter(n)
}

// waits reports whether a needs more of b than a task that they shared would have.
func (j joiner) waits(a, b *Step) (waits bool) {
	var others []*tensor.Node
	for _, r := range a.Reads {
		switch from := j.stepOf[r.Node]; {
		case r.IsComputed || from == a:
		case from != b:
			others = append(others, r.Node)
		case !j.isWithinTask(r):
			return true
		}
	}
	j.visit(others, map[*Step]bool{}, func(earlier *Step) { waits = waits || earlier == b })
	return waits
}

// isWithinTask reports whether a read needs only rows that the same task of the writing sweep has.
func (j joiner) isWithinTask(r Read) bool {
	if r.Node.Op == tensor.OpFold {
		return r.ByRow && r.Entries == j.Canonical(r.Node.Index()).Entries
	}
	return r.ByRow && r.Entries == nil && IsRowwise(r.Node) && !j.isRunningTotal(r.Node)
}

// visit calls a function for the steps that some nodes need, each after those that it needs.
func (j joiner) visit(nodes []*tensor.Node, seen map[*Step]bool, call func(*Step)) {
	for _, n := range nodes {
		if next := j.stepOf[n]; next != nil && !seen[next] {
			seen[next] = true
			j.visit(next.Loads(), seen, call)
			call(next)
		}
	}
}
