package dataset

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/edgewise/edgewise/formats"
)

// This file lists the folder of DGL's CSVDataset.

// dglMeta is the file meta.yaml.
type dglMeta struct {
	Version   string    `yaml:"version"`
	Separator string    `yaml:"separator"`
	Nodes     []dglFile `yaml:"node_data"`
	Edges     []dglFile `yaml:"edge_data"`
	Graphs    *dglFile  `yaml:"graph_data"`
}

type dglFile struct {
	Name     string   `yaml:"file_name"`
	Kind     string   `yaml:"ntype"`
	Relation []string `yaml:"etype"`
	GraphID  string   `yaml:"graph_id_field"`
	NodeID   string   `yaml:"node_id_field"`
	SrcID    string   `yaml:"src_id_field"`
	DstID    string   `yaml:"dst_id_field"`
}

const (
	dglVersion = "1.0.0"
	// DGL calls the only kind _V, and the only relation _E.
	dglKind     = "node"
	dglRelation = "edge"
	dglGraphID  = "graph_id"
	// dglOnlyGraph is the graph of a row that names none.
	dglOnlyGraph = "0"
)

type dglDataset struct {
	*Catalog
	folder    string
	separator rune
	// graphs holds the place of each graph's id. It is nil for a single graph.
	graphs map[string]int
}

// A dglKey is a column of ids, and the role that it has.
type dglKey struct{ name, role string }

func (c *Catalog) listDGL(folder string) (isFound bool, err error) {
	path := firstFile(folder, "meta.yaml")
	if path == "" {
		return false, nil
	}
	const mostBytes = 1 << 20
	content, err := formats.Peek(path, mostBytes+1)
	if len(content) > mostBytes {
		err = fmt.Errorf("%s is longer than 1 MiB", path)
	}
	// Other tools have a file of that name, too.
	if !bytes.Contains(content, []byte("node_data")) && !bytes.Contains(content, []byte("edge_data")) {
		return false, nil
	}
	if err != nil {
		return true, err
	}
	c.Paths = append(c.Paths, path)

	var meta dglMeta
	err = yaml.Unmarshal(content, &meta)
	if err == nil {
		err = meta.check(folder)
	}
	if err != nil {
		return true, fmt.Errorf("%s: %w", path, err)
	}
	separator, _ := utf8.DecodeRuneInString(meta.Separator)
	return true, (&dglDataset{Catalog: c, folder: folder, separator: separator}).list(meta)
}

// check also fills in the defaults.
func (m *dglMeta) check(folder string) error {
	m.Separator = cmp.Or(m.Separator, ",")
	if m.Separator == `\t` { // Without double quotes YAML keeps the backslash, which pandas then understands.
		m.Separator = "\t"
	}
	switch {
	case cmp.Or(m.Version, dglVersion) != dglVersion:
		return fmt.Errorf("the version is %.20q, want %s", m.Version, dglVersion)
	case utf8.RuneCountInString(m.Separator) != 1:
		return fmt.Errorf("the separator is %.20q, want a single character", m.Separator)
	case len(m.Nodes) == 0 || len(m.Edges) == 0:
		return errors.New("want at least one file under node_data, and one under edge_data")
	}

	files := slices.Concat(m.Nodes, m.Edges)
	if m.Graphs != nil {
		files = append(files, *m.Graphs)
	}
	for _, f := range files {
		if !filepath.IsLocal(f.Name) {
			return fmt.Errorf("file_name is %.200q, want the name of a file inside the folder", f.Name)
		}
		if firstFile(folder, f.Name) == "" {
			return fmt.Errorf("it names %.200q, and the folder has no such file", f.Name)
		}
	}
	return m.checkTypes()
}

func (m *dglMeta) checkTypes() error {
	var kinds []string
	for _, f := range m.Nodes {
		if slices.Contains(kinds, f.kind()) {
			return fmt.Errorf("two files have the ntype %s, want one for each", f.kind())
		}
		kinds = append(kinds, f.kind())
	}
	var relations []Relation
	for _, f := range m.Edges {
		if f.Relation != nil && (len(f.Relation) != 3 || slices.Contains(f.Relation, "")) {
			return fmt.Errorf("the etype of %s is %.200q, want three names such as [user, likes, item]",
				f.Name, f.Relation)
		}
		r := f.relation()
		switch {
		case !slices.Contains(kinds, r.Src) || !slices.Contains(kinds, r.Dst):
			return fmt.Errorf("the etype of %s joins %s and %s, and node_data has only the ntypes %s",
				f.Name, r.Src, r.Dst, strings.Join(kinds, ", "))
		case slices.Contains(relations, r):
			return fmt.Errorf("two files have the etype %v, want one for each", r)
		}
		relations = append(relations, r)
	}
	return nil
}

func dglKindCalled(ntype string) string {
	if ntype == "" || ntype == "_V" {
		return dglKind
	}
	return ntype
}

func (f dglFile) kind() string { return dglKindCalled(f.Kind) }

