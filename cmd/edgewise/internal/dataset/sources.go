package dataset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/ndarray"
)

// This file finds the file, and the columns in it, that each column of a request comes from.

// A source is a part of a table or of a list's file.
type source struct {
	table *tableFile
	list  *listFile
	takes selection
	// fields are the columns that namedColumns takes.
	fields []string
}

type selection uint8

const (
	namedColumns selection = iota
	// otherColumns are the numbers that no other source takes, and that are no labels.
	otherColumns
	// allColumns are all but the ids, with their blanks and words.
	allColumns
	fileWeights
)

// findColumns takes files first, since a file that one column names may also have the columns of others.
func (l *loader) findColumns() error {
	l.sources = make([]*source, len(l.Columns))
	if err := l.addOwnTables(); err != nil {
		return err
	}
	for _, find := range []func(ColumnRequest) (*source, error){l.findInItem, l.findInTables} {
		for i, wanted := range l.Columns {
			if l.sources[i] != nil || wanted.Rows.Place == Edges && l.uses[wanted.Rows.Of] == nil {
				continue
			}
			s, err := find(wanted)
			if err != nil {
				return err
			}
			l.sources[i] = s
		}
	}

	for i, wanted := range l.Columns {
		switch {
		case l.sources[i] != nil:
			l.sources[i].announce(&l.Columns[i])
		case !wanted.IsOptional:
			return l.missingColumn(i)
		}
	}
	return l.checkWeightsAreTakenOnce()
}

// addOwnTables makes sure that they are read, since they list their kind's nodes even if no column is asked for.
func (l *loader) addOwnTables() error {
	all := []Rows{{Place: Graphs}}
	for k := range l.Kinds {
		all = append(all, Rows{Nodes, k})
	}
	for _, rows := range all {
		it, err := l.ownTableOf(rows)
		if err != nil {
			return err
		}
		if it == nil || rows.Place == Graphs && !l.asksForGraphs() {
			continue
		}
		table, err := l.tableFor(it, rows)
		if err != nil {
			return err
		}
		table.isOwn = true
	}
	return nil
}

// ownTableOf also takes a flat folder's nodes.csv, unless a column has that file for itself.
func (l *loader) ownTableOf(rows Rows) (*Item, error) {
	const flatName = "nodes"
	it, err := l.ownTable(l.match.owner(rows))
	isOnlyKind := rows.Place == Nodes && (len(l.Kinds) == 1 || l.sharesNodes)
	isClaimed := slices.ContainsFunc(l.Columns, func(c ColumnRequest) bool {
		return slices.Contains(c.Names, flatName)
	})
	if it != nil || err != nil || !isOnlyKind || isClaimed {
		return it, err
	}
	it, err = l.Find(Owner{}, flatName)
	if it == nil || err != nil {
		return nil, err
	}
	heading, err := l.Heading(it)
	if heading.Names == nil {
		return nil, err
	}
	return it, nil
}

func (l *loader) findInItem(wanted ColumnRequest) (_ *source, err error) {
	it, owner := wanted.Item, l.match.owner(wanted.Rows)
	if it == nil && (owner != Owner{}) {
		it, err = l.Find(owner, wanted.allNames()...)
		if it != nil && it.Owner != owner {
			it = nil
		}
	}
	if it == nil && err == nil {
		it, err = l.Find(Owner{}, wanted.Names...)
	}
	if it == nil || err != nil {
		return nil, err
	}

	r, err := l.reader(it)
	if err != nil {
		return nil, err
	}
	if list := l.listIn(it); list != nil && r.Format().HasColumns() {
		return list.sourceFor(wanted, true), nil
	}
	it = l.withMember(it, wanted.allNames())
	if list := l.listIn(it); list != nil && it.Member == "" {
		return &source{list: list, takes: fileWeights}, nil
	}
	if wanted.Rows.Place == Edges {
		if list, err := l.edgeTableFor(it, wanted.Rows.Of); list != nil || err != nil {
			return list.sourceFor(wanted, true), err
		}
	}
	table, err := l.tableFor(it, wanted.Rows)
	if err != nil {
		return nil, err
	}
	return l.sourceIn(table, wanted), nil
}

// withMember takes an archive's array of one of the names, unless the item names another.
func (c *Catalog) withMember(it *Item, names []string) *Item {
	if it.Member != "" || it.Reader != nil {
		return it
	}
	member := exactColumn(c.files[it.Path].Members(), names)
	if member == "" {
		return it
	}
	chosen := *it
	chosen.Member = member
	return &chosen
}

