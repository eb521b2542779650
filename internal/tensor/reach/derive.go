package reach

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file has the rule for each operation.

const (
	mixes  = "mixes the rows of nodes or edges that no edge joins, so each answer depends on the whole graph"
	noRows = "has a length that counts neither nodes nor edges, so each answer may depend on the whole graph"
	byData = "picks nodes or edges by numbers that are in no edge list, so each answer may depend on the whole graph"
)

func refuse(n *tensor.Node, does string) { tensor.Fail("%w", Refusal(n, does)) }

func (a *Analysis) derive(n *tensor.Node) Value {
	for _, arg := range Operands(n) {
		if err := a.Of(arg).Err; err != nil {
			return a.estimate(n, err)
		}
	}
	v, err := a.try(n)
	if err != nil {
		return a.estimate(n, err)
	}
	return v
}

func (a *Analysis) try(n *tensor.Node) (v Value, err error) {
	defer tensor.Catch(&err)
	axis := OpenAxis(n)
	if axis >= 0 && slices.ContainsFunc(n.Dims[axis+1:], tensor.Size.IsOpen) {
		refuse(n, "has a tensor with two axes of varying length, so each answer may depend on the whole graph")
	}

	v = a.rule(n)
	switch {
	case v.Rows == nil:
	case axis < 0:
		refuse(n, mixes)
	case v.Rows.Places(n.Dims[axis]) == 0:
		other, places := a.along(n.Dims[axis])
		if places != 1 {
			refuse(n, mixes)
		}
		refuseAlike(n, v.Rows, other, mixes)
	}
	return v, nil
}

func (a *Analysis) rule(n *tensor.Node) Value {
	isAcross := len(n.Args) > 0 && OpenAxis(n.Args[0]) == n.Axis
	switch {
	case n.Op == tensor.OpLength && n.Size.IsOpen(), n.IsSymbol():
		return Value{Whole: n}
	case n.Op == tensor.OpInput:
		return a.input(n)
	case n.Op == tensor.OpIota && n.Rows().IsOpen():
		rows, places := a.rowsOf(n, n.Rows())
		v := a.existence(rows)
		v.Numbers = &Numbers{Of: rows, Ends: Ends{self}, Scale: places}
		return v
	case n.Op == tensor.OpNonzero:
		return a.nonzero(n)
	case n.Op == tensor.OpTake && OpenAxis(n) <= 0:
		return a.take(n, n.Args[0], n.Args[1])
	case n.Op == tensor.OpFold && (n.Rows().IsOpen() || n.Args[0].Rows().IsOpen()):
		return a.fold(n)
	case n.Op == tensor.OpProduct && len(n.Args) == 3 && n.Args[1].Rows().IsOpen():
		return a.together(n, a.Of(n.Args[0]), a.take(n, n.Args[1], n.Args[2]))
	case n.Op == tensor.OpReduce && isAcross, n.Op == tensor.OpOuter && n.Args[0].Rows().IsOpen():
		return a.whole(n)
	case n.Op == tensor.OpConcat && n.Dims[n.Axis].IsOpen():
		return a.concat(n)
	case (n.Op == tensor.OpSort || n.Op == tensor.OpScan) && isAcross:
		refuse(n, "sorts or runs through all nodes or edges, so each answer depends on the whole graph")
	case n.Op == tensor.OpSlice && a.Of(n.Args[0]).Rows != nil && isAcross,
		n.Op == tensor.OpSlice && n.Start.IsOpen(),
		n.Op == tensor.OpReshape && !keepsRows(n):
		refuse(n, mixes)
	}
	v := a.together(n, a.operands(n)...)
	v.Numbers = a.numbers(n)
	return v
}

// keepsRows reports whether as many elements come before the open axis of a reshape as before its operand's.
func keepsRows(n *tensor.Node) bool {
	before := func(n *tensor.Node) tensor.Size { return tensor.Count(n.Dims[:max(OpenAxis(n), 0)]) }
	return before(n).Equal(before(n.Args[0]))
}

func (a *Analysis) operands(n *tensor.Node) (values []Value) {
	for _, arg := range Operands(n) {
		values = append(values, a.Of(arg))
	}
	return values
}

// together is a value that has each of its rows from the same row of some others.
func (*Analysis) together(n *tensor.Node, values ...Value) (v Value) {
	for _, other := range values {
		if v.Rows == nil {
			v.Rows = other.Rows
		}
		if other.Rows != nil && other.Rows != v.Rows {
			refuse(n, mixes)
		}
		v.include(other)
	}
	return v
}

func (a *Analysis) rowsOf(n *tensor.Node, length tensor.Size) (rows *Rows, places int) {
	rows, places = a.along(length)
	if rows == nil {
		refuse(n, noRows)
	}
	return rows, places
}

