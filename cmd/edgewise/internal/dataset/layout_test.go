package dataset_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
)

// A download holds the content of each file, by its path.
type download map[string]string

// with returns a copy in which some files are added or replaced. Those without content are taken out.
func (d download) with(changes download) download {
	changed := maps.Clone(d)
	maps.Copy(changed, changes)
	maps.DeleteFunc(changed, func(_, content string) bool { return content == "" })
	return changed
}

// unpack returns a folder with the files. It compresses the files that end in .gz.
func (d download) unpack(t testing.TB) string {
	folder := t.TempDir()
	for name, content := range d {
		data := []byte(content)
		if strings.HasSuffix(name, ".gz") {
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			expect.Must(w.Write(data))
			expect.NoError(t, w.Close())
			data = packed.Bytes()
		}
		path := filepath.Join(folder, name)
		expect.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		expect.NoError(t, os.WriteFile(path, data, 0o600))
	}
	return folder
}

func layoutPath(name string) string { return filepath.Join("testdata", "layouts", name) }

func layoutFixture(name string) string { return string(expect.Must(os.ReadFile(layoutPath(name)))) }

type npzMembers map[string]*ndarray.Array

func (members npzMembers) content(t *testing.T) string {
	var content strings.Builder
	w := zip.NewWriter(&content)
	for name, a := range members {
		expect.NoError(t, formats.WriteNpy(expect.Must(w.Create(name+".npy")), a))
	}
	expect.NoError(t, w.Close())
	return content.String()
}

// inRows returns a matrix, or a vector for 0 rows.
func inRows[T int64 | float32](rows int, values ...T) *ndarray.Array {
	if rows == 0 {
		return expect.Must(ndarray.From(values))
	}
	return expect.Must(ndarray.From(values, rows, len(values)/rows))
}

// A survey asks for the kinds and relations of a data set, and for whatever columns, pairs and splits they have.
type survey struct {
	options dataset.Options
	// These name further columns and lists.
	onNodes, onEdges, pairs []string
	hasGraphs               bool
}

// A surveyRequest has a title for each of a request's parts.
type surveyRequest struct {
	dataset.Request
	listTitles, columnTitles, splitTitles []string
}

func (r *surveyRequest) addColumn(title string, rows dataset.Rows, name string) {
	column := dataset.ColumnRequest{Names: []string{name}, Rows: rows, DType: ndarray.F32, IsOptional: true}
	switch name {
	case "x":
		column.Names = dataset.FeatureNames
		column.Fallback = dataset.Features
	case "edge_attr":
		column.Fallback = dataset.Features
	case "y":
		column.Names = dataset.LabelNames
		column.IsPartial = true
	}
	r.AddColumn(column)
	r.columnTitles = append(r.columnTitles, strings.TrimSpace(title+" "+name))
}

func (r *surveyRequest) addLabels(title string, rows dataset.Rows) {
	r.addColumn(title, rows, "y")
	r.Splits = append(r.Splits, dataset.SplitRequest{Rows: rows})
	r.splitTitles = append(r.splitTitles, strings.TrimSpace(title+" split"))
}

func (s survey) request(c *dataset.Catalog) (r surveyRequest) {
	kinds, relations := c.KindNames(), c.Relations()
	if len(kinds) == 0 {
		kinds = []string{""}
		relations = []dataset.Relation{{Name: "edge_index"}}
	}
	for k, name := range kinds {
		kind, rows := dataset.KindRequest{Name: name}, dataset.Rows{Place: dataset.Nodes, Of: k}
		for _, column := range append([]string{"x"}, s.onNodes...) {
			r.addColumn(name, rows, column)
		}
		if s.hasGraphs {
			kind.OwnerNames = []string{"batch"}
		} else if s.pairs == nil {
			r.addLabels(name, rows)
		}
		r.Kinds = append(r.Kinds, kind)
	}
	if s.hasGraphs {
		r.addLabels("graph", dataset.Rows{Place: dataset.Graphs})
	}
	for _, relation := range relations {
		list := r.AddList(dataset.ListRequest{
			Names: append([]string{dataset.Normal(relation.String())}, dataset.EdgeNames...),
			From:  slices.Index(kinds, relation.Src),
			To:    slices.Index(kinds, relation.Dst),
		})
		r.listTitles = append(r.listTitles, relation.String())
		for _, column := range append([]string{"edge_attr"}, s.onEdges...) {
			r.addColumn(relation.Name, dataset.Rows{Place: dataset.Edges, Of: list}, column)
		}
	}
	for _, name := range s.pairs {
		r.AddList(dataset.ListRequest{Names: []string{name}, IsPairs: true})
		r.listTitles = append(r.listTitles, name)
	}
	return r
}

