package sim

import "maps"

// An outcomes value is a set of the four ways in which two values can compare.
type outcomes uint8

const (
	less outcomes = 1 << iota
	equal
	greater
	unordered
)

var (
	equalities = map[string]outcomes{".eq": equal, ".ne": less | greater}
	orderings  = map[string]outcomes{".lt": less, ".le": less | equal, ".gt": greater, ".ge": greater | equal}
	// Only unsigned types have these other names for the orderings.
	unsignedOrderings = map[string]outcomes{".lo": less, ".ls": less | equal, ".hi": greater, ".hs": greater | equal}
)

func (set instructionSet) defineComparisons() {
	for t, compare := range map[dataType]func(a, b uint64) outcomes{
		b16: compareIntegers[uint16], u16: compareIntegers[uint16], s16: compareIntegers[int16],
		b32: compareIntegers[uint32], u32: compareIntegers[uint32], s32: compareIntegers[int32],
		b64: compareIntegers[uint64], u64: compareIntegers[uint64], s64: compareIntegers[int64],
		f32: func(a, b uint64) outcomes { return compareValues(single(uint32(a)), single(uint32(b))) },
		f64: func(a, b uint64) outcomes { return compareValues(double(a), double(b)) },
	} {
		for name, accepted := range conditions(t) {
			set.define("setp"+name+t.name, comparison(compare, accepted), pred, t, t)
		}
	}
}

// conditions returns the comparisons that a type has, each with the outcomes that make it true.
func conditions(t dataType) map[string]outcomes {
	all := maps.Clone(equalities)
	if t.kind != bitsKind {
		maps.Copy(all, orderings)
	}
	switch t.kind {
	case unsignedKind:
		maps.Copy(all, unsignedOrderings)
	case floatKind:
		for name, accepted := range maps.Clone(all) {
			all[name+"u"] = accepted | unordered
		}
		all[".num"] = less | equal | greater
		all[".nan"] = unordered
	}
	return all
}

func compareIntegers[T integer](a, b uint64) outcomes {
	return compareValues(T(a), T(b))
}

func compareValues[T integer | float32 | float64](a, b T) outcomes {
	switch {
	case a < b:
		return less
	case a > b:
		return greater
	case a == b:
		return equal
	}
	return unordered
}

// comparison returns the executor of a setp.
//
//go:noinline
func comparison(compare func(a, b uint64) outcomes, accepted outcomes) executor {
	return func(w *warp, in *instruction, active uint32) *failure {
		a, b := w.operand(in, 1), w.operand(in, 2)
		var result uint32
		for rest := active; rest != 0; rest &= rest - 1 {
			lane := firstLane(rest)
			if compare(a[lane], b[lane])&accepted != 0 {
				result |= 1 << lane
			}
		}
		w.setPredicate(in.operands[0], result, active)
		return nil
	}
}
