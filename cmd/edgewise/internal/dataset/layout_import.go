package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/edgewise/edgewise/internal/sys/intern"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

// This file sorts the rows of Neo4j's and Neptune's files into a table for each kind and each relation.

// A propertyGraph reads its files twice: first to learn which tables there are, and then to write the tables.
type propertyGraph struct {
	*Catalog
	files  []*importFile
	tables []*propertyTable
	// places finds a table by its owner.
	places map[Owner]int
	// spaces holds the nodes of each ID space. The global space has no name.
	spaces map[string]*idSpace
	// rows holds the table of each row, in the order of the files.
	rows []int32
}

type idSpace struct {
	ids intern.Table
	// tables holds the table of each node.
	tables []int32
}

// A propertyTable is the rows of one kind or one relation.
type propertyTable struct {
	owner Owner
	files []*importFile
	// properties are the columns in which any of the rows has a value.
	properties []*property
	// columns holds, for each file, the property that each of its columns is, or nil.
	columns map[*importFile][]*property
	text    []byte
}

type property struct {
	name, written string
	place         int
	// mayBeNumbers is set while a column without a type has shown no words. isText is set once it has.
	mayBeNumbers, isText bool
}

func (c *Catalog) listImport(folder string) (isFound bool, err error) {
	own := ownFiles(folder)
	if !mayBeImport(own) {
		return false, nil
	}

	g := &propertyGraph{Catalog: c, places: map[Owner]int{}, spaces: map[string]*idSpace{}}
	files, others := findImportFiles(folder)
	var edges []*importFile
	for _, f := range files {
		if err := f.readHeader(c.options.Table.Separator); err != nil {
			return true, err
		}
		if f.isEdges {
			edges = append(edges, f)
		} else {
			g.files = append(g.files, f)
		}
	}
	if len(edges) == 0 && len(g.files) == 0 || (len(edges) == 0 || len(g.files) == 0) && len(own) > 0 {
		return false, nil
	}
	if len(g.files) == 0 {
		return true, fmt.Errorf("%s has relationships in %s, and no file of nodes with :ID or ~id in its header",
			folder, edges[0].paths[0])
	}
	g.files = append(g.files, edges...)
	if err := g.list(); err != nil {
		return true, err
	}
	return true, c.listBeside(folder, others)
}

// mayBeImport reports whether the files that our own layouts would take all have typed headers, and name no kinds.
func mayBeImport(own []string) bool {
	var listed []string
	for _, path := range own {
		switch {
		case strings.Contains(filepath.Base(path), "__"):
			return false
		case slices.Contains(listed, path):
			continue
		}
		files, _ := importFilesIn(filepath.Dir(path))
		for _, f := range files {
			listed = append(listed, f.paths...)
		}
		if !slices.Contains(listed, path) {
			return false
		}
	}
	return true
}

// listBeside adds the other files of the folder itself, such as labels.csv, as the flat layout does.
func (c *Catalog) listBeside(folder string, others []string) error {
	isBelow := func(path string) bool { return filepath.Dir(path) != filepath.Clean(folder) }
	skipped := slices.DeleteFunc(slices.Clone(others), func(path string) bool {
		return !isBelow(path) || !strings.Contains(filepath.Base(path), ".csv")
	})
	if len(skipped) > 0 {
		c.Note(folder, "these files have no header with ids, and are skipped: "+listNames(skipped))
	}
	for _, path := range slices.DeleteFunc(others, isBelow) {
		it := flatItem(stemOf(path), path)
		c.Items = append(c.Items, it)
		if err := c.Unpack(it); err != nil {
			return err
		}
	}
	return nil
}

func (g *propertyGraph) list() error {
	for _, f := range g.files {
		if err := g.sortRows(f); err != nil {
			return err
		}
	}
	g.spaces = nil

	writeAll := sync.OnceValue(g.write)
	for _, t := range g.tables {
		write := func() ([]byte, error) {
			err := writeAll()
			return t.text, err
		}
		g.Items = append(g.Items, &Item{Owner: t.owner, Path: t.path(), Reader: newTextReader(g.nameOf(t), write)})
	}
	return nil
}

func (t *propertyTable) path() string {
	paths := t.files[0].paths
	return paths[min(1, len(paths)-1)]
}

