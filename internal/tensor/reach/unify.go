package reach

import (
	"errors"
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
)

// Unify gives inputs with the same rows the same symbol. PyTorch does so only if it has compared their lengths.
// It adds inputs of the same names to the builder, rebuilds its checks, and returns the new arguments and outputs.
func Unify(arguments, outputs []*tensor.Node) (_, _ []*tensor.Node) {
	b := outputs[0].Builder
	for {
		renamed := findAlike(b, outputs)
		if len(renamed) == 0 {
			return arguments, outputs
		}

		s := b.Substitute(func(n *tensor.Node) *tensor.Node { return renamed[n] })
		checks := b.Checks
		b.Checks = nil
		for _, check := range checks {
			s.Node(check.Args[0]).Check(check.Complaint)
		}
		arguments = tensor.Each(arguments, s.Node)
		outputs = tensor.Each(outputs, s.Node)
	}
}

// findAlike returns the replacement of each symbol that an analysis finds to be another's alias.
// No symbol is both replaced and a replacement, and the length of an edge list is never replaced.
func findAlike(b *tensor.Builder, outputs []*tensor.Node) map[*tensor.Node]*tensor.Node {
	a := New(b)
	renamed := map[*tensor.Node]*tensor.Node{}
	isKept := map[*tensor.Node]bool{}
	for _, n := range tensor.Needed(outputs, Operands) {
		alike, areAlike := errors.AsType[Alike](a.Of(n).Err)
		if !areAlike || isKept[alike.Other] || renamed[alike.Other] != nil || renamed[alike.Symbol] != nil {
			continue
		}
		if !slices.ContainsFunc(b.Inputs, alike.countsEdgesOf) {
			renamed[alike.Other] = alike.Symbol
			isKept[alike.Symbol] = true
		}
	}
	return renamed
}

// countsEdgesOf reports whether the symbol that is to be replaced is the length of an edge list.
func (a Alike) countsEdgesOf(in *tensor.Node) bool {
	return in.IsEdgeList() && atomOf(in.Dims[1]) == a.Other
}
