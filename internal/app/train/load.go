package train

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/ndarray"
)

// A Loader reads the files edges, features, labels and split in a folder, whatever their extensions.
type Loader struct {
	Limits formats.Options
	Edges  formats.EdgeOptions
	// Features also gives the other tables their TextOptions.
	Features formats.TableOptions
	// Note, if set, is told what was skipped or guessed.
	Note func(path string, notes ...string)

	Dataset
	path string
}

// Load is [Loader.Load] with only limits.
func Load(folder string, limits formats.Options) (*Dataset, error) {
	return (&Loader{Limits: limits}).Load(folder)
}

var parts = [...]string{"features", "edges", "labels", "split"}

// Files returns the paths of the features, the edges, the labels and the split.
func Files(folder string) (paths []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, stem := range parts {
		var found []string
		for _, entry := range entries {
			if matches, _ := filepath.Match(stem+".*", entry.Name()); matches {
				found = append(found, entry.Name())
			}
		}
		if len(found) != 1 {
			return nil, fmt.Errorf("%s has %d files named %s.*, want one each of edges, features, labels and split",
				folder, len(found), stem)
		}
		paths = append(paths, filepath.Join(folder, found[0]))
	}
	return paths, nil
}

// Load reads the folder.
func (l *Loader) Load(folder string) (*Dataset, error) {
	paths, err := Files(folder)
	if err != nil {
		return nil, err
	}
	for i, read := range []func(*formats.File) error{l.readFeatures, l.readEdges, l.readLabels, l.readSplit} {
		l.path = paths[i]
		file, err := formats.Open(l.path, l.Limits)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(read(file), file.Close()); err != nil {
			return nil, fmt.Errorf("reading the %s: %w", parts[i], err)
		}
	}
	return &l.Dataset, nil
}

func (l *Loader) note(notes ...string) {
	if l.Note != nil {
		l.Note(l.path, notes...)
	}
}

// readRows reads a table with a row for each node, in their order.
func (l *Loader) readRows(file *formats.File, o formats.TableOptions) (*formats.Table, error) {
	if !file.Format().HasColumns() {
		o = formats.TableOptions{}
	}
	table, err := file.Table(o)
	if err != nil {
		return nil, err
	}
	l.note(table.Notes...)
	first := *cmp.Or(l.Edges.FirstNode, new(0))
	for row, id := range table.IDs {
		if id != strconv.Itoa(row+first) && (table.IDs[0] != "0" || id != strconv.Itoa(row)) {
			return nil, fmt.Errorf("%s: row %d has the id %.40q, but rows in the order of the nodes are needed here; "+
				"EdgeOptions.FirstNode says where they start", l.path, row, id)
		}
	}
	return table, nil
}

// plainTable is how labels and splits are read as text. A fill would make up classes.
func (l *Loader) plainTable() formats.TableOptions {
	return formats.TableOptions{TextOptions: l.Features.TextOptions, DType: ndarray.F64}
}

func (l *Loader) readFeatures(file *formats.File) error {
	o := l.Features
	o.DType = ndarray.F32
	table, err := l.readRows(file, o)
	if err != nil {
		return err
	}
	features := table.Values
	if len(features.Shape()) != 2 || features.Size() == 0 {
		return fmt.Errorf("they have shape %v, want (nodes, width)", features.Shape())
	}
	if l.Dataset.Features, err = features.Convert(ndarray.F32); err != nil {
		return err
	}
	return strided.CheckConverted((*strided.Array)(l.Dataset.Features), (*strided.Array)(features))
}

func (l *Loader) readEdges(file *formats.File) error {
	edges, err := file.Edges(l.Edges)
	if err != nil {
		return err
	}
	l.note(edges.Notes...)
	if _, err := edges.Weights(); err == nil {
		l.note("the model ignores the file's weights")
	}
	nodes := l.Dataset.Features.Shape()[0]
	switch {
	case edges.Bipartite || edges.NumSrc != edges.NumDst:
		return errors.New("the graph is bipartite, want one set of nodes")
	case edges.NumSrc > nodes, edges.NumSrc < nodes && (edges.Sized || edges.IDs != nil):
		return fmt.Errorf("the graph has %d nodes, and the features %d rows; "+
			"if it counts its nodes from 1, set EdgeOptions.FirstNode to 1", edges.NumSrc, nodes)
	case edges.NumSrc < nodes:
		l.note(fmt.Sprintf("the last %d of the %d nodes have no edges", nodes-edges.NumSrc, nodes))
	}
	l.Graph, err = graph.New(nodes, edges.Src, edges.Dst)
	return err
}

func (l *Loader) readLabels(file *formats.File) error {
	table, err := l.readRows(file, l.plainTable())
	if err == nil {
		l.Labels, err = integers(table.Values)
	}
	if err != nil {
		return err
	}
	nodes := l.Graph.NumSrc()
	if len(l.Labels) != nodes ||
		slices.Max(l.Labels) >= int64(max(nodes, 1<<16)) {
		return fmt.Errorf("want a class, counted from 0, for each of the %d nodes; got %d", nodes, len(l.Labels))
	}
	return nil
}

func integers(a *ndarray.Array) (values []int64, err error) {
	wide, err := a.Convert(ndarray.F64)
	if err != nil {
		return nil, err
	}
	floats, err := ndarray.Data[float64](wide)
	if err == nil {
		values, err = memory.Make[int64](len(floats))
	}
	if err != nil {
		return nil, err
	}
	for i, x := range floats {
		values[i] = int64(x)
		if float64(values[i]) != x {
			return nil, fmt.Errorf("entry %d is %v, want a whole number", i, x)
		}
	}
	return values, nil
}
