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
	// SlabColumns makes folds sweep the edges once for each so many columns, which may then fit the cache.
	SlabColumns int
}

const warpSize = 32

// Geometry says how a launch must divide the rows of a sweep.
type Geometry struct {
	// TaskRows bounds the positions of a task, and TaskGroups its groups. HubBound is at most TaskRows.
	TaskRows, TaskGroups, HubBound int
	// OnlyFolds is true if a task's groups need not follow each other.
	OnlyFolds bool
	// Splits is the number of blocks that share each task. Together they are a worker, which takes tasks in turn.
	Splits int
	// Resident is the number of blocks that a multiprocessor runs at once.
	Resident int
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

// hasLargeTiles reports whether the sweep has a Product, or an Outer whose time goes to arithmetic.
func (s *Sweep) hasLargeTiles() bool {
	const shortSide = 16
	return slices.ContainsFunc(s.Stages, func(stage Stage) bool {
		return stage.Op == Product || stage.Op == Outer && min(stage.Out.Dims[1], stage.Out.Dims[2]) > shortSide
	})
}

func (s *Sweep) onlyFolds() bool {
	return !slices.ContainsFunc(s.Stages, func(stage Stage) bool { return stage.Op != Fold })
}

// withDefaults fills in choices that are made for an H100. The benchmarks of variants in tests/gpu time others.
func (t Tuning) withDefaults(s *Sweep) Tuning {
	const narrow, elementsInTask, cacheLine = 8, 8192, 128
	d := Tuning{Threads: 128, TaskRows: 256, HubBound: 256, Unroll: 4, Lanes: 8, TileRows: 16, Registers: 64}
	switch {
	case s.hasLargeTiles() && (s.has(Product) || s.hasDependencies()):
		d.TaskRows = 64
		d.Unroll = 8
		d.Registers = 168
	case s.hasLargeTiles():
		d.Threads = 256
		d.TaskRows = 1024
		d.Registers = 128
	case s.has(Outer):
		d.Registers = 96
	case s.onlyFolds():
		d.HubBound, d.Unroll = 128, 8
	case !s.has(Fold):
		d.TaskRows = min(max(elementsInTask/s.widest(), 1), 1024)
	case s.widest() <= narrow:
		d.Threads = 64
		d.HubBound = 64
		d.Unroll = 8
	}
	if slices.ContainsFunc(s.Values, func(v Value) bool { return v.ExceedsCache }) {
		d.SlabColumns = cacheLine / vectorBytes
	}
	return Tuning{
		Threads: cmp.Or(t.Threads, d.Threads), TaskRows: cmp.Or(t.TaskRows, d.TaskRows),
		HubBound: cmp.Or(t.HubBound, d.HubBound), Unroll: cmp.Or(t.Unroll, d.Unroll),
		Lanes: cmp.Or(t.Lanes, d.Lanes), TileRows: cmp.Or(t.TileRows, d.TileRows),
		Registers: cmp.Or(t.Registers, d.Registers), SlabColumns: cmp.Or(t.SlabColumns, d.SlabColumns),
	}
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
	k.countResidentBlocks(sharedLimit)

	k.OnlyFolds = k.onlyFolds()
	k.TaskGroups = k.TaskRows
	k.HubBound = min(k.tuning.HubBound, k.TaskRows)
	most := 1
	for i := range k.Stages {
		most = max(most, k.columnsOf(&k.Stages[i]))
	}
	if k.OnlyFolds {
		k.TaskRows, k.HubBound = math.MaxInt32, k.tuning.HubBound
		k.TaskGroups = max(k.tuning.Threads/most, 1)
	}

	// The columns of a wide row can go to several blocks, unless one needs the results of another.
	const mostSplits = 1024
	k.Splits, k.slabs = 1, 1
	switch slab := k.tuning.SlabColumns; {
	case slab > 0 && most%slab == 0 && most/slab <= mostSplits && k.foldsColumnsApart():
		k.slabs = most / slab
		k.Splits = k.slabs
		k.TaskGroups = max(k.tuning.Threads/slab, 1)
	case !k.hasDependencies():
		k.Splits = min(max(most/k.tuning.Threads, 1), mostSplits)
	}
	return nil
}

// foldsColumnsApart reports whether all stages fold rows of the same columns, and read only their own column of any
// other's result.
func (k *kernel) foldsColumnsApart() bool {
	width := k.Stages[0].Out.Count()
	columns := k.columnsOf(&k.Stages[0])
	crosses := func(u Use) bool { return k.writes(u.Value) && !u.isWhole(width) }
	return !slices.ContainsFunc(k.Stages, func(s Stage) bool {
		return s.Op != Fold || s.Out.Count() != width || k.columnsOf(&s) != columns ||
			crosses(s.Out) || slices.ContainsFunc(s.inputs(), crosses)
	})
}

func (k *kernel) countResidentBlocks(sharedLimit int) {
	// Each block also takes some shared memory for the system, of which the limit leaves out one block's.
	const registerFile, mostBlocks, mostThreads, reserved = 64 << 10, 16, 1536, 1 << 10
	byRegisters := registerFile / (k.tuning.Registers * k.tuning.Threads)
	byMemory := (sharedLimit + reserved) / (k.sharedBytes + reserved)
	k.Resident = max(min(byRegisters, byMemory, mostThreads/k.tuning.Threads, mostBlocks), 1)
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
