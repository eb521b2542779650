package sim

import "sync"

// An instruction is decoded once, into a function and the slots that it works on.
type instruction struct {
	execute   executor
	offset    uint64 // The offset is an address's displacement, or a branch's target.
	operands  [6]slot
	guard     slot
	guardFlip uint32 // The flip has all bits set for a negated guard.
	line      int32
	flow      flow
	narrow    bool // The address is in a 32-bit register.
}

// An executor carries out an instruction for the active lanes of a warp.
type executor func(w *warp, in *instruction, active uint32) *failure

// A flow says what an instruction means for the scheduling of lanes.
type flow uint8

const (
	straightFlow flow = iota
	branchFlow
	uniformBranchFlow
	shuffleFlow
	barrierFlow
	exitFlow
)

// A form is the meaning of an opcode with all its modifiers, such as add.rn.f32.
type form struct {
	execute  executor
	operands []operandRule
	flow     flow
	target   int // The target is the lowest architecture that has the instruction, as in sm_80.

	// A mov takes on one of these forms when its source or its destination is a vector.
	pack, unpack *form
}

// An operandRole says what may stand in one position of an instruction.
type operandRole uint8

const (
	sourceRole operandRole = iota
	destinationRole
	shuffleDestinationRole // A register may be followed by "|" and a predicate.
	addressRole
	labelRole
	barrierRole
)

// An operandRule describes one position of an instruction.
type operandRule struct {
	role     operandRole
	dataType dataType
	elements int        // More than one element makes a vector in braces.
	wider    bool       // The register may be wider than the type.
	special  bool       // A special register or the name of a variable may stand here.
	space    stateSpace // An address points into this space.
}

func source(t dataType) operandRule {
	return operandRule{role: sourceRole, dataType: t, elements: 1}
}

func destination(t dataType) operandRule {
	return operandRule{role: destinationRole, dataType: t, elements: 1}
}

// An instructionSet maps each full opcode to its form. What it does not list is refused.
type instructionSet map[string]*form

// define adds an instruction with one destination and the given sources.
func (set instructionSet) define(opcode string, execute executor, result dataType, sources ...dataType) *form {
	f := &form{execute: execute, operands: []operandRule{destination(result)}}
	for _, t := range sources {
		f.operands = append(f.operands, source(t))
	}
	set[opcode] = f
	return f
}

var knownInstructions = sync.OnceValue(func() instructionSet {
	set := instructionSet{
		"bra":      {flow: branchFlow, operands: []operandRule{{role: labelRole}}},
		"bra.uni":  {flow: uniformBranchFlow, operands: []operandRule{{role: labelRole}}},
		"bar.sync": {flow: barrierFlow, operands: []operandRule{{role: barrierRole}}},
		"ret":      {flow: exitFlow},
		"exit":     {flow: exitFlow},
	}
	set.defineMoves()
	set.defineIntegers()
	set.defineFloats()
	set.defineComparisons()
	set.defineConversions()
	set.defineLoadsAndStores()
	set.defineShuffles()
	return set
})

// integer lists the Go types in which lanes are read and written.
type integer interface {
	int16 | int32 | int64 | uint16 | uint32 | uint64
}

// map1 returns the executor that applies f to each active lane.
//
// Go does not inline the calls inside a closure that was itself inlined, so the makers of hot executors say noinline.
//
//go:noinline
func map1[T, R integer](f func(a T) R) executor {
	return func(w *warp, in *instruction, active uint32) *failure {
		d, a := w.operand(in, 0), w.operand(in, 1)
		for ; active != 0; active &= active - 1 {
			lane := firstLane(active)
			d[lane] = uint64(f(T(a[lane])))
		}
		return nil
	}
}

// map2 is like map1, for two sources.
//
//go:noinline
func map2[A, B, R integer](f func(a A, b B) R) executor {
	return func(w *warp, in *instruction, active uint32) *failure {
		d := w.operand(in, 0)
		a, b := w.operand(in, 1), w.operand(in, 2)
		for ; active != 0; active &= active - 1 {
			lane := firstLane(active)
			d[lane] = uint64(f(A(a[lane]), B(b[lane])))
		}
		return nil
	}
}

// map3 is like map1, for three sources.
//
//go:noinline
func map3[A, B, R integer](f func(a A, b, c B) R) executor {
	return func(w *warp, in *instruction, active uint32) *failure {
		d := w.operand(in, 0)
		a := w.operand(in, 1)
		b := w.operand(in, 2)
		c := w.operand(in, 3)
		for ; active != 0; active &= active - 1 {
			lane := firstLane(active)
			d[lane] = uint64(f(A(a[lane]), B(b[lane]), B(c[lane])))
		}
		return nil
	}
}
