// Package ptx writes the kernel of a sweep in PTX, the assembly language that NVIDIA's driver compiles.
//
// A sweep's rows are cut into tasks. A block of threads takes one task through all the stages, with a barrier
// between them, and keeps the values that only those stages read in shared memory. Each element of a result has one
// writer, and each sum has a fixed order, so there are no atomics and every run gives the same bits.
//
// A sweep that folds visits its edges in the order of their groups, and a task has whole groups. A hub is cut into
// pieces, whose partial results another launch joins. If a stage reads a fold's result, the pieces take another round.
package ptx

import (
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// Sweep is the work on each row, with all widths known. The number of rows is a parameter of the kernel.
type Sweep struct {
	// Type is the type that the stages compute in: f32 or f64.
	Type   dtype.Type
	Values []Value
	Stages []Stage
	// Lists counts the lists of row numbers. Each has an entry for each position of the sweep.
	Lists int
}

// Place says how a position of the sweep finds its row of a value.
type Place uint8

// The places of a value.
const (
	// Scratch lasts for one task.
	Scratch Place = iota
	// InOrder has the row of the position's own number.
	InOrder
	// Shared has one row for all positions.
	Shared
	// Listed has the row that its list names.
	Listed
	// ByGroup is Listed for the list by which the positions are grouped, so it has a row for each group.
	ByGroup
)

// Value is an array, or scratch, as the rows of a sweep see it.
type Value struct {
	Place Place
	Type  dtype.Type
	// Stride counts the elements from one row to the next, and Width the elements of a row.
	Stride, Width int
	List          int
	// ExceedsCache is true of an array whose rows are each gathered several times, and which the cache cannot hold.
	ExceedsCache bool
	// Alignment is a number of elements that divides the address of the first.
	Alignment int
	// IsUpdated is true of a value that shares its memory with the result of a stage that reads it.
	IsUpdated bool
}

// Op is what a stage does.
type Op uint8

// The first four evaluate a formula for each element.
const (
	// Map stores the elements.
	Map Op = iota
	// Reduce combines them along one axis of each row.
	Reduce
	// Fold combines them over the positions of each group.
	Fold
	// Total adds them up over all positions.
	Total
	// Product multiplies its first input, [heads, depth], by the matrices of its second, [heads, depth, columns].
	Product
	// Outer is the Total of the outer products of [heads, rows] and [heads, columns].
	Outer
)

// Stage computes one value.
type Stage struct {
	Op Op
	// Formula has the variable flow.Role(i) for input i.
	Formula *expr.Expr
	In      []Use
	Out     Use
	// Combine is for a Reduce or a Fold. Fill is a Fold's result in a group without positions.
	Combine abi.Fold
	Fill    float64
	// Length is the length of a Reduce's axis.
	Length int
	// Addend, if set, is scratch that a Product starts from.
	Addend *Use
	// Epilogue is a Map that takes the stage's result in registers. Only the epilogue's own result is then stored.
	Epilogue *Stage
}

// Use says where in a value's row each element of a stage lies.
type Use struct {
	Value         int
	Offset        int
	Dims, Strides []int
	// Step is the stride along a Reduce's axis, which Dims leaves out.
	Step int
}

// Whole uses all of a row in order.
func Whole(value, width int) Use { return Use{Value: value, Dims: []int{width}, Strides: []int{1}} }

// Count returns the number of elements.
func (u Use) Count() int {
	count := 1
	for _, length := range u.Dims {
		count *= length
	}
	return count
}

// merged joins the axes that follow each other in memory. The result has at least one axis.
func (u Use) merged() Use {
	dims, strides := u.Dims, u.Strides
	u.Dims, u.Strides = nil, nil
	for axis, length := range dims {
		last := len(u.Dims) - 1
		switch {
		case length == 1:
		case last >= 0 && u.Strides[last] == strides[axis]*length:
			u.Dims[last] *= length
			u.Strides[last] = strides[axis]
		default:
			u.Dims = append(u.Dims, length)
			u.Strides = append(u.Strides, strides[axis])
		}
	}
	if u.Dims == nil {
		u.Dims = []int{1}
		u.Strides = []int{1}
	}
	return u
}

// isWhole reports whether the elements are those of a row of the given width, in order.
func (u Use) isWhole(width int) bool {
	m := u.merged()
	return m.Offset == 0 && len(m.Dims) == 1 && m.Dims[0] == width && m.Strides[0] == 1
}

// CanTakeEpilogue reports whether a stage is a Map that reads each element of this one's result where it is computed.
func (s *Stage) CanTakeEpilogue(next *Stage, width int) bool {
	if next.Op != Map || s.Epilogue != nil || !s.Out.isWhole(width) {
		return false
	}
	isMisplaced := func(u Use) bool { return u.Value == s.Out.Value && !u.isWhole(width) }
	return next.Out.Count() == width && !slices.ContainsFunc(next.In, isMisplaced)
}

// inputs returns all that the stage reads from memory.
func (s *Stage) inputs() []Use {
	inputs := slices.Clip(s.In)
	if s.Addend != nil {
		inputs = append(inputs, *s.Addend)
	}
	if s.Epilogue != nil {
		isResult := func(u Use) bool { return u.Value == s.Out.Value }
		inputs = append(inputs, slices.DeleteFunc(slices.Clone(s.Epilogue.In), isResult)...)
	}
	return inputs
}

// Reads reports whether the stage loads a value.
func (s *Stage) Reads(value int) bool {
	return slices.ContainsFunc(s.inputs(), func(u Use) bool { return u.Value == value })
}

// String has all that the stage's code depends on.
func (s Stage) String() string {
	return fmt.Sprint(s.Op, s.Formula, s.In, s.Out, s.Combine, math.Float64bits(s.Fill), s.Length, s.Addend, s.Epilogue)
}

// Written returns the value that the stage stores.
func (s *Stage) Written() int {
	if s.Epilogue != nil {
		return s.Epilogue.Out.Value
	}
	return s.Out.Value
}

// IsTotal reports whether all tasks add to the stage's result.
func (s *Stage) IsTotal() bool { return s.Op == Total || s.Op == Outer }

func (s *Sweep) has(op Op) bool {
	return slices.ContainsFunc(s.Stages, func(stage Stage) bool { return stage.Op == op })
}

func (s *Sweep) writes(value int) bool {
	return slices.ContainsFunc(s.Stages, func(stage Stage) bool { return stage.Written() == value })
}

// hasDependencies reports whether a stage reads what another has written.
func (s *Sweep) hasDependencies() bool {
	return slices.ContainsFunc(s.Stages, func(stage Stage) bool {
		return slices.ContainsFunc(stage.inputs(), func(u Use) bool { return s.writes(u.Value) })
	})
}
