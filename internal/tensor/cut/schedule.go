package cut

import (
	"cmp"
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// moment is the start of a pass.
type moment struct{ step, pass int }

func later(a, b moment) moment {
	if cmp.Or(cmp.Compare(a.step, b.step), cmp.Compare(a.pass, b.pass)) < 0 {
		return b
	}
	return a
}

// schedule gives each fold the earliest step that can finish it, and decides what is carried and sent.
type schedule struct {
	*graph
	pushes bool
	times  [Own + 1]map[*node]moment
	steps  []*stepNodes
}

// stepNodes is a Step before it is compiled.
type stepNodes struct {
	passes  []*passNodes
	carried []*node
	far     [Own][]*node
	spills  []*node
	// leaves holds what the step computes for later ones, or for the user.
	leaves []*node
}

type passNodes struct {
	finished []*node
	// folds holds the joint nodes that get a part from each placement.
	folds [Own + 1][]*node
	// near holds the values that the tiles look up among the partition's own.
	near []*node
}

func newSchedule(g *graph, pushes bool) *schedule {
	s := &schedule{graph: g, pushes: pushes, times: [...]map[*node]moment{{}, {}, {}}}
	last := 1 // Only the second step finds that an edge leads to no node.
	for _, n := range g.results() {
		last = max(last, s.time(n, Own).step)
	}
	for range last + 1 {
		s.steps = append(s.steps, new(stepNodes))
	}

	for _, n := range tensor.Needed(g.results(), g.operands) {
		if g.isJoint(n) {
			s.addJoint(n)
		}
	}
	s.steps[last].leaves = g.results()
	for step := last; step >= 0; step-- {
		s.supply(step)
	}
	return s
}

func (s *schedule) pass(at moment) *passNodes {
	step := s.steps[at.step]
	for len(step.passes) <= at.pass {
		step.passes = append(step.passes, new(passNodes))
	}
	return step.passes[at.pass]
}

// placements returns the placements that give a joint node a part.
func (s *schedule) placements(n *node) []Placement {
	switch {
	case s.totalOver(n) == reach.Nodes, s.isFold(n) && s.Of(n.Args[1]).Rows.AreLoops:
		return []Placement{Own}
	case s.pushes:
		return []Placement{Own, Pulled, Pushed}
	}
	return []Placement{Own, Pulled}
}

// travels reports whether a placement's part of a joint node goes to other partitions.
func (s *schedule) travels(n *node, at Placement) bool {
	return !s.isFold(n) || at != Own && s.sidesOf(n).has(at.far())
}

// time returns when a node can be had. Only for a node on edges does that depend on their placement.
func (s *schedule) time(n *node, at Placement) moment {
	if s.place(n) != reach.Edges {
		at = Own
	}
	ready, isKnown := s.times[at][n]
	if isKnown {
		return ready
	}

	if !s.isJoint(n) {
		ready = s.start(n, at)
	} else {
		for _, at := range s.placements(n) {
			switch start := s.start(n, at); {
			case !s.isFold(n):
				ready = later(ready, moment{start.step + 1, 0})
			case s.travels(n, at): // The first pass takes in what was sent.
				ready = later(ready, moment{start.step + 1, 1})
			default:
				ready = later(ready, moment{start.step, start.pass + 1})
			}
		}
	}
	s.times[at][n] = ready
	return ready
}

// start returns when a placement has a node's operands.
func (s *schedule) start(n *node, at Placement) (start moment) {
	// The second step is the first to have the pulled edges, and to know which rows the pushed ones need.
	if at == Pulled {
		start.step = 1
	}
	for operand, named := range s.reads(n, at) {
		ready := s.time(operand, at)
		if named.has(at.far()) {
			ready = moment{ready.step + 1, 0}
			if at == Pushed {
				ready.step = max(ready.step, 2)
			}
		}
		start = later(start, ready)
	}
	return start
}

// addJoint computes each part in the last step that it can, so that few have to be kept.
func (s *schedule) addJoint(n *node) {
	ready := s.time(n, Own)
	s.pass(ready).finished = append(s.pass(ready).finished, n)
	for _, at := range s.placements(n) {
		run := moment{step: ready.step}
		if s.travels(n, at) {
			run.step--
			if !s.isFold(n) || s.sidesOf(n).has(at.near()) {
				s.steps[run.step].spills = with(s.steps[run.step].spills, n)
			}
		}
		pass := s.pass(later(run, s.start(n, at)))
		pass.folds[at] = append(pass.folds[at], n)
	}
}

// with adds the nodes that a list lacks.
func with(list []*node, nodes ...*node) []*node {
	for _, n := range nodes {
		if !slices.Contains(list, n) {
			list = append(list, n)
		}
	}
	return list
}

// supply finds what a step needs of earlier ones. The later steps have told it what they need.
func (s *schedule) supply(number int) {
	step := s.steps[number]
	if count := len(step.passes); count == 0 || step.passes[count-1].folds[Pulled] != nil ||
		step.passes[count-1].folds[Pushed] != nil {
		s.pass(moment{number, count})
	}

	wanted := slices.Clone(step.leaves)
	var far [Own][]*node
	for _, pass := range step.passes {
		for at := range Own {
			near, farther, shared := s.tables(pass.folds[at], at)
			pass.near = with(pass.near, s.stored(near)...)
			far[at] = with(far[at], farther...)
			wanted = slices.Concat(wanted, pass.near, s.totals(slices.Concat(near, farther, shared)))
		}
		for _, n := range pass.folds[Own] {
			wanted = append(wanted, s.operands(n)...)
		}
	}

	for at := range Own {
		step.far[at] = s.narrowest(far[at])
		if len(step.far[at]) > 0 {
			s.steps[number-1].leaves = with(s.steps[number-1].leaves, step.far[at]...)
		}
	}
	s.carry(number, wanted)
}

// tables returns what some folds read that is not on the edges.
func (s *schedule) tables(folds []*node, at Placement) (near, far, shared []*node) {
	tensor.Needed(folds, func(n *node) (onEdges []*node) {
		for operand, named := range s.reads(n, at) {
			switch s.place(operand) {
			case reach.Edges:
				onEdges = append(onEdges, operand)
			case reach.Shared:
				shared = with(shared, operand)
			case reach.Nodes:
				if named.has(at.near()) {
					near = with(near, operand)
				}
				if named.has(at.far()) {
					far = with(far, operand)
				}
			}
		}
		return onEdges
	})
	return near, far, shared
}

// stored returns the nearest values that some tables are views of, or can be computed from.
func (s *schedule) stored(tables []*node) (stored []*node) {
	tensor.Needed(tables, func(n *node) []*node {
		if s.place(n) != reach.Nodes {
			return nil
		}
		if s.isStorable(n) && !n.Op.IsView() {
			stored = append(stored, n)
			return nil
		}
		return s.operands(n)
	})
	return stored
}

// totals returns those over the whole graph that some nodes are computed from, with no fold between.
func (s *schedule) totals(nodes []*node) []*node {
	nodes = tensor.Needed(nodes, func(n *node) []*node {
		if s.isLeaf(n) {
			return nil
		}
		return s.operands(n)
	})
	return slices.DeleteFunc(nodes, func(n *node) bool { return s.totalOver(n) == reach.Shared })
}

// carry asks earlier steps for the least that gives some nodes.
func (s *schedule) carry(number int, wanted []*node) {
	var old []*node
	tensor.Needed(wanted, func(n *node) []*node {
		if s.place(n) == reach.Nodes && s.time(n, Own).step < number {
			old = append(old, n)
			return nil
		}
		if s.isLeaf(n) {
			return nil
		}
		return s.operands(n)
	})

	step := s.steps[number]
	for _, n := range slices.Concat(s.narrowest(old), s.totals(wanted)) {
		if from := s.time(n, Own).step; from < number {
			step.carried = append(step.carried, n)
			s.steps[from].leaves = with(s.steps[from].leaves, n)
		}
	}
}

// farBytes returns what is sent for each far node of a tile: its rows, and the partial results for it.
func (s *schedule) farBytes(at Placement) (bytes int) {
	for _, step := range s.steps {
		for _, n := range step.far[at] {
			bytes += s.describe(n).Bytes
		}
		for _, pass := range step.passes {
			for _, n := range pass.folds[at] {
				if s.isFold(n) && s.travels(n, at) {
					bytes += s.describe(n).Bytes
				}
			}
		}
	}
	return bytes
}
