package schedule

import (
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
)

// A layer is a sweep that folds edges into rows, and then a sweep over those rows.
// If the two follow each other, a target may take a few rows at a time through both.

// moveFoldsToReaders moves each step that folds to just before its first reader, where the two may be a layer.
func moveFoldsToReaders(order []*Step) {
	for j, reader := range order {
		for i := j - 1; i >= 0; i-- {
			folds := order[i]
			if !mayBeLayer(folds, reader) || !reader.Needs(folds) {
				continue
			}
			if !slices.ContainsFunc(order[i+1:j], func(between *Step) bool { return between.Needs(folds) }) {
				copy(order[i:], order[i+1:j])
				order[j-1] = folds
				break
			}
		}
	}
}

func mayBeLayer(folds, reader *Step) bool {
	changes := reader.First().DependsOn
	if folds.Group == nil || reader.Group != nil || !changes.IsEachRun() || folds.First().DependsOn != changes {
		return false
	}
	return !slices.ContainsFunc(reader.Stored, func(n *tensor.Node) bool { return !IsRowwise(n) })
}

// Links returns the folds that one step hands to the next, if the two are a layer.
// Only the second step may read them, and only row by row.
func (s *Schedule) Links(folds, reader *Step) (links []*tensor.Node) {
	if s.costs.Kernel != nil || !mayBeLayer(folds, reader) || !folds.Group.Rows().Equal(reader.Rows()) {
		return nil
	}
	for _, r := range reader.Reads {
		if r.IsComputed || !slices.Contains(folds.Stored, r.Node) {
			continue
		}
		isThirdReader := func(other *Step) bool {
			return other != folds && other != reader && slices.Contains(other.Loads(), r.Node)
		}
		isInOrder := r.Node.Op == tensor.OpFold && r.ByRow && r.Entries == nil
		if !isInOrder || slices.Contains(s.wanted, r.Node) || slices.ContainsFunc(s.Steps, isThirdReader) {
			return nil
		}
		links = append(links, r.Node)
	}
	return links
}
