package schedule

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/formula"
)

// This file joins the sweeps of a kernel: a program that passes messages once, on a graph whose ends are known.
//
//  1. A sweep by destination does all that it can, and stores the scalars that the next sweep reads.
//     It adds the gradients of tables to copies of them, as it does those of shared operands.
//  2. A sweep by source folds the sources' gradients, and computes any vectors again.
//     If that would gather too much, the first sweep sends the terms to the sources instead.
//
// If the destinations get nothing, or only sums of outputs on the edges, the sweep by source does the other work too.

// Kernel describes such a program.
type Kernel struct {
	formula.Graph
	// ReadBack lists outputs on the edges that later sweeps load, where they would otherwise compute them again.
	ReadBack []*tensor.Node
	// WritesBySource has the sweep by source write those outputs, for a sweep by destination to read back.
	WritesBySource bool
}

func (k *Kernel) isOnEdges(n *tensor.Node) bool { return n.Rank() > 0 && n.Rows().Equal(k.Edges()) }

// IsFoldBySource reports whether a node folds the edges into their sources.
func (k *Kernel) IsFoldBySource(n *tensor.Node) bool {
	return n.Op == tensor.OpFold && n.Index() == k.Src
}

// IsFoldIntoTable reports whether a node adds the edges up by an index that leads to neither of their ends.
func (k *Kernel) IsFoldIntoTable(n *tensor.Node) bool {
	return n.Op == tensor.OpFold && n.Function == flow.Add && k.isOnEdges(n.Args[0]) &&
		n.Index() != k.Src && n.Index() != k.Dst
}

// keepsScalar reports whether a node is a number for each edge and head that is stored for the sake of a reader.
func (k *Kernel) keepsScalar(n, reader *tensor.Node) bool {
	if !k.isOnEdges(n) || !k.IsScalar(n) || n.Op == tensor.OpTake {
		return false
	}
	if IsRowwise(reader) {
		return !k.IsScalar(reader)
	}
	return n.Op != tensor.OpMap
}

func (j joiner) joinKernel(nodes []*tensor.Node) {
	k := j.costs.Kernel
	var byDst, bySrc []*tensor.Node
	for _, n := range nodes {
		switch step := j.stepOf[n]; {
		case !step.IsSweep() || !step.Rows().Equal(k.Edges()):
		case k.IsFoldBySource(n), k.WritesBySource && IsRowwise(n):
			bySrc = j.joinAny(bySrc, n)
		default:
			byDst = j.joinAny(byDst, n)
		}
	}
	for _, first := range byDst {
		step := j.stepOf[first]
		for _, second := range bySrc {
			j.send(step, j.stepOf[second])
		}
		if step.Group == nil && len(bySrc) > 0 && !slices.ContainsFunc(step.Stored, IsRowwise) {
			j.join(j.stepOf[bySrc[0]], step) // Totals can go in any order, and so need no gathers of their own.
			step = j.stepOf[first]
		}
		if step.Group == nil && j.gainsByOrder(step) {
			step.Group = j.takeByDst(step)
		}
	}
}

// joinAny joins a node's step with the first of some others that it fits. It returns a node of each step.
func (j joiner) joinAny(others []*tensor.Node, n *tensor.Node) []*tensor.Node {
	for _, other := range others {
		j.join(j.stepOf[other], j.stepOf[n])
		if j.stepOf[other] == j.stepOf[n] {
			return others
		}
	}
	return append(others, n)
}

// takeByDst returns a node that the step gathers from the destinations, or nil.
func (j joiner) takeByDst(s *Step) *tensor.Node {
	for _, r := range s.Reads {
		if r.IsComputed && r.Node.Op == tensor.OpTake && r.Node.Index() == j.costs.Kernel.Dst {
			return r.Node
		}
	}
	return nil
}

// gainsByOrder reports whether a sweep that folds nothing should still go by destination.
// Small results are cheaper to scatter than the destinations' rows are to gather.
func (j joiner) gainsByOrder(s *Step) bool {
	readsRanks := slices.ContainsFunc(s.Reads, func(r Read) bool { return r.Node.Op == tensor.OpRank })
	writesRows := slices.ContainsFunc(s.Stored, func(n *tensor.Node) bool { return IsRowwise(n) && j.IsMessage(n) })
	return readsRanks || !writesRows
}

// send merges a sweep by source into one by destination, if that pays.
func (j joiner) send(byDst, bySrc *Step) {
	isBySource := bySrc.Group != nil && j.costs.Kernel.IsFoldBySource(bySrc.Group)
	runTogether := byDst.First().DependsOn == bySrc.First().DependsOn
	if !isBySource || !runTogether || j.staysAlone(bySrc) || !j.sendingPays(byDst, bySrc) {
		return
	}
	if j.waits(byDst, bySrc) || j.waits(bySrc, byDst) {
		return
	}
	if byDst.Group == nil {
		byDst.Group = j.takeByDst(bySrc)
	}
	if byDst.Group != nil {
		j.merge(byDst, bySrc)
	}
}

// sendingPays weighs a sweep by source against adding to the sources' rows from the sweep by destination.
func (j joiner) sendingPays(byDst, bySrc *Step) bool {
	const sentRow, sentPoint, margin = 2.5, 1, 0.5
	k := j.costs.Kernel
	// A sweep that sends moves on to another copy of its totals with each task, and its tasks take turns at those.
	isTotal := func(n *tensor.Node) bool { return !IsRowwise(n) && (n.Op != tensor.OpFold || k.IsFoldIntoTable(n)) }
	if slices.ContainsFunc(byDst.Stored, isTotal) || k.ReadBack != nil {
		return false
	}
	sending := margin
	for _, fold := range bySrc.Stored {
		if width, _ := tensor.Count(fold.Inner()).Over(k.Heads); width.IsOpen() {
			sending += sentRow
		} else {
			sending += sentPoint
		}
	}
	var gathering float64
	for i, r := range bySrc.Reads {
		if r.ByRow && !slices.Contains(bySrc.Reads[:i], r) {
			gathering += j.costBySource(r, byDst)
		}
	}
	return gathering > sending
}

// costBySource is what a read costs a sweep by source, and not the other sweep. The unit is gathering a node's row.
func (j joiner) costBySource(r Read, byDst *Step) float64 {
	const edgeRow, scalar, product, instructionsOfRow = 1.5, 0.5, 4, 48
	k := j.costs.Kernel
	isTwice := r.IsComputed && slices.Contains(byDst.Reads, r)
	switch {
	case isTwice && r.Node.Op == tensor.OpProduct:
		return product
	case isTwice && r.Node.Op == tensor.OpMap:
		return float64(r.Node.Formula.Cost()) / instructionsOfRow
	case r.IsComputed || r.Entries != nil && r.Entries != j.Canonical(k.Dst).Entries:
		return 0
	case k.IsScalar(r.Node):
		return scalar
	case r.Entries == nil:
		return edgeRow
	}
	return 1
}
