package sim

import (
	"math"
	"math/bits"
	"slices"
)

// A path is a set of lanes at the same instruction.
type path struct {
	pc      int32
	lanes   uint32
	blocked bool // The lanes wait at a barrier or a shuffle for others.
}

// A warp executes one path at a time. It always picks the lowest program counter, so lanes that have branched apart
// meet again where their code joins.
type warp struct {
	registerFile
	borrowed *registerFile

	launch      *launch
	firstThread int
	lanes       uint32 // The last warp of a block may have fewer than warpSize lanes.
	paths       []path // Paths have distinct program counters. Lanes that have exited are in none.
	executed    int
}

// firstLane returns the lowest lane of a mask that is not empty.
func firstLane(mask uint32) int {
	return bits.TrailingZeros32(mask) & (warpSize - 1) // The mask spares the callers' bounds checks.
}

// reset puts all lanes at the start of the kernel.
func (w *warp) reset(l *launch, firstThread int) {
	lanes := uint32(allLanes) >> max(0, firstThread+warpSize-l.threads)
	*w = warp{launch: l, firstThread: firstThread, lanes: lanes, paths: append(w.paths[:0], path{lanes: lanes})}
}

// run executes until every lane has exited or waits at a barrier.
func (w *warp) run() *failure {
	if w.borrowed == nil {
		w.start()
	}
	before := w.executed
	defer func() { w.launch.instructions += int64(w.executed - before) }()
	for {
		p, limit := w.takeLowest()
		if p.lanes == 0 {
			break
		}
		if f := w.follow(p, limit); f != nil {
			return f
		}
	}
	for _, p := range w.paths {
		if in := &w.launch.kernel.code[p.pc]; in.flow == shuffleFlow {
			return w.fault(divergentShuffle, in, firstLane(p.lanes),
				"lanes %#08x are named in the mask, but never arrive", w.absentMembers(in, p.lanes))
		}
	}
	if len(w.paths) == 0 {
		w.launch.idle = append(w.launch.idle, w.borrowed)
	}
	return nil
}

func (w *warp) start() {
	w.borrowed = w.launch.acquireRegisters()
	w.registerFile = *w.borrowed
	w.values[blockSlot] = splat(uint64(w.launch.block))
	for lane := range warpSize {
		w.values[threadSlot][lane] = uint64(w.firstThread + lane)
	}
}

// follow executes a path until its lanes exit or block, or until it reaches limit, where another path stands.
func (w *warp) follow(p path, limit int32) *failure {
	code := w.launch.kernel.code
	for p.lanes != 0 && p.pc < limit {
		pc := p.pc
		p.pc++
		w.executed++
		in := &code[pc]
		active := p.lanes & (w.predicates[in.guard] ^ in.guardFlip)
		if active == 0 {
			continue
		}
		switch in.flow {
		case straightFlow:
			if f := in.execute(w, in, active); f != nil {
				return f
			}
		case branchFlow, uniformBranchFlow:
			target := int32(in.offset)
			switch {
			case w.executed > w.launch.warpLimit:
				return w.fault(runaway, in, firstLane(active), "the warp exceeds %d instructions", w.launch.warpLimit)
			case active == p.lanes:
				p.pc = target
			case in.flow == uniformBranchFlow:
				return w.fault(divergentBranch, in, firstLane(active), "only lanes %#08x take a bra.uni", active)
			default:
				w.park(path{pc: target, lanes: active})
				p.lanes &^= active
				limit = min(limit, target)
			}
		case shuffleFlow:
			active |= w.takeAt(pc)
			if w.absentMembers(in, active) != 0 {
				w.park(path{pc: pc, lanes: active, blocked: true})
				p.lanes &^= active
				continue
			}
			p.lanes |= active
			if f := in.execute(w, in, active); f != nil {
				return f
			}
		case barrierFlow:
			w.park(path{pc: pc, lanes: active, blocked: true})
			p.lanes &^= active
		case exitFlow:
			p.lanes &^= active
		}
	}
	if p.lanes != 0 {
		w.park(p)
	}
	return nil
}

// park sets a path aside, together with any lanes that are at its instruction already.
func (w *warp) park(p path) {
	p.lanes |= w.takeAt(p.pc)
	w.paths = append(w.paths, p)
}

// takeAt removes the path at an instruction, if there is one, and returns its lanes.
func (w *warp) takeAt(pc int32) uint32 {
	for i, p := range w.paths {
		if p.pc == pc {
			w.paths = slices.Delete(w.paths, i, i+1)
			return p.lanes
		}
	}
	return 0
}

// takeLowest removes the runnable path with the lowest program counter, and also returns the next lowest counter.
// If all paths are blocked, the result has no lanes.
func (w *warp) takeLowest() (lowest path, next int32) {
	lowest.pc = math.MaxInt32
	next = math.MaxInt32
	for _, p := range w.paths {
		if !p.blocked {
			next = min(next, max(p.pc, lowest.pc))
			lowest.pc = min(p.pc, lowest.pc)
		}
	}
	lowest.lanes = w.takeAt(lowest.pc)
	return lowest, next
}

// passBarrier moves the warp past the barrier at pc, where all its lanes must be waiting.
func (w *warp) passBarrier(pc int32) *failure {
	if absent := w.lanes &^ w.takeAt(pc); absent != 0 {
		return w.fault(divergentBarrier, &w.launch.kernel.code[pc], firstLane(absent),
			"this thread has exited or waits at another barrier")
	}
	w.park(path{pc: pc + 1, lanes: w.lanes})
	return nil
}

// waitsAt returns the next instruction of a warp that stands at the start of a phase.
func (w *warp) waitsAt() *instruction {
	return &w.launch.kernel.code[w.paths[0].pc]
}
