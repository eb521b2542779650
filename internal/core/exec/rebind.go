package exec

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
)

// Rebind fits the forward program to a graph that has been refilled, and to the values' present mappings.
// It allocates only for a graph that is larger than any before. If it reports false, the plan is of no further use.
//
// It is for a host that does not tune.
func (x *Plan) Rebind() bool {
	if x.forward == nil {
		return false
	}
	for _, b := range x.arguments {
		b.height = x.height(b.value)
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
	for _, b := range p.scratches {
		p.fit(b)
	}
	if p.partials[0] != nil && p.partials[0].height < p.mostPieces {
		p.partials = [2]*Buffer{}
	}
	if p.main != nil {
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
	p := s.pass
	s.streamLength = p.rows.Positions()
	for i := range s.inputs {
		in := &s.inputs[i]
		in.refitRows(p)
		if !in.access.Satisfies(s.code.Inputs[i].Access) {
			return false
		}
		s.setStream(in, s.code.Inputs[i])
	}
	return true
}

// refitRows finds the input's row for each position of the pass's present graph.
func (in *input) refitRows(p *pass) {
	v := in.value
	if v == nil || v.Axis == abi.Shared {
		return
	}
	in.rows, in.access = p.rows.Stream(v.Axis, index.List{})
	if !v.Mapping.Absent() {
		in.rows = v.Mapping.TakeInto(&in.room, in.rows)
		in.access = abi.Gathered
	}
}
