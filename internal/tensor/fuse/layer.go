package fuse

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// A layer is a sweep that folds edges into rows, and then one over those rows. The executor can take a few rows through both.

// pairUp moves each step that folds to just before its first reader, where the two may be a layer.
func pairUp(order []*step) []*step {
	for j, reader := range order {
		if !isOverRows(reader) {
			continue
		}
		for i := j - 1; i >= 0; i-- {
			folds := order[i]
			if folds.group == nil || folds.nodes[0].DependsOn != flow.Always || !reader.needs(folds) {
				continue
			}
			if !slices.ContainsFunc(order[i+1:j], func(s *step) bool { return s.needs(folds) }) {
				copy(order[i:], order[i+1:j])
				order[j-1] = folds
				break
			}
		}
	}
	return order
}

func isOverRows(s *step) bool {
	return s.group == nil && s.nodes[0].DependsOn == flow.Always && !slices.ContainsFunc(s.nodes, func(n *tensor.Node) bool { return !isRowwise(n) })
}

func (s *step) needs(other *step) bool {
	return slices.ContainsFunc(s.reads, func(r read) bool { return !r.computed && slices.Contains(other.nodes, r.node) })
}

// link marks the layers among the assembled steps.
func (a *assembler) link(steps []*step) {
	readers := map[*tensor.Node][]*step{}
	for _, s := range steps {
		for _, r := range s.reads {
			readers[r.node] = append(readers[r.node], s)
		}
	}
	for i := 1; i < len(steps); i++ {
		folds, rows := steps[i-1], steps[i]
		if folds.group == nil || folds.nodes[0].DependsOn != flow.Always || !isOverRows(rows) ||
			!folds.group.Rows().Equal(rows.nodes[0].Rows()) || !canChain(a.Steps[i-1].Sweep) || !canChain(a.Steps[i].Sweep) {
			continue
		}
		var links []int
		for _, r := range rows.reads {
			if r.computed || !slices.Contains(folds.nodes, r.node) {
				continue
			}
			array := a.arrays[r.node]
			isOwn := r.node.Op == tensor.OpFold && r.byRow && r.entries == nil && !slices.Contains(a.Outputs, array) &&
				!slices.ContainsFunc(readers[r.node], func(s *step) bool { return s != folds && s != rows })
			if !isOwn || countValues(a.Steps[i-1].Sweep, array) != 1 || countValues(a.Steps[i].Sweep, array) != 1 {
				links = nil
				break
			}
			links = append(links, array)
		}
		a.Steps[i-1].Sweep.Links = links
	}
}

// canChain reports whether a sweep's result is the same for any tasks, and whether it can do without the usual ones.
func canChain(s *flow.Sweep) bool {
	return !slices.ContainsFunc(s.Values, func(v flow.Value) bool { return v.Place == flow.Table }) &&
		!slices.ContainsFunc(s.Stages, func(stage flow.Stage) bool { return s.Values[stage.Out.Value].Place == flow.Shared })
}

func countValues(s *flow.Sweep, array int) (count int) {
	for _, v := range s.Values {
		if v.Place != flow.Scratch && v.Array == array {
			count++
		}
	}
	return count
}
