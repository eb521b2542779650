package dataset

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/sys/intern"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/ndarray"
)

// This file gives the lists their columns: from their own files, or from tables that name the edges.

// sourceFor returns nil if the file has nothing for a request. One that names the file gets something.
func (f *listFile) sourceFor(wanted ColumnRequest, isNamed bool) *source {
	if f == nil {
		return nil
	}
	fields := columnsCalled(f.valueNames(), wanted.allNames())
	switch {
	case fields != nil:
		return &source{list: f, fields: fields}
	case wanted.Fallback == Features && f.heading.Names != nil, isNamed && wanted.Width > 1:
		return &source{list: f, takes: otherColumns}
	case isNamed && (wanted.IsPartial || wanted.IsWholeTable) && len(f.valueNames()) > 0 && !f.passesMessages:
		return &source{list: f, takes: allColumns}
	case wanted.IsPartial && f.item.Member != "": // An archive's weights are those of its graph, and no labels.
	case wanted.Fallback != NoFallback, isNamed:
		return &source{list: f, takes: fileWeights}
	}
	return nil
}

func (f *listFile) valueNames() []string {
	isEnd := func(name string) bool { return name == f.heading.Src || name == f.heading.Dst }
	return slices.DeleteFunc(slices.Clone(f.heading.Names), isEnd)
}

// edgeTableFor returns nil unless the item names the edges of a list by their ends.
// For one that may name them by ids, it makes the list keep its own.
func (l *loader) edgeTableFor(it *Item, list int) (*listFile, error) {
	own := l.uses[list].file
	heading, err := l.listHeading(it, own.kinds)
	if err != nil || heading.Src == "" || heading.Dst == "" {
		if ids := exactColumn(own.heading.Names, edgeIDNames); ids != "" {
			own.fields = append(own.fields, ids)
		}
		return nil, err
	}
	return l.listFor(it, own.kinds)
}

func (l *loader) listColumn(s *source, wanted ColumnRequest) (c *Column, err error) {
	f := s.list
	switch s.takes {
	case fileWeights:
		c, err = l.weightsOf(f, wanted)
	case otherColumns:
		c, err = joinColumns(f.item, l.edgeFeatures(f))
	case allColumns:
		c, err = joinColumns(f.item, f.Separate)
	default:
		c, err = joinColumns(f.item, namedIn(f.Separate, s.fields))
	}
	if c != nil {
		c.Format = formats.Text // The values have no type of the user's choosing.
	}
	return c, err
}

// edgeFeatures returns the columns of numbers that are no ids, labels or times, and that no other request takes.
func (l *loader) edgeFeatures(f *listFile) []formats.Column {
	reserved := l.reservedColumns(f.heading.Names, nil)
	return slices.DeleteFunc(slices.Clone(f.Separate), func(c formats.Column) bool {
		name := Normal(c.Name)
		isID := slices.Contains(edgeIDNames, name) || strings.HasSuffix(name, "_id") || name == ""
		isTaken := slices.Contains(f.fields, c.Name) || slices.Contains(reserved, c.Name)
		return c.Words != nil || isID || isTaken || slices.Contains(TimeNames, name)
	})
}

// weights is also for edges that a layout has computed.
func (f *listFile) weights() ([]float64, error) {
	weights, err := f.Weights()
	if err == nil && weights == nil {
		err = fmt.Errorf("%v: %w", f.item, formats.ErrNoWeights)
	}
	return weights, err
}

func (l *loader) weightsOf(f *listFile, wanted ColumnRequest) (*Column, error) {
	weights, err := f.weights()
	isLabel := slices.Contains(l.reservedColumns(f.heading.Names, nil), f.WeightColumn)
	if err == nil && isLabel && !wanted.IsPartial && l.options.Edges.WeightColumn == "" {
		err = fmt.Errorf("%v: %w, since the column %s holds labels", f.item, formats.ErrNoWeights, f.WeightColumn)
	}

	c := &Column{Source: fmt.Sprint("the weights in ", f.item)}
	c.Name = f.WeightColumn
	switch lacksWeights := errors.Is(err, formats.ErrNoWeights); {
	case lacksWeights && f.format == formats.MatrixMarket && !wanted.IsPartial: // The entries of a pattern are 1.
		c.Values, err = ndarray.Ones(ndarray.F64, len(f.Src))
	case lacksWeights && wanted.IsOptional:
		return nil, nil
	case lacksWeights && len(wanted.Names) > 0:
		err = fmt.Errorf("there is no column or file called %s, and %w", wanted.Names[0], err)
	case err == nil:
		c.Values, err = ndarray.From(weights)
	}
	return c, err
}

