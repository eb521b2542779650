package sim

// These are the positions of the operands of "shfl.sync.mode.b32 result|inRange, value, selector, bounds, members".
const (
	shuffleResult = iota
	shuffleInRange
	shuffleValue
	shuffleSelector
	shuffleBounds
	shuffleMembers
)

// A shuffleMode returns the lane to read from, and whether that lane is in range. The bits of segment are those of a
// lane's number that say which segment of the warp the lane is in, and edge is the last lane that it may reach.
type shuffleMode func(lane, selector, segment, edge int) (from int, inRange bool)

func (set instructionSet) defineShuffles() {
	for name, mode := range map[string]shuffleMode{
		"up":   func(lane, delta, _, edge int) (int, bool) { return lane - delta, lane-delta >= edge },
		"down": func(lane, delta, _, edge int) (int, bool) { return lane + delta, lane+delta <= edge },
		"bfly": func(lane, flip, _, edge int) (int, bool) { return lane ^ flip, lane^flip <= edge },
		"idx": func(lane, index, segment, edge int) (int, bool) {
			from := lane&segment | index&^segment
			return from, from <= edge
		},
	} {
		f := set.define("shfl.sync."+name+".b32", shuffle(mode), b32, b32, b32, b32, b32)
		f.flow = shuffleFlow
		f.operands[0].role = shuffleDestinationRole
	}
}

// absentMembers returns the lanes that a shuffle's masks name, but that are not among those present.
func (w *warp) absentMembers(in *instruction, present uint32) uint32 {
	members := w.operand(in, shuffleMembers)
	var named uint32
	for rest := present; rest != 0; rest &= rest - 1 {
		named |= uint32(members[firstLane(rest)])
	}
	return named &^ present
}

// shuffle returns an executor that runs once all members have arrived.
func shuffle(mode shuffleMode) executor {
	return func(w *warp, in *instruction, active uint32) *failure {
		value := w.operand(in, shuffleValue)
		selector := w.operand(in, shuffleSelector)
		bounds := w.operand(in, shuffleBounds)
		members := w.operand(in, shuffleMembers)

		// The result is gathered apart, because its register may also be a source.
		var result vector
		var inRange uint32
		for rest := active; rest != 0; rest &= rest - 1 {
			lane := firstLane(rest)
			segment := int(bounds[lane] >> 8 % warpSize)
			edge := lane&segment | int(bounds[lane]%warpSize)&^segment
			from, ok := mode(lane, int(selector[lane]%warpSize), segment, edge)
			if ok {
				inRange |= 1 << lane
			} else {
				from = lane
			}
			mask := uint32(members[lane])
			switch {
			case mask>>lane&1 == 0:
				return w.fault(divergentShuffle, in, lane, "the mask %#08x omits the executing lane %d", mask, lane)
			case mask>>from&1 == 0:
				return w.fault(divergentShuffle, in, lane, "the mask %#08x omits the source lane %d", mask, from)
			case uint32(members[from]) != mask:
				return w.fault(divergentShuffle, in, lane, "the source lane %d has another mask than %#08x", from, mask)
			}
			result[lane] = value[from]
		}
		blend(w.operand(in, shuffleResult), &result, active)
		w.setPredicate(in.operands[shuffleInRange], inRange, active)
		return nil
	}
}
