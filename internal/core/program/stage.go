package program

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/half"
)

// A Stage computes one value.
type Stage struct {
	Op Op
	// By is what the edges are sorted by.
	By abi.Target
	// The kernel is the helper, or else one of the variants.
	Helper   abi.Helper
	Variants []abi.Variant
	Runs     Runs

	In  []Use
	Out *Value
	// States, if set, keep the two states of a fold. Out may then be nil.
	States [2]*Value

	Mode abi.Mode
	// IsPlain marks a stage that reads only whole rows of sources, destinations and edges.
	// Alone in its sweep, such a stage may run in blocks, in slabs, or by another strategy.
	IsPlain bool
	// Fill is the result of a row without edges, and Rate is the chance of dropping out.
	Fill, Rate float64
	Product    ProductForm
}

// ProductForm says how a product's matrices come, and what happens to its sums. This is what is stored:
//
//	gate(activation(sums + bias + addend)) + residual
type ProductForm struct {
	// IsPacked marks matrices that package matmul has packed already, for BF16 if that is set.
	IsPacked, BF16 bool
	// These are places among the stage's inputs, or 0 for an operand that is absent.
	Bias, Addend, Gate, Residual int
	Activation                   abi.Activation
	Slope                        float64
}

// operands counts the inputs of the epilogue.
func (f *ProductForm) operands() int {
	return min(f.Bias, 1) + min(f.Addend, 1) + min(f.Gate, 1) + min(f.Residual, 1)
}

// Runs cuts a row into stretches over which each input is contiguous or constant.
type Runs struct {
	Length int
	// Offsets holds the element at which each run starts in the output.
	Offsets []int
}

// OneRun is a whole row. An empty row has no run.
func OneRun(length int) Runs { return Runs{length, make([]int, min(length, 1))} }

// Multiples returns 0, step, 2*step, ... with n entries.
func Multiples(n, step int) []int {
	offsets := make([]int, n)
	for i := range offsets {
		offsets[i] = i * step
	}
	return offsets
}

// Use is an input of a stage.
type Use struct {
	Role  abi.Role
	Value *Value
	// Offsets holds where each run starts. If it is nil, all runs start at 0.
	Offsets []int
}

// Written returns a value that has the rows and the width of the stage's result.
func (s *Stage) Written() *Value {
	if s.Out == nil {
		return s.States[1]
	}
	return s.Out
}

// Reads reports whether v is one of the stage's inputs.
func (s *Stage) Reads(v *Value) bool {
	return slices.ContainsFunc(s.In, func(use Use) bool { return use.Value == v })
}

// IsLocal reports whether the stage computes a row of its own at each position, for other stages to read.
func (s *Stage) IsLocal() bool {
	return !s.Op.WritesNodes() && !s.Op.IsTotal() && s.Op != Send && s.Out.Kind != Argument
}

// Reduce sets how a fold ends. The fill may be nil.
func (s *Stage) Reduce(r abi.Reducer, fill *float64) {
	switch {
	case fill != nil && s.Out.Type.Size() == 2:
		s.Fill = float64(half.RoundToOdd(*fill))
	case fill != nil:
		s.Fill = *fill
	case r == abi.Prod:
		s.Fill = 1
	}
	if r == abi.Mean {
		s.Mode = abi.Average
	}
}
