package exec

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// tally adds up the gradient of a shared value or a table. Each strand adds to a copy of
// its own, and the copies are then added in order. So the threads change no bits.
type tally struct {
	// copies has one row for each strand, and memory for as many as room says.
	copies *Buffer
	room   int
	// current leads each worker to its strand's.
	current Buffer
	join    *pass
}

// strandsFor returns as many as keep the copies of a value a small part of the work and of the memory.
func (p *pass) strandsFor(v *program.Value, edgeBytes int) int {
	const most, leastWhenLarge, mostBytes, workPerCopy = 256, 4, 32 << 20, 16
	bytes := max(p.height(v)*v.Width*v.Type.Size(), 1)
	repaid := float64(p.rows.Positions()) * float64(max(edgeBytes, abi.Line)) / float64(workPerCopy*bytes)
	return max(int(min(repaid, float64(min(most, max(mostBytes/bytes, leastWhenLarge))))), 1)
}

func (p *pass) newTally(sum *Buffer, strands int) (*tally, error) {
	// A line apart, so that workers share none.
	length, perLine := sum.height*sum.width, abi.Line/p.wide.Size()
	copies, err := p.newBuffer(p.wide, strands, roundUp(length, perLine))
	a := &tally{copies: copies, room: strands, current: *sum}
	a.current.copies = make([]unsafe.Pointer, p.numWorkers)

	const chunk = 1024
	add := addCopies[float32]
	if p.wide == dtype.F64 {
		add = addCopies[float64]
	}
	a.join = p.overRows(roundUp(length, chunk)/chunk, strands*chunk*p.wide.Size())
	a.join.prepare = append(a.join.prepare, func(_ *worker, t *sched.Task) {
		add(sum, copies, t.Begin*chunk, min(t.End*chunk, length))
	})
	return a, err
}

func roundUp(n, step int) int { return (n + step - 1) / step * step }

func addCopies[T abi.Wide](sum, copies *Buffer, first, end int) {
	sums := unsafe.Slice((*T)(sum.base), end)[first:]
	clear(sums)
	for strand := range copies.height {
		for i, x := range elements[T](copies, nil, nil, strand)[first:end] {
			sums[i] += x
		}
	}
}

func (a *tally) begin(worker, strand int, isFirst bool) {
	if a.current.copies[worker] = a.copies.row(nil, nil, strand); isFirst {
		clear(elements[byte](a.copies, nil, nil, strand))
	}
}

// goOn returns the step of a stage that also reads its output, as abi.Old.
func (p *pass) goOn(s *program.Stage, old input, variants []abi.Code, given inputs) *step {
	old.role, old.offsets = abi.Old, s.Runs.Offsets
	return p.newStep(variants, s.Runs, append(given, old)...)
}

// addTotal writes to p.out, which is a tally's current copy.
func (p *pass) addTotal(s *program.Stage, variants []abi.Code, given inputs) error {
	old, err := p.meet(program.Use{Value: s.Out})
	old.Buffer = p.out
	step := p.goOn(s, old, variants, given)
	step.scatter = old.rows.Pointer(0)
	p.prepare = append(p.prepare, func(w *worker, t *sched.Task) {
		w.task = sched.Task{Begin: t.Begin, End: t.End} // A copy has all rows, from 0 on.
		step.into(w, &w.task, p.out)
	})
	return err
}

func (p *pass) addAccumulation(s *program.Stage, out *Buffer, variants []abi.Code, given inputs) {
	step := p.goOn(s, inOrder(abi.Old, out), variants, given)
	p.prepare = append(p.prepare, func(w *worker, t *sched.Task) {
		switch first, n := out.row(w, t, t.Begin), (t.End-t.Begin)*out.width; {
		case s.Fill == 0:
			clear(unsafe.Slice((*byte)(first), n*p.wide.Size()))
		case p.wide == dtype.F64:
			abi.Set(unsafe.Slice((*float64)(first), n), s.Fill)
		default:
			abi.Set(unsafe.Slice((*float32)(first), n), float32(s.Fill))
		}
		step.into(w, t, out)
	})
}