// nameOf tells in errors that the lines of a regrouped table are not the lines of its file.
func (g *propertyGraph) nameOf(t *propertyTable) string {
	sharesFile := func(other *propertyTable) bool { return other != t && other.columns[t.files[0]] != nil }
	if len(t.files) == 1 && len(t.files[0].paths) == 1 && !slices.ContainsFunc(g.tables, sharesFile) {
		return t.path()
	}
	name := fmt.Sprintf("the rows of %s in %s", cmp.Or(t.owner.Kind, t.owner.Relation.String()), t.path())
	if len(t.files) > 1 || len(t.files[0].paths) > 2 {
		name += " and further files"
	}
	return name
}

func (g *propertyGraph) sortRows(f *importFile) error {
	before := len(g.rows)
	name := f.name()
	spaceKind := kindOfSpace(f.heading.IDSpace)
	err := g.visitRows(f, func(cells []string) (err error) {
		label := name
		if f.label >= 0 {
			label = cmp.Or(firstLabel(cells[f.label]), name)
		}
		var place int
		if f.isEdges {
			place, err = g.addRelationship(f, cells, label)
		} else {
			place, err = g.addNode(f, cells, cmp.Or(spaceKind, label))
		}
		if err == nil {
			g.rows, err = memory.Grow(g.rows, 1)
		}
		if err != nil {
			return err
		}
		g.rows = append(g.rows, int32(place))
		g.tables[place].learnProperties(f, cells)
		return nil
	})
	if prefix, isHeader := f.headerFor(); err == nil && isHeader && len(f.paths) == 1 && len(g.rows) == before {
		return fmt.Errorf("%s is a header, and no file beside it is named for its rows, "+
			"such as %s.csv or %[2]s-part1.csv",
			f.paths[0], cmp.Or(prefix, "data"))
	}
	return err
}

var idSuffix = regexp.MustCompile(`(?i)[-_ ]id$`)

// kindOfSpace makes Movie of the space Movie-ID.
func kindOfSpace(space string) string { return idSuffix.ReplaceAllString(space, "") }

func firstLabel(labels string) string {
	if end := strings.IndexAny(labels, ";|"); end >= 0 {
		return strings.TrimSpace(labels[:end])
	}
	return labels
}

// placeOf adds the owner's table if there is none yet.
func (g *propertyGraph) placeOf(owner Owner) (int, error) {
	if place, isKnown := g.places[owner]; isKnown {
		return place, nil
	}
	const mostTables = 1 << 12
	if len(g.tables) == mostTables {
		return 0, fmt.Errorf("has a further label or type, after %d kinds and relations", mostTables)
	}
	g.places[owner] = len(g.tables)
	g.tables = append(g.tables, &propertyTable{owner: owner, columns: map[*importFile][]*property{}})
	return len(g.tables) - 1, nil
}

func (g *propertyGraph) addNode(f *importFile, cells []string, kind string) (int, error) {
	space := g.spaces[f.heading.IDSpace]
	if space == nil {
		space = new(idSpace)
		g.spaces[f.heading.IDSpace] = space
	}
	id := cells[f.ends[0]]
	_, isNew := space.ids.AddString(id)
	switch {
	case id == "":
		return 0, errors.New("has no id")
	case space.ids.Err() != nil:
		return 0, fmt.Errorf("finds no room: %w", space.ids.Err())
	case !isNew:
		return 0, fmt.Errorf("has the id %.60q a second time, want one row for each node; "+
			"kinds that share ids need ID spaces, as in :ID(%s)", id, kind)
	}
	place, err := g.placeOf(nodesOf(kind))
	space.tables = append(space.tables, int32(place))
	return place, err
}

func (g *propertyGraph) addRelationship(f *importFile, cells []string, name string) (int, error) {
	from, fromErr := g.kindOfNode(f.heading.SrcSpace, cells[f.ends[0]])
	to, toErr := g.kindOfNode(f.heading.DstSpace, cells[f.ends[1]])
	if err := cmp.Or(fromErr, toErr); err != nil {
		return 0, err
	}
	return g.placeOf(Owner{Place: Edges, Relation: Relation{from, name, to}})
}

