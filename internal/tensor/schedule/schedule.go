// Package schedule decides which nodes of a program are stored, and which of them share a sweep.
//
// A sweep is one pass over some rows, such as the edges. It computes all that it does not store as it goes, for a few
// rows at a time. A schedule is the same for any graph and any cache, and names no loop: package lower adds those.
package schedule

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/tensor"
)

// Schedule is a program's steps, in an order in which they can run.
type Schedule struct {
	Steps []*Step

	wanted []*tensor.Node
	*storage
}

// Step is a sweep, or else one operation that [IsPlain].
type Step struct {
	// Stored lists the nodes that the step writes to memory, each after those that it needs.
	Stored []*tensor.Node
	// Group is a fold by whose index the sweep sorts its rows. It is nil if the rows come in their own order.
	// In a kernel, it may be a take, and other folds of the sweep may have other indices.
	Group *tensor.Node
	// Reads lists all other nodes that the step uses.
	Reads []Read
}

// Read is a step's use of a node that is no view.
type Read struct {
	Node *tensor.Node
	// IsComputed is true if the step computes the node's rows for itself, and false if it loads them.
	IsComputed bool
	// ByRow is true if each row of the sweep needs one row of the node.
	// That is the row of the same number, or else the row that Entries names.
	ByRow   bool
	Entries *tensor.Node
}

// Costs says where a target weighs memory against arithmetic differently from a CPU, whose Costs are zero.
type Costs struct {
	// IsolatesMatrixGradients gives a sweep of its own to the gradient of a matrix that multiplies the rows of nodes.
	IsolatesMatrixGradients bool
	// Kernel is set for a program that passes messages once. Its sweeps may add to rows that they are not sorted by.
	Kernel *Kernel
}

// New schedules the nodes, which must be no views. It reports a program that is too large through [tensor.Fail].
func New(wanted []*tensor.Node, costs Costs) *Schedule {
	s := &Schedule{wanted: wanted, storage: newStorage(wanted, costs)}
	j := joiner{storage: s.storage, stepOf: map[*tensor.Node]*Step{}}
	s.Steps = j.steps(wanted)
	if costs.Kernel == nil {
		s.saveScores()
	}
	moveFoldsToReaders(s.Steps)
	return s
}

// Alone returns a step that stores one node, for a node that lowering needs and the program does not have.
func (s *Schedule) Alone(n *tensor.Node) *Step { return s.newStep(n) }

// Stores reports whether any step writes the node to memory.
func (s *Schedule) Stores(n *tensor.Node) bool {
	return slices.ContainsFunc(s.Steps, func(step *Step) bool { return slices.Contains(step.Stored, n) })
}

// StoredMessages lists the stored nodes that have several numbers for each edge, but for saved scores.
func (s *Schedule) StoredMessages() (messages []*tensor.Node) {
	for _, step := range s.Steps {
		for _, n := range step.Stored {
			if !n.IsInteger() && s.IsMessage(n) && !s.isSaved[n] {
				messages = append(messages, n)
			}
		}
	}
	return messages
}

// First returns the first node that the step stores. All of its nodes run on the same changes.
func (s *Step) First() *tensor.Node { return s.Stored[0] }

// IsSweep reports whether the step goes over rows.
func (s *Step) IsSweep() bool { return !IsPlain(s.First()) }

// Rows returns the number of rows that a sweep goes over.
func (s *Step) Rows() tensor.Size {
	switch n := s.First(); {
	case IsRowwise(n):
		return n.Rows()
	case n.Op == tensor.OpCopy:
		return n.Dims[n.LeadOfCopy()]
	default:
		return n.Args[0].Rows()
	}
}

// Type returns the type that a sweep computes in.
func (s *Step) Type() dtype.Type { return s.First().Storage.Wide() }

// Computes reports whether the sweep computes a node for itself, in the order of its rows or at an index.
func (s *Step) Computes(n *tensor.Node, at tensor.Index) bool {
	return slices.Contains(s.Reads, Read{Node: n, IsComputed: true, ByRow: true, Entries: at.Entries})
}

// Loads lists the stored nodes that the step reads, perhaps twice.
func (s *Step) Loads() (nodes []*tensor.Node) {
	for _, r := range s.Reads {
		if !r.IsComputed {
			nodes = append(nodes, r.Node)
		}
	}
	return nodes
}

// Needs reports whether the step reads what another stores.
func (s *Step) Needs(other *Step) bool {
	return slices.ContainsFunc(s.Reads, func(r Read) bool {
		return !r.IsComputed && slices.Contains(other.Stored, r.Node)
	})
}
