package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/bits"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/ndarray"
)

// inspector is one run of the info command.
type inspector struct {
	reader
	as string
	// report holds the rows to print, in blocks that are aligned apart.
	report [][][]string
	// models holds the description of each exported one, by the block that it follows.
	models map[int]string
}

func infoCommand() *cobra.Command {
	in := inspector{models: map[int]string{}}
	cmd := &cobra.Command{
		Use:   "info [--data DIR] [FILE...]",
		Short: "Describe a data set, a graph, a table, arrays or an exported model",
		Example: `  edgewise info --data cinema
  edgewise info edges.txt features.npy
  edgewise info payments.csv --src-col payer --dst-col payee --relabel`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			in.console = newConsole(cmd)
			defer in.end()
			if err := in.inspectAll(paths); err != nil {
				return err
			}
			in.end()
			return in.print(cmd.OutOrStdout())
		},
	}
	addChoice(cmd, &in.as, "as", "what to read the file as (default: whichever works)", "graph", "table")
	in.addDataFlags(cmd)
	in.addWeightFlag(cmd)
	in.addGraphFlags(cmd)
	in.addTableFlags(cmd)
	return cmd
}

// inspectAll takes a folder for a data set, also without --data.
func (in *inspector) inspectAll(paths []string) (err error) {
	switch {
	case in.data != "":
		err = in.inspectData()
	case len(paths) == 0:
		err = errors.New("info needs a file, or --data")
	}
	for i := 0; i < len(paths) && err == nil; i++ {
		if info, statErr := os.Stat(paths[i]); statErr == nil && info.IsDir() {
			in.data = paths[i]
			err = in.inspectData()
		} else {
			err = in.with(paths[i], in.inspect)
		}
	}
	return err
}

func (in *inspector) print(w io.Writer) error {
	for i, block := range in.report {
		if _, err := io.WriteString(w, strings.Repeat("\n", min(i, 1))); err != nil {
			return err
		}
		if err := printTable(w, block); err != nil {
			return err
		}
		if _, err := io.WriteString(w, in.models[i]); err != nil {
			return err
		}
	}
	return nil
}

func (in *inspector) add(name, value string) {
	last := &in.report[len(in.report)-1]
	*last = append(*last, []string{name, value})
}

func (in *inspector) inspect(s source) error {
	in.report = append(in.report, [][]string{{"file", s.path}, {"format", s.Format().String()}})
	isMatrix := s.Format() == formats.MatrixMarket || s.Format() == formats.SparseNpz
	graphFlags := []string{"src-col", "dst-col", "weight-col", "relabel", "edge-per", "layout", "first-node"}
	isGraph := isMatrix && s.member == "" || s.Format() == formats.GraphML || slices.ContainsFunc(graphFlags, in.given)
	switch {
	case s.Format() == formats.Exported && s.member == "":
		return in.inspectModel(s)
	case in.as == "graph" || in.as == "" && isGraph:
		return in.inspectGraph(s, in.given("src-col") && s.Format().HasColumns() || s.Format() == formats.GraphML)
	case s.Members() != nil && s.member == "" && !isMatrix:
		in.describeArchive(s)
		return nil
	case !s.Format().HasColumns() || in.as == "table" || in.given("id-col") || in.given("columns"):
		return in.inspectTable(s)
	}
	return in.inspectEither(s)
}

// inspectEither takes columns for a graph if they read as one and nothing speaks for a table, and says what it chose.
func (in *inspector) inspectEither(s source) error {
	edges, asGraph := s.Edges(in.edgeFlags())
	if asGraph == nil && !edges.GuessedEnds {
		in.note(s.path, edges.Notes...)
		return in.describeGraph(s, edges)
	}
	if asGraph == nil {
		table, asTable := s.Table(in.tableFlags())
		if asTable != nil || !looksLikeFeatures(table) {
			in.note(s.path, edges.Notes...)
			if asTable == nil && (table.Columns != nil || table.Values.Shape()[1] > 2) {
				in.note(s.path, "read as a graph, though no name says so; --as table reads it as a table")
			}
			return in.describeGraph(s, edges)
		}
		asGraph = errors.New("no column is named as a source or a destination; --as graph reads it all the same")
	}
	asTable := in.inspectTable(s)
	if asTable == nil {
		in.note(s.path, "read as a table, since as a graph: "+s.cause(asGraph))
		return nil
	}
	return fmt.Errorf("%w (and as a table: %s)", asGraph, s.cause(asTable))
}

// looksLikeFeatures is true of a table with ids, with more named columns than a pair, or with too many for an edge.
func looksLikeFeatures(t *formats.Table) bool {
	const widestEdge = 4
	return t.IDColumn != "" || len(t.Columns) > 2 || t.Values.Shape()[1] > widestEdge
}

// cause is an error without the name of its file.
func (s source) cause(err error) string { return strings.TrimPrefix(reason(err), s.path+": ") }

func (in *inspector) describeArchive(s source) {
	for _, name := range s.Members() {
		if a, err := s.Array(name); err != nil {
			in.add(name, "unreadable: "+strings.TrimPrefix(s.cause(err), fmt.Sprintf("member %q: ", name)))
		} else {
			in.add(name, fmt.Sprint(a.DType(), " ", a.Shape()))
		}
	}
	metadata := s.Metadata()
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		in.add("metadata "+key, fmt.Sprintf("%.200q", metadata[key]))
	}
}

