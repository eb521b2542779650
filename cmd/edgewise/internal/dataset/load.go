package dataset

import (
	"slices"

	"github.com/edgewise/edgewise/ndarray"
)

// A loader carries out one request.
type loader struct {
	*Catalog
	Request
	match *match
	set   Set

	// tables and lists hold each file once, however many columns and lists it serves.
	tables []*tableFile
	lists  []*listFile
	// uses has an entry for each list of the request, and sources for each column. An optional one may be nil.
	uses    []*listUse
	sources []*source
	// owners holds, for each kind, the place of the column that names its nodes' graphs, or -1.
	owners []int
	// splits has an entry for each of the request's.
	splits []splitColumns
	// sharesNodes says that the second kind has become the first.
	sharesNodes bool
}

// Load reads what a request asks for, and joins it.
func (c *Catalog) Load(r Request) (*Set, error) {
	if c.needsMerging(&r) {
		return c.loadMerged(r)
	}
	return c.load(r)
}

func (c *Catalog) load(r Request) (*Set, error) {
	l := &loader{Catalog: c, Request: r}
	l.Columns = slices.Clone(r.Columns)
	for _, step := range []func() error{
		l.matchOwners,
		l.findLists,
		l.requestSplits,
		l.findColumns,
		l.findMasks,
		l.readTables,
		l.readLists,
		l.readColumns,
		l.numberNodes,
		l.numberGraphs,
		l.finishLists,
		l.readSplits,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	l.set.Columns = l.set.Columns[:len(r.Columns)]
	return &l.set, nil
}

func (l *loader) matchOwners() (err error) {
	l.match, err = l.Catalog.match(&l.Request)
	if err != nil {
		return err
	}
	for k, wanted := range l.Kinds {
		l.set.Kinds = append(l.set.Kinds, &Kind{Name: l.match.kinds[k]})
		column := -1
		if wanted.OwnerNames != nil {
			column = l.AddColumn(ColumnRequest{
				Names:      slices.Concat(wanted.OwnerNames, ownerNames),
				Rows:       Rows{Nodes, k},
				DType:      ndarray.I64,
				IsPartial:  true,
				IsOptional: true,
			})
		}
		l.owners = append(l.owners, column)
	}
	if l.MayShareNodes {
		isBipartite := l.options.Edges.Bipartite || l.Kinds[1].Count != nil || l.match.kinds[0] != l.match.kinds[1]
		l.sharesNodes = !isBipartite
	}
	return nil
}

// kindOf returns the kind that stands for one of the request's.
func (l *loader) kindOf(k int) int {
	if l.sharesNodes && k == 1 {
		return 0
	}
	return k
}

// isOn reports whether some rows are the given ones.
func (l *loader) isOn(rows, wanted Rows) bool {
	if rows.Place == Nodes {
		rows.Of = l.kindOf(rows.Of)
	}
	return rows == wanted
}

// columnsOn returns the places of the columns that have been found for some rows.
func (l *loader) columnsOn(rows Rows) (places []int) {
	for i, wanted := range l.Columns {
		if l.sources[i] != nil && l.isOn(wanted.Rows, rows) {
			places = append(places, i)
		}
	}
	return places
}

// drop takes back a column that has turned out to be of other rows.
func (l *loader) drop(place int) {
	l.sources[place] = nil
	l.set.Columns[place] = nil
}

func (l *loader) firstNode() int {
	if l.options.Edges.FirstNode == nil {
		return 0
	}
	return *l.options.Edges.FirstNode
}

func (l *loader) fill() float64 {
	if l.options.Table.Fill == nil {
		return 0
	}
	return *l.options.Table.Fill
}