// finishLists comes once the nodes have their numbers.
func (l *loader) finishLists() error {
	if err := l.addOpposites(); err != nil {
		return err
	}
	l.set.Lists = make([]*List, len(l.Lists))
	for i, use := range l.uses {
		if use == nil {
			continue
		}
		list := l.listOf(i)
		l.set.Lists[i] = list
		for _, place := range l.columnsOn(Rows{Edges, i}) {
			if err := l.alignWithEdges(place, list); err != nil {
				return err
			}
		}
	}
	return l.checkGraphs()
}

func (l *loader) listOf(i int) *List {
	wanted, use := l.Lists[i], l.uses[i]
	f := use.file
	list := &List{
		Name:      l.match.relations[i].Name,
		Source:    f.item.String(),
		From:      l.kindOf(wanted.From),
		To:        l.kindOf(wanted.To),
		Src:       f.Src,
		Dst:       f.Dst,
		IsDerived: use.isDerived,
		Forward:   l.forwardOf(use),
		Raw:       f.raw,
	}
	_, list.WeightsErr = f.weights()
	if f.origin != nil && !wanted.IsPairs {
		list.Opposites = len(f.origin) - len(f.Src)
		list.graph = f.undirected
		list.Src, list.Dst = f.undirected.Edges()
	}
	if use.isReversed {
		list.Src, list.Dst = list.Dst, list.Src
		list.graph = nil
	}
	return list
}

func (l *loader) forwardOf(derived *listUse) int {
	for i, use := range l.uses {
		if use != nil && use.file == derived.file && !use.isDerived && !l.Lists[i].IsPairs && derived.isDerived {
			return i
		}
	}
	return -1
}

func (l *loader) addOpposites() error {
	if !l.options.Undirected {
		return nil
	}
	for _, f := range l.lists {
		k := l.kindOf(f.kinds[0])
		isBipartite := k != l.kindOf(f.kinds[1])
		switch {
		case !f.passesMessages || f.raw != nil:
			continue
		case isBipartite && len(l.Lists) == 1:
			return errors.New("--undirected needs a graph that is not bipartite")
		case isBipartite:
			continue
		}

		const bytesPerEdge, bytesPerNode = 80, 24
		nodes := l.set.Kinds[k].Count
		if memory.Check(len(f.Src)*bytesPerEdge+nodes*bytesPerNode, 1) != nil {
			return fmt.Errorf("--undirected on %d nodes and %d edges is %w", nodes, len(f.Src), edgewise.ErrTooLarge)
		}
		g, err := l.set.Graph(&List{Source: f.item.String(), From: k, To: k, Src: f.Src, Dst: f.Dst})
		if err != nil {
			return err
		}
		f.undirected, f.origin, err = g.Undirected()
		if err != nil {
			return err
		}
	}
	return nil
}

