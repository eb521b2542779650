// Package program describes a computation on a graph that is already scheduled: sweeps of stages over values.
//
// An [Operation] adds its sweeps to a [Program], and says which values are scratch and which share memory.
// Nothing here rewrites a program. The tensor compiler schedules models and marked functions, and the built-in
// operations of this package state their few sweeps directly. Package exec runs the result.
package program

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// A Program is sweeps in the order in which they run.
type Program struct{ Sweeps []Sweep }

// Add appends a sweep.
func (p *Program) Add(sweep Sweep) { p.Sweeps = append(p.Sweeps, sweep) }

// A Sweep runs all its stages on one task's few hundred edges before it goes on to the next task.
// A stage may read what earlier stages wrote, even a fold's result.
type Sweep []*Stage

// By returns what the sweep's edges are sorted by.
func (s Sweep) By() abi.Target { return s[0].By }

// Shares reports whether another stage of the sweep reads the stage's value, or writes a part of it.
func (s Sweep) Shares(stage *Stage) bool {
	v := stage.Written()
	return slices.ContainsFunc(s, func(other *Stage) bool {
		return other != stage && (other.Reads(v) || other.Written() == v)
	})
}
