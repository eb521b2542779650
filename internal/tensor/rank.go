package tensor

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
)

// Ranks has each entry's place among the entries that name the same one of so many rows.
//
// A fold by flow.ArgMax or flow.ArgMin has the rank of each winner, which is the first of equal rows. Ranks lie in
// the lanes of a formula's floats, so they have such a type. A formula may only compare them for equality.
func (i Index) Ranks(rows Size, floats dtype.Type) *Node {
	i.check()
	ranks := Node{Op: OpRank, Types: TypesOf(floats), Size: rows, Wraps: i.Wraps}
	ranks.Dims = i.Entries.Dims
	ranks.Args = []*Node{i.Entries}
	return i.Entries.add(ranks)
}

// HoldsRanks reports whether a node's elements come from [Index.Ranks], or are the winners of a fold.
func (n *Node) HoldsRanks() bool {
	switch base := n.View.Base; base.Op {
	case OpRank:
		return true
	case OpFold:
		return base.Function == flow.ArgMax || base.Function == flow.ArgMin
	case OpTake:
		return base.Args[0].HoldsRanks()
	default:
		return false
	}
}
