package loops

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

// A series is one long chain of instructions that wait for each other, and a CPU does not look far
// enough ahead to find the next register's chain. So the chains of two registers take turns. More
// would leave no registers for the constants, which costs more than it gains.

type braiding struct {
	// braidSize is how many registers are computed side by side.
	braidSize int
	// parksStates frees registers for that: each state waits on the stack while its chain is not running.
	parksStates bool
}

var unbraided = braiding{braidSize: 1}

// braidings lists the ways to try, the fastest first.
func (k *kernel) braidings() []braiding {
	isParked := func(c *cursor) bool { return c.parked != nil }
	switch {
	case k.body.Spills:
		return []braiding{{braidSize: 1, parksStates: len(k.resultColumns()) > 2}}
	case !k.body.HasChains() || slices.ContainsFunc(k.inputs, isParked):
		return []braiding{unbraided}
	}
	return []braiding{{braidSize: 2}, {braidSize: 2, parksStates: true}, unbraided}
}

// lending emits code that reaches the tile's states only through the given function, which takes one register's to their next values.
func (k *kernel) lending(tile states, emit func(update func(i int, at columns))) {
	if !k.parksStates {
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
			if registers = append(registers, r); k.body.Fold != abi.NoFold {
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

// braid emits so many chains. They may share no register that they write, and jump only within uninterrupted.
func (k *kernel) braid(chains int, emit func(chain int)) {
	for first := 0; first < chains; first += k.braidSize {
		if n := min(k.braidSize, chains-first); n == 1 {
			emit(first)
		} else {
			k.alternate(n, func(chain int) { emit(first + chain) })
		}
	}
}

func (k *kernel) alternate(chains int, emit func(chain int)) {
	machine, recorded, longest := k.Machine, make([]recorder, chains), 0
	var held []Vector
	for chain := range recorded {
		recorded[chain].Machine, k.Machine = machine, &recorded[chain]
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
