package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/ndarray"
)

// reader holds the flags that say how to read files.
type reader struct {
	*console
	limits                   formats.Options
	edgeOptions              formats.EdgeOptions
	table                    formats.TableOptions
	graphHeader, tableHeader string
	separator, decimal       string
	edgePer, layout, dtype   string
	firstNode                int
	fill                     float64
	undirected, directed     bool
	// data is the data set's path, and labelColumn the column of it that is never a feature.
	data, labelColumn string
	given             func(flag string) bool
	// mappedFiles holds what each was when it was opened, by its path.
	mappedFiles map[string]fs.FileInfo
}

func addLimitFlags(cmd *cobra.Command, limits *formats.Options) {
	cmd.Flags().Int64Var(&limits.MaxBytes, "max-bytes", 0, "most bytes that a compressed file may expand to (default: 400 times its size, at least 256 MiB)")
	cmd.Flags().IntVar(&limits.MaxNodes, "max-nodes", 0, "most nodes that a graph's ids may ask for (default: 16 for each edge, at least 2^26)")
}

func (r *reader) addGraphFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	r.given, flags.SortFlags = flags.Changed, false
	flags.StringVar(&r.edgeOptions.SrcColumn, "src-col", "", "the graph's column of sources, by name or by number from 1")
	flags.StringVar(&r.edgeOptions.DstColumn, "dst-col", "", "its column of destinations")
	flags.BoolVar(&r.edgeOptions.Relabel, "relabel", false, "take ids as text, and number them from 0 in sorted order")
	flags.BoolVar(&r.edgeOptions.Bipartite, "bipartite", false, "the graph's two columns number different things")
	flags.BoolVar(&r.undirected, "undirected", false, "add the opposite of each edge that lacks one")
	flags.BoolVar(&r.directed, "directed", false, "read each edge one way, though the file calls it undirected")
	cmd.MarkFlagsMutuallyExclusive("undirected", "directed")
	addChoice(cmd, &r.graphHeader, "graph-header", "whether the graph has a row of column names (default: detected)", "yes", "no")
	addChoice(cmd, &r.layout, "layout", "whether the graph is a list of edges, an adjacency matrix or an adjacency list (default: detected)",
		"edges", "matrix", "adjacency")
	addChoice(cmd, &r.edgePer, "edge-per", "where an array or text has its edges, if its shape leaves that open", "row", "column")
	flags.IntVar(&r.firstNode, "first-node", 0, "the number in the graph's file that becomes node 0")
	addChoice(cmd, &r.separator, "separator", "what sets cells apart (default: detected)", "comma", "semicolon", "tab", "bar", "blanks")
	addLimitFlags(cmd, &r.limits)
}

func (r *reader) addTableFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&r.table.IDColumn, "id-col", "", "the features' column of ids, by which rows are joined to nodes or none (default: one called id)")
	flags.StringSliceVar(&r.table.Columns, "columns", nil, "the columns of features to use (default: all)")
	flags.Float64Var(&r.fill, "fill", 0, "value for blank cells, and for nodes without features")
	addChoice(cmd, &r.tableHeader, "table-header", "whether the features have a row of column names (default: detected)", "yes", "no")
	addChoice(cmd, &r.decimal, "decimal", "the decimal mark (default: detected)", "point", "comma")
}

func (r *reader) addDataFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&r.data, "data", "", "folder or archive of the data set")
	cmd.Flags().StringVar(&r.labelColumn, "label-col", "",
		"the column of labels, which is never a feature, or none (default: one called label, y, target or class)")
}

// openData lists the data set, which is empty without --data. The caller closes it.
func (r *reader) openData() (*dataset.Catalog, error) {
	return dataset.Open(r.data, dataset.Options{
		Edges:       r.edgeFlags(),
		Table:       r.tableFlags(),
		LabelColumn: r.labelColumn,
		Undirected:  r.undirected,
		Open:        r.open,
		Note:        r.note,
	})
}

// rolesOf returns one for each file that has been read, and that has none among the given ones.
func rolesOf(catalog *dataset.Catalog, given []role) []role {
	roles := slices.Clone(given)
	for _, path := range catalog.Paths {
		if !slices.ContainsFunc(given, func(r role) bool { return r.path == path }) {
			roles = append(roles, role{path: path, holds: "a part of the data set"})
		}
	}
	return roles
}

func (r *reader) addWeightFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&r.edgeOptions.WeightColumn, "weight-col", "", "the graph's column of weights")
}

