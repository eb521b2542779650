package sweep

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/tiling"
)

// slabs runs a plain fold that gathers from an array too large for the cache. It packs a few columns of all rows side
// by side, so that they do fit, and goes over the edges once for each such slab. The bits are those of the whole fold.
type slabs struct {
	sweep *Sweep
	// whole, out and in are the fold's arguments. The source is the input with wide rows, and any other is a weight.
	whole  *Stage
	out    Rows
	in     []Rows
	source Rows

	// stage folds one slab, of so many bytes, into part.
	stage Stage
	bytes int
	part  Rows
	// first and end bound the slabs that are packed.
	first, end int
	body       func(*Task)
}

// usesSlabs reports whether the sweep is better run in slabs, which it then readies.
func (s *Sweep) usesSlabs() bool {
	caches := &s.state.cpu.Caches
	if !s.IsPlain || s.state.err != nil || tiling.SpillShare.Holds(caches, s.Rows, s.Touches*s.Type.Size()) {
		return false
	}
	if s.slabs == nil {
		s.slabs = &slabs{sweep: s}
		s.slabs.body = func(t *Task) { t.Fold(&s.slabs.stage, s.slabs.part, s.slabs.in...) }
	}
	s.slabs.whole = nil
	s.state.tasks[0].run(s, &sched.Task{Piece: sched.Whole}, inspecting)
	if s.slabs.whole != nil && s.slabs.choose() {
		return true
	}
	s.slabs.release()
	return false
}

// inspect notes the arguments of the sweep's only stage.
func (b *slabs) inspect(stage *Stage, out Rows, in []Rows) {
	b.whole = stage
	b.out = out
	b.in = append(b.in[:0], in...)
}

func (b *slabs) choose() bool {
	s := b.sweep
	wideInputs := 0
	for i, in := range b.in {
		if b.whole.reaches[i+1] > 1 {
			b.source = in
			wideInputs++
		}
	}
	// Each slab reads the other inputs again, so those must be scalars. One weight is all that models have.
	size := s.Type.Size()
	if wideInputs != 1 || len(b.in) > 2 || b.source.access != abi.Gathered || int(b.source.size) != size {
		return false
	}
	// Nothing times the slabs against the whole fold here, so their packing must be repaid many times over.
	const leastReuse = 64
	if s.Rows/leastReuse < int(b.source.height) {
		return false
	}
	stream := index.Wrap(unsafe.Slice((*int32)(b.source.Stream), s.Rows))
	b.bytes = tiling.SlabBytes(&s.state.cpu.Caches, stream, int(b.source.height), b.whole.length*size, false)
	if b.bytes > 0 && b.stage.length*size != b.bytes {
		layout := b.whole.layout
		layout.Shape = []int{b.bytes / size}
		s.state.Cover(&b.stage, layout)
	}
	return b.bytes > 0
}

// release lets go of the caller's memory.
func (b *slabs) release() {
	clear(b.in)
	b.source = Rows{}
}

// column lets the last slab end with the row, overlapping the slab before.
func (b *slabs) column(slab int) int { return min(slab*b.stage.length, b.whole.length-b.stage.length) }

// rowsPerTask is so small that the rows of a burst stay in the first-level cache while they are packed.
const rowsPerTask = 64

func (b *slabs) run() {
	s := b.sweep
	state := s.state
	height := int(b.source.height)
	state.slabs = atLeast(state.slabs, height*tiling.BurstBytes)
	wide := 0
	for i := range b.in {
		if b.whole.reaches[i+1] > 1 {
			wide = i
		} else if b.in[i].access == abi.Gathered && b.in[i].size == b.source.size {
			b.pregather(&b.in[i])
		}
	}

	wholeBody := s.body
	s.body = b.body
	count := (b.whole.length + b.stage.length - 1) / b.stage.length
	for b.first = 0; b.first < count; b.first = b.end {
		b.end = min(b.first+tiling.BurstBytes/b.bytes, count)
		state.runJob(b, (height+rowsPerTask-1)/rowsPerTask, s.workers)
		for slab := b.first; slab < b.end; slab++ {
			packed := &b.in[wide]
			packed.Operand = abi.Operand{Base: b.packed(slab), Stride: b.bytes, Stream: b.source.Stream}
			packed.room = b.stage.length
			packed.isLarge = false
			b.part = b.out.From(b.column(slab))
			s.runRounds(s, s.groups)
		}
	}
	s.body = wholeBody
	b.release()
}

func (b *slabs) packed(slab int) unsafe.Pointer {
	return unsafe.Pointer(&b.sweep.state.slabs[(slab-b.first)*int(b.source.height)*b.bytes])
}

// RunTask implements sched.Job, and packs some rows.
func (b *slabs) RunTask(_, task int) {
	type line = [abi.Line]byte
	first := task * rowsPerTask
	end := min(first+rowsPerTask, int(b.source.height))
	for slab := b.first; slab < b.end; slab++ {
		from := b.source.From(b.column(slab))
		to := unsafe.Slice((*line)(b.packed(slab)), end*b.bytes/abi.Line)[first*b.bytes/abi.Line:]
		for row := first; row < end; row++ {
			for offset := 0; offset < b.bytes; offset += abi.Line {
				// By way of a local, the copy needs no call of memmove.
				part := *(*line)(unsafe.Add(from.row(row), offset))
				to[0] = part
				to = to[1:]
			}
		}
	}
}

// pregather puts weights into the order of the sweep, so that the slabs need not gather them again and again.
func (b *slabs) pregather(weights *Rows) {
	s := b.sweep
	size := s.Type.Size()
	s.state.weights = atLeast(s.state.weights, s.Rows*size)
	b.part = *weights
	s.state.runJob((*weightCopy)(b), len(s.split.Tasks), s.workers)
	weights.Operand = abi.Operand{Base: unsafe.Pointer(&s.state.weights[0]), Stride: size}
	weights.Stream = s.state.counting.Pointer(0)
	weights.access = abi.Sequential
}

// weightCopy is the slabs seen as the job that gathers their weights, which part holds meanwhile.
type weightCopy slabs

// RunTask implements sched.Job.
func (w *weightCopy) RunTask(_, task int) {
	t := &w.sweep.split.Tasks[task]
	if w.sweep.Type == dtype.F64 {
		gather(Elements[float64](w.sweep.state.weights), &w.part, t)
	} else {
		gather(Elements[float32](w.sweep.state.weights), &w.part, t)
	}
}

func gather[T abi.Wide](to []T, from *Rows, t *sched.Task) {
	for position := t.Begin; position < t.End; position++ {
		to[position] = *(*T)(from.at(position))
	}
}
