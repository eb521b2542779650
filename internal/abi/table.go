package abi

import (
	"iter"

	"github.com/edgewise/edgewise/internal/dtype"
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
)

func (t Target) String() string { return [...]string{"u", "v", "e"}[t] }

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

// Op is what callers need to know about a message function.
type Op struct {
	Name             string
	UsesLHS, UsesRHS bool
	// Contracts is true if the op sums over the last axis.
	Contracts bool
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

// Variant is one way to do a stage. The caller takes the first whose accesses
// it can offer; the last of each stage and form takes any.
type Variant struct {
	Stage Stage
	Form  Form
	// Family indexes Table.Families.
	Family int
	// Roles says which array goes in each of Args.In.
	Roles []Role
	// Factor is 1 or -1 if the winner's gradient is the output's times that, and otherwise 0.
	Factor int
}

// Family holds one formula's kernel numbers, by dtype and index type.
type Family [dtype.NumFloats][dtype.NumIndices]uint16

// Table is the static data that leads from a key to code.
type Table struct {
	Ops []Op
	// Slots holds an index into Entries for each Key.Slot.
	Slots []uint16
	// Entries and Helpers hold indices into Variants.
	Entries  [][]uint16
	Helpers  [NumHelpers][]uint16
	Variants []Variant
	Families []Family
	Kernels  []Kernel
	// Vector holds the AVX2 code for each kernel, or nothing if this build has none.
	Vector []Func
	// Products holds MatMul's loops likewise, for f32 and f64.
	Products [][NumProductLoops]func(*ProductArgs)
}
