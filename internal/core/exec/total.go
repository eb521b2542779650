package exec

import (
	"context"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// partialSums adds up the gradient of a shared value or a table. Each group of tasks adds to a copy of
// its own, and the copies are then added in order. So the threads change no bits.
type partialSums struct {
	*pass
	// copies has one row for each group, and memory for as many rows as capacity says.
	copies   *Buffer
	capacity int
	// parts is 2 if a copy has a second half, into which [carry] moves the first.
	parts int
	// current leads each worker to the copy of its group.
	current Buffer
	// groupOf has each worker's group, and uncarried the rows that each group has added since its last [carry].
	groupOf, uncarried []int
}

// countGroups limits the sweep's groups to as many as its totals can afford copies for.
func (s *sweep) countGroups() {
	s.groups = len(s.split.Tasks)
	for _, stage := range s.stages {
		if stage.Op.IsTotal() {
			s.groups = min(s.groups, s.affordableCopies(stage.Out))
		}
	}
}

// affordableCopies returns how many copies of a value are a small part of the work and of the memory.
func (s *sweep) affordableCopies(v *program.Value) int {
	const most, leastWhenLarge, mostBytes, workPerCopy = 256, 4, 32 << 20, 16
	bytes := max(s.height(v)*v.Width*v.Type.Size(), 1)
	repaid := float64(s.rows.Positions()) * float64(max(s.edgeBytes, abi.Line)) / float64(workPerCopy*bytes)
	// A few copies give the workers something to share. Further copies must cost far less.
	const few, furtherWorkPerCopy = 8, 8
	repaid = max(min(repaid, few), repaid/furtherWorkPerCopy)
	fitting := min(most, max(mostBytes/bytes, leastWhenLarge))
	return max(int(min(repaid, float64(fitting))), 1)
}

// addPartialSums makes the pass's tasks add to copies of the output, which are joined after the last round.
func (p *pass) addPartialSums() (_ *partialSums, err error) {
	p.owner.countGroups()
	groups := p.owner.groups
	a := &partialSums{pass: p, capacity: groups, parts: 1, current: *p.output}
	a.current.copies = make([]unsafe.Pointer, p.numWorkers)
	a.groupOf = make([]int, p.numWorkers)
	a.uncarried = make([]int, groups)
	if p.stage.Op == program.Total && p.stage.Out.Axis == abi.Shared {
		a.parts = 2
	}
	// The copies are a line apart, so that workers share no line.
	length := p.output.height * p.output.width
	a.copies, err = p.newBuffer(p.wide, groups, a.parts*roundUp(length, abi.Line/p.wide.Size()))

	add := addCopies[float32]
	if p.wide == dtype.F64 {
		add = addCopies[float64]
	}
	join := p.overRows(ceilDiv(length, joinedChunk), groups*joinedChunk*p.wide.Size())
	join.addAction(func(_ *worker, t *sched.Task) {
		for first := t.Begin * joinedChunk; first < t.End*joinedChunk; first += joinedChunk {
			add(a, first, min(first+joinedChunk, length))
		}
	})
	p.beginGroup = a.useCopy
	p.after = func(ctx context.Context) error { return join.run(ctx, nil, false) }
	p.refits = append(p.refits, a.refitCopies)
	return a, err
}

func roundUp(n, step int) int { return ceilDiv(n, step) * step }

// joinedChunk is the number of elements that go through all copies together.
const joinedChunk = 1024

func addCopies[T abi.Wide](a *partialSums, first, end int) {
	var wide [joinedChunk]float64
	for group := range a.copies.height {
		parts := elements[T](a.copies, nil, nil, group)
		for start := 0; start < len(parts); start += len(parts) / a.parts {
			for i, x := range parts[start+first : start+end] {
				wide[i] += float64(x)
			}
		}
	}
	sums := unsafe.Slice((*T)(a.output.base), end)[first:]
	for i := range sums {
		sums[i] = T(wide[i])
	}
}

func (a *partialSums) useCopy(worker, group int, isFirst bool) {
	a.current.copies[worker] = a.copies.row(nil, nil, group)
	a.groupOf[worker] = group
	if isFirst {
		a.uncarried[group] = 0
		clear(elements[byte](a.copies, nil, nil, group))
	}
}

// refitCopies is for a shared value, whose copies stay as long. Their number becomes what a new plan would have.
func (a *partialSums) refitCopies() bool {
	if a.stage.Out.Axis != abi.Shared || a.owner.groups > a.capacity {
		return false
	}
	a.copies.height = a.owner.groups
	for len(a.current.copies) < a.numWorkers {
		a.current.copies = append(a.current.copies, nil)
		a.groupOf = append(a.groupOf, 0)
	}
	return true
}

// Total is one of the [Stages].
func Total(p *pass) error {
	out := p.stage.Out
	sums, err := p.addPartialSums()
	if err != nil {
		return err
	}
	old, err := p.bindInput(program.Use{Value: out})
	if err != nil {
		return err
	}
	old.Buffer = &sums.current
	add, err := p.newUpdatingStep(old)
	if err != nil {
		return err
	}
	add.scatter = old.rows.Pointer(0)
	carryOver := carry[float32]
	if p.wide == dtype.F64 {
		carryOver = carry[float64]
	}
	p.addAction(func(w *worker, t *sched.Task) {
		w.task = sched.Task{Begin: t.Begin, End: t.End} // A copy has all rows, from 0 on.
		if out.Axis != abi.Shared {
			add.into(w, &w.task, &sums.current)
			return
		}
		// Wide rows come in short tasks, so the count goes on from one task to the next.
		uncarried := &sums.uncarried[sums.groupOf[w.number]]
		for first := t.Begin; first < t.End; {
			part := sched.Task{Begin: first, End: min(first+longestSum-*uncarried, t.End)}
			add.run(w, &w.task, &part, &sums.current, nil, 0, 0)
			first = part.End
			*uncarried += part.End - part.Begin
			if *uncarried == longestSum {
				carryOver(sums.current.copies[w.number], sums.copies.width/2, out.Width)
				*uncarried = 0
			}
		}
	})
	return nil
}

// longestSum is the most rows that a total adds one after the other. A longer sum would drift.
const longestSum = 64

// carry moves a partial sum into the total that follows it in memory, and leaves behind what rounding would lose.
// It is a step of Kahan's summation.
func carry[T abi.Wide](partial unsafe.Pointer, gap, width int) {
	both := unsafe.Slice((*T)(partial), gap+width)
	partials, totals := both[:width], both[gap:][:width]
	for i, x := range partials {
		total := totals[i] + x
		lost := x - (total - totals[i])
		totals[i] = total
		// After an overflow, what was lost is infinite or NaN, and would turn an infinite total into NaN.
		if lost*0 != 0 {
			lost = 0
		}
		partials[i] = lost
	}
}
