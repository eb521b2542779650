package sim

import (
	"fmt"
	"math"
)

// A stamp says who made an access, and when. Blocks run one after another, and a block's barriers divide it into
// phases. Each phase takes a fresh stamp for every thread, so stamps only grow:
//
//	never, beforeLaunch, earlier launches | launch, earlier blocks | earlier phases | phase, thread 0, thread 1, ...
//	                                       ^ clock.launch            ^ clock.block     ^ clock.phase
//
// Two comparisons then tell whether an earlier access is ordered before the present one, and nothing needs clearing
// between launches, blocks or phases.
type stamp uint32

const (
	never        stamp = 0
	beforeLaunch stamp = 1
)

// A cell is the shadow of cellBytes of memory. It remembers the last write, and the read most likely to race.
//
// Two stamps belong to no thread. A read stamped clock.phase was made by several threads, and so races with a write by
// any. A read stamped clock.launch was made by ld.global.nc, and so races with every write of the launch.
type cell struct {
	write, read stamp
}

// A clock holds the first stamps of the running launch, block and phase.
type clock struct {
	launch, block, phase stamp
	next                 stamp
}

// startLaunch makes all earlier accesses of the device ordered before those to come.
func (d *device) startLaunch() {
	if d.clock.next == never || d.clock.next > math.MaxUint32/2 {
		d.rewind()
	}
	d.clock.launch = d.clock.next
	d.clock.next++
}

// rewind restarts the clock between launches, long before the stamps could wrap around.
func (d *device) rewind() {
	d.clock.next = beforeLaunch + 1
	d.shared = region{base: sharedBase}
	for _, r := range d.global.regions {
		if r == nil {
			continue
		}
		for _, p := range r.pages {
			if p == nil {
				continue
			}
			for i, c := range &p.cells {
				p.cells[i] = cell{write: min(c.write, beforeLaunch)}
			}
		}
	}
}

func (c *clock) startBlock() {
	c.block = c.next
}

// startPhase takes the stamps for a phase. It returns false if they have run out.
func (c *clock) startPhase(threads int) bool {
	c.phase = c.next
	c.next += stamp(threads) + 1
	return c.next > c.phase
}

// thread returns the stamp of a thread in the running phase.
func (c *clock) thread(index int) stamp {
	return c.phase + 1 + stamp(index)
}

// A checker judges accesses to one state space during one phase.
type checker struct {
	clock
	written stamp // A write with a lower stamp has left no value.
	visible stamp // An access with a lower stamp cannot race.
}

func (c *clock) checker(space stateSpace) checker {
	if space == sharedSpace {
		// All blocks use one region in turn, and what an earlier block did there counts for nothing.
		return checker{clock: *c, written: c.block, visible: c.block}
	}
	return checker{clock: *c, written: beforeLaunch, visible: c.launch}
}

// races reports whether an earlier access is unordered with one by the thread self.
func (c *checker) races(earlier, self stamp) bool {
	return earlier >= c.visible && (earlier < c.block || earlier >= c.phase && earlier != self)
}

// read records a load. It returns the first cell that forbids the load, or nil.
func (c *checker) read(cells []cell, self stamp) *cell {
	for i := range cells {
		x := &cells[i]
		if x.write < c.written || c.races(x.write, self) {
			return x
		}
		if !c.races(x.read, self) {
			x.read = self
		} else if x.read >= c.phase {
			x.read = c.phase
		}
	}
	return nil
}

// readNonCoherent records an ld.global.nc. It returns the first cell that forbids the load, or nil.
func (c *checker) readNonCoherent(cells []cell) *cell {
	for i := range cells {
		x := &cells[i]
		if x.write < c.written || x.write >= c.launch {
			return x
		}
		x.read = c.launch
	}
	return nil
}

// write records a store. It returns the first cell that forbids the store, or nil.
func (c *checker) write(cells []cell, self stamp) *cell {
	for i := range cells {
		x := &cells[i]
		if c.races(x.write, self) || c.races(x.read, self) {
			return x
		}
		x.write = self
	}
	return nil
}

// explainRead says why a cell forbade a load.
func (c *checker) explainRead(x *cell, nonCoherent bool) (faultKind, string) {
	switch {
	case x.write < c.written:
		return unwritten, "which nothing has written"
	case nonCoherent:
		return race, "which ld.global.nc may not read, because this launch wrote them"
	}
	return race, "which " + c.who(x.write) + " wrote"
}

// explainWrite says why a cell forbade a store.
func (c *checker) explainWrite(x *cell, self stamp) string {
	if c.races(x.write, self) {
		return "which " + c.who(x.write) + " wrote"
	}
	return "which " + c.who(x.read) + " read"
}

// who names the maker of a racing access.
func (c *checker) who(s stamp) string {
	switch {
	case s == c.launch:
		return "ld.global.nc"
	case s < c.block:
		return "another block"
	case s == c.phase:
		return "several threads"
	}
	return fmt.Sprintf("thread %d", s-c.thread(0))
}
