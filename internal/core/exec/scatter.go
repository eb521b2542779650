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

// scatter is a strategy for the gradient of max and min, for an operand whose derivative is a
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
	// sums is the output itself, or else the memory of spill.
	sums         *Buffer
	spill        accumulator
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

// scattersFromWinners reports whether a stage is a Scatter whose rows have enough edges for scattering to pay.
// Any other Scatter runs as a fold.
func (x *Plan) scattersFromWinners(s *program.Stage) bool {
	const leastDegree = 32
	if s.Op != program.Scatter || s.Out.Width == 0 || x.host.Stages == nil || x.host.Stages[s.Op] == nil {
		return false
	}
	groups := x.ResultGroups()
	return groups.Positions()/leastDegree >= groups.Rows
}

// Scatter is one of the [Stages].
func Scatter(p *pass) error {
	x, s := p.Plan, p.stage
	c := &scatter{Plan: x, factor: float64(s.Variants[0].Factor), groups: x.ResultGroups()}
	// The winners are the only integers with a row for each of the result's, and the gradient the only floats.
	var grad *Buffer
	for _, use := range s.In {
		if v := use.Value; v.Type.IsFloat() {
			grad = x.Buffer(v)
		} else if v.Kind != program.Rank {
			c.winners = x.Buffer(v)
		}
	}
	c.rows, _ = c.groups.Stream(s.Out.Axis, s.Out.Mapping)

	// An element takes about this many times longer to scatter than to stream.
	const weight = 8
	rowBytes := s.Out.Width * x.wide.Size()
	c.locate = x.overRows(c.groups.Rows, weight*rowBytes)
	c.zero = x.clearing(p.output.height, rowBytes)
	switch isWide := x.graph.Wide(); {
	case x.wide == dtype.F64 && isWide:
		bindLoops[float64, int64, int64](c)
	case x.wide == dtype.F64:
		bindLoops[float64, int64, int32](c)
	case isWide:
		bindLoops[float32, int32, int64](c)
	default:
		bindLoops[float32, int32, int32](c)
	}
	p.owner.strategy = c
	return c.cutIntoStripes(grad, s.Out.Width)
}

// cutIntoStripes gives each worker whole cache lines of each row.
func (c *scatter) cutIntoStripes(grad *Buffer, width int) error {
	perLine := abi.Line / c.wide.Size()
	columns := ceilDiv(width, perLine*c.locate.numWorkers) * perLine
	c.grads = c.locate.scratch(c.wide, columns, false)
	c.blockRows = max(c.locate.split.MostRows, 1)
	helper, role := abi.Widen, abi.LHS
	if grad.dtype != c.data {
		helper, role = abi.Copy, abi.Value
	}
	for first := 0; first < width; first += columns {
		targets, err := c.newBuffer(c.index, c.groups.Rows, min(columns, width-first))
		if err != nil {
			return err
		}
		grads := inOrder(role, grad).from([]int{first})
		load := c.locate.newStep(c.helper(helper), program.OneRun(targets.width), grads)
		c.stripes = append(c.stripes, stripe{first, targets, load})
	}
	return nil
}

func bindLoops[T abi.Wide, Rank, I abi.Index](c *scatter) {
	c.add = addBlock[T, I]
	c.locate.addAction(func(w *worker, t *sched.Task) {
		for row := t.Row; row < t.Row+t.Rows; row++ {
			locateWinners[Rank, I](c, w, row)
		}
	})
}

func (c *scatter) run(ctx context.Context, out *Buffer, adds bool) (err error) {
	if c.sums, err = c.spill.begin(c.Plan, out, out.height, !adds); err != nil {
		return err
	}
	if err := cmp.Or(c.locate.run(ctx, nil, false), c.zero.run(ctx, c.sums, false)); err != nil {
		return err
	}
	c.ctx = ctx
	if err := cmp.Or(c.host.Team.Run(ctx, c, len(c.stripes), len(c.stripes)), ctx.Err()); err != nil {
		return err
	}
	return c.spill.end(ctx, out, adds)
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

// touch brings memory into the cache.
func (w *worker) touch(at unsafe.Pointer, bytes int) {
	var sum byte
	for i := 0; i < bytes; i += abi.Line {
		sum += *(*byte)(unsafe.Add(at, i))
	}
	w.touched = sum
}

// addBlock reads a batch of sums before it writes any. Many virtual machines
// hold a load until all earlier stores have their addresses, so a plain += would
// wait out one cache miss at a time.
func addBlock[T abi.Wide, I abi.Index](c *scatter, w *worker, t *sched.Task, s *stripe) {
	factor := T(c.factor)
	sums := c.sums.columns(s.first, s.targets.width)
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
