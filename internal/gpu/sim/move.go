package sim

func (set instructionSet) defineMoves() {
	for _, t := range wordTypes {
		set.define("mov"+t.name, move, t, t).operands[1].special = t.kind != floatKind
		set.define("selp"+t.name, choose, t, t, t, pred)
	}
	// A generic address of global memory is the global address itself.
	set.define("cvta.to.global.u64", move, u64, u64)
	set.define("cvta.global.u64", move, u64, u64)

	for whole, half := range map[dataType]dataType{b32: b16, b64: b32} {
		sources := source(half)
		destinations := destination(half)
		sources.elements = 2
		destinations.elements = 2
		mov := set["mov"+whole.name]
		mov.pack = &form{
			execute:  map2(func(low, high uint64) uint64 { return half.extend(low) | high<<half.bits }),
			operands: []operandRule{destination(whole), sources},
		}
		mov.unpack = &form{execute: unpack(half.bits), operands: []operandRule{destinations, source(whole)}}
	}

	set.define("mov.pred", predicateLogic(func(a, _ uint32) uint32 { return a }), pred, pred)
	set.define("not.pred", predicateLogic(func(a, _ uint32) uint32 { return ^a }), pred, pred)
	set.define("and.pred", predicateLogic(func(a, b uint32) uint32 { return a & b }), pred, pred, pred)
	set.define("or.pred", predicateLogic(func(a, b uint32) uint32 { return a | b }), pred, pred, pred)
	set.define("xor.pred", predicateLogic(func(a, b uint32) uint32 { return a ^ b }), pred, pred, pred)
}

func move(w *warp, in *instruction, active uint32) *failure {
	blend(w.operand(in, 0), w.operand(in, 1), active)
	return nil
}

// blend copies the lanes of a mask from one register to another.
func blend(to, from *vector, mask uint32) {
	if mask == allLanes {
		*to = *from
		return
	}
	for ; mask != 0; mask &= mask - 1 {
		lane := firstLane(mask)
		to[lane] = from[lane]
	}
}

// choose executes selp.
func choose(w *warp, in *instruction, active uint32) *failure {
	condition := w.predicates[in.operands[3]]
	blend(w.operand(in, 0), w.operand(in, 1), active&condition)
	blend(w.operand(in, 0), w.operand(in, 2), active&^condition)
	return nil
}

func unpack(halfBits uint64) executor {
	return func(w *warp, in *instruction, active uint32) *failure {
		low, high := w.operand(in, 0), w.operand(in, 1)
		whole := w.operand(in, 2)
		for ; active != 0; active &= active - 1 {
			lane := firstLane(active)
			low[lane] = whole[lane]
			high[lane] = whole[lane] >> halfBits
		}
		return nil
	}
}

// predicateLogic returns the executor that applies f to all lanes at once.
func predicateLogic(f func(a, b uint32) uint32) executor {
	return func(w *warp, in *instruction, active uint32) *failure {
		w.setPredicate(in.operands[0], f(w.predicates[in.operands[1]], w.predicates[in.operands[2]]), active)
		return nil
	}
}
