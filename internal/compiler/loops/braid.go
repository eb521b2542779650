package loops

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// A series is one long chain of instructions that wait for each other, and a CPU does not look far
// enough ahead to find the next register's chain. So the chains of two registers take turns. More
// would leave no registers for the constants, which costs more than it gains.

// braidSizes lists how many chains to try side by side, the most first.
func (k *kernel) braidSizes() []int {
	isParked := func(c *cursor) bool { return c.parked != nil }
	if !k.body.HasChains() || k.body.Spills || slices.ContainsFunc(k.inputs, isParked) {
		return []int{1}
	}
	return []int{2, 1}
}

// braid emits so many chains. They may share no register that they write, and have no jumps.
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
