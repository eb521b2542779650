package loops

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// unroll is how many vectors the loop over a run takes at once, each into its own sum.
const unroll = 2

// runBounds describes the run to a loop over all its columns. They count from
// the tile's first column, where the cursors point.
type runBounds struct {
	column Register
	// lastGroup and lastVector are the last columns at which unroll vectors, or one, still fit.
	start, stop, lastGroup, lastVector Address
	// tailMask selects the lanes of the last vector that the loop has not reached.
	tailMask Address
}

func (k *kernel) setUpRun() {
	r, lanes := &k.run, k.lanes
	r.column = k.takeRegister()
	save := func() Address {
		local := k.Local(8)
		k.Move(local, r.column)
		return local
	}
	k.Move(r.column, k.arg(argColumn))
	k.Negate(r.column)
	r.start = save()
	k.Change(r.column, Plus, k.arg(argLength))
	r.stop = save()
	k.Change(r.column, Minus, Immediate(lanes))
	r.lastVector = save()
	k.Change(r.column, Minus, Immediate((unroll-1)*lanes))
	r.lastGroup = save()

	words := k.VectorBytes() / 8
	zerosThenOnes := append(make([]uint64, words), slices.Repeat([]uint64{math.MaxUint64}, words)...)
	k.Locate(k.scratch, k.Data("zeros_then_ones", zerosThenOnes))
	k.Move(r.column, k.arg(argLength))
	k.Change(r.column, Masked, Immediate(lanes-1))
	const mask = Vector(1) // No tile has begun, so all are free.
	r.tailMask = k.Local(k.VectorBytes())
	k.MoveVector(mask, columns{index: r.column}.in(k.scratch, k.body.Wide().Size()))
	k.MoveVector(r.tailMask, mask)
}

// sumRun adds term over the run. The result fills every lane of total, except
// in a tile of four runs, where each has one lane.
func (k *kernel) sumRun(term *expr.Expr, at columns, total Vector) Vector {
	defer k.hoistUniforms([]*expr.Expr{term}, at)()
	switch {
	case k.tile.Span == 0:
		k.sumAnyLength(term, total)
	case k.tile.Runs() == 1:
		k.sumVectors(term, 0, total)
		k.SumLanes(total, k)
	default:
		k.sumFourRuns(term, total)
	}
	return total
}

// accumulate emits sum += term.
func (k *kernel) accumulate(term *expr.Expr, sum Vector, at columns) {
	k.update([]*expr.Expr{expr.Add(expr.Var(space.StateNames[0], false), term)}, []Vector{sum}, at)
}

func (k *kernel) sumAnyLength(term *expr.Expr, total Vector) {
	var (
		group, single, tail = k.newLabel("group"), k.newLabel("single"), k.newLabel("tail")
		short, across, done = k.newLabel("short"), k.newLabel("across"), k.newLabel("summed")
		r, lanes            = k.run, k.lanes
		here                = columns{index: r.column, lanes: lanes}
		sums                = [unroll]Vector{total, k.Take()}
	)
	k.Zero(total)
	k.Move(r.column, r.start)
	k.JumpIf(r.column, LessOrEqual, r.lastVector, across)

	// A run shorter than a vector goes column by column.
	k.JumpIf(r.column, Equal, r.stop, done)
	k.Place(short)
	k.accumulate(term, total, columns{index: r.column, lanes: 1})
	k.Increment(r.column)
	k.JumpIf(r.column, Less, r.stop, short)
	k.Jump(done)

	k.Place(across)
	k.JumpIf(r.column, Greater, r.lastGroup, single)
	k.Zero(sums[1])
	k.Place(group)
	k.interleave(unroll, func(i int) {
		k.accumulate(term, sums[i], columns{first: i * lanes, index: r.column, lanes: lanes})
	})
	k.Change(r.column, Plus, Immediate(unroll*lanes))
	k.JumpIf(r.column, LessOrEqual, r.lastGroup, group)
	k.Apply(total, Add, total, sums[1])
	k.JumpIf(r.column, Greater, r.lastVector, tail)

	k.Place(single)
	k.accumulate(term, total, here)
	k.Change(r.column, Plus, Immediate(lanes))

	reduce := k.newLabel("reduce")
	k.Place(tail)
	k.JumpIf(r.column, Equal, r.stop, reduce)
	k.Move(r.column, r.lastVector)
	k.newScope(here, term).assign(term, sums[1])
	k.Apply(sums[1], And, sums[1], r.tailMask)
	k.Apply(total, Add, total, sums[1])
	k.Give(sums[1])

	k.Place(reduce)
	k.SumLanes(total, k)
	k.Place(done)
}

// sumVectors adds the Span vectors of one of the tile's runs, lane by lane.
func (k *kernel) sumVectors(term *expr.Expr, run int, total Vector) {
	sums := []Vector{total}
	if k.tile.Span >= 2*unroll {
		sums = append(sums, k.Take())
	}
	// Narrow vectors make for long chains of additions.
	if k.tile.Span >= 8*unroll && k.body.ISA == abi.NEON {
		sums = append(sums, k.Take(), k.Take())
	}
	for first := 0; first < k.tile.Span; first += len(sums) {
		k.interleave(min(len(sums), k.tile.Span-first), func(i int) {
			at := columns{first: (run*k.tile.Span + first + i) * k.tile.Lanes, lanes: k.tile.Lanes}
			if first == 0 {
				k.newScope(at, term).assign(term, sums[i])
			} else {
				k.accumulate(term, sums[i], at)
			}
		})
	}
	for _, sum := range sums[1:] {
		k.Apply(total, Add, total, sum)
		k.Give(sum)
	}
}

// sumFourRuns shares the horizontal additions among four runs.
func (k *kernel) sumFourRuns(term *expr.Expr, a Vector) {
	sums := [...]Vector{a, k.Take(), k.Take(), k.Take()}
	for run, sum := range sums {
		k.sumVectors(term, run, sum)
	}
	k.SumFour(sums, k)
	k.Give(sums[1:]...)
}
