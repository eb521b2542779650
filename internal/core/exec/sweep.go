package exec

import (
	"cmp"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// This file turns a sweep into a pass.

func (x *Plan) newSweep(sweep program.Sweep) (*pass, error) {
	if s := sweep[0]; s.Op == program.Scatter && x.scatters(s) {
		p := &pass{Plan: x} // It needs no sorting by the operand's rows.
		return p, x.host.Stages[s.Op](p, s, true)
	}
	rows, columns, sum := x.group(sweep.Last()), 0, 0
	for _, s := range sweep {
		if s.Op == program.Softmax {
			// This makes tasks small enough for the scratch to stay in the first-level cache.
			const scratchWeight = 8
			rows, columns = x.graph.By(abi.Dst), scratchWeight*s.Out.Width
		}
		if len(sweep) == 1 || slices.ContainsFunc(s.In, isArgument) {
			sum += widestRow(s)
		}
	}
	p := x.newPassOf(sweep, rows, max(columns, sum)*x.wide.Size())
	for i, s := range sweep {
		add := (*pass).addKernel
		if !s.Op.HasKernel() {
			add = x.host.Stages[s.Op]
		}
		if err := add(p, s, i == len(sweep)-1); err != nil {
			return nil, err
		}
	}
	if p.main != nil && p.resultsPerEdge() && sweep.Last().Written().Kind == program.Argument {
		p.scatter = p.rows.Order
	}
	return p, nil
}

func (x *Plan) newPassOf(sweep program.Sweep, rows topology.Grouping, edgeBytes int) *pass {
	p := x.newPass(rows, edgeBytes)
	if p.by = sweep.Last().By; x.host.FollowSchedule != nil {
		x.host.FollowSchedule(p, sweep)
	}
	return p
}

func isArgument(use program.Use) bool { return use.Value.Kind == program.Argument }

func widestRow(s *program.Stage) int {
	widest := max(len(s.Runs.Offsets)*s.Runs.Length, s.Written().Width)
	for _, use := range s.In {
		widest = max(widest, use.Value.Width)
	}
	return widest
}

// Groups returns the edges of each row of the result.
func (x *Plan) Groups() topology.Grouping {
	if result := x.arrays.Result; result.Mapping.Absent() {
		return x.graph.By(result.Axis)
	}
	return x.host.ByMapping(x, x.arrays.Result)
}

// group sorts the edges by the rows that a stage writes.
func (x *Plan) group(s *program.Stage) topology.Grouping {
	switch out := s.Written(); {
	case !out.Mapping.Absent() || !x.arrays.Result.Mapping.Absent():
		return x.host.ByMapping(x, out)
	case out.Axis == abi.Edge:
		return x.graph.By(s.By).PerEdge()
	}
	return x.graph.By(s.By)
}

func (x *Plan) height(v *program.Value) int {
	if v.Mapping.Absent() && v.Axis != abi.Shared {
		return x.graph.Count(v.Axis)
	}
	return v.Rows
}

// Buffer returns the place of an argument or a parameter.
func (x *Plan) Buffer(v *program.Value) *Buffer {
	b := x.buffers[v]
	if b == nil {
		b = &Buffer{dtype: v.Type, width: v.Width, isParameter: v.Kind == program.Parameter}
		if b.isParameter {
			b.base = allocate(v.Type.Size())
		} else {
			b.value, b.height, x.arguments = v, x.height(v), append(x.arguments, b)
		}
		x.buffers[v] = b
	}
	return b
}

// place returns the memory of any value.
func (p *pass) place(v *program.Value) (b *Buffer, err error) {
	v = cmp.Or(v.Home, v)
	switch b = p.buffers[v]; {
	case v.Kind == program.Rank:
		return p.ranks(v), nil
	case b != nil || v.Kind == program.Argument || v.Kind == program.Parameter:
		return p.Buffer(v), nil
	case v.Kind == program.Scratch:
		b = p.scratch(v.Type, v.Width, true)
	default:
		if b, err = p.newBuffer(v.Type, p.height(v), v.Width); err != nil {
			return nil, err
		}
	}
	if v.Kind == program.InverseDegree {
		groups := p.Groups()
		for row := range groups.Rows {
			b.SetFloat(row, 1/float64(max(groups.Degree(row), 1)))
		}
	}
	p.buffers[v] = b
	return b, nil
}

// ranks returns each edge's place within its row of the result, in the order of the pass.
func (p *pass) ranks(v *program.Value) *Buffer {
	groups, isWide := p.Groups(), v.Type.Size() == 8
	byEdge := index.Make(p.graph.Count(abi.Edge), isWide)
	for row := range groups.Rows {
		first := groups.Offset(row)
		for rank := range groups.Degree(row) {
			byEdge.Set(groups.Order.Map(first+rank), rank)
		}
	}
	ranks := index.Build(p.rows.Positions(), isWide, func(at int) int { return byEdge.At(p.rows.Order.Map(at)) })
	return &Buffer{dtype: v.Type, width: 1, base: ranks.Pointer(0), stride: v.Type.Size()}
}

// read returns the rows of a value that the pass meets.
func (p *pass) read(use program.Use) (input, error) {
	v := use.Value
	b, err := p.place(v)
	in := inOrder(use.Role, b).from(use.Offsets)
	switch isTemporary := v.Kind == program.Temporary || v.Kind == program.Scratch; {
	case v.Kind == program.Parameter || v.Kind == program.Rank:
	case v.Axis != abi.Edge || !isTemporary:
		in.rows, in.access = p.rows.Stream(v.Axis, v.Mapping)
	case p.by != abi.Dst:
		if in.rows = p.graph.PositionsByDst(); !in.rows.Absent() {
			in.access = abi.Gathered
		}
	}
	return in, err
}

// addKernel adds a map or a fold.
func (p *pass) addKernel(s *program.Stage, isLast bool) (err error) {
	given := make(inputs, len(s.In))
	for i, use := range s.In {
		if given[i], err = p.read(use); err != nil {
			return err
		}
	}
	variants := p.helper(s.Helper)
	if s.Helper == abi.NoHelper {
		variants = p.codes(s.Variants)
		// An entry of the table offers a fold as well, for edges that are left out or share a column.
		if !p.rows.Offsets.Absent() || revisits(s.Runs) {
			variants = slices.DeleteFunc(variants, func(c abi.Code) bool { return c.Fold == abi.NoFold })
		}
	}
	return p.addStep(s, isLast, variants, given)
}

func (p *pass) addStep(s *program.Stage, isLast bool, variants []abi.Code, given inputs) (err error) {
	p.mode, p.fill = s.Mode, s.Fill
	for i, state := range s.States {
		if state != nil && err == nil {
			p.saved[i], err = p.place(state)
		}
	}
	return cmp.Or(err, p.checkRanks(), p.finish(s.Out, isLast, variants, s.Runs, s.Written().Width, given))
}

// finish adds the step that writes a stage's value.
func (p *pass) finish(out *program.Value, isLast bool, variants []abi.Code, r program.Runs, width int, given inputs) (err error) {
	var b *Buffer
	if out != nil {
		b, err = p.place(out)
	}
	if isLast {
		if p.compute(variants, r, width, given...); !p.resultsPerEdge() {
			p.scatter = p.rows.RowOrder
		}
		return err
	}
	step := p.newStep(variants, r, given...)
	p.prepare = append(p.prepare, func(w *worker, t *sched.Task) { step.into(w, t, b) })
	return err
}

// revisits reports whether several runs go to one place in the output.
func revisits(r program.Runs) bool {
	for i := 1; i < len(r.Offsets); i++ {
		if r.Offsets[i] <= r.Offsets[i-1] {
			return true
		}
	}
	return false
}