func (f dglFile) relation() Relation {
	if f.Relation == nil {
		return Relation{dglKind, dglRelation, dglKind}
	}
	return Relation{dglKindCalled(f.Relation[0]), f.Relation[1], dglKindCalled(f.Relation[2])}
}

func (d *dglDataset) list(meta dglMeta) error {
	if f := meta.Graphs; f != nil {
		it := d.add(*f, Owner{Place: Graphs}, dglKey{cmp.Or(f.GraphID, dglGraphID), idRole})
		table, err := d.table(it, formats.TableOptions{SkipValues: true})
		if err != nil {
			return err
		}
		d.graphs = map[string]int{}
		for place, id := range table.IDs {
			d.graphs[id] = place
		}
	}
	for _, f := range meta.Nodes {
		d.add(f, nodesOf(f.kind()), dglKey{cmp.Or(f.NodeID, "node_id"), idRole})
	}
	for _, f := range meta.Edges {
		d.add(f, Owner{Place: Edges, Relation: f.relation()},
			dglKey{cmp.Or(f.SrcID, "src_id"), sourceRole}, dglKey{cmp.Or(f.DstID, "dst_id"), destinationRole})
	}
	return nil
}

func (d *dglDataset) add(f dglFile, owner Owner, keys ...dglKey) *Item {
	path := filepath.Join(d.folder, f.Name)
	write := func() ([]byte, error) {
		t := dglTable{dglDataset: d, place: owner.Place, keys: keys, graphName: cmp.Or(f.GraphID, dglGraphID)}
		return t.rewrite(path)
	}
	it := &Item{Owner: owner, Path: path, Reader: newTextReader(path, write)}
	d.Items = append(d.Items, it)
	return it
}

// A dglTable rewrites one file, so that its header declares its ids, and no two graphs have a node of the same id.
type dglTable struct {
	*dglDataset
	place     Place
	keys      []dglKey
	graphName string

	header []string
	// These are places in the header. graph is -1 if the rows name none.
	ids, values []int
	graph       int
	// texts holds the header's text, and then the text of each graph's rows.
	texts [][]byte
	row   []string
}

func (t *dglTable) rewrite(path string) ([]byte, error) {
	t.texts = make([][]byte, 2+len(t.graphs))
	err := t.readRecords(path, t.separator, func(cells []string) error {
		if t.header == nil {
			return t.addHeader(cells)
		}
		return t.addRow(cells)
	})
	if err == nil && t.header == nil {
		err = fmt.Errorf("%s is empty, want at least a header", path)
	}
	return slices.Concat(t.texts...), err
}

func (t *dglTable) namesGraphs() bool { return t.place == Nodes && t.graphs != nil }

func (t *dglTable) addHeader(cells []string) (err error) {
	t.header = slices.Clone(cells)
	t.graph = -1
	if t.place != Graphs {
		t.graph = slices.Index(cells, t.graphName)
	}
	var names []string
	for _, key := range t.keys {
		column := slices.Index(cells, key.name)
		if column < 0 {
			return fmt.Errorf("has the columns %.200q, and meta.yaml asks for %q", cells, key.name)
		}
		t.ids = append(t.ids, column)
		names = append(names, key.name+key.role)
	}
	if t.namesGraphs() {
		names = append(names, dglGraphID+":string")
	}
	for column, name := range cells {
		isIndex := name == "" || strings.HasPrefix(name, "Unnamed")
		if !isIndex && column != t.graph && !slices.Contains(t.ids, column) {
			t.values = append(t.values, column)
			names = append(names, name)
		}
	}
	t.texts[0], err = appendRecord(nil, names)
	return err
}

func (t *dglTable) addRow(cells []string) (err error) {
	if err := checkWidth(cells, t.header); err != nil {
		return err
	}
	graph := dglOnlyGraph
	if t.graph >= 0 {
		graph = cells[t.graph]
	}
	place, isListed := t.graphs[graph]
	switch {
	case t.graphs == nil && graph != dglOnlyGraph:
		return fmt.Errorf("is in the graph %.40q, so meta.yaml needs graph_data with a file that lists the graphs",
			graph)
	case t.graphs != nil && !isListed:
		return fmt.Errorf("is in the graph %.40q, which the file of graph_data does not list", graph)
	}

	t.row = t.row[:0]
	for _, column := range t.ids {
		id := cells[column]
		if t.graphs != nil && id != "" {
			id = graph + ":" + id
		}
		t.row = append(t.row, id)
	}
	if t.namesGraphs() {
		t.row = append(t.row, graph)
	}
	for _, column := range t.values {
		t.row = append(t.row, inBrackets(cells[column]))
	}
	t.texts[1+place], err = appendRecord(t.texts[1+place], t.row)
	return err
}

// inBrackets keeps a vector such as 1,234 from being read as one number.
func inBrackets(cell string) string {
	if strings.Contains(cell, ",") && strings.ContainsAny(cell[:1], "+-.0123456789") {
		return "[" + cell + "]"
	}
	return cell
}
