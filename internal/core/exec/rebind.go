package exec

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
)

// A helper that works on a sweep has the plan in its own cache, and must fetch again each line that has been written.
// So rebinding, and readying a plan for a run, leave alone what stays the same.

// Rebind fits the forward program to a graph that has been refilled, and to the values' present mappings.
// It allocates only for a graph that is larger than any before. If it reports false, the plan is of no further use.
//
// It is for a host that does not tune.
func (x *Plan) Rebind() bool {
	if x.forward == nil {
		return false
	}
	for _, b := range x.arguments {
		if b.value.Axis != abi.Shared {
			b.height = x.height(b.value)
		}
	}
	for _, s := range x.forward.sweeps {
		if !s.rebind() {
			return false
		}
	}
	return true
}

func (s *sweep) rebind() bool {
	if !s.hasRebound {
		_, isPass := s.strategy.(*pass)
		if s.strategy != nil && !isPass || slices.ContainsFunc(s.stages, holdsOnToGraph) {
			return false
		}
		s.hasRebound = true
	}
	s.regroup(s.graph.By(s.by))
	s.countGroups()
	s.countRounds()
	for _, p := range s.passes {
		if !p.refit() {
			return false
		}
	}
	return true
}

// holdsOnToGraph reports whether a stage's pass has lists or memory that were made for one graph.
func holdsOnToGraph(s *program.Stage) bool {
	isPerGraph := func(v *program.Value) bool {
		kinds := [...]program.Kind{program.Temporary, program.State, program.InverseDegree, program.Rank}
		return v != nil && slices.Contains(kinds[:], v.Kind)
	}
	isByMapping := s.IsPlain && !s.Written().Mapping.Absent()
	return isByMapping || s.Op == program.Send ||
		isPerGraph(s.Out) || isPerGraph(s.States[1]) ||
		slices.ContainsFunc(s.In, func(use program.Use) bool { return isPerGraph(use.Value) })
}

// refit brings up to date all that the pass has taken from its traversal.
func (p *pass) refit() bool {
	for i := 0; i < len(p.scratches) && !p.keepsScratch; i++ {
		p.fit(p.scratches[i])
	}
	if p.partials[0] != nil && p.partials[0].height < p.mostPieces {
		p.partials = [2]*Buffer{}
	}
	if p.main != nil && p.by != abi.Edge {
		p.findOutputRows()
	}
	for _, s := range p.steps {
		if !s.refit() {
			return false
		}
	}
	for _, store := range p.stores {
		if store.scatters {
			store.step.scatter = p.scatter.Pointer(0)
		}
	}
	for _, refit := range p.refits {
		if !refit() {
			return false
		}
	}
	return true
}

// refit reports false if the step's kernel counts on an order that the rows no longer have.
func (s *step) refit() bool {
	for i := range s.inputs {
		in, port := &s.inputs[i], s.code.Inputs[i]
		if port.Access == abi.Sequential && !in.followsGraph(s.pass) {
			continue
		}
		in.refitRows(s.pass)
		if !in.access.Satisfies(port.Access) {
			return false
		}
		s.setStream(in, port)
	}
	return true
}

// followsGraph reports whether the order in which a pass reads the input's rows may differ from graph to graph.
func (in *input) followsGraph(p *pass) bool {
	v := in.value
	return v != nil && v.Axis != abi.Shared && (p.by != abi.Edge || v.Axis != abi.Edge || !v.Mapping.Absent())
}

// refitRows finds the input's row for each position of the pass's present graph.
func (in *input) refitRows(p *pass) {
	if !in.followsGraph(p) {
		return
	}
	v := in.value
	in.rows, in.access = p.rows.Stream(v.Axis, index.List{})
	if !v.Mapping.Absent() {
		in.rows = v.Mapping.TakeInto(&in.room, in.rows)
		in.access = abi.Gathered
	}
}
