// Package program describes a computation on a graph as stages over values.
//
// An [Operation] adds its stages to a [Program], one to a sweep. [Program.Optimise]
// then drops those that are not needed, fuses neighbours, and lets values share
// memory. Package exec runs the result.
package program

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/half"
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
	// Home, if set, is an earlier value whose memory this one takes over.
	Home *Value
}

// Kind says where a value lives.
type Kind uint8

// Edges come in the caller's order in an argument, and in that of their destinations in a temporary.
const (
	// Argument is an array of the caller's.
	Argument Kind = iota
	// Temporary goes from one sweep to a later one.
	Temporary
	// Scratch is a temporary within one sweep. Only a task's rows of it exist, in the cache.
	Scratch
	// State goes from the forward program to the derivatives.
	State
	// Parameter is one number that all rows share.
	Parameter
	// InverseDegree is one over the edges of a row of the result, and Rank an edge's place among them.
	InverseDegree
	Rank
	// Counting has one row, which holds 0, 1, 2, ...
	Counting
)

// Memory returns the value that owns the memory in which v lies.
func (v *Value) Memory() *Value {
	if v.Home != nil {
		return v.Home
	}
	return v
}

// Like returns a value of another name, with the same rows and type.
func (v Value) Like(name string, kind Kind) *Value {
	v.Name, v.Kind = name, kind
	return &v
}

// NewParameter returns one for an operation on the given type of data.
func NewParameter(name string, data dtype.Type) *Value {
	return &Value{Name: name, Kind: Parameter, Type: data.Wide(), Width: 1}
}

// Runs cuts a row into stretches over which each input is contiguous or constant.
type Runs struct {
	Length int
	// Offsets holds the element at which each starts in the output.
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
	// Offsets holds where each run starts. If it is nil, all start at 0.
	Offsets []int
}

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
	// States keep a fold's own. Out may then be nil.
	States [2]*Value

	Mode abi.Mode
	// IsPlain is for a [Program.Joint] sweep. It marks a stage that reads only whole rows of sources, destinations and edges.
	IsPlain bool
	// Fill is for a row without edges, and Rate is the chance of dropping out.
	Fill, Rate float64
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

// Reduce sets how a fold ends. Its fill may be nil.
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

// A Sweep runs its stages on one task's few hundred edges before it goes on to the next.
type Sweep []*Stage

// By returns what the sweep's edges are sorted by.
func (s Sweep) By() abi.Target { return s[0].By }

// Last returns the stage that decides the order of the edges.
func (s Sweep) Last() *Stage { return s[len(s)-1] }

// A Program is sweeps in the order in which they run.
type Program struct {
	Sweeps []Sweep
	// joinStages is set with the first temporary of edges. So a package without any does not carry those passes.
	joinStages func(*Program)
}

// add returns the stage's output.
func (p *Program) add(s Stage) *Value {
	p.Sweeps = append(p.Sweeps, Sweep{&s})
	return s.Out
}

// Signature holds the values that the caller of an operation provides or keeps.
type Signature struct {
	// Changes holds the gradient, or the tangent, of each operand.
	Operands, Changes []*Value
	Parameters        []*Value
	// Result and GradResult are the first of Results and GradResults.
	Results, GradResults []*Value
	Result, GradResult   *Value
	// Report, if set, is a second result: winners or weights.
	Report *Value
	// States holds those that the forward program can save.
	States [2]*Value
}

// NewSignature gives the operands and the result their gradients.
func NewSignature(result *Value, operands ...*Value) Signature {
	s := Signature{Operands: operands, Result: result, GradResult: result.Like("gradOut", Argument)}
	s.Results, s.GradResults = []*Value{s.Result}, []*Value{s.GradResult}
	for _, o := range operands {
		s.Changes = append(s.Changes, o.Like("d_"+o.Name, Argument))
	}
	return s
}

// Arrays implements a part of [Operation].
func (s *Signature) Arrays() *Signature { return s }

// Request says which derivatives a program is for.
type Request struct {
	// Wanted has an entry for each operand.
	Wanted []bool
	// Saved is true if the states are those of the operands, and Adds if the results go on top of the outputs.
	Saved, Adds bool
}

// An Operation adds the stages that compute its result.
type Operation interface {
	Arrays() *Signature
	Forward(*Program)
}

// A Differentiable one also adds those for the gradients of its operands.
type Differentiable interface {
	Gradient(*Program, Request)
}

// A Linearisation also adds those that write to Result its change, for that of one operand.
type Linearisation interface {
	Tangent(p *Program, operand int)
}
