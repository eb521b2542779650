package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/ndarray"
)

// join numbers the nodes by their ids: first the tables' in their order, and then those that only the graph has.
func (p *problem) join(inputs []*input) error {
	e := p.edges
	if p.given("nodes") || p.given("num-src") || e.NumSrc != e.NumDst {
		return errors.New("nodes with ids are one set, so the graph must be square, and takes no --nodes or --num-src")
	}
	named := slices.DeleteFunc(slices.Clone(inputs), func(in *input) bool { return in.IDs == nil || in.target == abi.Edge })
	p.ids = []string{}
	numbers := map[string]int{}
	number := func(id string) int {
		node, known := numbers[id]
		if !known {
			node, p.ids = len(p.ids), append(p.ids, id)
			numbers[id] = node
		}
		return node
	}
	for _, in := range named {
		p.idColumn = cmp.Or(p.idColumn, in.IDColumn)
		for _, id := range in.IDs {
			number(id)
		}
	}

	// Marking the nodes first keeps their order apart from that of the edges.
	renumbered := make([]int, e.NumSrc)
	for i := range e.Src {
		renumbered[e.Src[i]], renumbered[e.Dst[i]] = 1, 1
	}
	for old, used := range renumbered {
		if e.IDs != nil {
			renumbered[old] = number(e.IDs[old])
		} else if used != 0 {
			renumbered[old] = number(strconv.Itoa(old))
		}
	}
	for i := range e.Src {
		e.Src[i], e.Dst[i] = renumbered[e.Src[i]], renumbered[e.Dst[i]]
	}
	e.NumSrc, e.NumDst = len(p.ids), len(p.ids)

	for _, in := range named {
		if err := p.reorder(in, numbers); err != nil {
			return err
		}
	}
	return nil
}

func (p *problem) reorder(in *input, numbers map[string]int) (err error) {
	rows := slices.Repeat([]int{absentRow}, len(p.ids))
	for row, id := range in.IDs {
		rows[numbers[id]] = row
	}
	if missing := len(rows) - len(in.IDs); missing > 0 && !p.given("fill") {
		return fmt.Errorf("%s has no row for the node %.60q (%d such nodes in all); --fill gives them a value", in.path, p.ids[slices.Index(rows, absentRow)], missing)
	}
	in.Values, err = takeOrFill(in.Values, rows, p.fill)
	return err
}

// absentRow is the row number for which takeOrFill fills.
const absentRow = addedLoop

func takeOrFill(a *ndarray.Array, rows []int, fill float64) (*ndarray.Array, error) {
	dims := a.Shape()
	filler, err := ndarray.Full(a.DType(), fill, append([]int{1}, dims[1:]...)...)
	if err == nil {
		a, err = ndarray.Concat(0, filler, a)
	}
	if err != nil {
		return nil, err
	}
	shifted := make([]int, len(rows))
	for i, row := range rows {
		shifted[i] = row - absentRow
	}
	return ndarray.Take(a, shifted)
}
