package fuse

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// policy says which nodes are stored. A sweep computes the others wherever it needs them.
type policy struct {
	builder *tensor.Builder
	target  Target
	uses    map[*tensor.Node]int
	// isKept marks those that change less often than one of their readers.
	isKept map[*tensor.Node]bool
	// isConfined marks those that turned out to be read by their own sweep alone.
	isConfined map[*tensor.Node]bool
	// countsEdges holds sizes, by their text.
	countsEdges map[string]bool
	lists       map[string]*tensor.Node
}

func bases(n *tensor.Node) []*tensor.Node {
	return tensor.Each(n.Args, func(arg *tensor.Node) *tensor.Node { return arg.View.Base })
}

func newPolicy(b *tensor.Builder, wanted []*tensor.Node, target Target) *policy {
	p := &policy{
		builder: b, target: target, uses: map[*tensor.Node]int{}, countsEdges: map[string]bool{},
		isKept: map[*tensor.Node]bool{}, isConfined: map[*tensor.Node]bool{}, lists: map[string]*tensor.Node{},
	}
	nodes := tensor.Needed(wanted, bases)
	for _, n := range wanted {
		p.uses[n]++
	}
	for _, n := range nodes {
		for _, base := range bases(n) {
			p.uses[base]++
			p.isKept[base] = p.isKept[base] || base.DependsOn != n.DependsOn
		}
		if n.Op == tensor.OpFold {
			p.countsEdges[n.Index().Length().String()] = true
		}
	}
	// What is folded is edges, unless whole rows are folded into it too, as with nodes that are pooled.
	for _, n := range nodes {
		if n.Op == tensor.OpFold && isWide(n) {
			delete(p.countsEdges, n.Rows().String())
		}
	}
	return p
}

func isWide(n *tensor.Node) bool { return !tensor.Count(n.Inner()).IsOne() }

// isMessage reports whether a node has several numbers for each edge, which are too many to store.
func (p *policy) isMessage(n *tensor.Node) bool { return isWide(n) && p.countsEdges[n.Rows().String()] }

// isPlain reports whether a node's step is no sweep.
func isPlain(n *tensor.Node) bool {
	switch n.Op {
	case tensor.OpInput, tensor.OpNumber, tensor.OpConvert, tensor.OpScan, tensor.OpMask, tensor.OpGuard:
		return true
	case tensor.OpConcat:
		return n.IsInteger() || n.Axis == 0
	}
	return n.IsInteger()
}

// isRowwise reports whether a sweep gets each row of a node from the row of the same number.
func isRowwise(n *tensor.Node) bool {
	switch n.Op {
	case tensor.OpFold, tensor.OpOuter:
		return false
	case tensor.OpReduce:
		return !n.IsInteger() && n.Axis > 0
	case tensor.OpCopy:
		return !n.IsInteger() && tensor.Lead(n.Dims, n.Args...) == 0
	}
	return !isPlain(n)
}

// isStored is for a sweep that reads the node's rows in order, or else at an index.
func (p *policy) isStored(n *tensor.Node, at tensor.Index) bool {
	switch {
	case !isRowwise(n) || n.IsHalf():
		return true
	case p.isConfined[n]:
		return false
	case p.isMessage(n):
		return p.isScore(n)
	}
	return at.Entries != nil || p.isKept[n] || p.uses[n] > 1 && n.Op != tensor.OpTake
}

// canonical gives all indices with the same entries the same contiguous node.
func (p *policy) canonical(index tensor.Index) tensor.Index {
	packed := index.Entries.Packed()
	key := fmt.Sprint(packed.View.Base.ID, packed.View.Offset, packed.Dims)
	if p.lists[key] == nil {
		p.lists[key] = packed
	}
	return tensor.Index{Entries: p.lists[key], Wraps: index.Wraps}
}

// origin names the arguments that an index comes from.
func (p *policy) origin(entries *tensor.Node) (names string) {
	for i, in := range p.builder.Inputs {
		if !in.IsInteger() || in.IsSymbol() || entries.DependsOn&flow.ChangeOf(i) == 0 {
			continue
		}
		if names != "" {
			names += " and "
		}
		names += in.Name
	}
	return names
}