func (r *reader) textOptions(header string) formats.TextOptions {
	return formats.TextOptions{
		Header:    map[string]formats.Header{"yes": formats.WithHeader, "no": formats.WithoutHeader}[header],
		Separator: map[string]byte{"comma": ',', "semicolon": ';', "tab": '\t', "bar": '|', "blanks": ' '}[r.separator],
		Decimal:   map[string]byte{"point": '.', "comma": ','}[r.decimal],
	}
}

func (r *reader) fillValue() *float64 {
	if r.given("fill") {
		return &r.fill
	}
	return nil
}

// source is an open file, and perhaps the name of an array in it.
type source struct {
	*formats.File
	path, member string
}

// mapFrom is the size from which an npy file is mapped. A smaller one is read into huge pages, which gather faster.
var mapFrom int64 = 256 << 20

func (r *reader) open(path string) (*formats.File, error) {
	info, err := os.Stat(path)
	limits := r.limits
	limits.Map = err == nil && (info.Size() >= mapFrom || isHuge(info.Size()))
	r.begin("reading "+path, unknownSteps)
	file, err := formats.Open(path, limits)
	if err == nil && limits.Map && file.Format() == formats.Npy {
		if r.mappedFiles == nil {
			r.mappedFiles = map[string]fs.FileInfo{}
		}
		r.mappedFiles[path] = info
	}
	return file, err
}

// with opens FILE or FILE:NAME for use.
func (r *reader) with(argument string, use func(source) error) (err error) {
	s := locate(argument)
	if s.File, err = r.open(s.path); err != nil {
		return err
	}
	return cmp.Or(use(s), s.Close())
}

func locate(argument string) (s source) {
	s.path, s.member = dataset.Locate(argument)
	return s
}

// checkMappedFiles finds one that was written to while it was in use, which need not have caused a fault.
func (r *reader) checkMappedFiles() error {
	for path, before := range r.mappedFiles {
		now, err := os.Stat(path)
		if err == nil && os.SameFile(before, now) && (now.Size() != before.Size() || !now.ModTime().Equal(before.ModTime())) {
			return fmt.Errorf("%s was changed while it was in use", path)
		}
	}
	return nil
}

// edgeFlags returns the options that the flags give.
func (r *reader) edgeFlags() formats.EdgeOptions {
	o := r.edgeOptions
	o.TextOptions, o.Fill = r.textOptions(r.graphHeader), r.fillValue()
	o.Axis = map[string]formats.EdgeAxis{"row": formats.EdgePerRow, "column": formats.EdgePerColumn}[r.edgePer]
	o.Layout = map[string]formats.Layout{
		"edges": formats.EdgeList, "matrix": formats.AdjacencyMatrix, "adjacency": formats.AdjacencyList,
	}[r.layout]
	if r.given("first-node") {
		o.FirstNode = &r.firstNode
	}
	if r.undirected {
		o.Direction = formats.Undirected
	} else if r.directed {
		o.Direction = formats.Directed
	}
	return o
}

// readEdges is for a command that takes one list alone.
func (r *reader) readEdges(s source, o formats.EdgeOptions) (*formats.Edges, error) {
	o.Member = s.member
	edges, err := s.Edges(o)
	if err == nil {
		r.note(s.path, edges.Notes...)
	}
	return edges, err
}

// graphOf adds the opposites that --undirected asks for.
func (r *reader) graphOf(edges *formats.Edges) (*graph.Graph, error) {
	g, err := edges.Graph()
	if err != nil || !r.undirected {
		return g, err
	}
	if g, _, err = g.Undirected(); err != nil {
		return nil, errors.New("--undirected needs a graph that is not bipartite")
	}
	return g, nil
}

func relabelled(o formats.EdgeOptions) formats.EdgeOptions {
	o.Relabel = true
	return o
}

// tableFlags returns the options that the flags give, for a table of nodes that has columns.
func (r *reader) tableFlags() formats.TableOptions {
	o := r.table
	o.TextOptions, o.Fill, o.DType = r.textOptions(r.tableHeader), r.fillValue(), r.floatType(ndarray.F64)
	return o
}

// floatType returns the type from --dtype, or else the given one.
func (r *reader) floatType(otherwise ndarray.DType) ndarray.DType {
	if t, known := dtype.Parse(r.dtype); known {
		return ndarray.DType(t)
	}
	return otherwise
}
