package dataset

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/ndarray"
)

// A tableFile is a table or an array, with what is wanted of it.
type tableFile struct {
	item       *Item
	rows       Rows
	hasColumns bool
	heading    formats.Heading
	// isOwn says that the table is its kind's own, and isComplete that a column needs a row of it for each member.
	isOwn, isComplete bool

	// fields are the columns that are wanted by name. keepsAll wants them all, and main the remaining numbers.
	fields   []string
	keepsAll bool
	main     *ColumnRequest

	*formats.Table
	// members has the number of each row's node or graph, once its ids have been joined.
	members []int
	// isWholeFile says that the values are all that the file holds.
	isWholeFile bool
}

func (l *loader) tableFor(it *Item, rows Rows) (*tableFile, error) {
	for _, t := range l.tables {
		if t.item.isSame(it) && t.rows == rows {
			return t, nil
		}
	}
	r, err := l.reader(it)
	if err != nil {
		return nil, err
	}
	t := &tableFile{item: it, rows: rows, hasColumns: r.Format().HasColumns()}
	t.heading, err = l.Heading(it)
	if err != nil {
		return nil, err
	}
	l.tables = append(l.tables, t)
	return t, nil
}

// valueNames returns the names in the header, without the columns of ids.
func (t *tableFile) valueNames() []string {
	return slices.DeleteFunc(slices.Clone(t.heading.Names), func(name string) bool { return name == t.heading.ID })
}

// setsOrder says that the table's ids, if it has any, give the members their numbers.
func (t *tableFile) setsOrder() bool { return t.isOwn || t.isComplete || t.rows.Place == Graphs }

// readTables reads partial ones last, since their ids may have the heading that the others' have.
func (l *loader) readTables() error {
	if err := l.checkColumnFlags(); err != nil {
		return err
	}
	for _, setsOrder := range []bool{true, false} {
		for _, t := range l.tables {
			if t.setsOrder() != setsOrder {
				continue
			}
			if err := l.readTable(t); err != nil {
				return err
			}
		}
	}
	return nil
}

// noIDs, as the column of ids, says that a table has none.
const noIDs = "none"

func (l *loader) checkColumnFlags() error {
	o := l.options.Table
	isChosen := o.IDColumn != "" && o.IDColumn != noIDs || o.Columns != nil
	isNodeTable := func(t *tableFile) bool { return t.hasColumns && t.rows.Place == Nodes }
	if isChosen && !slices.ContainsFunc(l.tables, isNodeTable) {
		return errors.New("--id-col and --columns need a text table of nodes, or Parquet")
	}
	return nil
}

func (l *loader) readTable(t *tableFile) error {
	o, err := l.tableOptions(t)
	if err != nil {
		return err
	}
	if own := t.ownColumns(); own != nil && o.Columns == nil {
		chosen := o
		chosen.Columns = own
		// The column x may as well be the first of x, y and z.
		if table, err := l.table(t.item, chosen); err == nil && t.fitsMain(table) {
			t.Table = table
		}
	}
	if t.Table == nil {
		t.Table, err = l.table(t.item, o)
	}
	if err != nil {
		t.Table = l.readWords(t, o)
		if t.Table == nil {
			return err
		}
		t.keepsAll = true
	}
	l.Note(t.item.Path, t.Notes...)

	isOnlyMember := t.item.Reader == nil && len(l.files[t.item.Path].Members()) <= 1
	t.isWholeFile = isOnlyMember && t.Notes == nil && t.Separate == nil && len(t.Columns) >= len(t.valueNames())
	return nil
}

// ownColumns returns the columns that have the name of the features.
func (t *tableFile) ownColumns() []string {
	if t.main == nil || t.main.Fallback != Features || t.main.IsWholeTable {
		return nil
	}
	own := columnsCalled(t.valueNames(), t.main.allNames())
	others := len(t.valueNames()) - len(own) - len(t.fields)
	if len(own) > 1 && t.main.Width == 0 && others > 0 { // Columns such as x1 and x2 may be only some of the features.
		return nil
	}
	return own
}

func (t *tableFile) fitsMain(table *formats.Table) bool {
	width := table.Values.Shape()[1]
	return width == t.main.Width || t.main.Width == 0 && width > 1
}

func (l *loader) tableOptions(t *tableFile) (formats.TableOptions, error) {
	o := l.options.Table
	o.IDColumn = l.idColumnOf(t)
	o.IDNames = l.idNamesOf(t)
	o.DType = ndarray.F64
	o.SkipValues = t.main == nil
	if t.main != nil && t.main.DType != ndarray.I64 {
		o.DType = t.main.DType
	}
	if t.rows.Place != Nodes || t.main == nil {
		o.Columns = nil
	}
	if t.main != nil && t.main.IsPartial {
		o.Fill = new(math.NaN())
	}

	apart := t.fields
	if t.main != nil && !t.main.IsWholeTable {
		reserved, err := l.reservedIn(t)
		if err != nil {
			return o, err
		}
		apart = slices.Concat(apart, reserved)
	}
	if apart != nil || t.keepsAll || t.isOwn {
		o.Separate = &formats.ColumnSet{Names: apart, All: t.keepsAll}
	}
	return o, nil
}

