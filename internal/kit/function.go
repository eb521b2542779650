// Package kit runs the kernels of a user's generated package on plain slices.
// The generator copies what that package needs of it, and of the packages that
// it imports, so all of them must compile as Go 1.22.
package kit

import (
	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
)

// Function describes an exported function: its arrays, and the passes over the edges that fill them.
type Function struct {
	Name string
	// Forms holds the ways in which the operands may broadcast. The first that fits a call runs.
	Forms []Form
	// Store rounds finished rows into an output, and StoreAdd adds them to it.
	Store, StoreAdd *Family
}

// Form lists the function's slices in order, and then the arrays that a call makes for itself.
type Form struct {
	Arrays []Array
	Passes []Pass
}

// Array has a row for each source, destination or edge.
type Array struct {
	Name   string
	Kind   Kind
	Target abi.Target
	Shape  Shape
}

// Kind says where an array comes from.
type Kind uint8

// The kinds up to Gradient are slices of the caller's.
const (
	Input Kind = iota
	Output
	// Gradient is an output that may be nil.
	Gradient
	// Temporary is written by one pass for a later one.
	Temporary
	// InverseDegree is one over a destination's edges, and Rank an edge's place among them.
	InverseDegree
	Rank
	// Parameter is the next of the call's numbers, and Temperature one over the root of its width. They have no rows.
	Parameter
	Temperature
)

// Shape says how long an array's rows are.
type Shape uint8

// A row has heads × width elements, one for each head, one, or none.
const (
	Vector Shape = iota
	Scalar
	Single
	Absent
)

// Pass is one kernel over all edges, which it groups by the rows of its output.
type Pass struct {
	// Variants lists the kernels from the most specialised on.
	Variants []Variant
	// Out holds the arrays of the kernel's one or two states.
	Out  []int
	Mode abi.Mode
	// Fill is for a row without edges. The option replaces it in the function's own result.
	Fill float64
	// Shortcut, if set, takes this pass's place when the gradient that it reads has been written, unrounded.
	Shortcut *Pass
	// Flat makes the heads the columns of one run.
	Flat bool
}

// Variant is a kernel with the array for each of its inputs.
type Variant struct {
	In     []int
	Family Family
}

// Family holds a kernel for each type of data and index that was generated.
type Family [dtype.NumFloats][dtype.NumIndices]*Kernel

// Kernel is a body with its vector code, which is nil in a build without assembly.
type Kernel struct {
	Body   abi.Kernel
	Vector abi.Func
}
