package dataset

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/edgewise/edgewise/internal/sys/intern"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

// This file numbers the nodes of a kind that has ids.

// An end is the sources or the destinations of a file.
type end struct {
	file  *listFile
	name  string
	nodes []int
	// ids names the numbers in nodes, if the file was read as text. count is their number.
	ids   []string
	count int
}

func (l *loader) endsOf(k int) (ends []end) {
	for _, f := range l.lists {
		sources, destinations := end{f, "src", f.Src, f.IDs, f.NumSrc}, end{f, "dst", f.Dst, f.DstIDs, f.NumDst}
		if f.DstIDs == nil {
			destinations.ids = f.IDs
		}
		for side, e := range []end{sources, destinations} {
			if l.kindOf(f.kinds[side]) == k {
				ends = append(ends, e)
			}
		}
	}
	return ends
}

func (l *loader) tablesOn(rows Rows) []*tableFile {
	return slices.DeleteFunc(slices.Clone(l.tables), func(t *tableFile) bool { return !l.isOn(t.rows, rows) })
}

func (l *loader) tablesOf(k int) []*tableFile { return l.tablesOn(Rows{Nodes, l.kindOf(k)}) }

// hasOrder reports whether a table lists all of a kind's nodes by their ids.
func (l *loader) hasOrder(k int) bool {
	return slices.ContainsFunc(l.tablesOf(k), func(t *tableFile) bool { return t.setsOrder() && t.IDs != nil })
}

// hasIDs reports whether a kind's nodes go by ids, and not by their numbers.
func (l *loader) hasIDs(k int) bool {
	k = l.kindOf(k)
	tables := l.tablesOf(k)
	switch {
	case l.hasOrder(k), l.options.Edges.Relabel:
		return true
	case slices.ContainsFunc(tables, func(t *tableFile) bool { return t.IDs == nil }):
		return false
	case slices.ContainsFunc(tables, func(t *tableFile) bool { return slices.ContainsFunc(t.IDs, isWord) }):
		return true
	}
	// A kind that has only edges takes its ids from the edges, unless the layout says that the ends are numbers.
	return slices.ContainsFunc(l.lists, func(f *listFile) bool {
		isOfKind := l.kindOf(f.kinds[0]) == k || l.kindOf(f.kinds[1]) == k
		return isOfKind && f.item.Owner.Place == Edges && f.item.Name == "" && f.heading.Names != nil
	})
}

// hasTextIDs reports whether a kind's ids are best matched as text. Small numbers are read faster as such.
func (l *loader) hasTextIDs(k int) bool {
	if !l.hasOrder(k) {
		return l.hasIDs(k)
	}
	return slices.ContainsFunc(l.tablesOf(k), func(t *tableFile) bool {
		const leastBound, spread = 1 << 20, 16
		bound := max(leastBound, spread*len(t.IDs))
		return slices.ContainsFunc(t.IDs, func(id string) bool {
			n, isPlain := plainNumber(id)
			return !isPlain || n < 0 || n > bound
		})
	})
}

// plainNumber reads an id that is a number in its plainest form.
func plainNumber(id string) (n int, isPlain bool) {
	n, err := strconv.Atoi(id)
	return n, err == nil && strconv.Itoa(n) == id
}

func isWord(id string) bool {
	_, isPlain := plainNumber(id)
	return !isPlain
}

func (l *loader) numberNodes() error {
	for k := range l.Kinds {
		if l.kindOf(k) != k {
			l.set.Kinds[k] = l.set.Kinds[l.kindOf(k)]
			continue
		}
		number := l.countNodes
		if l.hasIDs(k) {
			number = l.joinNodes
		}
		if err := number(k); err != nil {
			return err
		}
	}
	return nil
}

// joinNodes numbers the ids of the complete tables first, then the ids that only edges have, and then the rest.
func (l *loader) joinNodes(k int) error {
	kind, ends := l.set.Kinds[k], l.endsOf(k)
	if l.Kinds[k].Count != nil {
		return errors.New("nodes with ids are counted by those, so they take no --nodes or --num-src")
	}
	if i := slices.IndexFunc(ends, l.hasTwoSets); i >= 0 {
		return fmt.Errorf("%v is bipartite, and the model has one kind of node; "+
			"for nodes with ids, give each kind a table in the folder nodes/", ends[i].file.item)
	}
	if err := kind.start(l.tablesOf(k), ends); err != nil {
		return err
	}

	// A model without edges may have only pairs to tell its nodes.
	passesMessages := func(e end) bool { return e.file.passesMessages }
	bringsNodes := func(e end) bool {
		return passesMessages(e) || !kind.hasTable && !slices.ContainsFunc(ends, passesMessages)
	}
	var inGraph []int
	for _, group := range byFile(ends) {
		if bringsNodes(group[0]) {
			inGraph = append(inGraph, kind.renumber(group)...)
		}
	}
	if err := kind.finish(l.tablesOf(k)); err != nil {
		return err
	}

	for _, e := range ends {
		if !bringsNodes(e) {
			if err := kind.lookUp(e); err != nil {
				return err
			}
		}
	}
	return l.alignColumns(Rows{Nodes, k}, kind, inGraph)
}

