package sweep

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/matmul"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/tiling"
)

// Task is a few hundred rows of a sweep, with the memory of the worker that takes them through the stages.
type Task struct {
	sched.Task
	state *State
	sweep *Sweep
	phase phase

	scratch     []byte
	usedScratch int
	// totals holds the sums of the task's group. The counts are those of the totals and the folds that are behind it.
	totals                 []float64
	usedTotals, usedFolded int
	// level counts the calls of [Task.AwaitsFolds] so far.
	level int
	// hubPieces counts the pieces of the hub that is being joined.
	hubPieces int

	// window holds so many rows of a layer's links, from windowRow on. It is in use unless windowRow is negative.
	window                []byte
	windowRow, windowRows int

	args abi.Args
	// end is where args.Ends points for a piece of a hub.
	end        int32
	multiplier matmul.Worker
	// matrices is the right factor of the present product.
	matrices matmul.Matrices
	_        [abi.Line]byte // Keeps workers off each other's cache lines.
}

// phase is the purpose for which a sweep's body is called. Only the body knows where the results go.
type phase uint8

const (
	computing phase = iota
	// joining makes each fold combine the pieces of a hub.
	joining
	// addingUp makes each total add up the sums of all groups.
	addingUp
	// inspecting makes a plain fold hand its arguments to the slabs.
	inspecting
)

func (t *Task) run(s *Sweep, rows *sched.Task, p phase) {
	t.windowRow = -1
	t.runInWindow(s, rows, p)
}

func (t *Task) runInWindow(s *Sweep, rows *sched.Task, p phase) {
	t.Task = *rows
	t.sweep = s
	t.phase = p
	t.usedScratch = 0
	t.usedTotals = 0
	t.usedFolded = 0
	t.level = 0
	s.body(t)
}

// release lets go of the caller's memory.
func (t *Task) release() {
	t.args = abi.Args{}
	t.multiplier.Release()
}

// holds reports whether the operands have room for all that a stage touches. Otherwise it fails the sweep.
func (t *Task) holds(stage *Stage, out *Rows, in []Rows) bool {
	holds := out.holds(stage.reaches[0])
	for i := range in {
		holds = holds && in[i].holds(stage.reaches[i+1])
	}
	return t.demand(holds)
}

func (t *Task) demand(sizesAgree bool) bool {
	if !sizesAgree {
		t.sweep.isBreached.Store(true)
	}
	return sizesAgree
}

// computes reports whether a stage that has a result for each position has anything to do.
func (t *Task) computes() bool { return t.phase == computing && t.Begin < t.End }

// Map computes a row of out for each position.
func (t *Task) Map(stage *Stage, out Rows, in ...Rows) {
	if t.computes() && t.holds(stage, &out, in) {
		t.mapPositions(stage, &out, in, t.Begin, t.End)
	}
}

func (t *Task) mapPositions(stage *Stage, out *Rows, in []Rows, first, end int) {
	t.args.Begin = first
	t.args.Rows = end - first
	t.call(stage, out, in, 0)
}

// Fold combines the positions of each group into a row of out.
func (t *Task) Fold(stage *Stage, out Rows, in ...Rows) {
	if t.phase == addingUp || !t.holds(stage, &out, in) {
		return
	}
	if t.phase == inspecting {
		t.sweep.slabs.inspect(stage, out, in)
		return
	}
	if t.Piece != sched.Whole {
		t.foldHub(stage, &out, in)
		return
	}
	t.args.Begin = t.Begin
	t.args.Rows = t.Rows
	t.args.Ends = t.sweep.By.groups.Offsets.Pointer(t.Row + 1)
	out.Offset += t.Row * out.Stride
	t.call(stage, &out, in, stage.mode)
}

// call runs a stage's kernel on the positions that t.args has.
func (t *Task) call(stage *Stage, out *Rows, in []Rows, mode abi.Mode) {
	v := stage.variantFor(in)
	args := &t.args
	isFromMemory := false
	for i, operand := range v.operands {
		from := out
		if operand > 0 {
			from = &in[operand-1]
		}
		args.In[i] = from.Operand
		isFromMemory = isFromMemory || from.isLarge && from.access == abi.Gathered
	}
	args.Out[0] = out.Operand
	args.Length = stage.length
	args.Fill64 = stage.fill
	args.Fill32 = float32(stage.fill)

	looksFar := isFromMemory && t.state.cpu.Caches.SlowLast
	ahead, prefetchMode := v.prefetching.Distance(t.sweep.Rows-t.End, 1, looksFar)
	args.Ahead = ahead
	if out.mayBypass && tiling.CanBypass(&v.code, v.calls, uintptr(out.row(0)), out.Stride, abi.Line) {
		mode |= abi.Bypass
	}
	tiling.Invoke(&v.code, v.calls, args, mode|prefetchMode)
}

// Flat is Map for short rows without gaps, which it takes as one long row.
func (t *Task) Flat(stage *Stage, out Rows, in ...Rows) {
	if !t.computes() || !t.holds(stage, &out, in) || stage.length == 0 {
		return
	}
	v := stage.variantFor(in)
	for i, operand := range v.operands {
		t.args.In[i] = in[operand-1].Operand
	}
	t.args.Out[0] = out.Operand
	v.flat.Invoke(&v.code, &t.args, t.Begin*stage.length, t.End*stage.length)
}

// Accumulate is Map for a loop that goes on from what its output holds. The output's rows have the given width.
func (t *Task) Accumulate(stage *Stage, width int, out Rows, in ...Rows) {
	isDense := out.holds(width) && width*int(out.size) == out.Stride
	if !t.computes() || !t.holds(stage, &out, in) || !t.demand(isDense) {
		return
	}
	count := (t.End - t.Begin) * width
	if t.sweep.Type == dtype.F64 {
		abi.Set(unsafe.Slice((*float64)(out.row(t.Begin)), count), stage.fill)
	} else {
		abi.Set(unsafe.Slice((*float32)(out.row(t.Begin)), count), float32(stage.fill))
	}
	t.mapPositions(stage, &out, in, t.Begin, t.End)
}

// Store copies each position's row to its place in an array, for a sweep that has sorted its rows.
func (t *Task) Store(width int, out, in Rows) {
	if !t.computes() || !t.demand(out.holds(width) && in.holds(width)) {
		return
	}
	bytes := width * int(out.size)
	for position := t.Begin; position < t.End && bytes > 0; position++ {
		copy(bytesAt(out.at(position), bytes), bytesAt(in.at(position), bytes))
	}
}