// sourceIn takes the column of the request's own name from a table that is meant for it, or else the whole table.
func (l *loader) sourceIn(table *tableFile, wanted ColumnRequest) *source {
	fields := columnsCalled(table.valueNames(), wanted.allNames())
	isChosenByUser := l.HasChosenColumns() && wanted.Rows.Place == Nodes && !wanted.IsPartial
	switch {
	case table.heading.Names == nil, wanted.IsWholeTable, isChosenByUser, wanted.Fallback == Features:
		return &source{table: table, takes: otherColumns}
	case fields != nil:
		return &source{table: table, takes: namedColumns, fields: fields}
	case wanted.IsPartial, wanted.DType == ndarray.I64 && len(table.valueNames()) == 1:
		return &source{table: table, takes: allColumns}
	}
	return &source{table: table, takes: otherColumns}
}

// findInTables looks among the columns of the files that the same rows already have.
func (l *loader) findInTables(wanted ColumnRequest) (*source, error) {
	if wanted.Rows.Place == Edges {
		if s := l.uses[wanted.Rows.Of].file.sourceFor(wanted, false); s != nil {
			return s, nil
		}
	}
	for _, table := range l.tables {
		if table.rows != wanted.Rows || wanted.Rows.Place == Shared {
			continue
		}
		if wanted.Fallback == Features && table.isOwn {
			return l.sourceIn(table, wanted), nil
		}
		names := withoutCoordinate(table.valueNames(), wanted)
		if fields := columnsCalled(table.valueNames(), names); fields != nil && wanted.Fallback != Features {
			return &source{table: table, takes: namedColumns, fields: fields}, nil
		}
	}
	return nil, nil
}

// announce tells a file what to keep when it is read.
func (s *source) announce(wanted *ColumnRequest) {
	if s.list != nil {
		s.list.fields = append(s.list.fields, s.fields...)
		s.list.keepsAll = s.list.keepsAll || s.takes == otherColumns || s.takes == allColumns
		return
	}
	t := s.table
	t.fields = append(t.fields, s.fields...)
	t.keepsAll = t.keepsAll || s.takes == allColumns
	t.isComplete = t.isComplete || !wanted.IsPartial
	if s.takes == otherColumns && (t.main == nil || wanted.DType != ndarray.F32) {
		t.main = wanted
	}
}

// checkWeightsAreTakenOnce keeps two inputs from silently getting the same numbers.
func (l *loader) checkWeightsAreTakenOnce() error {
	takers := map[*listFile]ColumnRequest{}
	for i, s := range l.sources {
		if s == nil || s.takes != fileWeights || l.Columns[i].Item == nil {
			continue
		}
		if first, isTaken := takers[s.list]; isTaken && !l.Columns[i].IsWholeTable {
			return fmt.Errorf("%v has no column called %s or %s, and only one of them can have its weights",
				s.list.item, first.allNames()[0], l.Columns[i].allNames()[0])
		}
		takers[s.list] = l.Columns[i]
	}
	return nil
}

func (l *loader) missingColumn(i int) error {
	wanted := l.Columns[i]
	message := l.lacks(wanted.Names)
	switch owner := l.match.owner(wanted.Rows); {
	case owner.Place == Nodes && !slices.Contains(l.KindNames(), owner.Kind) && len(l.KindNames()) > 0:
		message = fmt.Sprintf("%s has no kind of node %q, only %s",
			l.Path, owner.Kind, strings.Join(l.KindNames(), ", "))
	case owner.Place == Nodes && wanted.Fallback == Features:
		message = fmt.Sprintf("%s has no features for the kind %s, as in nodes/%[2]s.csv", l.Path, owner.Kind)
	case owner.Place == Nodes:
		message = fmt.Sprintf("%s has no column %s for the kind %s", l.Path, shortest(wanted.allNames()), owner.Kind)
	case owner.Place == Edges:
		message = fmt.Sprintf("%s has no column %s for %v", l.Path, shortest(wanted.allNames()), owner.Relation)
	case wanted.Rows.Place == Nodes && len(l.KindNames()) > 1:
		message += fmt.Sprintf(", and nothing says which of the kinds %s it is for",
			strings.Join(l.KindNames(), ", "))
	}
	return &MissingError{List: -1, Column: i, message: message}
}

func (l *loader) lacks(names []string) string {
	const mostListed = 3
	var listed []string
	for _, name := range names {
		if len(listed) < mostListed && !slices.Contains(listed, name) {
			listed = append(listed, name)
		}
	}
	return fmt.Sprintf("%s has 0 files named %s.*, and no such member or column",
		l.Path, strings.Join(listed, ".* or "))
}

func shortest(names []string) string {
	return slices.MinFunc(names, func(a, b string) int { return len(a) - len(b) })
}
