package engine

import (
	"cmp"
	"context"
	"unsafe"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/index"
	"github.com/edgewise/edgewise/internal/memory"
	"github.com/edgewise/edgewise/internal/sched"
)

// scatter is the gradient of max and min for an operand whose derivative is a
// constant. It sends each element of the output's gradient straight to its
// winner's row, which beats a sum over the edges where rows have many.
//
// Threads split the columns, so each element has one writer and one order.
// The loops are plain Go, as AVX2 has no scatter instruction.
type scatter struct {
	*reduction
	factor float64
	// rows holds the operand's row for each of the output's positions.
	rows    index.List
	numRows int

	stripes []stripe
	// grads holds, for each worker, blockRows of a stripe of the output's gradient.
	grads     *buffer
	blockRows int
	// sums is the output itself, or else own, which deliver then rounds or adds.
	sums, own             *buffer
	locate, zero, deliver *pass

	ctx context.Context
	add func(*scatter, *worker, *sched.Task, *stripe)
}

// stripe is one thread's columns.
type stripe struct {
	first int
	// targets holds the operand's row that each element goes to.
	targets *buffer
	load    *step
}

// scatters reports whether scattering pays for the operand.
func (r *reduction) scatters(s *side) bool {
	const leastDegree = 32
	return s.target != abi.Edge && s.width == r.output.width && s.width > 0 && r.groups.Positions()/leastDegree >= r.groups.Rows
}

func (r *reduction) newScatter(s *side, factor int) (*scatter, error) {
	c := &scatter{reduction: r, factor: float64(factor), numRows: s.dims[0]}
	c.rows, _ = r.groups.Stream(s.target, s.mapping)

	// An element takes about this many times longer to scatter than to stream.
	const weight = 8
	p, perLine := r.newPass(r.graph.Items(r.groups.Rows), weight*s.width*r.wide.Size()), memory.Alignment/r.wide.Size()
	columns := (s.width + perLine*p.hands - 1) / (perLine * p.hands) * perLine
	c.grads, c.blockRows = p.scratch(r.wide, columns, false), max(p.split.MostRows, 1)
	for first := 0; first < s.width; first += columns {
		targets, err := newBuffer(r.index, r.groups.Rows, min(columns, s.width-first))
		if err != nil {
			return nil, err
		}
		grads := inOrder(&r.gradOut.buffer).from([]int{first})
		c.stripes = append(c.stripes, stripe{first, targets, p.newStep(r.helper(abi.Widen, r.data), oneRun(targets.width), roles{abi.LHS: grads})})
	}

	c.locate, c.zero = p, r.newPass(r.graph.Items(c.numRows), s.width*r.wide.Size())
	c.zero.prepare = func(w *worker, t *sched.Task) {
		for row := t.Row; row < t.Row+t.Rows; row++ {
			clear(elements[byte](c.sums, w, t, row))
		}
	}
	switch wide := r.graph.Wide(); {
	case r.wide == dtype.F64 && wide:
		bindLoops[float64, int64, int64](c)
	case r.wide == dtype.F64:
		bindLoops[float64, int64, int32](c)
	case wide:
		bindLoops[float32, int32, int64](c)
	default:
		bindLoops[float32, int32, int32](c)
	}
	return c, nil
}

func bindLoops[T abi.Wide, Rank, I abi.Index](c *scatter) {
	c.add = addBlock[T, I]
	c.locate.prepare = func(w *worker, t *sched.Task) {
		for row := t.Row; row < t.Row+t.Rows; row++ {
			locateWinners[Rank, I](c, w, row)
		}
	}
}

func (c *scatter) run(ctx context.Context, out *buffer, accumulate bool) (err error) {
	if c.sums = out; out.dtype != c.wide || out.ragged != nil || accumulate {
		if c.own == nil {
			if c.own, err = newBuffer(c.wide, c.numRows, out.width); err != nil {
				return err
			}
			c.deliver = c.newPass(c.graph.Items(c.numRows), c.own.rowBytes()).
				compute(c.helper(abi.Widen, c.wide), oneRun(out.width), out.width, roles{abi.LHS: inOrder(c.own)})
		}
		c.sums = c.own
	}
	if err := runAll(ctx, job{runner: c.locate}, job{runner: c.zero}); err != nil {
		return err
	}
	c.ctx = ctx
	if err := cmp.Or(c.team.Run(ctx, c, len(c.stripes), len(c.stripes)), ctx.Err()); err != nil || c.sums == out {
		return err
	}
	return c.deliver.run(ctx, out, accumulate)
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
	winners := elements[Rank](c.saving.saved[1], nil, nil, row)
	if len(rows) == 0 {
		return
	}
	// The hardware prefetches a walk through the stream, but not jumps within it.
	if size := int(unsafe.Sizeof(rows[0])); len(rows)*size <= len(winners)*memory.Alignment {
		w.touch(unsafe.Slice((*byte)(unsafe.Pointer(&rows[0])), len(rows)*size))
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
