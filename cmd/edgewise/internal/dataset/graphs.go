package dataset

import (
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/index"
)

// This file numbers the small graphs that lie side by side, and finds the graph that each node is in.

func (l *loader) asksForGraphs() bool {
	isOnGraphs := func(c ColumnRequest) bool { return c.Rows.Place == Graphs }
	hasOwners := func(k KindRequest) bool { return k.OwnerNames != nil }
	return slices.ContainsFunc(l.Columns, isOnGraphs) || slices.ContainsFunc(l.Kinds, hasOwners)
}

func (l *loader) numberGraphs() error {
	if !l.asksForGraphs() {
		return nil
	}
	rows, graphs := Rows{Place: Graphs}, &Kind{Name: "graph"}
	l.set.Graphs = graphs
	if err := graphs.start(l.tablesOn(rows), nil); err != nil {
		return err
	}
	for _, place := range l.columnsOn(rows) {
		c := l.set.Columns[place]
		hasRowForEachNode := slices.ContainsFunc(l.set.Kinds, func(kind *Kind) bool {
			return kind.Count == c.NumRows()
		})
		if l.Columns[place].MayBeOfOthers && hasRowForEachNode {
			l.drop(place)
		} else if c.ids == nil {
			graphs.Count = max(graphs.Count, c.NumRows())
		}
	}
	for k, wanted := range l.Kinds {
		if wanted.OwnerNames == nil {
			continue
		}
		if err := l.findOwners(k); err != nil {
			return fmt.Errorf("reading which graph has each node: %w", err)
		}
	}
	if graphs.numbers.Len() > 0 {
		if err := graphs.finish(nil); err != nil {
			return err
		}
		return l.alignColumns(rows, graphs, nil)
	}
	return l.countGraphs()
}

func (l *loader) findOwners(k int) (err error) {
	kind, graphs := l.set.Kinds[k], l.set.Graphs
	c := l.set.Columns[l.owners[k]]
	switch {
	case c == nil:
		return l.ownersFromOffsets(k)
	case graphs.hasTable || c.Words != nil:
		ids, err := c.texts()
		kind.Owners = Recast[int64](graphs.number(ids))
		return err
	case len(c.Blank) > 0:
		return fmt.Errorf("%s has none for the node %.60q", c.Source, kind.ID(c.Blank[0]))
	}

	kind.Owners, err = Integers(c.Values)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Source, err)
	}
	switch {
	case len(kind.Owners) != kind.Count:
		return fmt.Errorf("%s has %d entries, want one for each of the %d nodes",
			c.Source, len(kind.Owners), kind.Count)
	case kind.Count == 0:
	case slices.Min(kind.Owners) < 0:
		return fmt.Errorf("%s has the graph %d, want numbers from 0 up", c.Source, slices.Min(kind.Owners))
	case slices.Min(kind.Owners) == 1 && slices.Max(kind.Owners) == int64(graphs.Count):
		l.Note(c.Source, "the graphs are counted from 1")
		for node := range kind.Owners {
			kind.Owners[node]--
		}
	}
	return nil
}

func (l *loader) ownersFromOffsets(k int) error {
	kind := l.set.Kinds[k]
	it, err := l.Find(l.match.owner(Rows{Nodes, k}), offsetsName)
	switch {
	case err != nil:
		return err
	case it == nil && l.Kinds[k].MayLackOwners:
		kind.Owners = make([]int64, kind.Count)
		return nil
	case it == nil:
		return errors.New(l.lacks([]string{"batch", "graph_id", offsetsName}))
	}
	offsets, err := l.Numbers(it)
	if err != nil {
		return err
	}
	if graphs := l.set.Graphs.Count; len(offsets) == 0 || graphs > 0 && len(offsets) != graphs+1 {
		return fmt.Errorf("%v has %d entries, want one more than the %d labels", it, len(offsets), graphs)
	}
	owners, err := index.Owners(offsets, len(offsets)-1, kind.Count, true)
	if err != nil {
		return fmt.Errorf("%v: %w", it, err)
	}
	kind.Owners = index.Entries[int64](owners)
	l.set.Graphs.Count = len(offsets) - 1
	return nil
}

// countGraphs is for graphs that go by their numbers.
func (l *loader) countGraphs() error {
	graphs, named := l.set.Graphs, 0
	for _, kind := range l.set.Kinds {
		if len(kind.Owners) > 0 {
			named = max(named, int(slices.Max(kind.Owners))+1)
		}
	}
	graphs.numbers = nil
	graphs.Count = max(graphs.Count, named)
	for _, place := range l.columnsOn(Rows{Place: Graphs}) {
		c := l.set.Columns[place]
		if !l.LeavesSizes && (c.NumRows() != graphs.Count || named > 0 && named < graphs.Count) {
			return fmt.Errorf("the nodes are in %d graphs, and %s has rows for %d, want one for each",
				named, c.Source, c.NumRows())
		}
	}
	return checkCount(graphs.Count)
}

const numberingAdvice = "nodes must be numbered through all graphs, as in PyG's Batch"

// checkGraphs makes sure that the edges count the nodes of all graphs, and stay within theirs if that is needed.
func (l *loader) checkGraphs() error {
	for i, list := range l.set.Lists {
		if list == nil || l.Lists[i].IsPairs {
			continue
		}
		from, to := l.set.Kinds[list.From], l.set.Kinds[list.To]
		if from.Owners == nil || to.Owners == nil {
			continue
		}
		graphs := l.set.Graphs
		hasEnoughEdges := graphs.Count > 1 && len(list.Src) >= graphs.Count
		if hasEnoughEdges && from.fitsOneGraph(list.Src) && to.fitsOneGraph(list.Dst) {
			return fmt.Errorf("%s has only the nodes that the largest of %d graphs would have if each were to count "+
				"from 0; %s", list.Source, graphs.Count, numberingAdvice)
		}
		if l.Kinds[list.From].MayLackOwners {
			continue
		}
		for edge, src := range list.Src {
			if owner, other := int(from.Owners[src]), int(to.Owners[list.Dst[edge]]); owner != other {
				return fmt.Errorf("%s: edge %d joins the graphs %s and %s; %s",
					list.Source, edge, graphs.ID(owner), graphs.ID(other), numberingAdvice)
			}
		}
	}
	return nil
}

// fitsOneGraph reports whether some nodes' numbers are all below the size of the largest graph, which has at most half.
func (k *Kind) fitsOneGraph(nodes []int) bool {
	sizes := make([]int, slices.Max(k.Owners)+1)
	for _, owner := range k.Owners {
		sizes[owner]++
	}
	largest := slices.Max(sizes)
	return k.IDs == nil && slices.Max(nodes) < largest && 2*largest <= k.Count
}