func (in *inspector) inspectTable(s source) error {
	o := in.tableFlags()
	if !s.Format().HasColumns() {
		o = formats.TableOptions{Member: s.member}
	}
	t, err := s.Table(o)
	if err != nil {
		return err
	}
	in.note(s.path, t.Notes...)
	in.add("shape", t.Values.Shape().String())
	in.add("dtype", t.Values.DType().String())
	if t.IDs != nil {
		in.add("ids", cmp.Or(t.IDColumn, "without a name"))
	}
	if t.Columns != nil {
		in.add("columns", fmt.Sprintf("%.300s", strings.Join(t.Columns, ", ")))
	}
	if in.as == "" && !s.Format().HasColumns() && holdsPairs(t.Values) {
		if err := in.inspectGraph(s, false); err != nil {
			in.add("as a graph", s.cause(err))
		}
	}
	return nil
}

func holdsPairs(a *ndarray.Array) bool {
	return dtype.Type(a.DType()).IsInteger() && len(a.Shape()) == 2 && slices.Contains(a.Shape(), 2)
}

// inspectGraph with orText falls back on ids as text.
func (in *inspector) inspectGraph(s source, orText bool) error {
	e, err := in.readEdges(s, in.edgeFlags())
	if err != nil && orText && !in.given("first-node") {
		e, err = in.readEdges(s, relabelled(in.edgeFlags()))
	}
	if err != nil {
		return err
	}
	return in.describeGraph(s, e)
}

func (in *inspector) describeGraph(s source, e *formats.Edges) error {
	if err := checkRoom("counting degrees", len(e.Src), 56, max(e.NumSrc, e.NumDst), 40); err != nil {
		return fmt.Errorf("%s: %w", s.path, err)
	}
	g, err := in.graphOf(e)
	if err != nil {
		return err
	}
	into, outOf := g.InDegrees(), g.OutDegrees()
	if g.IsBipartite() {
		in.add("sources", fmt.Sprint(g.NumSrc()))
		in.add("destinations", fmt.Sprint(g.NumDst()))
		in.add("edges", fmt.Sprint(g.NumEdges()))
		in.add("isolated nodes", fmt.Sprint(countIf(len(into), func(v int) bool { return into[v] == 0 })+countIf(len(outOf), func(u int) bool { return outOf[u] == 0 })))
	} else {
		isolated := countIf(len(into), func(v int) bool { return into[v]+outOf[v] == 0 })
		in.add("nodes", fmt.Sprint(g.NumSrc()))
		in.add("edges", fmt.Sprint(g.NumEdges()))
		in.add("nodes with edges", fmt.Sprint(g.NumSrc()-isolated))
		in.add("isolated nodes", fmt.Sprint(isolated))
		in.add("self-loops", fmt.Sprint(countIf(len(e.Src), func(i int) bool { return e.Src[i] == e.Dst[i] })))
	}
	sorted, _ := g.SortByDst()
	src, dst := sorted.Edges()
	lastSeenAt := slices.Repeat([]int{-1}, g.NumSrc())
	in.add("duplicate edges", fmt.Sprint(countIf(len(src), func(i int) bool {
		seen := lastSeenAt[src[i]] == dst[i]
		lastSeenAt[src[i]] = dst[i]
		return seen
	})))
	in.describeWeights(s, e)
	if g.NumEdges() > 0 {
		names := [...]dataset.Kind{{IDs: e.IDs}, {IDs: e.IDs}}
		if e.DstIDs != nil {
			names[0].IDs = e.DstIDs
		}
		for i, degrees := range [][]int{into, outOf} {
			highest := slices.Max(degrees)
			in.add([...]string{"highest in-degree", "highest out-degree"}[i], fmt.Sprintf("%d (node %s)", highest, names[i].ID(slices.Index(degrees, highest))))
		}
		in.report = append(in.report, histogram(into, outOf))
	}
	return nil
}

func (in *inspector) describeWeights(s source, e *formats.Edges) {
	switch weights, err := e.Weights(); {
	case errors.Is(err, formats.ErrNoWeights) || err == nil && len(weights) == 0:
		in.add("weights", "none")
	case err != nil:
		in.add("weights", "unreadable: "+s.cause(err))
	default:
		sum := 0.0
		for _, w := range weights {
			sum += w
		}
		in.add("weights", fmt.Sprintf("sum %.10g, from %.10g to %.10g", sum, slices.Min(weights), slices.Max(weights)))
	}
}

func countIf(n int, holds func(int) bool) (count int) {
	for i := range n {
		if holds(i) {
			count++
		}
	}
	return count
}

// histogram counts the nodes between powers of two.
func histogram(into, outOf []int) [][]string {
	counts := make([][2]int, bits.Len(uint(max(slices.Max(into), slices.Max(outOf))))+1)
	for side, degrees := range [][]int{into, outOf} {
		for _, degree := range degrees {
			counts[bits.Len(uint(degree))][side]++
		}
	}
	rows := [][]string{{"degree", "nodes in", "nodes out"}}
	for bin, count := range counts {
		span := fmt.Sprint(bin)
		if bin > 1 {
			span = fmt.Sprintf("%d-%d", 1<<(bin-1), 1<<bin-1)
		}
		rows = append(rows, []string{span, fmt.Sprint(count[0]), fmt.Sprint(count[1])})
	}
	return rows
}