// describe returns a line for each thing that was loaded, and the notes.
func (s survey) describe(path string) (lines, notes []string, err error) {
	s.options.Note = func(_ string, more ...string) { notes = append(notes, more...) }
	c, err := dataset.Open(path, s.options)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = c.Close() }()
	r := s.request(c)
	set, err := c.Load(r.Request)
	if err != nil {
		return nil, nil, err
	}

	for _, kind := range set.Kinds {
		line := fmt.Sprintf("%s %d nodes", kind.Name, kind.Count)
		if kind.IDs != nil {
			line += fmt.Sprint(" ", kind.IDs)
		}
		if kind.Owners != nil {
			line += fmt.Sprint(" in ", kind.Owners)
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	for i, list := range set.Lists {
		lines = append(lines, fmt.Sprint(r.listTitles[i], " ", list.Src, " ", list.Dst))
	}
	for i, column := range set.Columns {
		if column != nil {
			lines = append(lines, r.columnTitles[i]+" "+describeColumn(column))
		}
	}
	for i, split := range set.Splits {
		if split != nil {
			lines = append(lines, fmt.Sprint(r.splitTitles[i], " ", split.Parts))
		}
	}
	return lines, notes, nil
}

func describeColumn(c *dataset.Column) string {
	var rows []string
	isBlank := c.BlankMask()
	for row := range slices.Chunk(expect.Floats(c.Values), max(c.Width(), 1)) {
		text := "_"
		if !isBlank[len(rows)] {
			var cells []string
			for _, value := range row {
				cells = append(cells, c.Text(value))
			}
			text = strings.Join(cells, ",")
		}
		rows = append(rows, text)
	}
	return strings.Join(rows, " ")
}

// gives checks all that a data set has, and returns the notes.
func (s survey) gives(t *testing.T, path string, want ...string) (notes string) {
	t.Helper()
	lines, all, err := s.describe(path)
	if err != nil || !slices.Equal(lines, want) {
		t.Errorf("%s gives %v and\n%s\nwant\n%s", path, err, strings.Join(lines, "\n"), strings.Join(want, "\n"))
	}
	return strings.Join(all, "\n")
}

func (s survey) refuses(t *testing.T, path string, texts ...string) {
	t.Helper()
	_, _, err := s.describe(path)
	expect.Error(t, err, texts...)
}

func checkNoted(t *testing.T, notes, text string, isWanted bool) {
	t.Helper()
	if strings.Contains(notes, text) != isWanted {
		t.Errorf("the notes are %q; want %q among them: %v", notes, text, isWanted)
	}
}

func TestOwnFilesComeBeforeADownloadBesideThem(t *testing.T) {
	own := download{"edges.csv": "src,dst\n0,1\n", "features.csv": "7.5\n8\n", "meta.yaml": "name: other\n"}
	for _, beside := range []download{
		ogbNodes,
		{"raw/T_A.txt": "1, 2\n", "raw/T_graph_indicator.txt": "1\n1\n"},
		{"processed/data.pt": layoutFixture("chains.pt")},
		{"export/n.csv": ":ID\na\n", "export/r.csv": ":START_ID,:END_ID\na,a\n"},
	} {
		survey{}.gives(t, own.with(beside).unpack(t), "2 nodes", "edge_index [0] [1]", "x 7.5 8")

		// The edges may also be given apart from the folder.
		c := expect.Must(dataset.Open(own.with(beside).with(download{"edges.csv": ""}).unpack(t), dataset.Options{}))
		if slices.ContainsFunc(c.Items, func(it *dataset.Item) bool { return filepath.Dir(it.Path) != c.Path }) {
			t.Errorf("the items are %v, want only the folder's own", c.Items)
		}
		expect.NoError(t, c.Close())
	}
}
