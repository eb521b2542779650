package ptx

import (
	"cmp"
	"errors"
	"math"
	"math/bits"
	"slices"
)

// Tuning holds the choices that change only the speed, and the order of long sums. A zero leaves the default.
type Tuning struct {
	// Threads is the size of a block, a multiple of 32.
	Threads int
	// TaskRows is the most positions in a task whose stages work position by position.
	TaskRows int
	// HubBound is the most edges that one thread folds. A longer group is cut into pieces.
	HubBound int
	// Unroll is the number of rows that a thread loads before it waits for the first.
	Unroll int
	// Lanes is the most threads that share the sum along a row, a power of two up to 32.
	Lanes int
	// TileRows is the most rows of a product that a thread holds.
	TileRows int
	// Registers is the most that a thread may have. Fewer let more blocks share a multiprocessor.
	Registers int
	// SlabColumns makes a plain fold sweep the edges once for each so many columns, which may then fit the cache.
	SlabColumns int
	Streams     bool
}

const warpSize = 32

// Geometry says how a launch must divide the rows of a sweep.
type Geometry struct {
	// TaskRows bounds the positions of a task, and TaskGroups its groups. HubBound is at most TaskRows.
	TaskRows, TaskGroups, HubBound int
	// OnlyFolds is true if a task's groups need not follow each other.
	OnlyFolds bool
	// Splits is the number of blocks that share each task. Together they are a strand, which may take several tasks.
	Splits int
	// SpillBytes is the global memory that a block needs for scratch which shared memory cannot hold.
	SpillBytes int
	// Rounds counts the launches that the pieces of hubs take.
	Rounds int
}

// errTooWide keeps the items of a task countable in 32 bits.
var errTooWide = errors.New("a row has more than 2^30 elements")

// widest returns the most elements that a stage visits in a row.
func (s *Sweep) widest() int {
	widest := 1
	for _, stage := range s.Stages {
		widest = max(widest, stage.Out.Count()*max(stage.Length, 1))
		for _, in := range stage.In {
			if stage.Op != Product && stage.Op != Outer {
				widest = max(widest, in.Count())
			}
		}
	}
	return widest
}

// hasLargeOuter reports whether the sweep has an Outer whose time goes to arithmetic.
func (s *Sweep) hasLargeOuter() bool {
	const shortSide = 16
	return slices.ContainsFunc(s.Stages, func(stage Stage) bool {
		return stage.Op == Outer && min(stage.Out.Dims[1], stage.Out.Dims[2]) > shortSide
	})
}

// withDefaults fills in the choices that measured best on an H100.
func (t Tuning) withDefaults(s *Sweep) Tuning {
	threads, rows, registers, unroll := 128, 256, 64, 4
	switch {
	case s.hasLargeOuter() && s.hasDependencies():
		threads, rows, registers = 256, 64, 255
	case s.hasLargeOuter():
		threads, rows, registers = 256, 1024, 128
	case s.has(Product):
		rows, registers, unroll = 64, 168, 8
	case s.has(Outer):
		registers = 96
	case !s.has(Fold):
		const elements = 8192
		rows = min(max(elements/s.widest(), 1), 1024)
	}
	t.Threads = cmp.Or(t.Threads, threads)
	t.TaskRows = cmp.Or(t.TaskRows, rows)
	t.Registers = cmp.Or(t.Registers, registers)
	t.HubBound = cmp.Or(t.HubBound, 256)
	t.Unroll = cmp.Or(t.Unroll, unroll)
	t.Lanes = cmp.Or(t.Lanes, 8)
	t.TileRows = cmp.Or(t.TileRows, 16)
	return t
}

// chooseGeometry takes the most shared memory that a block may have.
func (k *kernel) chooseGeometry(sharedLimit int) error {
	const mostItems = 1 << 30
	widest := k.widest()
	if widest > mostItems {
		return errTooWide
	}
	k.TaskRows = min(k.tuning.TaskRows, mostItems/widest)
	k.fitScratch(sharedLimit)

	k.OnlyFolds = !slices.ContainsFunc(k.Stages, func(s Stage) bool { return s.Op != Fold })
	k.TaskGroups, k.HubBound = k.TaskRows, min(k.tuning.HubBound, k.TaskRows)
	columns := 1
	for i := range k.Stages {
		columns = max(columns, k.columnsOf(&k.Stages[i]))
	}
	if k.OnlyFolds {
		k.TaskRows, k.HubBound = math.MaxInt32, k.tuning.HubBound
		k.TaskGroups = max(k.tuning.Threads/columns, 1)
	}

	// Without barriers, the columns of a wide row can go to several blocks.
	k.Splits, k.slabs = 1, 1
	switch slab := k.tuning.SlabColumns; {
	case k.OnlyFolds && len(k.Stages) == 1 && slab > 0 && columns%slab == 0:
		k.slabs = columns / slab
		k.Splits, k.TaskGroups = k.slabs, max(k.tuning.Threads/slab, 1)
	case !k.hasDependencies():
		const mostSplits = 1024
		k.Splits = min(max(columns/k.tuning.Threads, 1), mostSplits)
	}
	return nil
}

// columnsOf returns the number of threads that one row of a stage's result keeps busy.
func (k *kernel) columnsOf(s *Stage) int {
	if s.Op == Outer {
		return k.outerTiling(s).tiles()
	}
	return s.Out.Count() / k.vectorLength(s)
}

// scheduleRounds says in which rounds the piece of a hub runs each stage.
// A stage that stores runs once, as soon as the folds that it needs are joined. Scratch is computed for each reader.
func (k *kernel) scheduleRounds() error {
	const mostRounds = 32
	ready := make([]int, len(k.Values))
	k.Work = make([]StageWork, len(k.Stages))
	for i, s := range k.Stages {
		round := 0
		for _, in := range s.inputs() {
			round = max(round, ready[in.Value])
		}
		k.Work[i] = StageWork{Stage: s, Round: round}
		k.Rounds = max(k.Rounds, round+1)
		if s.Op == Fold {
			round++
		}
		ready[s.Written()] = max(ready[s.Written()], round)
	}
	if k.Rounds > mostRounds {
		return errors.New("more than 32 folds over the same edges depend on each other")
	}

	readIn := make([]uint32, len(k.Values))
	for i, s := range slices.Backward(k.Stages) {
		rounds := uint32(1) << k.Work[i].Round
		if k.Values[s.Written()].Place == Scratch {
			rounds = readIn[s.Written()]
		}
		for _, in := range s.inputs() {
			readIn[in.Value] |= rounds
		}
		k.Work[i].rounds = rounds
	}
	return nil
}

func floorPowerOfTwo(n int) int { return 1 << bits.Len(uint(n)) >> 1 }

func ceilDivide(a, b int) int { return (a + b - 1) / b }
