package loops

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// peakOfRun leaves the maximum of term over the run in every lane of peak.
func (k *kernel) peakOfRun(term *expr.Expr, at columns, peak Vector) Vector {
	defer k.hoistUniforms([]*expr.Expr{term}, at)()
	var (
		short, across, done = k.newLabel("short"), k.newLabel("across"), k.newLabel("peaked")
		last, r             = k.newLabel("last"), k.run
		step                = []*expr.Expr{expr.Max(expr.Var(space.StateNames[0], false), term)}
	)
	raise := func(lanes int) { k.update(step, []Vector{peak}, columns{index: r.column, lanes: lanes}) }
	k.MoveVector(peak, k.number(math.Inf(-1)))
	k.Move(r.column, r.start)
	k.JumpIf(r.column, LessOrEqual, r.lastVector, across)

	k.Place(short)
	k.JumpIf(r.column, Equal, r.stop, done)
	raise(1)
	k.Increment(r.column)
	k.Jump(short)

	// The last vector overlaps the vector before it, which does a maximum no harm.
	k.Place(last)
	k.Move(r.column, r.lastVector)
	k.Place(across)
	raise(k.lanes)
	k.Change(r.column, Plus, Immediate(k.lanes))
	k.JumpIf(r.column, LessOrEqual, r.lastVector, across)
	k.JumpIf(r.column, Less, r.stop, last)

	k.peakOfLanes(peak)
	k.Place(done)
	return peak
}

// peakOfLanes goes by way of the stack, and so needs no shuffles of its own from each machine.
func (k *kernel) peakOfLanes(peak Vector) {
	lanes := k.Local(k.VectorBytes())
	lane := k.Take()
	spare := k.Take()
	k.MoveVector(lanes, peak)
	for i := range k.lanes {
		k.Broadcast(lane, lanes.plus(i*k.body.Wide().Size()))
		k.Extreme(peak, Max, peak, lane, spare, k)
	}
	k.Give(lane, spare)
}
