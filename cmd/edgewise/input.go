package main

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/dtype"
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
	edgePer, dtype           string
	fill                     float64
	given                    func(flag string) bool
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
	addChoice(cmd, &r.edgePer, "edge-per", "how a 2 x 2 array lists its edges", "row", "column")
	addChoice(cmd, &r.separator, "separator", "what sets cells apart (default: detected)", "comma", "semicolon", "tab", "bar", "blanks")
	addLimitFlags(cmd, &r.limits)
}

func (r *reader) addTableFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&r.table.IDColumn, "id-col", "", "the features' column of ids, by which rows are joined to nodes (default: one called id)")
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
	s, limits := source{path: argument}, r.limits
	info, err := os.Stat(argument)
	if colon := strings.LastIndexByte(argument, ':'); errors.Is(err, fs.ErrNotExist) && colon > 1 {
		s.path, s.member = argument[:colon], argument[colon+1:]
	}
	limits.Map = err == nil && (info.Size() >= mapFrom || isHuge(info.Size()))
	r.begin("reading "+argument, unknownSteps)
	if s.File, err = formats.Open(s.path, limits); err != nil {
		return err
	}
	return cmp.Or(use(s), s.Close())
}

func (r *reader) readEdges(s source, relabel bool) (*formats.Edges, error) {
	o := r.edgeOptions
	o.TextOptions, o.Member, o.Fill, o.Relabel = r.textOptions(r.graphHeader), s.member, r.fillValue(), o.Relabel || relabel
	o.Axis = map[string]formats.EdgeAxis{"row": formats.EdgePerRow, "column": formats.EdgePerColumn}[r.edgePer]
	edges, err := s.Edges(o)
	if err == nil {
		r.note(s.path, edges.Notes...)
	}
	return edges, err
}

// readTable takes the flags that choose columns only for a text table of nodes.
func (r *reader) readTable(s source, ofNodes bool) (*formats.Table, error) {
	var o formats.TableOptions
	if ofNodes && s.Format() == formats.Text {
		o = r.table
	}
	o.TextOptions, o.Member, o.Fill, o.DType = r.textOptions(r.tableHeader), s.member, r.fillValue(), r.floatType(ndarray.F64)
	table, err := s.Table(o)
	if err == nil {
		r.note(s.path, table.Notes...)
	}
	return table, err
}

// floatType returns the type from --dtype, or else the given one.
func (r *reader) floatType(otherwise ndarray.DType) ndarray.DType {
	if t, known := dtype.Parse(r.dtype); known {
		return ndarray.DType(t)
	}
	return otherwise
}