// reservedIn returns the columns that are no features, though no other column of the request takes them.
func (l *loader) reservedIn(t *tableFile) ([]string, error) {
	labels, err := l.labelFileColumns(t)
	if err != nil {
		return nil, err
	}
	names := t.valueNames()
	reserved := l.reservedColumns(names, labels)
	left := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.Contains(reserved, name) || slices.Contains(t.fields, name)
	})
	if len(left) == 0 && !t.isOwn { // A file that has nothing else was given for just that column.
		return nil, nil
	}

	isCoordinate := func(name string) bool {
		return Normal(name) == "y" && exactColumn(left, []string{"x"}) != "" && len(left)+1 == t.main.Width
	}
	reserved = slices.DeleteFunc(reserved, func(name string) bool {
		return isCoordinate(name) || slices.Contains(t.fields, name) || slices.Contains(l.options.Table.Columns, name)
	})
	for _, name := range reserved {
		if !isSurelyReserved(name) && !slices.Contains(l.Labels()[:1], Normal(name)) && t.ownColumns() == nil {
			l.Note(t.item.Path, fmt.Sprintf(
				"column %.60q is taken for labels, a split or graphs, and so is no feature; "+
					"--columns chooses otherwise", name))
		}
	}
	return reserved, nil
}

// idColumnOf passes the user's choice to the tables that it can be meant for.
func (l *loader) idColumnOf(t *tableFile) string {
	chosen := l.options.Table.IDColumn
	_, notNumber := strconv.Atoi(chosen)
	hasSeveralKinds := len(l.KindNames()) > 1
	switch {
	case chosen == noIDs:
		return chosen
	case t.rows.Place != Nodes:
		return ""
	case t.setsOrder() && (!hasSeveralKinds || notNumber == nil), slices.Contains(t.heading.Names, chosen):
		return chosen
	case t.heading.Names == nil && notNumber == nil && l.hasIDTable(t.rows) && !t.setsOrder() && l.isWide(t.item):
		return chosen
	case t.setsOrder() || t.heading.ID != "" || !l.hasIDTable(t.rows):
		return ""
	case len(t.heading.Names) == 2 && len(t.fields) == 1:
		// Beside features with ids, the other column of such a table can only hold ids.
		return t.heading.Names[1-slices.Index(t.heading.Names, t.fields[0])]
	}
	return ""
}

// isWide reports whether a table without a header has several columns.
func (l *loader) isWide(it *Item) bool {
	o := l.options.Table.TextOptions
	o.Header = formats.WithHeader
	heading, err := l.heading(it, o)
	return err == nil && len(heading.Names) > 1
}

func (l *loader) hasIDTable(rows Rows) bool {
	hasIDs := func(t *tableFile) bool { return t.rows == rows && t.Table != nil && t.IDs != nil }
	return slices.ContainsFunc(l.tables, hasIDs)
}

// idNamesOf returns what a table's ids may also be called: user_id for users, or as in the kind's other tables.
func (l *loader) idNamesOf(t *tableFile) (names []string) {
	switch owner := l.match.owner(t.rows); {
	case t.rows.Place == Graphs:
		names = []string{"graph_id", "graph"}
	case t.rows.Place == Edges:
		names = edgeIDNames
	case owner.Place == Nodes:
		names = idNames(owner.Kind)
	}
	for _, other := range l.tables {
		if other.rows == t.rows && other.Table != nil && other.IDColumn != "" {
			names = append(names, other.IDColumn)
		}
	}
	return names
}

// labelFileColumns returns what the labels are called in a file of their own, so that no feature repeats them.
func (l *loader) labelFileColumns(t *tableFile) (names []string, err error) {
	it, err := l.Find(l.match.owner(t.rows), LabelNames...)
	if it == nil || it.isSame(t.item) || err != nil {
		return nil, err
	}
	heading, err := l.Heading(it)
	if err != nil {
		return nil, err
	}
	columns := columnsCalled(heading.Names, l.Labels())
	if columns == nil {
		columns = heading.Names
	}
	for _, column := range columns {
		// Numbers are the names that pandas gives to any columns.
		if _, err := strconv.Atoi(column); err != nil && column != heading.ID {
			names = append(names, Normal(column))
		}
	}
	return names, nil
}