func (a *Analysis) input(n *tensor.Node) (v Value) {
	if axis := OpenAxis(n); axis >= 0 {
		v.Rows, _ = a.rowsOf(n, n.Dims[axis])
	}
	if list := slices.IndexFunc(a.Lists, func(l List) bool { return l.Input == n }); list >= 0 {
		pair := [2]Ends{{End{list, Source}}, {End{list, Destination}}}
		v.Numbers = &Numbers{Ends: pair[0].union(pair[1]), Scale: 1, pair: pair}
	}
	if v.Place() == Nodes {
		v.needs = needs{{self, self}: 0}
	}
	return v
}

func (a *Analysis) nonzero(n *tensor.Node) Value {
	mask := a.Of(n.Args[0])
	if mask.Rows == nil {
		refuse(n, noRows)
	}
	rows, _ := a.rowsOf(n, n.Rows())
	v := a.existence(rows)
	v.Numbers = &Numbers{Of: mask.Rows, Ends: Ends{self}, Scale: mask.Rows.Places(n.Args[0].Rows())}
	return v
}

func (a *Analysis) concat(n *tensor.Node) (v Value) {
	var parts []*Rows
	for _, arg := range n.Args {
		part := a.Of(arg)
		length := arg.Dims[n.Axis]
		if part.Rows == nil {
			rows, _ := a.rowsOf(n, length)
			part = a.together(n, part, a.existence(rows))
		}
		if part.Rows.Places(length) != 1 {
			refuse(n, mixes)
		}
		parts = append(parts, part.Rows)
		v.include(part)
	}
	v.Rows = a.join(parts, n.Dims[n.Axis])
	v.Numbers = a.numbers(n)
	return v
}

// whole is a reduction of all rows.
func (a *Analysis) whole(n *tensor.Node) Value {
	operands := a.operands(n)
	if slices.ContainsFunc(operands, func(v Value) bool { return v.Numbers != nil }) {
		refuse(n, byNumber)
	}
	v := a.together(n, operands...)
	if v.Whole == nil {
		v.Whole = n
	}
	return Value{Whole: v.Whole, needs: v.needs}
}

// target returns the rows that an index names in an axis of the given length.
func (a *Analysis) target(n *tensor.Node, index *Numbers, length tensor.Size) *Rows {
	switch {
	case index == nil || len(index.Ends) == 0:
		refuse(n, byData)
	case !length.IsOpen():
		refuse(n, "has a table with a fixed row for each node; its nodes must be an input with a dynamic axis")
	}
	rows := index.Of
	if rows == nil {
		rows, _ = a.rowsOf(n, length)
	}
	if rows.Places(length) != index.Scale {
		refuse(n, mixes)
	}
	a.name(n, index, rows)
	return rows
}

func (a *Analysis) take(n, from, entries *tensor.Node) Value {
	table, index := a.Of(from), a.Of(entries)
	if !from.Rows().IsOpen() && index.Numbers == nil {
		return a.together(n, index, table)
	}
	if rows := a.target(n, index.Numbers, from.Rows()); table.Rows != nil && table.Rows != rows {
		refuse(n, mixes)
	}

	v := Value{Rows: index.Rows, Whole: table.Whole, needs: table.needs.gathered(index.Numbers.Ends)}
	v.include(index)
	if table.Numbers != nil {
		taken := Numbers{Of: table.Numbers.Of, Ends: table.Numbers.Ends, Scale: table.Numbers.Scale}
		if taken.Ends.is(self) {
			taken.Ends = index.Numbers.Ends
		}
		if v.Rows != nil && v.Rows.AreLoops {
			taken.Ends = taken.Ends.ofLoops()
		}
		v.Numbers = &taken
	}
	return v
}

func (a *Analysis) fold(n *tensor.Node) Value {
	values, index := a.Of(n.Args[0]), a.Of(n.Args[1])
	if !n.Rows().IsOpen() && index.Numbers == nil {
		return a.whole(n)
	}
	rows := a.target(n, index.Numbers, n.Rows())

	v := a.together(n, values, index)
	if !index.Numbers.Ends.is(self) {
		v.needs = v.needs.folded(index.Numbers.Ends, v.Rows != nil && v.Rows.AreLoops)
	}
	// The first or last of a group is the same in any numbering that keeps their order.
	if numbers := values.Numbers; numbers != nil {
		isExtreme := n.Function == flow.Min || n.Function == flow.Max
		if !isExtreme || !numbers.Ends.is(self) || numbers.Of.Place == Nodes && !index.Numbers.Ends.is(self) {
			refuse(n, byNumber)
		}
		v.Numbers = &Numbers{Of: numbers.Of, Scale: numbers.Scale}
	}
	v.Rows = rows
	return v
}
