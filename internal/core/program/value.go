package program

import (
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/index"
)

// A Value has a row for each source, destination or edge.
type Value struct {
	Name  string
	Kind  Kind
	Axis  abi.Target
	Type  dtype.Type
	Width int
	// Mapping, unless it is absent, leads from the axis to one of Rows rows.
	Mapping index.List
	Rows    int
	// Home, if set, is an earlier value whose memory this value takes over.
	Home *Value
	// IsOverwritten marks an argument that even a run which adds to its outputs overwrites.
	IsOverwritten bool
}

// Kind says where a value lives.
type Kind uint8

// Edges come in the caller's order in an argument, and in the order of their destinations in a temporary.
const (
	// Argument is an array of the caller's.
	Argument Kind = iota
	// Temporary is an array of the plan's own, which later sweeps may read.
	Temporary
	// Scratch is a temporary of edges within one sweep. Only a task's rows of it exist, in the cache.
	Scratch
	// State goes from the forward program to the gradients.
	State
	// Parameter is one number that all rows share.
	Parameter
	// InverseDegree is one over the number of edges of a row of the result.
	InverseDegree
	// Rank is an edge's place among the edges of its row of the result.
	Rank
)

// Memory returns the value that owns the memory in which v lies.
func (v *Value) Memory() *Value {
	if v.Home != nil {
		return v.Home
	}
	return v
}

// Like returns a value of another name and kind, with the same rows and type.
func (v Value) Like(name string, kind Kind) *Value {
	v.Name, v.Kind = name, kind
	return &v
}

// NewParameter returns a parameter for an operation on the given type of data.
func NewParameter(name string, data dtype.Type) *Value {
	return &Value{Name: name, Kind: Parameter, Type: data.Wide(), Width: 1}
}
