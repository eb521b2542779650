package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/formats"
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
	given                    func(flag string) bool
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

// with opens FILE or FILE:NAME for use.
func (r *reader) with(argument string, use func(source) error) error {
	s, limits := locate(argument), r.limits
	info, err := os.Stat(s.path)
	limits.Map = err == nil && (info.Size() >= mapFrom || isHuge(info.Size()))
	r.begin("reading "+argument, unknownSteps)
	if s.File, err = formats.Open(s.path, limits); err != nil {
		return err
	}
	if limits.Map && s.Format() == formats.Npy {
		if r.mappedFiles == nil {
			r.mappedFiles = map[string]fs.FileInfo{}
		}
		r.mappedFiles[s.path] = info
	}
	return cmp.Or(use(s), s.Close())
}

// locate splits FILE:NAME, unless a file has that whole name.
func locate(argument string) source {
	_, err := os.Stat(argument)
	if colon := strings.LastIndexByte(argument, ':'); errors.Is(err, fs.ErrNotExist) && colon > 1 {
		return source{path: argument[:colon], member: argument[colon+1:]}
	}
	return source{path: argument}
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
	return o
}

func (r *reader) readEdges(s source, o formats.EdgeOptions) (*formats.Edges, error) {
	o.Member = s.member
	edges, err := s.Edges(o)
	if err == nil {
		r.note(s.path, edges.Notes...)
	}
	return edges, err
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

// readTable takes the flags that choose columns only for a table of nodes.
func (r *reader) readTable(s source, ofNodes bool) (*formats.Table, error) {
	o := r.tableFlags()
	o.Member = s.member
	if !ofNodes || !s.Format().HasColumns() {
		o.Columns = nil
		if o.IDColumn != noIDs || !s.Format().HasColumns() {
			o.IDColumn = ""
		}
	}
	table, err := s.Table(o)
	if err == nil {
		r.note(s.path, table.Notes...)
	}
	return table, err
}

const noIDs = "none"

// floatType returns the type from --dtype, or else the given one.
func (r *reader) floatType(otherwise ndarray.DType) ndarray.DType {
	if t, known := dtype.Parse(r.dtype); known {
		return ndarray.DType(t)
	}
	return otherwise
}
