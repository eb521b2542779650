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

// orderedScatter lets a sweep that is not by source add to the sources' rows, which saves a second sweep.
//
// The sources are divided into shards, and the tasks visit each shard strictly one after another.
// So a row gets its terms in the order of the sweep whatever the threads, and a worker waits only for the next shard.
type orderedScatter struct {
	*sweep
	shards int
	// order lists each task's positions by shard, and sources has their rows.
	// starts has where the stretch of each task and shard begins.
	order, sources, starts index.List
	// pieces lists the tasks that are pieces of hubs, which alone take part in the later rounds.
	pieces  []int
	senders []*sender

	// A worker draws a ticket for each task. The ticket is the task's place at every lock.
	tickets                atomic.Int64
	shardLocks, groupLocks []ticketLock
}

// ticketLock admits its holders in the order of their tickets.
type ticketLock struct {
	serving atomic.Int64
	_       [abi.Line]byte
}

func (l *ticketLock) lock(ticket int) {
	const spinsPerYield = 256
	for spins := 1; l.serving.Load() != int64(ticket); spins++ {
		if spins%spinsPerYield == 0 {
			runtime.Gosched()
		}
	}
}

func (l *ticketLock) unlock() { l.serving.Add(1) }

// sender runs a stage of program.Send. Its sums build up in the pass's target: the output, or the memory of spill.
type sender struct {
	*pass
	add   *step
	zero  *pass
	spill accumulator
}

// Send is one of the [Stages].
func Send(p *pass) error {
	o, exists := p.owner.ordered.(*orderedScatter)
	if !exists {
		o = newOrderedScatter(p.owner)
		p.owner.ordered = o
	}
	terms, err := p.bindInput(p.stage.In[0])
	if err != nil {
		return err
	}
	// The step's task starts at a shard's stretch, so its Row tells where the scratch starts.
	scratch := *terms.Buffer
	scratch.perEdge = false
	terms.Buffer = &scratch
	terms.rows, terms.access = o.order, abi.Ordered
	old := input{Buffer: &p.target, role: abi.Old, rows: o.sources}

	s := &sender{pass: p, zero: p.clearing(p.output.height, p.output.rowBytes())}
	s.add = p.newStep(p.codes(p.stage.Variants), program.OneRun(p.output.width), terms, old)
	s.add.scatter = o.sources.Pointer(0)
	p.before = s.clearSums
	p.after = func(ctx context.Context) error { return s.spill.end(ctx, p.output, p.adds) }
	o.senders = append(o.senders, s)
	return nil
}

func (s *sender) clearSums(ctx context.Context) error {
	sums, err := s.spill.begin(s.Plan, s.output, s.output.height, !s.adds)
	if err != nil {
		return err
	}
	s.target = *sums
	return s.zero.run(ctx, sums, false)
}

func newOrderedScatter(s *sweep) *orderedScatter {
	const mostShards = 32
	s.countGroups()
	o := &orderedScatter{sweep: s, shards: min(2*s.numWorkers-1, mostShards)}
	o.shardLocks = make([]ticketLock, o.shards)
	o.groupLocks = make([]ticketLock, s.groups)

	positions, stretches := s.rows.Positions(), len(s.split.Tasks)*o.shards
	sources, _ := s.rows.Stream(abi.Src, index.List{})
	keys := index.Make(positions, s.graph.Wide() || index.NeedsWide(stretches+2))
	for task, t := range s.split.Tasks {
		for position := t.Begin; position < t.End; position++ {
			// Neighbouring rows stay together, since narrow rows share a cache line.
			keys.Set(position, task*o.shards+sources.At(position)/abi.Line%o.shards)
		}
		if t.Piece != sched.Whole {
			o.pieces = append(o.pieces, task)
		}
	}
	starts, order := index.Group(keys, stretches, new([2]index.Room))
	o.starts = starts
	o.order = index.Build(positions, s.graph.Wide(), order.Map)
	o.sources = sources.Take(o.order)
	return o
}

func (o *orderedScatter) runRound() error {
	o.tickets.Store(0)
	for _, locks := range [...][]ticketLock{o.groupLocks, o.shardLocks} {
		for i := range locks {
			locks[i].serving.Store(0)
		}
	}
	return o.host.Team.Run(o.ctx, o, o.numWorkers, o.numWorkers)
}

// RunTask implements sched.Job, with a task for each worker, which claims the sweep's tasks one by one.
// A claimed task is always finished, since later tasks wait for it.
func (o *orderedScatter) RunTask(worker, _ int) {
	w := o.workers[worker]
	for o.ctx.Err() == nil {
		ticket := int(o.tickets.Add(1)) - 1
		task, exists := o.taskOf(ticket)
		if !exists {
			return
		}
		// The tasks of a group lie apart here, so they too wait for each other.
		group := ticket % o.groups
		o.groupLocks[group].lock(ticket / o.groups)
		o.beginGroup(worker, group, o.round == 0 && ticket == group)
		o.runTask(w, &o.split.Tasks[task])
		o.groupLocks[group].unlock()
		o.send(w, task, ticket)
	}
}

func (o *orderedScatter) taskOf(ticket int) (task int, exists bool) {
	switch {
	case o.round == 0:
		return ticket, ticket < len(o.split.Tasks)
	case ticket < len(o.pieces):
		return o.pieces[ticket], true
	}
	return 0, false
}

// send takes a task through the shards.
func (o *orderedScatter) send(w *worker, task, ticket int) {
	t := &o.split.Tasks[task]
	for shard := range o.shards {
		stretch := task*o.shards + shard
		w.task = sched.Task{Row: t.Begin, Begin: o.starts.At(stretch), End: o.starts.At(stretch + 1)}
		o.shardLocks[shard].lock(ticket)
		for _, s := range o.senders {
			if o.isDue(s.pass, t) {
				s.add.run(w, &w.task, &w.task, &s.target, nil, 0, 0)
			}
		}
		o.shardLocks[shard].unlock()
	}
}
