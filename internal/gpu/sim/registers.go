package sim

import (
	"slices"
	"sync"
)

const (
	warpSize = 32
	allLanes = 1<<warpSize - 1
)

// A vector is one register of all the lanes of a warp. Bits above the register's width mean nothing, so every
// instruction truncates what it reads.
type vector [warpSize]uint64

// A slot is the index of a register in a registerFile. Immediates have slots too, so all operands are read alike.
type slot int32

// These value slots are the same in every kernel.
const (
	threadSlot slot = iota
	threadsSlot
	blockSlot
	blocksSlot
	laneSlot
	sinkSlot
	fixedValueSlots
)

// These predicate slots are the same in every kernel.
const (
	trueSlot slot = iota
	falseSlot
	predicateSinkSlot
	fixedPredicateSlots
)

var specialRegisters = map[string]slot{
	"%tid.x":    threadSlot,
	"%ntid.x":   threadsSlot,
	"%ctaid.x":  blockSlot,
	"%nctaid.x": blocksSlot,
	"%laneid":   laneSlot,
}

// A registerFile holds a warp's registers. A predicate is a mask with a bit for each lane.
type registerFile struct {
	values     []vector
	predicates []uint32
}

// Register files can take megabytes, so launches and simulators share them.
var spareRegisters = sync.Pool{New: func() any { return new(registerFile) }}

// Registers start as garbage, so that a kernel that forgets to set one does not get away with a zero.
const (
	garbageValue     = 0x7ff5_dead_7fc5_7fed // This is a NaN in every float format, and a wild index.
	garbagePredicate = 0xa5c3_96e1
)

func splat(x uint64) (v vector) {
	for lane := range v {
		v[lane] = x
	}
	return v
}

// acquireRegisters returns a file with the launch's constants in place. A warp that has exited passes its file on, so
// a kernel without barriers needs only one.
func (l *launch) acquireRegisters() *registerFile {
	if last := len(l.idle) - 1; last >= 0 {
		file := l.idle[last]
		l.idle = l.idle[:last]
		return file
	}
	file := spareRegisters.Get().(*registerFile)
	file.values = slices.Grow(file.values[:0], l.kernel.valueSlots)[:l.kernel.valueSlots]
	garbage := splat(garbageValue)
	for i := range file.values {
		file.values[i] = garbage
	}
	for value, s := range l.kernel.immediates {
		file.values[s] = splat(value)
	}
	if s := l.kernel.dynamicSharedSlot; s != 0 {
		file.values[s] = splat(sharedBase + l.kernel.staticSharedBytes)
	}
	file.values[threadsSlot] = splat(uint64(l.threads))
	file.values[blocksSlot] = splat(uint64(l.blocks))
	for lane := range warpSize {
		file.values[laneSlot][lane] = uint64(lane)
	}

	file.predicates = slices.Grow(file.predicates[:0], l.kernel.predicateSlots)[:l.kernel.predicateSlots]
	for i := range file.predicates {
		file.predicates[i] = garbagePredicate
	}
	file.predicates[trueSlot] = allLanes
	file.predicates[falseSlot] = 0
	return file
}

func (l *launch) releaseRegisters() {
	for _, file := range l.idle {
		spareRegisters.Put(file)
	}
}

// operand returns the register of an instruction's operand. Operands count from the left, vectors element by element.
func (w *warp) operand(in *instruction, index int) *vector {
	return &w.values[in.operands[index]]
}

// setPredicate changes a predicate for the active lanes only.
func (w *warp) setPredicate(s slot, value, active uint32) {
	w.predicates[s] = w.predicates[s]&^active | value&active
}
