package exec

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// post lets a sweep that is not by source add to the sources' rows, which saves a second sweep.
//
// The sources are divided into districts, and the tasks visit each district strictly one after another.
// So a row gets its terms in the order of the sweep whatever the threads, and workers wait only for the district ahead.
type post struct {
	districts int
	// order lists each task's positions by district, and sources their rows. stops has where each such stretch begins.
	order, sources, stops index.List
	turns                 []turn
}

// turn counts the tasks that have passed some place.
type turn struct {
	passed atomic.Int64
	_      [abi.Line]byte
}

func (t *turn) await(passed int) {
	const spinsPerYield = 256
	for spins := 1; t.passed.Load() != int64(passed); spins++ {
		if spins%spinsPerYield == 0 {
			runtime.Gosched()
		}
	}
}

func (p *pass) newPost() *post {
	const mostDistricts = 32
	o := &post{districts: min(2*p.numWorkers-1, mostDistricts)}
	positions, isWide := p.rows.Positions(), p.graph.Wide() || index.NeedsWide(len(p.split.Tasks)*o.districts+2)
	sources, _ := p.rows.Stream(abi.Src, index.List{})
	keys := index.Make(positions, isWide)
	for task, t := range p.split.Tasks {
		for position := t.Begin; position < t.End; position++ {
			// Neighbouring rows stay together, since narrow ones share a cache line.
			keys.Set(position, task*o.districts+sources.At(position)/abi.Line%o.districts)
		}
	}
	stops, order := index.Group(keys, len(p.split.Tasks)*o.districts, new([2]index.Room))
	o.order = index.Build(positions, p.graph.Wide(), order.Map)
	o.stops, o.sources, o.turns = stops, sources.Take(o.order), make([]turn, o.districts)
	return o
}

// sender is the part of a branch that runs program.Send.
type sender struct {
	step *step
	// sums is the output itself, or else aside.
	sums  Buffer
	aside aside
	zero  *pass
}

func (b *branch) addSender(o *post) (err error) {
	terms, err := b.meet(b.stage.In[0])
	if err != nil {
		return err
	}
	// The step's task starts at a district's stretch, so its Row tells where the scratch does.
	scratch := *terms.Buffer
	scratch.perEdge, terms.Buffer, terms.rows, terms.access = false, &scratch, o.order, abi.Ordered
	s := &sender{zero: b.overRows(b.output.height, b.output.rowBytes())}
	s.step = b.newStep(b.codes(b.stage.Variants), program.OneRun(b.output.width), terms, input{Buffer: &s.sums, role: abi.Old, rows: o.sources})
	s.step.scatter, b.sender = o.sources.Pointer(0), s
	s.zero.prepare = append(s.zero.prepare, func(w *worker, t *sched.Task) {
		for row := t.Row; row < t.Row+t.Rows; row++ {
			clear(elements[byte](&s.sums, w, t, row))
		}
	})
	return nil
}

func (b *branch) beginSending(ctx context.Context, adds bool) (err error) {
	sums := b.output
	if sums.dtype != b.wide || adds {
		if sums, err = b.sender.aside.provide(b.Plan, sums.height, sums.width); err != nil {
			return err
		}
	}
	b.sender.sums = *sums
	return b.sender.zero.run(ctx, nil, false)
}

func (b *branch) endSending(ctx context.Context, adds bool) error {
	if b.sender.sums.base == b.output.base {
		return nil
	}
	return b.sender.aside.deliver.run(ctx, b.output, adds)
}

// send takes a task through the districts. Its ticket counts the tasks before it in this round.
func (j *joint) send(w *worker, task, ticket int) {
	t, o := &j.split.Tasks[task], j.post
	for district := range o.districts {
		stop := task*o.districts + district
		w.task = sched.Task{Row: t.Begin, Begin: o.stops.At(stop), End: o.stops.At(stop + 1)}
		o.turns[district].await(ticket)
		for _, b := range j.branches {
			if b.sender != nil && j.runs(b, t) {
				b.sender.step.run(w, &w.task, &w.task, &b.sender.sums, nil, 0, 0)
			}
		}
		o.turns[district].passed.Add(1)
	}
}

// inTurn is the job of a joint sweep with a post. Each of its tasks is a worker, which claims the sweep's one by one.
type inTurn joint

// RunTask implements sched.Job. A claimed task is always finished, since later ones wait for it.
func (job *inTurn) RunTask(worker, _ int) {
	j := (*joint)(job)
	for j.ctx.Err() == nil {
		ticket := int(j.claims.passed.Add(1)) - 1
		task := ticket
		if j.round > 0 && ticket < len(j.pieces) {
			task = j.pieces[ticket]
		} else if j.round > 0 || ticket >= len(j.split.Tasks) {
			return
		}
		// The tasks of a strand lie apart here, and so take turns too.
		strand := ticket % j.strands
		j.strandTurns[strand].await(ticket / j.strands)
		j.beginStrand(worker, strand, j.round == 0 && ticket == strand)
		j.runBranches(worker, task)
		j.strandTurns[strand].passed.Add(1)
		j.send(j.workers[worker], task, ticket)
	}
}

func (j *joint) runInTurn(ctx context.Context) error {
	j.claims.passed.Store(0)
	for _, turns := range [...][]turn{j.strandTurns, j.post.turns} {
		for i := range turns {
			turns[i].passed.Store(0)
		}
	}
	return j.host.Team.Run(ctx, (*inTurn)(j), j.numWorkers, j.numWorkers)
}
