package main

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/ndarray"
)

// This file settles how many nodes there are, and that the tables agree.

func (p *problem) build(inputs []*input) (err error) {
	e := p.edges
	switch {
	case p.given("num-src"):
		p.graph, err = graph.NewBipartite(p.numSrc, p.numDst, e.Src, e.Dst)
	case p.given("nodes"):
		p.graph, err = graph.New(p.nodes, e.Src, e.Dst)
	case p.isBipartite() || e.Sized || p.ids != nil:
		p.graph, err = e.Graph()
	default:
		var nodes int
		if nodes, err = p.countNodes(inputs); err != nil {
			return err
		}
		p.graph, err = graph.New(nodes, e.Src, e.Dst)
	}
	if err != nil {
		return fmt.Errorf("%s: %w%s", p.graphPath, err, p.fromOneHint())
	}
	for _, in := range inputs {
		if err := p.checkRows(in); err != nil {
			return err
		}
	}
	return nil
}

func (p *problem) isBipartite() bool { return p.edges.Bipartite || p.edges.NumSrc != p.edges.NumDst }

// countNodes is for a list, whose last nodes may have features but no edges.
func (p *problem) countNodes(inputs []*input) (int, error) {
	listed := p.edges.NumSrc
	nodes := listed
	for _, in := range inputs {
		rows := in.Values.Shape()[0]
		if in.target == abi.Edge || rows <= nodes {
			continue
		}
		nodes = rows
		switch {
		case rows == listed+1 && p.tableHeader == "" && in.mayStartWithHeader():
			return 0, fmt.Errorf("%s has one row more than the edges need, and its first counts up from 0 as the header "+
				"of a pandas frame does; say whether it is one with --table-header", in.path)
		case rows >= 2*listed && p.repeatsEdges():
			return 0, fmt.Errorf("%s repeats its edges among %d nodes, while %s has %d rows. If it holds several graphs "+
				"that each count from 0, as OGB's do, put num-node-list and num-edge-list beside it as edge.csv; "+
				"otherwise give --nodes", p.graphPath, listed, in.path, rows)
		}
		p.note(in.path, fmt.Sprintf("the last %d of its %d rows are taken for nodes without edges", rows-listed, rows))
	}
	return nodes, nil
}

// mayStartWithHeader reports whether a table without names starts with 0, or with 0 and 1.
func (in *input) mayStartWithHeader() bool {
	if in.format != formats.Text || in.Columns != nil {
		return false
	}
	first, err := in.Values.Index(0, 0)
	if err == nil {
		first, err = first.Convert(ndarray.F64)
	}
	values, _ := ndarray.Data[float64](first) // It is empty after an error.
	return err == nil && (slices.Equal(values, []float64{0}) || slices.Equal(values, []float64{0, 1}))
}

// repeatsEdges reports whether a quarter of the first edges come a second time, and not right after the first.
func (p *problem) repeatsEdges() bool {
	const sample = 1 << 12
	e := p.edges
	edges, repeats := min(len(e.Src), sample), 0
	lastAt := map[[2]int]int{}
	for i := range edges {
		edge := [2]int{e.Src[i], e.Dst[i]}
		if last, seen := lastAt[edge]; seen && last < i-1 {
			repeats++
		}
		lastAt[edge] = i
	}
	return repeats > 0 && 4*repeats >= edges
}

func (p *problem) checkRows(in *input) error {
	rows, want := in.Values.Shape()[0], [...]int{p.graph.NumSrc(), p.graph.NumDst(), p.graph.NumEdges()}[in.target]
	what := "node (for sparse ids use --relabel, and for a bipartite graph --num-src and --num-dst)"
	switch {
	case rows == want:
		return nil
	case in.target == abi.Edge:
		what = "edge"
	case p.graph.IsBipartite():
		what = [...]string{"source", "destination"}[in.target] + " of the bipartite graph"
	case p.ids != nil:
		what = "id, in sorted order (or join the rows by --id-col)"
	}
	if rows < want && in.target != abi.Edge {
		what += p.fromOneHint()
	}
	return fmt.Errorf("%s has %d rows, want %d: one for each %s", in.path, rows, want, what)
}

func (p *problem) fromOneHint() string {
	e := p.edges
	if p.ids != nil || e.Sized || len(e.Src) == 0 || slices.Contains(e.Src, 0) || slices.Contains(e.Dst, 0) {
		return ""
	}
	return "; no edge has node 0, so if they are counted from 1, give --first-node 1"
}
