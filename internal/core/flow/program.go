// Package flow runs a model in the library, and a marked function in a generated package.
// A generated model calls only its functions on slices.
//
// A [Program] is plain data: steps over arrays whose sizes only a run knows. Most steps are
// sweeps, which package exec runs. The others work out indices, and run again only if those change.
package flow

import (
	"slices"
	"strconv"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/program"
)

// Program computes with f32, f64 and int64.
type Program struct {
	// Inputs describes the first of the Arrays.
	Inputs  []Input
	Arrays  []Array
	Outputs []int
	Slots   int
	Indices []Index
	Steps   []Step
	Kernels [][]abi.Variant
	// Fallback computes the same outputs from the same inputs and kernels, in a run where a Guard fails.
	Fallback *Program
}

// Input is an argument, a weight, or a symbol: a length that the arguments decide.
type Input struct {
	Name     string
	IsSymbol bool
	// IsSeed marks an input that only the derivative reads. Its shape is its array's, and it has no Dims.
	IsSeed bool
	// Type is the one that must hold each element of an input of integers.
	Type dtype.Type
	// Dims holds each axis's length, or else the complement of its symbol's place among the inputs.
	Dims []int
}

// MostAxes is the most that an array has.
const MostAxes = 16

// Size is a sum of terms.
type Size []Term

// Equal compares the terms.
func (s Size) Equal(t Size) bool {
	return slices.EqualFunc(s, t, func(a, b Term) bool { return a.Factor == b.Factor && slices.Equal(a.Of, b.Of) })
}

// Term is a factor times some arrays of one integer.
type Term struct {
	Factor int
	Of     []int
}

// Array is contiguous, in the memory of a slot that later ones may take over.
type Array struct {
	Dims []Size
	// Type is f32, f64 or int64. Only sweeps touch an array of bf16.
	Type dtype.Type
	Slot int
}

// SweepTypes lists the types that the program needs kernels for.
func (p *Program) SweepTypes() (types []dtype.Type) {
	for _, t := range []dtype.Type{dtype.F32, dtype.F64} {
		isSweep := func(s Step) bool { return s.Op == RunSweep && s.Type == t }
		if slices.ContainsFunc(p.Steps, isSweep) ||
			p.Fallback != nil && slices.ContainsFunc(p.Fallback.Steps, isSweep) {
			types = append(types, t)
		}
	}
	return types
}

// View is a part of an array. It is contiguous unless it has strides.
type View struct {
	Array         int
	Offset        Size
	Dims, Strides []Size
}

// Index is a list of row numbers. Origin names the inputs that it comes from.
type Index struct {
	Entries View
	Origin  string
}

// Changes has a bit for each reason to run a step again.
type Changes uint64

const (
	// Always is for what depends on floats, which are taken to differ in each run.
	Always Changes = 1 << iota
	// Once is for what depends only on constants.
	Once
	// Seeded is for the derivative, which [Runner.RunDerivative] runs after the rest, as often as it is called.
	Seeded
)

// Latest leaves only Seeded, or else only Always, since either makes the other reasons irrelevant.
func (c Changes) Latest() Changes {
	switch {
	case c&Seeded != 0:
		return Seeded
	case c&Always != 0:
		return Always
	}
	return c
}

// IsEachRun reports whether a step is never skipped, whatever the inputs are.
func (c Changes) IsEachRun() bool { return c&(Always|Seeded) != 0 }

// ChangeOf returns the bit of an input of integers. Inputs far apart share one.
func ChangeOf(input int) Changes { return 8 << (input % 61) }

// Step writes its arrays, after any of the changes that it DependsOn.
type Step struct {
	Op        Op
	DependsOn Changes
	// Where is the module that it comes from.
	Where string
	Out   []int
	In    []View

	// Type is the one that a sweep computes in, or that a conversion wraps its integers into.
	Type     dtype.Type
	Function Function
	Size     Size
	Number   float64
	// Text is what a check demands, where an index comes from, or the name of a call's function.
	Text string
	// Wraps makes a negative entry of an index count from the end.
	Wraps bool
	// Descending reverses a sort.
	Descending bool
	// Transposed exchanges the last two axes of the matrices to pack, and BF16 is that of matmul.Matrices.
	Transposed, BF16 bool
	// Callee is the number of a call's function, and Results says which of the function's results each of Out is.
	Callee  int
	Results []int
	Sweep   *Sweep
}

// Op is what a step does. Copy, Iota, Compute, Take, Fold, Reduce, Nonzero and Check are for integers alone.
type Op uint8

// An operand of a Reduce, a Scan or a Sort has three axes, and the step works along the second.
const (
	RunSweep Op = iota
	// Constant is the step's Size, or else its Number.
	Constant
	Convert
	Concat
	Scan
	// Mask draws dropout's factors, with the rate Number.
	Mask
	Sort
	Copy
	Iota
	Compute
	Take
	Fold
	Reduce
	Nonzero
	Check
	// Guard has, for each row, the sum of the squares of some terms and that of what they add up to.
	// It fails if the first is more than Number times the second in any row, or 64 times over all rows.
	Guard
	// Call hands its arrays to the runner's [Caller].
	Call
	// Pack lays out matrices [keys, heads, depth, columns] for the products that multiply by them.
	Pack
)

// Sweep takes each few hundred of its rows through all its stages.
type Sweep struct {
	Rows   Size
	Values []Value
	Stages []Stage
	// Lengths lists the arrays that its sizes are made of.
	Lengths []int
	// IsPlain is true of one fold of whole rows.
	IsPlain bool
	// Links, if set, lists arrays that the sweep folds into, and that only the next one reads, row by row.
	// The two are a layer.
	Links []int
}

// Value is an array, or scratch, as the rows of a sweep see it.
type Value struct {
	Place                 Place
	Array                 int
	Offset, Stride, Width Size
	// Height counts the rows that Index may lead to, and Wraps lets that count from the end.
	Height Size
	Index  int
	Wraps  bool
	// HoldsRanks makes the elements integers, of the size of the sweep's floats.
	// A fold into such a value finds winners.
	HoldsRanks bool
	// Home is the value whose scratch this one has, which may be itself.
	Home int
}

// Place says how a row of the sweep finds that of a value.
type Place uint8

// All Folded values of a sweep have one index, by which it sorts its rows. A Table is for a product.
const (
	Scratch Place = iota
	Own
	Shared
	Picked
	Folded
	Table
	// Ranked is no array, but each row's place among the rows that have the same entry in the index.
	Ranked
	// Sorted is Own, for an array whose rows lie in the order that sorts them by the index. Only a kernel has any.
	Sorted
)

// IsIndexed reports whether a value of that place has an index.
func (p Place) IsIndexed() bool { return p != Scratch && p != Own && p != Shared }

// Stage is a program.Stage for any sizes. It has a run for each index of all but the last of its Dims.
// Those of a product are its heads, and the matrices that they have between them. For a GPU, the rows and the columns
// of a matrix follow.
type Stage struct {
	Op     program.Op
	Kernel int
	Dims   []Size
	Out    Use
	In     []Use
	Fill   float64
	// Averages makes a sum a mean.
	Averages bool
	Product  program.ProductForm
}

// Use says where in a value's row each element of a stage lies.
type Use struct {
	Value   int
	Offset  Size
	Strides []Size
}

// Role is the name that a stage's kernel has for one of its inputs.
func Role(input int) abi.Role { return abi.Role("in" + strconv.Itoa(input)) }
