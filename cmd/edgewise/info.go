package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/ndarray"
)

// inspector is one run of the info command.
type inspector struct {
	reader
	as string
	// report holds the rows to print, in blocks that are aligned apart.
	report [][][]string
}

func infoCommand() *cobra.Command {
	var in inspector
	cmd := &cobra.Command{
		Use:   "info FILE...",
		Short: "Describe a graph, a table or arrays",
		Example: `  edgewise info edges.txt features.npy
  edgewise info payments.csv --src-col payer --dst-col payee --relabel`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			in.console = newConsole(cmd)
			defer in.end()
			if len(paths) == 0 {
				return errors.New("info needs a file")
			}
			for _, path := range paths {
				if err := in.with(path, in.inspect); err != nil {
					return err
				}
			}
			in.end()
			return in.print(cmd.OutOrStdout())
		},
	}
	addChoice(cmd, &in.as, "as", "what to read the file as (default: whichever works)", "graph", "table")
	in.addWeightFlag(cmd)
	in.addGraphFlags(cmd)
	in.addTableFlags(cmd)
	return cmd
}

func (in *inspector) print(w io.Writer) error {
	for i, block := range in.report {
		if _, err := io.WriteString(w, strings.Repeat("\n", min(i, 1))); err != nil {
			return err
		}
		if err := printTable(w, block); err != nil {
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
	isSparse := s.Format() == formats.MatrixMarket || s.Format() == formats.SparseNpz
	switch {
	case in.as == "graph" || in.as == "" && (isSparse && s.member == "" || slices.ContainsFunc([]string{"src-col", "dst-col", "weight-col", "relabel", "edge-per"}, in.given)):
		return in.inspectGraph(s, in.given("src-col") && s.Format() == formats.Text)
	case s.Members() != nil && s.member == "" && !isSparse:
		in.describeArchive(s)
		return nil
	case s.Format() != formats.Text || in.as == "table" || in.given("id-col") || in.given("columns"):
		return in.inspectTable(s)
	}
	// Text is a graph if its ids are numbers, else a table, else a graph whose ids are words.
	asGraph := in.inspectGraph(s, false)
	if asGraph == nil {
		return nil
	}
	asTable := in.inspectTable(s)
	if asTable == nil {
		in.note(s.path, "read as a table, since as a graph: "+strings.TrimPrefix(asGraph.Error(), s.path+": "))
		return nil
	}
	return fmt.Errorf("%w (and as a table: %s)", asGraph, strings.TrimPrefix(asTable.Error(), s.path+": "))
}

func (in *inspector) describeArchive(s source) {
	for _, name := range s.Members() {
		if a, err := s.Array(name); err != nil {
			in.add(name, "unreadable: "+reason(errors.Unwrap(errors.Unwrap(err))))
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
	t, err := in.readTable(s, true)
	if err != nil {
		return err
	}
	in.add("shape", t.Values.Shape().String())
	in.add("dtype", t.Values.DType().String())
	if t.IDs != nil {
		in.add("ids", cmp.Or(t.IDColumn, "without a name"))
	}
	if t.Columns != nil {
		in.add("columns", fmt.Sprintf("%.300s", strings.Join(t.Columns, ", ")))
	}
	if in.as == "" && s.Format() != formats.Text && holdsPairs(t.Values) {
		if err := in.inspectGraph(s, false); err != nil {
			in.add("as a graph", reason(errors.Unwrap(err)))
		}
	}
	return nil
}

func holdsPairs(a *ndarray.Array) bool {
	return dtype.Type(a.DType()).IsInteger() && len(a.Shape()) == 2 && slices.Contains(a.Shape(), 2)
}

// inspectGraph with orText falls back on ids as text.
func (in *inspector) inspectGraph(s source, orText bool) error {
	e, err := in.readEdges(s, false)
	if err != nil && orText {
		e, err = in.readEdges(s, true)
	}
	if err != nil {
		return err
	}
	g, err := e.Graph()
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
	in.describeWeights(e)
	if g.NumEdges() > 0 {
		names := problem{ids: e.IDs}
		for i, degrees := range [][]int{into, outOf} {
			highest := slices.Max(degrees)
			in.add([...]string{"highest in-degree", "highest out-degree"}[i], fmt.Sprintf("%d (node %s)", highest, names.nodeName(slices.Index(degrees, highest))))
		}
		in.report = append(in.report, histogram(into, outOf))
	}
	return nil
}

func (in *inspector) describeWeights(e *formats.Edges) {
	switch weights, err := e.Weights(); {
	case errors.Is(err, formats.ErrNoWeights) || err == nil && len(weights) == 0:
		in.add("weights", "none")
	case err != nil:
		in.add("weights", "unreadable: "+reason(errors.Unwrap(err)))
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