// hasTwoSets reports whether a file within one kind numbers its sources and its destinations apart.
func (l *loader) hasTwoSets(e end) bool {
	return l.kindOf(e.file.kinds[0]) == l.kindOf(e.file.kinds[1]) && e.file.Bipartite
}

// start numbers the ids of the tables that set the order.
func (k *Kind) start(tables []*tableFile, ends []end) error {
	most := 0
	for _, t := range tables {
		most += len(t.IDs)
	}
	for _, e := range ends {
		most += min(e.count, len(e.nodes))
	}
	const bytesPerID = 96
	if err := memory.Check(most, bytesPerID); err != nil {
		return fmt.Errorf("joining by ids: %w", err)
	}

	k.numbers = new(intern.Table)
	for _, t := range tables {
		if t.setsOrder() && t.IDs != nil {
			k.add(t)
			k.hasTable = true
		}
	}
	return nil
}

func (k *Kind) add(t *tableFile) {
	if k.IDColumn == "" {
		k.IDColumn = t.IDColumn
	}
	t.members = k.number(t.IDs)
}

// number returns the member with each id, which may be a new one. Taking many at once overlaps their cache misses.
func (k *Kind) number(ids []string) []int {
	const idsInBatch = 1 << 10
	var batch intern.Batch
	members := make([]int, 0, len(ids))
	for some := range slices.Chunk(ids, idsInBatch) {
		batch.Truncate(0)
		for _, id := range some {
			batch.Append([]byte(id))
		}
		k.numbers.AddAll(&batch, 0, len(some))
		for i := range some {
			members = append(members, batch.Number(i))
		}
	}
	return members
}

// finish adds the ids that only partial tables have.
func (k *Kind) finish(tables []*tableFile) error {
	for _, t := range tables {
		if !t.setsOrder() {
			k.add(t)
		}
	}
	k.IDs = k.numbers.Names()
	if k.IDs == nil {
		k.IDs = []string{}
	}
	k.Count = len(k.IDs)
	return k.numbers.Err()
}

// byFile puts the two ends of one file together.
func byFile(ends []end) (groups [][]end) {
	for i, e := range ends {
		if i > 0 && ends[i-1].file == e.file {
			groups[len(groups)-1] = append(groups[len(groups)-1], e)
		} else {
			groups = append(groups, []end{e})
		}
	}
	return groups
}

// renumber gives the kind's numbers to ends that share one numbering, and returns the numbers that the ends use.
// New nodes come in the order of that numbering, so that the order of the edges does not matter.
func (k *Kind) renumber(ends []end) (named []int) {
	var numbers []int
	if ids := ends[0].ids; ids != nil {
		named = k.number(ids)
		numbers = named
	} else {
		used := usedNumbers(ends)
		ids := make([]string, len(used))
		for i, old := range used {
			ids[i] = strconv.Itoa(old)
		}
		named = k.number(ids)
		numbers = make([]int, max(ends[0].count, ends[len(ends)-1].count))
		for i, old := range used {
			numbers[old] = named[i]
		}
	}
	for _, e := range ends {
		for i, old := range e.nodes {
			e.nodes[i] = numbers[old]
		}
	}
	return named
}

// usedNumbers lists, in order, the node numbers that some ends have.
func usedNumbers(ends []end) (used []int) {
	isUsed := make([]bool, max(ends[0].count, ends[len(ends)-1].count))
	for _, e := range ends {
		for _, node := range e.nodes {
			isUsed[node] = true
		}
	}
	for node := range isUsed {
		if isUsed[node] {
			used = append(used, node)
		}
	}
	return used
}

// lookUp is renumber for pairs, whose nodes must be known.
func (k *Kind) lookUp(e end) error {
	numbers := slices.Repeat([]int{NoRow}, e.count)
	for i, old := range e.nodes {
		if numbers[old] == NoRow {
			id := strconv.Itoa(old)
			if e.ids != nil {
				id = e.ids[old]
			}
			node, isKnown := k.numbers.Find(id)
			if !isKnown {
				return fmt.Errorf("%v: row %d has %.60q, which is the id of no %s", e.file.item, i+1, id, k.noun())
			}
			numbers[old] = node
		}
		e.nodes[i] = numbers[old]
	}
	return nil
}

