package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/ndarray"
)

// join numbers the nodes by their ids: first the tables' in their order, and then those that only the graph has.
func (p *problem) join(inputs []*input) error {
	e := p.edges
	if p.given("nodes") || p.given("num-src") || p.isBipartite() {
		return errors.New("nodes with ids are one set, so the graph must not be bipartite, and takes no --nodes or --num-src")
	}
	named := slices.DeleteFunc(slices.Clone(inputs), func(in *input) bool { return in.IDs == nil || in.target == abi.Edge })
	rows := 0
	for _, in := range named {
		rows += len(in.IDs)
	}
	const bytesPerID = 160
	if err := cmp.Or(p.checkRoom("joining by ids", 0, 8), memory.Check(rows+min(e.NumSrc, 2*len(e.Src)), bytesPerID)); err != nil {
		return err
	}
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
	var inGraph []string
	for old, used := range renumbered {
		switch {
		case e.IDs != nil:
			inGraph = append(inGraph, e.IDs[old])
		case used != 0:
			inGraph = append(inGraph, strconv.Itoa(old))
		default:
			continue
		}
		renumbered[old] = number(inGraph[len(inGraph)-1])
	}
	for i := range e.Src {
		e.Src[i], e.Dst[i] = renumbered[e.Src[i]], renumbered[e.Dst[i]]
	}
	e.NumSrc, e.NumDst = len(p.ids), len(p.ids)

	for _, in := range named {
		if err := p.reorder(in, numbers, inGraph); err != nil {
			return err
		}
	}
	return nil
}

// reorder gives a table a row for each node. inGraph holds the ids that the graph has.
func (p *problem) reorder(in *input, numbers map[string]int, inGraph []string) (err error) {
	rows := slices.Repeat([]int{absentRow}, len(p.ids))
	for row, id := range in.IDs {
		rows[numbers[id]] = row
	}
	absent := slices.DeleteFunc(slices.Clone(inGraph), func(id string) bool { return rows[numbers[id]] != absentRow })
	switch missing := len(rows) - len(in.IDs); {
	case missing == 0:
	case len(absent) == len(inGraph) && len(absent) > 0 && len(in.IDs) > 0:
		return fmt.Errorf("no id of %s is in the graph: it has %.60q, and the graph %.60q; check --id-col, and how both write ids",
			in.path, in.IDs[0], absent[0])
	case len(absent) == 1 && isOffByOne(in.IDs, absent[0], inGraph):
		return fmt.Errorf("%s numbers its rows from %s, and lacks only the graph's node %s, so one of them counts from 1 and "+
			"the other from 0; --first-node lowers the graph's numbers, and --id-col none goes by the rows' order",
			in.path, in.IDs[0], absent[0])
	case !p.given("fill"):
		return fmt.Errorf("%s has no row for the node %.60q (%d such nodes in all); --fill gives them a value",
			in.path, p.ids[slices.Index(rows, absentRow)], missing)
	default:
		p.note(in.path, fmt.Sprintf("%d of the %d nodes have no row, and get --fill; one is %.60q",
			missing, len(rows), p.ids[slices.Index(rows, absentRow)]))
	}
	if in.Values, err = takeOrFill(in.Values, rows, p.fill); err != nil {
		return fmt.Errorf("%s: %w", in.path, err)
	}
	return nil
}

// isOffByOne reports whether the ids are 1 to n beside a graph of 0 to n - 1, or the reverse.
func isOffByOne(ids []string, absent string, inGraph []string) bool {
	first, unused := 0, "0"
	if absent == "0" {
		first, unused = 1, strconv.Itoa(len(ids))
	} else if absent != strconv.Itoa(len(ids)) {
		return false
	}
	for row, id := range ids {
		if id != strconv.Itoa(first+row) {
			return false
		}
	}
	return !slices.Contains(inGraph, unused)
}

// absentRow is the row number for which takeOrFill fills.
const absentRow = addedLoop

func takeOrFill(a *ndarray.Array, rows []int, fill float64) (*ndarray.Array, error) {
	dims := a.Shape()
	filler, err := ndarray.Full(a.DType(), fill, append([]int{1}, dims[1:]...)...)
	if err == nil && !isFinite(filler) && !math.IsNaN(fill) && !math.IsInf(fill, 0) {
		err = fmt.Errorf("--fill is %v, which is too large for %v", fill, a.DType())
	}
	if err == nil {
		a, err = ndarray.Concat(0, filler, a)
	}
	if err == nil {
		err = memory.Check(len(rows), 8)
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
