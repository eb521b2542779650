package cut

import (
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// compiler gives a schedule its programs.
type compiler struct {
	*schedule
	values map[*node]*Value
}

func (s *schedule) compile() *Plan {
	c := &compiler{s, map[*node]*Value{}}
	plan := &Plan{Output: c.value(s.output), Pushes: s.pushes}
	plan.FarBytes = [Own]int{s.farBytes(Pulled), s.farBytes(Pushed)}
	var given []*node
	for _, in := range s.inputs {
		if s.place(in) == reach.Edges {
			plan.EdgeInputs = append(plan.EdgeInputs, c.value(in))
		} else {
			plan.NodeInputs = append(plan.NodeInputs, c.value(in))
			given = append(given, in)
		}
	}

	for number, step := range s.steps {
		if number > 0 {
			given = slices.Clone(step.carried)
		}
		plan.Steps = append(plan.Steps, c.step(number, given))
		for _, n := range step.carried {
			carries := plan.Steps[s.time(n, Own).step].Carries
			carries[number] = append(carries[number], c.value(n))
		}
	}
	return plan
}

func (c *compiler) value(n *node) *Value {
	if c.values[n] == nil {
		c.values[n] = c.describe(n)
	}
	return c.values[n]
}

func (c *compiler) each(nodes []*node) (values []*Value) {
	for _, n := range nodes {
		values = append(values, c.value(n))
	}
	return values
}

// step takes the nodes whose values it starts with.
func (c *compiler) step(number int, given []*node) *Step {
	nodes := c.steps[number]
	step := &Step{Carried: c.each(nodes.carried), Carries: map[int][]*Value{}, Spills: c.each(nodes.spills)}
	for at := range Own {
		step.Far[at] = c.each(nodes.far[at])
	}

	for i, pass := range nodes.passes {
		given = append(given, pass.finished...)
		wanted := pass.near
		if i == len(nodes.passes)-1 {
			wanted = nodes.leaves
		}
		compiled := &Pass{Finished: c.each(pass.finished), Local: c.local(given, wanted, pass.folds[Own])}
		given = with(given, wanted...)
		for at := range Own {
			compiled.Tiles[at] = c.tile(at, pass.near, nodes.far[at], pass.folds[at])
		}
		step.Passes = append(step.Passes, compiled)
	}
	return step
}

// local returns the program for some values on a partition's nodes, and for its own edges' parts of some folds.
func (c *compiler) local(given, wanted, folds []*node) *Program {
	p := c.newPart()
	own := p.newScope(Near, "N", given)
	for _, n := range wanted {
		i := slices.IndexFunc(c.checks, func(c check) bool { return c.holds == n })
		switch {
		case i >= 0:
			own.build(n).Check(c.checks[i].complaint)
		case !slices.Contains(given, n):
			p.give(Output{Role: Near, Value: c.value(n)}, own.build(n))
		}
	}
	for _, n := range folds {
		p.give(Output{Role: c.roleOf(n, Near), Value: c.value(n), IsPartial: true}, own.compute(n))
	}
	return p.compile()
}

// roleOf returns the role of a joint node: Shared, or else the given role for a value on nodes.
func (c *compiler) roleOf(n *node, onNodes Role) Role {
	if c.place(n) == reach.Shared {
		return Shared
	}
	return onNodes
}

// tile returns the program for a tile's parts of some folds.
func (c *compiler) tile(at Placement, near, far, folds []*node) *Program {
	if len(folds) == 0 {
		return nil
	}
	p := c.newPart()
	edges := &scope{part: p, built: map[*node]*node{}, sides: make([]*scope, 2)}
	edges.sides[at.near()] = p.newScope(Near, "near", near)
	edges.sides[at.far()] = p.newScope(Far, "far", far)

	for _, n := range folds {
		if !c.isFold(n) {
			p.give(Output{Role: Shared, Value: c.value(n), IsPartial: true}, edges.compute(n))
			continue
		}
		named := c.sidesOf(n)
		index, length := edges.index(n)
		fold := edges.build(n.Args[0]).Fold(n.Function, index, length, n.Fill)
		var start tensor.Size
		for side, s := range edges.sides {
			if named.has(reach.Side(side)) {
				rows := s.resize(n.Rows())
				p.give(Output{Role: s.role, Value: c.value(n), IsPartial: true}, fold.Slice(0, start, rows))
				start = rows
			}
		}
	}
	return p.compile()
}
