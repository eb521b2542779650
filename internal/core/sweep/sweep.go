package sweep

import (
	"errors"
	"sync/atomic"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// Over says which rows a sweep goes over, and what memory it needs for them. All widths count elements.
type Over struct {
	Rows int
	// By, if set, is the sorted index that the sweep folds by.
	By   *Index
	Type dtype.Type
	// Touches counts the elements that the stages touch for each row, which decide the length of a task.
	Touches int
	// Work is the arithmetic for each row, in multiply-adds. It decides how many threads pay.
	Work int
	// Scratch, Folds and Totals add up the widths of the scratch, of the folds' results and of the totals.
	Scratch, Folds, Totals int
	// Values counts the values of scratch, and the totals.
	Values int
	// HasTable is true if a product picks its matrices from a table.
	HasTable bool
	// IsPlain is true of one fold of whole rows, which may run in slabs.
	IsPlain bool
}

// Sweep is one loop over some rows, split into tasks. The zero Sweep is ready.
type Sweep struct {
	Over
	state *State
	body  func(*Task)

	split    sched.Split
	balanced sched.Balanced
	divided  division
	// piece is the number of positions at which a hub is cut, and workers the number of threads that have work.
	piece, workers int
	// groups counts the stretches of tasks that one worker takes in order. Without totals, each task is a group.
	groups int

	// round is the present round of the hubs' pieces, and partials has a row of Folds elements for each piece.
	round    int
	partials []byte
	// totals has a row of Totals sums for each group.
	totals []float64
	// slabs is nil until a plain fold is large.
	slabs *slabs

	// isBreached is set by a task that finds an operand too short.
	isBreached atomic.Bool
}

// division holds all that the tasks of a sweep depend on.
type division struct{ rows, generation, touches, work, threads int }

// Run calls body for each task of a sweep, on several goroutines if the rows repay that.
// The body must be the same in each run.
func Run[R Runner](r R, s *Sweep, over Over, body func(R, *Task)) {
	Prepare(r, s, over, body)
	s.run()
}

// Prepare is [Run] for a sweep that is to run later, as a part of a [Layer].
func Prepare[R Runner](r R, s *Sweep, over Over, body func(R, *Task)) {
	if s.body == nil {
		s.state = r.state()
		s.body = func(t *Task) { body(r, t) }
	}
	s.Over = over
	s.check()
	if s.state.err == nil {
		s.divide()
		s.provide()
	}
}

func (s *Sweep) check() {
	// The limit bounds the memory of a task.
	const widest = 1 << 24
	state := s.state
	switch {
	case !state.demand(min(s.Rows, s.Scratch, s.Folds, s.Totals) >= 0):
	case !state.demand(s.By == nil || s.By.InOrder.entries.Len() == s.Rows):
	case index.NeedsWide(s.Rows):
		state.Check(flow.ErrTooManyRows)
	case s.Scratch > widest:
		state.Check(errors.New("the rows of a sweep have more than 2^24 elements"))
	}
}

// divide splits the rows into tasks, unless they are those of the run before.
func (s *Sweep) divide() {
	now := division{s.Rows, 0, s.Touches, s.Work, s.state.threads}
	if s.By != nil {
		now.generation = s.By.generation
	}
	if now == s.divided {
		return
	}
	s.divided = now
	load := sched.Load{Bytes: s.Touches * s.Type.Size(), MultiplyAdds: s.Work}
	load.Piece = sched.PieceFor(load.Bytes)
	s.piece = load.Piece
	groups := topology.Grouping{Rows: s.Rows}
	if s.By != nil {
		groups = s.By.groups
	}
	if s.Totals > 0 {
		// The order of a total's sums follows the tasks, which therefore cannot be fitted to the threads.
		s.workers = s.split.Divide(groups.Rows, groups.Offset, load, now.threads)
		s.groups = min(len(s.split.Tasks), affordableGroups(s.Totals))
		return
	}
	s.workers = s.balanced.Divide(&s.split, groups.Rows, groups.Offset, load, abi.ProductRows, now.threads)
	s.groups = len(s.split.Tasks)
}

// workersNow leaves out the helpers that the work would not repay waking.
func (s *Sweep) workersNow() int {
	if s.workers == 1 || s.Totals > 0 {
		return s.workers
	}
	return s.balanced.Workers()
}

// provide makes room for the worst graph of this size, so that no smaller graph allocates.
func (s *Sweep) provide() {
	s.state.provideTasks(s.workers, s.scratchBytes())
	for i := 0; i < s.workers && s.HasTable; i++ {
		s.state.tasks[i].multiplier.Reserve(min(s.Rows, s.piece))
	}
	if known := s.state.counting.Len(); known < s.Rows {
		s.state.counting = index.Iota(max(s.Rows, known+known/2), false)
	}
	if s.By != nil {
		mostPieces := 2 * (s.Rows / s.piece)
		s.partials = atLeast(s.partials, mostPieces*s.Folds*s.Type.Size())
	}
	if count := s.groups * s.Totals; len(s.totals) < count {
		s.totals = make([]float64, min(2*s.groups, affordableGroups(s.Totals))*s.Totals)
	}
}

// scratchBytes bounds what one task takes. Each value starts on a line, and a total takes one row.
func (s *Sweep) scratchBytes() int {
	elements := min(s.Rows, s.piece)*s.Scratch + s.Totals
	return elements*s.Type.Size() + (s.Values+1)*abi.Line
}

// atLeast returns memory of at least so many bytes, whose contents do not matter.
func atLeast(memory []byte, bytes int) []byte {
	if len(memory) < bytes {
		return allocate(max(bytes, len(memory)+len(memory)/2))
	}
	return memory
}

func (s *State) provideTasks(workers, scratch int) {
	for len(s.tasks) < workers {
		t := &Task{state: s}
		t.multiplier.Reserve(0)
		s.tasks = append(s.tasks, t)
	}
	for _, t := range s.tasks[:workers] {
		t.scratch = atLeast(t.scratch, scratch)
	}
}

// run takes all rows through the body. Then the pieces of hubs go on for as many rounds as they need.
func (s *Sweep) run() {
	if s.usesSlabs() {
		s.slabs.run()
	} else {
		s.runRounds(s, s.groups)
	}
}

func (s *Sweep) runRounds(job sched.Job, tasks int) {
	for s.round = 0; s.state.err == nil; s.round++ {
		s.state.runJob(job, tasks, s.workersNow())
		if s.state.err != nil || !s.joinHubs() {
			break
		}
	}
	if s.Totals > 0 && s.state.err == nil {
		s.state.tasks[0].run(s, &sched.Task{}, addingUp)
	}
	s.state.demand(!s.isBreached.Swap(false))
}

// runJob leaves the context's error as it is, without the name of a module.
func (s *State) runJob(job sched.Job, tasks, workers int) {
	if s.err == nil {
		s.err = s.team.Run(s.ctx, job, tasks, workers)
	}
	if s.err == nil {
		s.err = s.ctx.Err() // A group of tasks may have stopped early.
	}
}

// RunTask implements sched.Job, with a task for each group.
func (s *Sweep) RunTask(worker, group int) {
	t := s.state.tasks[worker]
	t.totals = s.totals[group*s.Totals:][:s.Totals]
	if s.round == 0 {
		clear(t.totals)
	}
	tasks := s.split.Tasks
	if s.groups < len(tasks) {
		tasks = tasks[group*len(tasks)/s.groups : (group+1)*len(tasks)/s.groups]
	} else {
		tasks = tasks[group : group+1]
	}
	// A group can be long, so it looks at the context itself.
	for i := 0; i < len(tasks) && (i == 0 || s.state.ctx.Err() == nil); i++ {
		if s.round == 0 || tasks[i].Piece != sched.Whole {
			t.run(s, &tasks[i], computing)
		}
	}
}
