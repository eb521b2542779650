// Package kit is the front end of a user's generated package to package exec: it
// checks plain slices, and keeps a plan for each kind of call. The generator copies
// what that package needs of it, and of the packages that it imports, so all of
// them must compile as Go 1.22.
package kit

import (
	"math"
	"strconv"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/core/program"
)

// Function describes an exported function and its gradient.
type Function struct {
	Name     string
	Describe Describer
	// Helpers and Stages are what its programs run. A binary links them only for the functions that it calls.
	Helpers *abi.Helpers
	Stages  exec.Stages
	// Forms holds the ways in which the operands may broadcast. The first that fits a call runs.
	Forms []Form
}

// A Describer returns the operation for one kind of call.
type Describer func(*Form, Layout) program.Operation

// Form holds a function's arrays. That of a built-in message has its kernels too.
type Form struct {
	Results, Operands []Array

	Reducer         abi.Reducer
	Settings        int
	Forward, Saving []abi.Variant
	Derivatives     [][]abi.Variant
}

// Array has a row for each of its target's.
type Array struct {
	Name   string
	Target abi.Target
	// Axes holds the number of the width of each axis that a row has for each head.
	Axes     []int
	IsAbsent bool
}

// Layout is what a plan depends on, besides its form and its graph.
type Layout struct {
	Type   dtype.Type
	Heads  int
	Widths [mostWidths]int
	// Rows counts the rows of each target. The heads of a target that IsHeadless all read the same numbers.
	Rows       [mostTargets]int
	IsHeadless [mostTargets]bool
	// Fill holds the bits of a float64, if it is set.
	Fill    uint64
	HasFill bool
}

func (l *Layout) fill() *float64 {
	if fill := math.Float64frombits(l.Fill); l.HasFill {
		return &fill
	}
	return nil
}

func (l *Layout) rowWidth(a Array) int {
	width := l.Heads
	if l.IsHeadless[a.Target] {
		width = 1
	}
	for _, axis := range a.Axes {
		width *= l.Widths[axis]
	}
	return width
}

func (l *Layout) value(a Array) *program.Value {
	return &program.Value{Name: a.Name, Axis: a.Target, Type: l.Type, Width: l.rowWidth(a)}
}

func (f *Form) signature(l Layout) program.Signature {
	var operands []*program.Value
	for _, a := range f.Operands {
		if !a.IsAbsent {
			operands = append(operands, l.value(a))
		}
	}
	return program.NewSignature(l.value(f.Results[0]), operands...)
}

// Role names a message's operand i.
func Role(i int) abi.Role { return abi.Role("in" + strconv.Itoa(i)) }

// Message is the Describer of a built-in message, which has a run for each head.
func Message(f *Form, l Layout) program.Operation {
	m := &program.Message{Signature: f.signature(l), Kernels: f, Reducer: f.Reducer, Fill: l.fill()}
	m.Runs = program.Runs{Length: l.Widths[0], Offsets: program.Multiples(l.Heads, m.Result.Width/l.Heads)}
	for i, v := range m.Operands {
		offsets := program.Multiples(l.Heads, v.Width/l.Heads)
		m.Uses = append(m.Uses, program.Use{Role: Role(i), Value: v, Offsets: offsets})
	}
	for range f.Settings {
		m.Parameters = append(m.Parameters, program.NewParameter("setting", l.Type))
		m.Uses = append(m.Uses, program.Use{Role: Role(len(m.Uses)), Value: m.Parameters[len(m.Parameters)-1]})
	}
	m.Complete()
	return m
}

// Computing implements program.Kernels.
func (f *Form) Computing(saves bool) []abi.Variant {
	if saves {
		return f.Saving
	}
	return f.Forward
}

// Deriving implements program.Kernels.
func (f *Form) Deriving(operand int) []abi.Variant { return f.Derivatives[operand] }

// EdgeSoftmax is a Describer.
func EdgeSoftmax(f *Form, l Layout) program.Operation {
	return &program.EdgeSoftmax{Signature: f.signature(l)}
}

// AdditiveAttention is a Describer.
func AdditiveAttention(f *Form, l Layout) program.Operation {
	return program.NewAttention(f.signature(l), false, l.Heads)
}

// DotAttention is a Describer.
func DotAttention(f *Form, l Layout) program.Operation {
	return program.NewAttention(f.signature(l), true, l.Heads)
}
