// Package cut turns a program for a whole graph into steps that each run on one partition of its nodes.
//
// A partition folds the edges between its own nodes by itself. The others come in tiles: a tile has edges between two
// partitions, and lies with one of them. Its near nodes are that one's, and its far nodes the other's. A tile needs
// the rows of its far nodes, and what it folds into them is a partial result for their owner. Either takes a step.
//
// Only values on nodes are stored or sent. One on edges is computed again by each pass that needs it.
package cut

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
)

// Placement says where some edges lie.
type Placement uint8

// Pulled edges lie with their destinations, and Pushed ones with their sources. Own edges have both in one partition.
const (
	Pulled Placement = iota
	Pushed
	Own
)

// Plan is the same for all partitions. Its first step has the inputs, and the edges that leave each partition.
type Plan struct {
	NodeInputs, EdgeInputs []*Value
	Output                 *Value
	Steps                  []*Step
	// Pushes is false if all edges between partitions must be pulled.
	Pushes bool
	// FarBytes is what all steps together send for each far node of a tile.
	FarBytes [Own]int
}

// Value has a row for each node or edge, or else is shared and has only one.
type Value struct {
	// Name is an input's.
	Name string
	// Type is f32, f64 or int64.
	Type     dtype.Type
	IsShared bool
	// Width counts the elements of a row, and Bytes is their size.
	Width, Bytes int
	// Function joins the partial results of a fold.
	Function flow.Function
}

// Step is what a partition does between two shuffles.
type Step struct {
	// Carried holds the values that come from the partition's earlier steps, and Carries those for each later one.
	Carried []*Value
	Carries map[int][]*Value
	// Far holds the values whose rows the step before sends for each tile.
	Far [Own][]*Value
	// Spills holds the folds that the next step finishes. All partitions get a shared fold.
	Spills []*Value
	Passes []*Pass
}

// Pass goes once over the edges. The last one of a step has no tiles.
type Pass struct {
	// Finished holds the folds that are complete when it starts.
	Finished []*Value
	// Local runs first, on the partition's nodes and its own edges. Each program may be nil.
	Local *Program
	Tiles [Own]*Program
}

// Program is a compiled part of a pass.
type Program struct {
	*lower.Compiled
	// Takes has an entry for each input that is no symbol, and Gives one for each output.
	Takes []Input
	Gives []Output
}

// Role says which rows an array has.
type Role uint8

// In a local program all nodes are Near. A tile's edge list numbers its sources from 0, and then its destinations.
const (
	Near Role = iota
	Far
	Shared
	OnEdges
	EdgeList
	Weight
)

// Input is an array of the shape [rows, width], an edge list, or a weight in its own shape.
type Input struct {
	Number int
	Role   Role
	// Value is nil for an array of no width, which only counts its rows.
	Value  *Value
	Weight *tensor.Node
}

// Output is an array of the shape [rows, width].
type Output struct {
	Role  Role
	Value *Value
	// IsPartial is true of a part of a fold.
	IsPartial bool
}

// Has reports whether the program takes an array with the role. A nil program takes none.
func (p *Program) Has(role Role) bool {
	if p == nil {
		return false
	}
	for _, in := range p.Takes {
		if in.Role == role && (in.Value != nil || role == EdgeList) {
			return true
		}
	}
	return false
}

// Sent returns the folds that the program has a part of for the far nodes.
func (p *Program) Sent() (values []*Value) {
	if p == nil {
		return nil
	}
	for _, out := range p.Gives {
		if out.Role == Far {
			values = append(values, out.Value)
		}
	}
	return values
}

// HasTiles reports whether the step goes over the edges of a placement.
func (s *Step) HasTiles(at Placement) bool {
	for _, pass := range s.Passes {
		if at == Own && pass.Local.Has(EdgeList) || at != Own && pass.Tiles[at] != nil {
			return true
		}
	}
	return false
}

// Sends reports whether the step's tiles of a placement fold into their far nodes.
func (s *Step) Sends(at Placement) bool {
	for _, pass := range s.Passes {
		if pass.Tiles[at].Sent() != nil {
			return true
		}
	}
	return false
}
