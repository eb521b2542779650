package exec

import (
	"cmp"
	"context"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// scatter is the gradient of max and min for an operand whose derivative is a
// constant. It sends each element of the output's gradient straight to its
// winner's row, which beats a sum over the edges where rows have many.
//
// Threads split the columns, so each element has one writer and one order.
// The loops are plain Go, as AVX2 has no scatter instruction.
type scatter struct {
	*Plan
	factor float64
	// groups holds the edges of the result's rows, and rows the operand's row for each of their positions.
	groups  topology.Grouping
	rows    index.List
	winners *Buffer

	stripes []stripe
	// grads holds, for each worker, blockRows of a stripe of the output's gradient.
	grads     *Buffer
	blockRows int
	// sums is the output itself, or else aside.
	sums         *Buffer
	aside        aside
	locate, zero *pass

	ctx context.Context
	add func(*scatter, *worker, *sched.Task, *stripe)
}

// stripe is one thread's columns.
type stripe struct {
	first int
	// targets holds the operand's row that each element goes to.
	targets *Buffer
	load    *step
}

// scatters reports whether a stage's rows have enough edges for scattering to pay.
func (x *Plan) scatters(s *program.Stage) bool {
	const leastDegree = 32
	groups := x.Groups()
	return s.Out.Width > 0 && groups.Positions()/leastDegree >= groups.Rows
}

// Scatter is one of the [Stages].
func Scatter(p *pass, s *program.Stage, _ bool) error {
	x, width := p.Plan, s.Out.Width
	c := &scatter{Plan: x, factor: float64(s.Variants[0].Factor), groups: x.Groups()}
	// The winners are the only integers with a row for each of the result's, and the gradient the only floats.
	var grad *Buffer
	for _, use := range s.In {
		if v := use.Value; v.Type.IsFloat() {
			grad = x.Buffer(v)
		} else if v.Kind != program.Rank {
			c.winners = x.buffers[v]
		}
	}
	c.rows, _ = c.groups.Stream(s.Out.Axis, s.Out.Mapping)

	// An element takes about this many times longer to scatter than to stream.
	const weight = 8
	c.locate = x.overRows(c.groups.Rows, weight*width*x.wide.Size())
	perLine, threads := abi.Line/x.wide.Size(), c.locate.numWorkers
	columns := (width + perLine*threads - 1) / (perLine * threads) * perLine
	c.grads, c.blockRows = c.locate.scratch(x.wide, columns, false), max(c.locate.split.MostRows, 1)
	for first := 0; first < width; first += columns {
		targets, err := x.newBuffer(x.index, c.groups.Rows, min(columns, width-first))
		if err != nil {
			return err
		}
		grads := inOrder(abi.LHS, grad).from([]int{first})
		helper := x.helper(abi.Widen)
		if grad.dtype != x.data {
			helper, grads.role = x.helper(abi.Copy), abi.Value
		}
		load := c.locate.newStep(helper, program.OneRun(targets.width), grads)
		c.stripes = append(c.stripes, stripe{first, targets, load})
	}

	c.zero = x.overRows(x.Buffer(s.Out).height, width*x.wide.Size())
	c.zero.prepare = append(c.zero.prepare, func(w *worker, t *sched.Task) {
		for row := t.Row; row < t.Row+t.Rows; row++ {
			clear(elements[byte](c.sums, w, t, row))
		}
	})
	switch wide := x.graph.Wide(); {
	case x.wide == dtype.F64 && wide:
		bindLoops[float64, int64, int64](c)
	case x.wide == dtype.F64:
		bindLoops[float64, int64, int32](c)
	case wide:
		bindLoops[float32, int32, int64](c)
	default:
		bindLoops[float32, int32, int32](c)
	}
	p.instead = c
	return nil
}

func bindLoops[T abi.Wide, Rank, I abi.Index](c *scatter) {
	c.add = addBlock[T, I]
	c.locate.prepare = append(c.locate.prepare, func(w *worker, t *sched.Task) {
		for row := t.Row; row < t.Row+t.Rows; row++ {
			locateWinners[Rank, I](c, w, row)
		}
	})
}

func (c *scatter) run(ctx context.Context, out *Buffer, adds bool) (err error) {
	c.sums = out
	if out.dtype != c.wide || out.strided != nil || adds {
		if c.sums, err = c.aside.provide(c.Plan, out.height, out.width); err != nil {
			return err
		}
	}
	if err := cmp.Or(c.locate.run(ctx, nil, false), c.zero.run(ctx, nil, false)); err != nil {
		return err
	}
	c.ctx = ctx
	err = cmp.Or(c.host.Team.Run(ctx, c, len(c.stripes), len(c.stripes)), ctx.Err())
	if err != nil || c.sums == out {
		return err
	}
	return c.aside.deliver.run(ctx, out, adds)
}

// RunTask implements sched.Job. A stripe is long, so it looks at the context itself.
func (c *scatter) RunTask(worker, task int) {
	w, s := c.workers[worker], &c.stripes[task]
	for row := 0; row < c.groups.Rows && c.ctx.Err() == nil; row += c.blockRows {
		end := min(row+c.blockRows, c.groups.Rows)
		w.task = sched.Task{Row: row, Rows: end - row, Begin: row, End: end, Piece: sched.Whole}
		s.load.into(w, &w.task, c.grads)
		c.add(c, w, &w.task, s)
	}
}

func locateWinners[Rank, I abi.Index](c *scatter, w *worker, row int) {
	rows := unsafe.Slice((*I)(c.rows.Pointer(c.groups.Offset(row))), c.groups.Degree(row))
	winners := elements[Rank](c.winners, nil, nil, row)
	if len(rows) == 0 {
		return
	}
	// The hardware prefetches a walk through the stream, but not jumps within it.
	if size := int(unsafe.Sizeof(rows[0])); len(rows)*size <= len(winners)*abi.Line {
		w.touch(unsafe.Pointer(&rows[0]), len(rows)*size)
	}
	for _, s := range c.stripes {
		targets := elements[I](s.targets, nil, nil, row)
		for i, winner := range winners[s.first:][:len(targets)] {
			targets[i] = rows[winner]
		}
	}
}

// addBlock reads a batch of sums before it writes any. Many virtual machines
// hold a load until all earlier stores have their addresses, so a plain += would
// wait out one cache miss at a time.
func addBlock[T abi.Wide, I abi.Index](c *scatter, w *worker, t *sched.Task, s *stripe) {
	sums, factor := c.sums.columns(s.first, s.targets.width), T(c.factor)
	base, stride := sums.base, sums.stride
	at := func(target I, column int) *T {
		return (*T)(unsafe.Add(base, int(target)*stride+column*int(unsafe.Sizeof(factor))))
	}
	for row := t.Row; row < t.Row+t.Rows; row++ {
		if c.groups.Degree(row) == 0 {
			continue
		}
		targets := elements[I](s.targets, w, t, row)
		values := elements[T](c.grads, w, t, row)[:len(targets)]
		for i, target := range targets {
			values[i] = *at(target, i) + factor*values[i]
		}
		for i, target := range targets {
			*at(target, i) = values[i]
		}
	}
}