// alignWithEdges gives a column a row for each edge of its list, and an added opposite the row of its edge.
func (l *loader) alignWithEdges(place int, list *List) error {
	wanted, s, c := l.Columns[place], l.sources[place], l.set.Columns[place]
	own := l.uses[wanted.Rows.Of].file

	var rows []int
	var err error
	switch {
	case s.list != nil && s.list != own:
		rows, err = l.rowsByEnds(own, s.list)
	case c.ids != nil:
		rows, err = rowsByEdgeIDs(own, s.table)
	}
	if err != nil {
		return err
	}

	if rows != nil {
		edge := slices.Index(rows, NoRow)
		if edge >= 0 && !wanted.IsPartial && l.options.Table.Fill == nil {
			return fmt.Errorf("%s has no row for the edge %s; --fill gives such edges a value",
				c.Source, l.describeEdge(own, edge))
		}
		if err := c.take(rows, wanted.IsPartial, l.fill()); err != nil {
			return err
		}
	}
	switch fits := c.NumRows() == len(own.Src) && len(c.Values.Shape()) > 0; {
	case !fits && wanted.MayBeOfOthers:
		l.drop(place)
	case !fits && (!l.LeavesSizes || list.Opposites > 0):
		return fmt.Errorf("%s has %d rows, want %d: one for each edge", c.Source, c.NumRows(), len(own.Src))
	case list.Opposites > 0:
		return c.take(own.origin, wanted.IsPartial, 0)
	}
	return nil
}

func (l *loader) describeEdge(f *listFile, edge int) string {
	from, to := l.set.Kinds[l.kindOf(f.kinds[0])], l.set.Kinds[l.kindOf(f.kinds[1])]
	return fmt.Sprintf("%.60q -> %.60q", from.ID(f.Src[edge]), to.ID(f.Dst[edge]))
}

// rowsByEnds finds each edge's row in a table with the same ends. Parallel edges take their rows in order.
func (l *loader) rowsByEnds(own, table *listFile) ([]int, error) {
	if slices.Equal(own.Src, table.Src) && slices.Equal(own.Dst, table.Dst) {
		return nil, nil
	}
	const bytesPerRow = 64
	if err := memory.Check(len(table.Src), bytesPerRow); err != nil {
		return nil, fmt.Errorf("%v: %w", table.item, err)
	}
	first := make(map[[2]int]int, len(table.Src))
	next := make([]int, len(table.Src))
	for row := len(table.Src) - 1; row >= 0; row-- {
		ends := [2]int{table.Src[row], table.Dst[row]}
		next[row] = NoRow
		if later, isParallel := first[ends]; isParallel {
			next[row] = later
		}
		first[ends] = row
	}

	rows := slices.Repeat([]int{NoRow}, len(own.Src))
	isUsed := make([]bool, len(table.Src))
	for edge, src := range own.Src {
		ends := [2]int{src, own.Dst[edge]}
		if row, isListed := first[ends]; isListed && row != NoRow {
			rows[edge] = row
			isUsed[row] = true
			first[ends] = next[row]
		}
	}
	if row := slices.Index(isUsed, false); row >= 0 {
		return nil, fmt.Errorf("%v has a row for %s, which is no edge of %v, or not so often",
			table.item, l.describeEdge(table, row), own.item)
	}
	return rows, nil
}

// rowsByEdgeIDs returns nil if the table's ids are only the index that pandas writes.
func rowsByEdgeIDs(own *listFile, table *tableFile) ([]int, error) {
	if table.IDColumn == "" {
		return nil, nil
	}
	var numbers intern.Table
	for _, id := range table.IDs {
		numbers.AddString(id)
	}
	ids, err := edgeIDs(own)
	if err != nil {
		return nil, err
	}

	rows := slices.Repeat([]int{NoRow}, len(ids))
	isUsed := make([]bool, len(table.IDs))
	for edge, id := range ids {
		if row, isListed := numbers.Find(id); isListed {
			rows[edge] = row
			isUsed[row] = true
		}
	}
	if row := slices.Index(isUsed, false); row >= 0 {
		return nil, fmt.Errorf("%v has the id %.60q, which no edge of %v has; --id-col none goes by the rows' order",
			table.item, table.IDs[row], own.item)
	}
	return rows, nil
}

// edgeIDs returns a list's column of ids, or else the numbers of its edges.
func edgeIDs(f *listFile) ([]string, error) {
	name := exactColumn(f.heading.Names, edgeIDNames)
	column, err := joinColumns(f.item, namedIn(f.Separate, []string{name}))
	switch {
	case err != nil:
		return nil, err
	case column != nil && name != "":
		return column.texts()
	}
	ids := make([]string, len(f.Src))
	for edge := range ids {
		ids[edge] = strconv.Itoa(edge)
	}
	return ids, nil
}