func (k *Kind) noun() string {
	if k.Name == "" {
		return "node"
	}
	return k.Name
}

// alignColumns gives each column a row for each member of a kind with ids.
// inGraph lists the members that are referred to.
func (l *loader) alignColumns(rows Rows, kind *Kind, inGraph []int) error {
	for _, place := range l.columnsOn(rows) {
		wanted, c := l.Columns[place], l.set.Columns[place]
		if c.ids == nil && wanted.MayBeOfOthers && c.NumRows() != kind.Count {
			l.drop(place)
			continue
		}
		if c.ids == nil {
			if err := checkOrder(c, kind, wanted.IsPartial); err != nil {
				return err
			}
			continue
		}
		rowOf := slices.Repeat([]int{NoRow}, kind.Count)
		for row, member := range l.sources[place].table.members {
			rowOf[member] = row
		}
		if !wanted.IsPartial {
			if err := l.checkCovers(place, kind, rowOf, inGraph); err != nil {
				return err
			}
		}
		if err := c.take(rowOf, wanted.IsPartial, l.fill()); err != nil {
			return err
		}
	}
	return nil
}

// checkOrder is for a column without ids, whose rows are taken to be in the order of the kind's.
func checkOrder(c *Column, kind *Kind, isLabels bool) error {
	if c.NumRows() != kind.Count {
		order := "sorted order"
		if kind.hasTable {
			order = "the order of the table that has them"
		}
		return fmt.Errorf("%s has %d rows, want %d: one for each id, in %s (or join the rows by --id-col)",
			c.Source, c.NumRows(), kind.Count, order)
	}
	if isLabels && isShuffledRange(kind.IDs) {
		return fmt.Errorf("%s has no ids, so its rows may be in the order of the node numbers, or in that of the "+
			"table that lists them otherwise; give it a column id", c.Source)
	}
	return nil
}

// isShuffledRange reports whether the ids are 0, 1, 2 and so on, in another order.
func isShuffledRange(ids []string) (isShuffled bool) {
	for place, id := range ids {
		n, isPlain := plainNumber(id)
		if !isPlain || n < 0 || n >= len(ids) {
			return false
		}
		isShuffled = isShuffled || n != place
	}
	return isShuffled
}

// checkCovers makes sure that a table has a row for each member, or that the user has chosen a fill.
func (l *loader) checkCovers(place int, kind *Kind, rowOf, inGraph []int) error {
	c, table := l.set.Columns[place], l.sources[place].table.item
	missing := len(rowOf) - len(c.ids)
	if missing == 0 {
		return nil
	}
	absent := slices.DeleteFunc(slices.Clone(inGraph), func(member int) bool { return rowOf[member] != NoRow })
	example := kind.IDs[slices.Index(rowOf, NoRow)]
	switch {
	case len(absent) == len(inGraph) && len(absent) > 0 && len(c.ids) > 0:
		return fmt.Errorf("no id of %v is in the graph: it has %.60q, and the graph %.60q; "+
			"check --id-col, and how both write ids", table, c.ids[0], kind.IDs[absent[0]])
	case len(absent) == 1 && isOffByOne(c.ids, kind.IDs[absent[0]], kind, inGraph):
		return fmt.Errorf("%v numbers its rows from %s, and lacks only the graph's node %s, so one of them counts "+
			"from 1 and the other from 0; --first-node lowers the graph's numbers, and --id-col none goes by the "+
			"rows' order", table, c.ids[0], kind.IDs[absent[0]])
	case l.options.Table.Fill == nil:
		return fmt.Errorf("%v has no row for the node %.60q (%d such nodes in all); --fill gives them a value",
			table, example, missing)
	}
	l.Note(table.String(), fmt.Sprintf("%d of the %d nodes have no row, and get --fill; one is %.60q",
		missing, len(rowOf), example))
	return nil
}

// isOffByOne reports whether the ids are 1 to n beside a graph of 0 to n - 1, or the reverse.
func isOffByOne(ids []string, absent string, kind *Kind, inGraph []int) bool {
	first, unused := 0, "0"
	if absent == "0" {
		first = 1
		unused = strconv.Itoa(len(ids))
	} else if absent != strconv.Itoa(len(ids)) {
		return false
	}
	for row, id := range ids {
		if id != strconv.Itoa(first+row) {
			return false
		}
	}
	return !slices.ContainsFunc(inGraph, func(member int) bool { return kind.IDs[member] == unused })
}
