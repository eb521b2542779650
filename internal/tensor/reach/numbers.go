package reach

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// Numbers describes integers that name rows. They change with the numbering, so they may look rows up, be folded by,
// and be compared for equality, but are no data.
type Numbers struct {
	// Of is the rows that they name. It is nil for the ends of edges, whose kinds are in [Analysis.Lists].
	Of *Rows
	// Ends says which row each names, seen from the row that it is in. It is empty for the first or last of a group.
	Ends Ends
	// Scale multiplies them. Less than it may have been added, to name a place within the row.
	Scale int

	// pair has the ends of each row of an edge list.
	pair [2]Ends
}

const byNumber = "computes with the numbers of nodes or edges, so answers depend on how the whole graph is numbered"

// name makes sure that the numbers are of the given rows, which tells the kinds of their ends.
func (a *Analysis) name(n *tensor.Node, numbers *Numbers, rows *Rows) {
	const differ = "uses the same numbers for different nodes or edges"
	if numbers.Of != nil && numbers.Of != rows {
		refuse(n, differ)
	}
	for _, end := range numbers.Ends.OfLists() {
		kind := &a.Lists[end.List].Kinds[end.Side]
		if rows.Place != Nodes || rows.Symbol == nil {
			refuse(n, differ)
		}
		if *kind != nil && *kind != rows.Symbol {
			refuseAlike(n, a.Atom(*kind), rows, differ)
		}
		*kind = rows.Symbol
	}
}

// numbers returns the row numbers in the result of an operation that works on each row by itself.
func (a *Analysis) numbers(n *tensor.Node) *Numbers {
	var named []*Numbers
	for _, arg := range Operands(n) {
		if numbers := a.Of(arg).Numbers; numbers != nil {
			named = append(named, numbers)
		}
	}

	switch {
	case named == nil:
		return nil
	case n.Op == tensor.OpCompute:
		return a.computed(n, a.Of(n.Args[0]).Numbers, a.Of(n.Args[1]).Numbers)
	case n.Op == tensor.OpConcat && len(named) == len(n.Args):
		return a.joined(n, named)
	case n.Op == tensor.OpSlice && named[0].pair[0] != nil:
		row, _ := n.Start.Constant()
		return &Numbers{Of: named[0].Of, Ends: named[0].pair[row%2], Scale: named[0].Scale}
	case n.Op == tensor.OpBroadcast:
		return &Numbers{Of: named[0].Of, Ends: named[0].Ends, Scale: named[0].Scale}
	case n.Op == tensor.OpConvert && n.Type == dtype.I32: // It holds the number of any row.
	case n.Op != tensor.OpCopy && !n.Op.IsView():
		refuse(n, byNumber)
	}
	return named[0]
}

func (a *Analysis) computed(n *tensor.Node, x, y *Numbers) *Numbers {
	other := n.Args[1]
	if x == nil && (n.Function == flow.Add || n.Function == flow.Mul) {
		x = y
		y = nil
		other = n.Args[0]
	}
	if x == nil || y != nil {
		if x == nil || n.Function != flow.Equal || x.Scale != y.Scale || x.Of != nil && y.Of != nil && x.Of != y.Of {
			refuse(n, byNumber)
		}
		return nil
	}

	const mostScale = 1 << 30
	value, _ := other.Constant()
	constant := int(min(value, mostScale))
	scaled := *x
	switch divides := constant > 0 && x.Scale%constant == 0; {
	case n.Function == flow.Add && x.Scale > 1 && a.Of(other).Whole == nil && constant < x.Scale:
	case n.Function == flow.Mul && constant > 0 && constant < mostScale/x.Scale:
		scaled.Scale *= constant
	case n.Function == flow.Quotient && divides:
		scaled.Scale /= constant
	case n.Function == flow.Remainder && divides:
		return nil
	default:
		refuse(n, byNumber)
	}
	return &scaled
}

func (a *Analysis) joined(n *tensor.Node, parts []*Numbers) *Numbers {
	all := &Numbers{Scale: parts[0].Scale}
	for _, part := range parts {
		if part.Scale != all.Scale || len(part.Ends) == 0 {
			refuse(n, byNumber)
		}
		all.Ends = all.Ends.union(part.Ends)
		if part.Of != nil {
			all.Of = part.Of
		}
	}
	for i := 0; i < len(parts) && all.Of != nil; i++ {
		a.name(n, parts[i], all.Of)
	}
	if n.IsEdgeList() && n.Axis == 0 && len(parts) == 2 {
		all.pair = [2]Ends{parts[0].Ends, parts[1].Ends}
	}
	return all
}
