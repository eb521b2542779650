package kit

import (
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/half"
	"github.com/edgewise/edgewise/internal/index"
	"github.com/edgewise/edgewise/internal/sched"
	"github.com/edgewise/edgewise/internal/tiling"
	"github.com/edgewise/edgewise/internal/topology"
)

// From bypassBytes on, an output would push the inputs out of any cache. From relayBytes on, most rows come from memory.
const bypassBytes, relayBytes = 8 << 20, 32 << 20

// sweep is a pass as a job.
type sweep struct {
	call  *call
	rows  topology.Grouping
	split sched.Split
	// piece is the number of edges at which hubs are cut.
	piece int
	main  step
	in    []abi.Operand
	reach tiling.Reach
	mode  abi.Mode
	fill  float64
	// out holds the arrays of the states, and partials the states of each piece of a hub.
	out, partials []buffer
	// store brings rows to the caller's slice. If staged is set, all go by way of a worker's stage.
	store    step
	isResult bool
	staged   bool
	workers  []worker
}

// worker is the memory that one goroutine writes.
type worker struct {
	args  abi.Args
	stage buffer
	// One of these is where a piece of a hub ends.
	end32 int32
	end64 int64
	_     [tiling.Line]byte
}

func (c *call) sweep(p *Pass) error {
	result := c.form.Arrays[p.Out[0]]
	s := &sweep{call: c, rows: c.graph.By(result.Target), mode: p.Mode, fill: p.Fill, isResult: result.Kind <= Gradient}
	for _, array := range p.Out {
		s.out = append(s.out, c.buffers[array])
	}
	if s.out[0].width == 0 {
		return nil
	}
	if result.Kind == Output && c.options.fill != nil {
		if s.fill = *c.options.fill; c.data.Size() == 2 {
			s.fill = float64(half.RoundToOdd(s.fill))
		}
	}
	edgeBytes := s.chooseKernel(p) * c.data.Wide().Size()
	s.piece = sched.PieceFor(edgeBytes)
	split, workers := sched.Divide(s.rows.Rows, s.rows.Offset, edgeBytes, s.piece, min(c.options.threads, sched.MaxWorkers))
	s.split, s.workers = split, make([]worker, workers)
	s.chooseRoute()

	err := c.team.Run(c.options.ctx, s, len(split.Tasks), workers)
	if c.team.Fence(); err == nil {
		s.joinHubs()
	}
	return err
}

// stream returns the row of an array to read at each position.
func (s *sweep) stream(array int) (index.List, abi.Access) {
	if a := s.call.form.Arrays[array]; a.Kind < Parameter {
		return s.rows.Stream(a.Target, index.List{})
	}
	return index.List{}, abi.Sequential
}

// chooseKernel takes the first variant whose accesses the graph allows, and returns the widest row.
func (s *sweep) chooseKernel(p *Pass) (widest int) {
	c := s.call
	v := &p.Variants[slices.IndexFunc(p.Variants, func(v Variant) bool {
		for i, port := range c.member(&v.Family).Body.Inputs {
			if _, access := s.stream(v.In[i]); access < port.Access {
				return false
			}
		}
		return true
	})]
	heads, runs := c.options.heads, tiling.Runs{Length: c.width}
	if p.Flat {
		heads, runs.Length = 1, c.options.heads
	}
	offsets := func(array int) []int {
		starts := make([]int, heads)
		for head := range starts {
			starts[head] = head * [...]int{c.width, 1, 0, 0}[c.form.Arrays[array].Shape]
		}
		return starts
	}
	runs.Out, widest = offsets(p.Out[0]), s.out[0].width
	aligned, gathered := true, 0
	for i, port := range c.member(&v.Family).Body.Inputs {
		b := &c.buffers[v.In[i]]
		rows, _ := s.stream(v.In[i])
		if rows.Absent() && port.Access != abi.Sequential {
			rows = c.graph.Counting()
		}
		s.in, runs.In[i], widest = append(s.in, b.operand(0, rows.Pointer(0))), offsets(v.In[i]), max(widest, b.width)
		aligned = aligned && (port.Uniform || (int(uintptr(b.base))|b.stride|c.width*port.Type.Size())%tiling.Line == 0)
		if port.GathersRows() {
			gathered += b.rows * b.stride
		}
	}
	if s.main = c.newStep(&v.Family, &runs); s.main.vector {
		s.reach = tiling.NewReach(s.main.body, s.main.calls, gathered >= relayBytes)
		for i := 0; aligned && i < len(s.main.calls); i++ {
			s.main.calls[i].Prefetch(s.main.body, abi.FetchLines)
		}
	}
	return widest
}

func (s *sweep) chooseRoute() {
	c, out := s.call, &s.out[0]
	for range s.out {
		s.partials = append(s.partials, newBuffer(c.data.Wide(), s.split.Pieces, out.width))
	}
	if !s.isResult {
		return
	}
	store := c.function.Store
	if c.options.accumulate {
		store = c.function.StoreAdd
	}
	s.store, s.staged = c.newStep(store, &tiling.Runs{Length: out.width, Out: []int{0}}), c.options.accumulate || c.data != c.data.Wide()
	for i := 0; s.staged && i < len(s.workers); i++ {
		s.workers[i].stage = newBuffer(c.data.Wide(), s.split.MostRows, out.width)
	}
	if !s.staged && s.main.vector && out.rows*out.stride >= bypassBytes && tiling.CanBypass(s.main.body, s.main.calls, uintptr(out.base), out.stride) {
		s.mode |= abi.Bypass
	}
}

// RunTask implements sched.Job.
func (s *sweep) RunTask(worker, task int) {
	w, t := &s.workers[worker], &s.split.Tasks[task]
	args := &w.args
	copy(args.In[:], s.in)
	ahead, relay := s.reach.Within(s.rows.Positions() - t.End)
	args.Begin, args.Rows, args.Ahead = t.Begin, t.Rows, ahead
	args.Ends, args.Fill64, args.Fill32 = s.rows.Offsets.Pointer(t.Row+1), s.fill, float32(s.fill)
	if t.Piece != sched.Whole {
		if w.end32, w.end64, args.Ends = int32(t.End), int64(t.End), unsafe.Pointer(&w.end32); s.call.graph.Wide() {
			args.Ends = unsafe.Pointer(&w.end64)
		}
		for i := range s.partials {
			args.Out[i] = s.partials[i].operand(t.Piece, nil)
		}
		s.main.run(args, relay)
		return
	}
	// A fold writes from its row 0 on, and a map from the row of its first position.
	first := t.Row
	if s.main.body.Fold == abi.NoFold {
		first = 0
	}
	for i := range s.out {
		args.Out[i] = s.out[i].operand(first, nil)
	}
	if s.staged {
		args.Out[0] = w.stage.operand(first-t.Row, nil)
	}
	if s.main.run(args, s.mode|relay); s.staged {
		s.deliver(w, &w.stage, 0, t.Row, t.Rows)
	}
}

// deliver stores rows from a buffer in the caller's slice.
func (s *sweep) deliver(w *worker, from *buffer, fromRow, row, rows int) {
	args := &w.args
	args.Begin, args.Rows, args.Out[0] = 0, rows, s.out[0].operand(row, nil)
	// StoreAdd reads the old rows first.
	args.In[0] = args.Out[0]
	args.In[len(s.store.body.Inputs)-1] = from.operand(fromRow, nil)
	s.store.run(args, 0)
}
