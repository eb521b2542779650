package avo

import (
	"math"
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/expr"
	"github.com/edgewise/edgewise/internal/space"
)

// unroll is how many vectors the loop over a run takes at once, each into its own sum.
const unroll = 2

// runBounds describes the run to a loop over all its columns. They count from
// the tile's first column, where the cursors point.
type runBounds struct {
	column reg.GPPhysical
	// lastGroup and lastVector are the last columns at which unroll vectors, or one, still fit.
	start, stop, lastGroup, lastVector operand.Mem
	// tailMask selects the lanes of the last vector that the loop has not reached.
	tailMask operand.Mem
}

func (k *kernel) setUpRun() {
	r, lanes := &k.run, k.float.lanes
	r.column = k.takeRegister()
	save := func() operand.Mem {
		local := k.AllocLocal(8)
		k.MOVQ(r.column, local)
		return local
	}
	k.MOVQ(k.arg(argColumn), r.column)
	k.NEGQ(r.column)
	r.start = save()
	k.ADDQ(k.arg(argLength), r.column)
	r.stop = save()
	k.SUBQ(operand.Imm(uint64(lanes)), r.column)
	r.lastVector = save()
	k.SUBQ(operand.Imm(uint64((unroll-1)*lanes)), r.column)
	r.lastGroup = save()

	const words = space.VectorBytes / 8
	zerosThenOnes := append(make([]uint64, words), slices.Repeat([]uint64{math.MaxUint64}, words)...)
	k.LEAQ(k.constants.declare("zeros_then_ones", zerosThenOnes), k.scratch)
	k.MOVQ(k.arg(argLength), r.column)
	k.ANDQ(operand.Imm(uint64(lanes-1)), r.column)
	r.tailMask = k.AllocLocal(space.VectorBytes)
	k.VMOVUPS(columns{index: r.column}.in(k.scratch, k.body.Wide().Size()), reg.Y0)
	k.VMOVUPS(reg.Y0, r.tailMask)
}

// sumRun adds term over the run. The result fills every lane of total, except
// in a tile of four runs, where each has one lane.
func (k *kernel) sumRun(term *expr.Expr, at columns, total reg.VecPhysical) reg.VecPhysical {
	defer k.hoist([]*expr.Expr{term}, at)()
	switch {
	case k.tile.Span == 0:
		k.sumAnyLength(term, total)
	case k.tile.Runs() == 1:
		k.sumVectors(term, 0, total)
		k.addLanes(total)
	default:
		k.sumFourRuns(term, total)
	}
	return total
}

// accumulate emits sum += term.
func (k *kernel) accumulate(term *expr.Expr, sum reg.VecPhysical, at columns) {
	k.update([]*expr.Expr{expr.Add(expr.Var(space.StateNames[0], false), term)}, []reg.VecPhysical{sum}, at)
}

func (k *kernel) sumAnyLength(term *expr.Expr, total reg.VecPhysical) {
	var (
		group, single, tail = k.newLabel("group"), k.newLabel("single"), k.newLabel("tail")
		short, across, done = k.newLabel("short"), k.newLabel("across"), k.newLabel("summed")
		r, lanes            = k.run, k.float.lanes
		here                = columns{index: r.column, lanes: lanes}
		sums                = [unroll]reg.VecPhysical{total, k.vectors.take()}
	)
	k.zero(total)
	k.MOVQ(r.start, r.column)
	k.CMPQ(r.column, r.lastVector)
	k.JLE(across)

	// A run shorter than a vector goes column by column.
	k.place(short)
	k.CMPQ(r.column, r.stop)
	k.JEQ(done)
	k.accumulate(term, total, columns{index: r.column, lanes: 1})
	k.INCQ(r.column)
	k.JMP(short)

	k.place(across)
	k.CMPQ(r.column, r.lastGroup)
	k.JGT(single)
	k.zero(sums[1])
	k.place(group)
	for i, sum := range sums {
		k.accumulate(term, sum, columns{first: i * lanes, index: r.column, lanes: lanes})
	}
	k.ADDQ(operand.Imm(uint64(unroll*lanes)), r.column)
	k.CMPQ(r.column, r.lastGroup)
	k.JLE(group)
	k.float.add(sums[1], total, total)
	k.CMPQ(r.column, r.lastVector)
	k.JGT(tail)

	k.place(single)
	k.accumulate(term, total, here)
	k.ADDQ(operand.Imm(uint64(lanes)), r.column)

	reduce := k.newLabel("reduce")
	k.place(tail)
	k.CMPQ(r.column, r.stop)
	k.JEQ(reduce)
	k.MOVQ(r.lastVector, r.column)
	k.newScope(here, term).assign(term, sums[1])
	k.VANDPS(r.tailMask, sums[1], sums[1])
	k.float.add(sums[1], total, total)
	k.vectors.give(sums[1])

	k.place(reduce)
	k.addLanes(total)
	k.place(done)
}

// sumVectors adds the Span vectors of one of the tile's runs, lane by lane.
func (k *kernel) sumVectors(term *expr.Expr, run int, total reg.VecPhysical) {
	sums := []reg.VecPhysical{total}
	if k.tile.Span >= 2*unroll {
		sums = append(sums, k.vectors.take())
	}
	for i := range k.tile.Span {
		at := columns{first: (run*k.tile.Span + i) * k.tile.Lanes, lanes: k.tile.Lanes}
		if i < len(sums) {
			k.newScope(at, term).assign(term, sums[i])
		} else {
			k.accumulate(term, sums[i%len(sums)], at)
		}
	}
	for _, sum := range sums[1:] {
		k.float.add(sum, total, total)
		k.vectors.give(sum)
	}
}

// addLanes leaves the sum of x's lanes in all of them.
func (k *kernel) addLanes(x reg.VecPhysical) {
	swapped := k.vectors.take()
	k.VPERM2F128(operand.U8(1), x, x, swapped)
	k.float.add(swapped, x, x)
	k.VPSHUFD(operand.U8(0b01_00_11_10), x, swapped)
	k.float.add(swapped, x, x)
	if k.body.Wide() == dtype.F32 {
		k.VPSHUFD(operand.U8(0b10_11_00_01), x, swapped)
		k.float.add(swapped, x, x)
	}
	k.vectors.give(swapped)
}

// sumFourRuns shares the horizontal additions among four runs.
func (k *kernel) sumFourRuns(term *expr.Expr, a reg.VecPhysical) {
	b, c, d := k.vectors.take(), k.vectors.take(), k.vectors.take()
	for run, sum := range []reg.VecPhysical{a, b, c, d} {
		k.sumVectors(term, run, sum)
	}
	k.float.addPairs(b, a, a)
	k.float.addPairs(d, c, c)
	if k.body.Wide() == dtype.F32 {
		k.float.addPairs(c, a, a)
		k.VEXTRACTF128(operand.U8(1), a, b.AsX())
	} else {
		k.VPERM2F128(operand.U8(0x31), c, a, b)
		k.VPERM2F128(operand.U8(0x20), c, a, a)
	}
	k.float.add(b, a, a)
	k.vectors.give(b, c, d)
}
