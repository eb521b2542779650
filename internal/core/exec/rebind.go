package exec

import (
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
)

// rebinder is a runner that can follow its graph.
type rebinder interface{ rebind() bool }

// Rebind fits the forward program to a graph that has been refilled, and to the values' present mappings.
// It allocates only for a graph that is larger than any before. If it reports false, the plan is of no further use.
//
// It is for programs of joint sweeps over edges or by destination, on a host that does not tune.
func (x *Plan) Rebind() bool {
	if x.forward == nil {
		return false
	}
	for _, b := range x.arguments {
		b.height = x.height(b.value)
	}
	for _, j := range x.forward.jobs {
		if r, can := j.runner.(rebinder); !can || !r.rebind() {
			return false
		}
	}
	return true
}

func (p *pass) rebind() bool {
	p.rows = p.graph.By(p.by)
	p.divide()
	return p.refit()
}

func (j *joint) rebind() bool {
	j.rows = j.graph.By(j.by)
	j.divide()
	j.countStrands()
	j.rounds = 1

	// A branch's round follows from those of the branches before it.
	all := j.branches
	j.branches = all[:0]
	for _, b := range all {
		b.rows, b.split, b.numWorkers, b.round = j.rows, j.split, j.numWorkers, j.firstRound(b.stage)
		if b.stage.Op == program.Map && b.stage.Written().Kind == program.Argument {
			b.scatter = b.rows.Order
		}
		if b.tally != nil && !b.refitTally(j.strands) || b.sender != nil || !b.refit() {
			return false
		}
		j.branches, j.rounds = append(j.branches, b), max(j.rounds, b.round+1)
	}
	return true
}

// refitTally is for a shared value, whose copies stay as long. They get the number that a new plan's would have.
func (b *branch) refitTally(strands int) bool {
	a := b.tally
	if b.stage.Out.Axis != abi.Shared || strands > a.room {
		return false
	}
	a.copies.height = strands
	for len(a.current.copies) < b.numWorkers {
		a.current.copies = append(a.current.copies, nil)
	}
	return true
}

// refit brings up to date all that the pass has taken from its rows and its split.
func (p *pass) refit() bool {
	for _, b := range p.scratches {
		p.fit(b)
	}
	if p.partials[0] != nil && p.partials[0].height < p.split.Pieces {
		p.partials = [2]*Buffer{}
	}
	for _, s := range p.steps {
		if !s.refit() {
			return false
		}
	}
	for _, s := range p.stores[storeScatters:] {
		if s != nil {
			s.scatter = p.scatter.Pointer(0)
		}
	}
	return p.refitProduct == nil || p.refitProduct()
}

// refit reports false if the step's kernel counts on an order that the rows no longer have.
func (s *step) refit() bool {
	p := s.pass
	s.streamLength = p.rows.Positions()
	for i := range s.inputs {
		in := &s.inputs[i]
		if v := in.value; v != nil && v.Axis != abi.Shared {
			if in.rows, in.access = p.rows.Stream(v.Axis, index.List{}); !v.Mapping.Absent() {
				in.rows, in.access = v.Mapping.TakeInto(&in.room, in.rows), abi.Gathered
			}
		}
		if in.access < s.code.Inputs[i].Access {
			return false
		}
		s.point(in, s.code.Inputs[i])
	}
	return true
}

// refit reports false if the table has other rows now.
func (m *product) refit() bool {
	if m.table.Buffer == nil { // It is an outer product, whose tally has been seen to.
		m.args = append(m.args, make([]productArgs, max(m.numWorkers-len(m.args), 0))...)
		return true
	}
	if m.table.height != m.right.height {
		return false
	}
	m.provideTiles()
	if m.table.value.Axis == abi.Shared {
		return true
	}
	m.sortByKey(m.table.value)
	// Other edges use other matrices, so from now on all are packed.
	if !m.packsAll {
		m.packsAll, m.packed = true, 0
	}
	return true
}
