package exec

import (
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/tiling"
)

// input says which rows of a buffer a step reads.
type input struct {
	*Buffer
	role abi.Role
	// rows holds the row for each position. It is absent if access is Sequential.
	rows   index.List
	access abi.Access
	// offsets holds where each run starts. If it is nil, all runs start at 0.
	offsets []int

	stream unsafe.Pointer
	room   index.Room
	// packed is scratch for a task's rows, if the buffer is strided.
	packed *Buffer
}

// inOrder reads the buffer's row p at position p.
func inOrder(role abi.Role, b *Buffer) input {
	return input{Buffer: b, role: role, access: abi.Sequential}
}

// from returns the input with its runs at the given offsets.
func (in input) from(offsets []int) input {
	in.offsets = offsets
	return in
}

// inputs is what a step can choose its inputs from.
type inputs []input

func (all inputs) with(role abi.Role) input {
	return all[slices.IndexFunc(all, func(in input) bool { return in.role == role })]
}

// allow reports whether the rows come in the order that the code takes for granted.
func (all inputs) allow(c abi.Code) bool {
	for i, port := range c.Inputs {
		if !all.with(c.Roles[i]).access.Satisfies(port.Access) {
			return false
		}
	}
	return true
}

// step applies one kernel to the tasks of a pass.
type step struct {
	pass     *pass
	code     abi.Code
	inputs   inputs
	tiles    []tiling.Call
	runs     program.Runs
	prefetch tiling.Prefetching
	// overRows makes a map take the task's rows for positions.
	overRows bool
	scatter  unsafe.Pointer
}

// newStep picks the first variant whose accesses the inputs allow.
func (p *pass) newStep(variants []abi.Code, r program.Runs, given ...input) *step {
	code := variants[slices.IndexFunc(variants, inputs(given).allow)].For(r.Length * p.wide.Size())
	s := &step{pass: p, code: code, runs: r, inputs: make(inputs, 0, len(code.Roles))}
	layout := tiling.Runs{Length: r.Length, Out: r.Offsets}
	for i, role := range code.Roles {
		in := inputs(given).with(role)
		s.setStream(&in, code.Inputs[i])
		s.inputs = append(s.inputs, in)
		layout.In[i] = in.offsets
	}
	s.tiles = tiling.Cover(&s.code, &layout)
	if code.IsVector() {
		s.prefetch = tiling.NewPrefetching(&s.code, s.tiles, s.gathersFromMemory())
		for i := range s.tiles {
			s.tiles[i].Prefetch(&s.code, s.leastFetch(&s.tiles[i]))
		}
	}
	p.steps = append(p.steps, s)
	return s
}

// setStream gives an input the stream that its port reads.
func (s *step) setStream(in *input, port abi.Port) {
	in.stream = in.rows.Pointer(0)
	if in.rows.Absent() && port.Access != abi.Sequential {
		in.stream = s.pass.graph.Counting().Pointer(0)
	}
}

// provide allocates what the buffers now bound need. Workers never allocate.
func (s *step) provide() {
	for i := range s.inputs {
		if in := &s.inputs[i]; in.strided != nil {
			in.copier.provideInput(s.pass, in)
		}
	}
}

// run writes the results of a part of the task, which may be all of it, to out.
// A fold writes from the given row on, and its second state to aux.
func (s *step) run(w *worker, t, part *sched.Task, out, aux *Buffer, row int, mode abi.Mode) {
	args := &w.args
	if !s.setRange(w, part) {
		return
	}
	for i := range s.inputs {
		in, o := &s.inputs[i], &args.In[i]
		in.locate(o, w, t)
		o.Stream = in.stream
		if in.strided != nil {
			in.copier.readTask(o, s.pass, in, w, t)
		}
	}
	out.locate(&args.Out[0], w, t)
	args.Out[0].Stream = s.scatter
	if s.code.Fold != abi.NoFold {
		args.Out[0].Offset += row * out.stride
	}
	if aux != nil {
		aux.locate(&args.Out[1], w, t)
		args.Out[1].Offset += row * aux.stride
	}

	policy := &s.pass.policy
	ahead, prefetchMode := s.prefetch.Distance(s.pass.rows.Positions()-t.End, policy.lookahead, policy.prefetchesFar)
	args.Ahead = ahead
	tiling.Invoke(&s.code, s.tiles, args, mode|prefetchMode)
}

// into is run for a step that leaves its result in scratch.
func (s *step) into(w *worker, t *sched.Task, out *Buffer) { s.run(w, t, t, out, nil, t.Row, 0) }

// setRange tells the kernel which positions to visit, and reports whether it has anything to write.
func (s *step) setRange(w *worker, t *sched.Task) bool {
	args, p := &w.args, s.pass
	args.Begin, args.Rows, args.Length = t.Begin, t.Rows, s.runs.Length
	args.Fill64, args.Fill32 = p.fill, float32(p.fill)
	switch {
	case s.overRows:
		args.Begin = t.Row
	case s.code.Fold == abi.NoFold:
		args.Rows = t.End - t.Begin
	case t.Piece != sched.Whole && p.graph.Wide():
		w.end64 = int64(t.End)
		args.Ends = unsafe.Pointer(&w.end64)
	case t.Piece != sched.Whole:
		w.end32 = int32(t.End)
		args.Ends = unsafe.Pointer(&w.end32)
	case p.rows.Offsets.Absent():
		args.Ends = p.graph.Counting().Pointer(t.Row + 1)
	default:
		args.Ends = p.rows.Offsets.Pointer(t.Row + 1)
	}
	return args.Rows > 0
}
