package dataset

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

// This file settles how many nodes a kind without ids has, and that its arrays agree.

func (l *loader) countNodes(k int) (err error) {
	kind, rows := l.set.Kinds[k], Rows{Nodes, k}
	ends := l.endsOf(k)
	for i := range ends {
		if err := ends[i].toNumbers(); err != nil {
			return err
		}
	}
	if err := l.stackSets(k, ends); err != nil {
		return err
	}
	kind.Count, err = l.settleCount(k, ends)
	if err != nil {
		return err
	}
	for _, e := range ends {
		if err := index.Check(e.name, e.nodes, kind.Count); err != nil {
			return fmt.Errorf("%v: %w%s", e.file.item, err, fromOneHint(ends))
		}
	}

	for _, place := range l.columnsOn(rows) {
		wanted, c := l.Columns[place], l.set.Columns[place]
		switch {
		case c.ids != nil:
			err = l.placeByNumber(c, kind, wanted)
		case wanted.MayBeOfOthers && c.NumRows() != kind.Count:
			l.drop(place)
		case !l.LeavesSizes:
			err = l.checkRows(c, k, ends)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// toNumbers is for an end that was read as text because the other end has ids.
func (e *end) toNumbers() error {
	if e.ids == nil {
		return nil
	}
	numbers := make([]int, len(e.ids))
	e.count = 0
	for i, id := range e.ids {
		n, isPlain := plainNumber(id)
		if !isPlain || n < 0 {
			return fmt.Errorf("%v has the id %.60q, and the features of that kind have no ids; give them a column id",
				e.file.item, id)
		}
		numbers[i] = n
		e.count = max(e.count, n+1)
	}
	for i, old := range e.nodes {
		e.nodes[i] = numbers[old]
	}
	e.ids = nil
	return nil
}

// stackSets numbers the destinations of a bipartite list after its sources, for a model with one kind of node.
func (l *loader) stackSets(k int, ends []end) error {
	kind := l.set.Kinds[k]
	for i := 1; i < len(ends); i++ {
		sources, destinations := &ends[i-1], &ends[i]
		f := destinations.file
		switch {
		case sources.file != f || !f.isBipartite():
			continue
		case !l.options.Edges.Bipartite && (l.LeavesSizes || l.Kinds[k].Count != nil):
			continue
		case !l.options.Edges.Bipartite:
			return fmt.Errorf("%v is bipartite, and the model has one kind of node; "+
				"--bipartite numbers the destinations after the sources", f.item)
		case kind.Parts == nil:
			kind.Parts = []int{0, sources.count}
		}
		for edge := range destinations.nodes {
			destinations.nodes[edge] += kind.Parts[1]
		}
		destinations.count += kind.Parts[1]
		f.Sized = f.passesMessages // The features must have exactly both sets, or the boundary would be a guess.
	}
	return nil
}

// settleCount takes the request's number, a size that a file states, or else enough for the edges and the arrays.
func (l *loader) settleCount(k int, ends []end) (int, error) {
	if l.Kinds[k].Count != nil {
		return *l.Kinds[k].Count, nil
	}
	listed, isSized := 0, false
	arrays := l.arraysOn(Rows{Nodes, k})
	for _, e := range ends {
		if e.file.passesMessages || l.LeavesSizes || len(arrays) == 0 {
			listed = max(listed, e.count)
			isSized = isSized || e.file.Sized
		}
	}
	if len(arrays) == 0 {
		return l.countWithoutArrays(k, listed)
	}

	count := listed
	for _, c := range arrays {
		if c.NumRows() <= count || isSized && !l.LeavesSizes {
			continue
		}
		count = c.NumRows()
		if err := l.checkIsolated(c, listed, ends); err != nil {
			return 0, err
		}
	}
	return count, nil
}

// arraysOn returns the columns without ids. Labels count only if there are no others, so that errors name them.
func (l *loader) arraysOn(rows Rows) []*Column {
	var complete, partial []*Column
	for _, place := range l.columnsOn(rows) {
		switch c := l.set.Columns[place]; {
		case c.ids != nil, l.Columns[place].MayBeOfOthers:
		case l.Columns[place].IsPartial:
			partial = append(partial, c)
		default:
			complete = append(complete, c)
		}
	}
	if complete != nil {
		return complete
	}
	return partial
}

// countWithoutArrays takes PyG's num_nodes, and the nodes that partial tables name.
func (l *loader) countWithoutArrays(k, listed int) (int, error) {
	for _, t := range l.tablesOf(k) {
		for _, id := range t.IDs {
			n, _ := plainNumber(id)
			listed = max(listed, n+1-l.firstNode())
		}
	}
	it, err := l.Find(l.match.owner(Rows{Nodes, k}), countName)
	if it != nil && err == nil {
		var counts []int
		counts, err = l.Numbers(it)
		total := 0
		for _, count := range counts {
			total += count
		}
		listed = max(listed, total)
	}
	if err != nil {
		return 0, err
	}
	return listed, checkCount(listed)
}

// checkIsolated is for an array with rows beyond the last node that has an edge.
func (l *loader) checkIsolated(c *Column, listed int, ends []end) error {
	i := slices.IndexFunc(ends, func(e end) bool { return e.file.passesMessages })
	if i < 0 || l.LeavesSizes {
		return nil
	}
	rows, f := c.NumRows(), ends[i].file
	switch {
	case rows == listed+1 && l.options.Table.Header == formats.DetectHeader && c.mayStartWithHeader():
		return fmt.Errorf("%s has one row more than the edges need, and its first counts up from 0 as the header "+
			"of a pandas frame does; say whether it is one with --table-header", c.Source)
	case l.Path == "" && len(l.Splits) == 0 && rows >= 2*listed && f.repeatsEdges():
		return fmt.Errorf("%v repeats its edges among %d nodes, while %s has %d rows. If it holds several graphs "+
			"that each count from 0, as OGB's do, put num-node-list and num-edge-list beside it as edge.csv; "+
			"otherwise give --nodes", f.item, listed, c.Source, rows)
	}
	l.Note(c.Source, fmt.Sprintf("the last %d of its %d rows are taken for nodes without edges", rows-listed, rows))
	return nil
}

// mayStartWithHeader reports whether a table without names starts with 0, or with 0 and 1.
func (c *Column) mayStartWithHeader() bool {
	if c.Format != formats.Text || c.Names != nil {
		return false
	}
	first, err := c.Values.Index(0, 0)
	if err != nil {
		return false
	}
	values, err := Floats(first)
	return err == nil && (slices.Equal(values, []float64{0}) || slices.Equal(values, []float64{0, 1}))
}

// repeatsEdges reports whether a quarter of the first edges come a second time, and not right after the first.
func (f *listFile) repeatsEdges() bool {
	const sample = 1 << 12
	edges, repeats := min(len(f.Src), sample), 0
	lastAt := map[[2]int]int{}
	for i := range edges {
		edge := [2]int{f.Src[i], f.Dst[i]}
		if last, isSeen := lastAt[edge]; isSeen && last < i-1 {
			repeats++
		}
		lastAt[edge] = i
	}
	return repeats > 0 && 4*repeats >= edges
}

func (l *loader) checkRows(c *Column, k int, ends []end) error {
	rows, want := c.NumRows(), l.set.Kinds[k].Count
	if len(c.Values.Shape()) == 0 {
		return fmt.Errorf("%s holds a single number, want a row for each node", c.Source)
	}
	if rows == want {
		return nil
	}
	what := l.set.Kinds[k].noun()
	switch {
	case l.MayShareNodes && !l.sharesNodes:
		what = [...]string{"source", "destination"}[k] + " of the bipartite graph"
	case l.set.Kinds[k].Parts != nil:
		what = "source, and then for each destination"
	case rows < want && len(l.arraysOn(Rows{Nodes, k})) > 0 && l.arraysOn(Rows{Nodes, k})[0] == c:
		what += " (for sparse ids use --relabel, and for a bipartite graph --bipartite)"
	}
	if rows < want {
		what += fromOneHint(ends)
	}
	return fmt.Errorf("%s has %d rows, want %d: one for each %s", c.Source, rows, want, what)
}

func fromOneHint(ends []end) string {
	isEmpty := !slices.ContainsFunc(ends, func(e end) bool { return len(e.nodes) > 0 })
	if isEmpty || slices.ContainsFunc(ends, func(e end) bool { return e.file.Sized || slices.Contains(e.nodes, 0) }) {
		return ""
	}
	return "; no edge has node 0, so if they are counted from 1, give --first-node 1"
}

// placeByNumber is for a partial table whose ids are the numbers of the nodes.
func (l *loader) placeByNumber(c *Column, kind *Kind, wanted ColumnRequest) error {
	first := l.firstNode()
	if slices.Contains(c.ids, "0") { // It is the index of a frame, whatever the edges count from.
		first = 0
	}
	rowOf := slices.Repeat([]int{NoRow}, kind.Count)
	for row, id := range c.ids {
		n, isPlain := plainNumber(id)
		if !isPlain || n < first || n-first >= kind.Count {
			return fmt.Errorf("%s has the id %.60q, want a node's number from %d to %d, since the features have no ids",
				c.Source, id, first, first+kind.Count-1)
		}
		rowOf[n-first] = row
	}
	return c.take(rowOf, wanted.IsPartial, l.fill())
}

// checkCount keeps a number in a small file from taking all memory.
func checkCount(count int) error {
	const bytesPerMember = 64
	if err := memory.Check(count, bytesPerMember); err != nil {
		return fmt.Errorf("the data ask for %d nodes or graphs: %w", count, err)
	}
	return nil
}
