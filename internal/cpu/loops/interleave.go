package loops

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

// A series is one long chain of instructions that wait for each other, and a CPU does not look far
// enough ahead to find the next register's chain. So the chains of two registers are interleaved. More
// would leave no registers for the constants, which costs more than it gains.

type interleaving struct {
	// width is how many registers are computed side by side.
	width int
	// spillsAccumulators frees registers for that: each state waits on the stack while its chain is not running.
	spillsAccumulators bool
}

var notInterleaved = interleaving{width: 1}

// interleavings lists the candidates for the current tile, the fastest first.
func (k *kernel) interleavings() []interleaving {
	sharesRegister := func(c *cursor) bool { return c.spilledRow != nil }
	switch {
	case k.body.Spills:
		return []interleaving{{width: 1, spillsAccumulators: len(k.resultColumns()) > 2}}
	case !k.body.HasChains() || slices.ContainsFunc(k.inputs, sharesRegister):
		return []interleaving{notInterleaved}
	}
	return []interleaving{{width: 2}, {width: 2, spillsAccumulators: true}, notInterleaved}
}

// withStates emits code that changes the tile's states only by calling update, which steps the states of register i.
// In between, the states wait on the stack if the interleaving spills its accumulators.
func (k *kernel) withStates(tile states, emit func(update func(i int, at columns))) {
	if !k.spillsAccumulators {
		emit(func(i int, at columns) { k.update(k.body.Steps, tile[i], at) })
		return
	}
	homes := make([][]*value, len(tile))
	for i, registers := range tile {
		for _, r := range registers {
			home := &value{Operand: r, owned: r}
			k.spill(home)
			homes[i] = append(homes[i], home)
		}
	}

	emit(func(i int, at columns) {
		var registers []Vector
		for _, home := range homes[i] {
			r := k.Take()
			registers = append(registers, r)
			if k.body.Fold != abi.NoFold {
				k.MoveVector(r, home.Operand)
			}
		}
		k.update(k.body.Steps, registers, at)
		for s, home := range homes[i] {
			k.MoveVector(home.Operand, registers[s])
		}
		k.Give(registers...)
	})

	for i, registers := range tile {
		for s, r := range registers {
			k.reclaim(r)
			k.MoveVector(r, homes[i][s].Operand)
			k.release(homes[i][s])
		}
	}
}

// interleave emits chains of instructions, a few side by side.
// The chains may share no register that they write, and may jump only inside [kernel.uninterrupted].
func (k *kernel) interleave(chains int, emit func(chain int)) {
	for first := 0; first < chains; first += k.width {
		if n := min(k.width, chains-first); n == 1 {
			emit(first)
		} else {
			k.alternate(n, func(chain int) { emit(first + chain) })
		}
	}
}

func (k *kernel) alternate(chains int, emit func(chain int)) {
	machine := k.Machine
	recorded := make([]recorder, chains)
	longest := 0
	var held []Vector
	for chain := range recorded {
		recorded[chain].Machine = machine
		k.Machine = &recorded[chain]
		held = append(held, k.holdAfter(func() { emit(chain) })...)
		longest = max(longest, len(recorded[chain].calls))
	}
	k.Machine = machine
	for turn := range longest {
		for _, r := range recorded {
			if turn < len(r.calls) {
				r.calls[turn]()
			}
		}
	}
	k.Give(held...)
}

// uninterrupted emits instructions between which no other chain takes its turn.
func (k *kernel) uninterrupted(emit func(Machine)) {
	r, isRecording := k.Machine.(*recorder)
	if isRecording {
		r.later(func() { emit(r.Machine) })
	} else {
		emit(k.Machine)
	}
}

// recorder puts off the instructions that expressions are made of.
type recorder struct {
	Machine
	calls []func()
}

func (r *recorder) later(call func()) { r.calls = append(r.calls, call) }

func (r *recorder) MoveVector(to, from Operand) { r.later(func() { r.Machine.MoveVector(to, from) }) }
func (r *recorder) Copy(to, from Vector)        { r.later(func() { r.Machine.Copy(to, from) }) }
func (r *recorder) Zero(v Vector)               { r.later(func() { r.Machine.Zero(v) }) }
func (r *recorder) Sqrt(to Vector, x Operand)   { r.later(func() { r.Machine.Sqrt(to, x) }) }
func (r *recorder) Floor(to, x Vector)          { r.later(func() { r.Machine.Floor(to, x) }) }

func (r *recorder) Broadcast(to Vector, from Operand) {
	r.later(func() { r.Machine.Broadcast(to, from) })
}

func (r *recorder) Load(to Vector, at Address, t dtype.Type, lanes int, s Supply) {
	r.later(func() { r.Machine.Load(to, at, t, lanes, s) })
}

func (r *recorder) Apply(to Vector, op VectorOp, a Vector, b Operand) {
	r.later(func() { r.Machine.Apply(to, op, a, b) })
}

func (r *recorder) Extreme(to Vector, op VectorOp, a Operand, b, spare Vector, s Supply) {
	r.later(func() { r.Machine.Extreme(to, op, a, b, spare, s) })
}

func (r *recorder) Select(to, mask Vector, yes Operand, no Vector) {
	r.later(func() { r.Machine.Select(to, mask, yes, no) })
}
