package abi

import (
	"iter"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// Reducer is how messages that share a destination are combined.
type Reducer uint8

// None keeps one result for each edge.
const (
	Sum Reducer = iota
	Mean
	Max
	Min
	Prod
	None
	NumReducers
)

func (r Reducer) String() string { return [...]string{"sum", "mean", "max", "min", "prod", "none"}[r] }

// Target is what an operand has a row for.
type Target uint8

// The targets, which DGL calls u, v and e.
const (
	Src Target = iota
	Dst
	Edge
	NumTargets
	// Shared has one row for all edges.
	Shared = NumTargets
)

func (t Target) String() string { return [...]string{"u", "v", "e", "all"}[t] }

// OtherEnd returns Dst for Src, and Src for Dst.
func (t Target) OtherEnd() Target { return Src + Dst - t }

// NDim classes a broadcast by its axes, after merging neighbours that broadcast alike.
type NDim uint8

// The broadcast classes.
const (
	NoBroadcast NDim = iota
	UpTo2
	UpTo4
	UpTo8
	NumNDims
)

func (n NDim) String() string { return [...]string{"0", "2", "4", "8"}[n] }

// Pass is the forward computation or a choice of gradients.
type Pass uint8

// The gradient passes are bits.
const (
	Forward Pass = iota
	GradLHS
	GradRHS
	GradBoth
	NumPasses
)

func (p Pass) String() string { return [...]string{"forward", "lhs", "rhs", "both"}[p] }

// Form says which operands vary along a run. The other has one element for all of it.
type Form uint8

// The forms, lhs first.
const (
	VectorVector Form = iota
	VectorScalar
	ScalarVector
)

func (f Form) String() string { return [...]string{"vv", "vs", "sv"}[f] }

// Key is one combination in the kernel space.
type Key struct {
	DType, Index dtype.Type
	// Op indexes Table.Ops.
	Op       int
	Reducer  Reducer
	LHS, RHS Target
	NDim     NDim
	Pass     Pass
}

// Slot returns the key's place in Table.Slots. The types play no part: they
// select within a Family.
func (k Key) Slot() int {
	slot := k.Op
	slot = slot*int(NumReducers) + int(k.Reducer)
	slot = slot*int(NumTargets) + int(k.LHS)
	slot = slot*int(NumTargets) + int(k.RHS)
	slot = slot*int(NumNDims) + int(k.NDim)
	return slot*int(NumPasses) + int(k.Pass)
}

// Keys yields every combination for one pair of types, in slot order.
func Keys(numOps int, data, index dtype.Type) iter.Seq[Key] {
	return func(yield func(Key) bool) {
		for slot := range (Key{Op: numOps}).Slot() {
			rest := slot
			digit := func(base uint8) uint8 {
				d := rest % int(base)
				rest /= int(base)
				return uint8(d)
			}
			k := Key{DType: data, Index: index}
			k.Pass = Pass(digit(uint8(NumPasses)))
			k.NDim = NDim(digit(uint8(NumNDims)))
			k.RHS = Target(digit(uint8(NumTargets)))
			k.LHS = Target(digit(uint8(NumTargets)))
			k.Reducer = Reducer(digit(uint8(NumReducers)))
			k.Op = rest
			if !yield(k) {
				return
			}
		}
	}
}

// Stage is the job that a variant does within an entry.
type Stage uint8

// The stages.
const (
	// Compute produces the result.
	Compute Stage = iota
	// ComputeAndSave also keeps the second state that the gradient needs.
	ComputeAndSave
	DeriveLHS
	DeriveRHS
)

// Op is a message function, and leads to its part of the table.
type Op struct {
	Name             string
	UsesLHS, UsesRHS bool
	// Contracts is true if the op sums over the last axis.
	Contracts bool
	// Number is Key.Op, and Slots is Table.Slots.
	Number int
	Slots  []uint16
	Parts  Parts
}

// Parts is an interface, because the linker drops a method that nothing calls, and with it that part's kernels.
type Parts interface {
	ForwardPart() *Part
	GradientPart() *Part
}

// Part holds the entries of one op in one direction.
type Part struct {
	// Entries holds indices into Variants.
	Entries  [][]uint16
	Variants []Variant
}

// Forward returns the variants of one stage and form of an entry, best first.
func (o *Op) Forward(key Key, stage Stage, form Form) []Variant {
	key.Pass = Forward
	return o.variants(o.Parts.ForwardPart(), key, stage, form)
}

// Gradient is Forward for a key whose pass has gradients.
func (o *Op) Gradient(key Key, stage Stage, form Form) []Variant {
	return o.variants(o.Parts.GradientPart(), key, stage, form)
}

func (o *Op) variants(part *Part, key Key, stage Stage, form Form) (found []Variant) {
	key.Op = o.Number
	for _, number := range part.Entries[o.Slots[key.Slot()]] {
		if v := &part.Variants[number]; v.Stage == stage && v.Form == form {
			found = append(found, *v)
		}
	}
	return found
}

// Function is an operation on whole arrays.
type Function struct {
	Name     string
	Variants []Variant
}

// Table names all the generated code. A program that reads it links every kernel.
type Table struct {
	Ops []*Op
	// Slots holds, for each Key.Slot, an index into the entries of its op's part.
	Slots     []uint16
	Helpers   *Helpers
	Functions []*Function
}