func (g *propertyGraph) kindOfNode(spaceName, id string) (string, error) {
	space := g.spaces[spaceName]
	switch {
	case space == nil && spaceName == "":
		return "", fmt.Errorf("has the node %.60q without an ID space, and all nodes have one; "+
			"name it in the header, as in :START_ID(Space)", id)
	case space == nil:
		return "", fmt.Errorf("has a node of the ID space %.60q, which no file of nodes has", spaceName)
	}
	node, isKnown := space.ids.Find(id)
	if !isKnown {
		return "", fmt.Errorf("has %.60q, which is the id of no node", id)
	}
	return g.tables[space.tables[node]].owner.Kind, nil
}

// learnProperties notes the columns that a row fills, since a file with several kinds has the columns of all.
func (t *propertyTable) learnProperties(f *importFile, cells []string) {
	columns := t.columns[f]
	if columns == nil {
		columns = make([]*property, len(cells))
		t.columns[f] = columns
		t.files = append(t.files, f)
	}
	for column, cell := range cells {
		if cell == "" || column == f.label || slices.Contains(f.ends[:], column) {
			continue
		}
		if columns[column] == nil {
			columns[column] = t.propertyFor(f, column)
		}
		if p := columns[column]; p.mayBeNumbers && holdsLetters(cell) {
			p.mayBeNumbers = false
			p.isText = true
		}
	}
}

// propertyFor returns a property without a place for a column that is no data: a further label, or an ignored column.
func (t *propertyTable) propertyFor(f *importFile, column int) *property {
	name, written := f.heading.Names[column], f.header[column]
	isNodeID := !f.isEdges && Normal(name) == "id"
	if isNodeID || strings.HasSuffix(written, ":LABEL") || strings.HasSuffix(written, ":IGNORE") {
		return &property{place: NoRow}
	}
	if i := slices.IndexFunc(t.properties, func(p *property) bool { return p.name == name }); i >= 0 {
		return t.properties[i]
	}
	p := &property{name: name, written: written, place: len(t.properties)}
	p.mayBeNumbers = name == written && !idCell.MatchString(written) && !slices.Contains(TimeNames, Normal(name))
	t.properties = append(t.properties, p)
	return p
}

// holdsLetters is false for numbers and vectors, and for the words that stand for a number or for a blank.
func holdsLetters(cell string) bool {
	if !strings.ContainsFunc(cell, func(r rune) bool { return unicode.IsLetter(r) && r != 'e' && r != 'E' }) {
		return false
	}
	_, err := strconv.ParseFloat(cell, 64)
	return err != nil && !slices.Contains([]string{"true", "false", "na", "n/a", "null", "none"}, strings.ToLower(cell))
}

func (t *propertyTable) header() []string {
	names := []string{sourceRole, destinationRole}
	if t.owner.Place == Nodes {
		name := t.files[0].heading.ID
		if Normal(name) == "id" {
			name = "id"
		}
		names = []string{name + idRole}
	}
	for _, p := range t.properties {
		if p.isText { // Both formats take a property without a type for a string.
			names = append(names, p.name+":string")
		} else {
			names = append(names, p.written)
		}
	}
	return names
}

// write gives each table its text.
func (g *propertyGraph) write() (err error) {
	for _, t := range g.tables {
		t.text, err = appendRecord(nil, t.header())
		if err != nil {
			return err
		}
	}
	var row []string
	for _, f := range g.files {
		err := g.visitRows(f, func(cells []string) (err error) {
			if len(g.rows) == 0 || g.tables[g.rows[0]].columns[f] == nil {
				return errors.New("has changed while the file was read")
			}
			t := g.tables[g.rows[0]]
			g.rows = g.rows[1:]
			row = t.appendCells(row[:0], f, cells)
			t.text, err = appendRecord(t.text, row)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// appendCells puts a file's cells in the order of the table's header.
func (t *propertyTable) appendCells(row []string, f *importFile, cells []string) []string {
	row = append(row, cells[f.ends[0]])
	if f.isEdges {
		row = append(row, cells[f.ends[1]])
	}
	first := len(row)
	for range t.properties {
		row = append(row, "")
	}
	for column, p := range t.columns[f] {
		if p != nil && p.place != NoRow {
			row[first+p.place] = cells[column]
		}
	}
	return row
}
