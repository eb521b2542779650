package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/abi"
)

// problem is a graph and the tables that go with it, as the flags describe them.
type problem struct {
	reader
	graphPath                      string
	nodes, numSrc, numDst          int
	reverse, undirected, selfLoops bool

	edges       *formats.Edges
	graphFormat formats.Format
	graph       *graph.Graph
	// ids names the nodes, or is nil if they go by their numbers.
	ids      []string
	idColumn string
	// origin holds each edge's number in the file, or addedLoop. It is nil if no edge was added.
	origin []int
}

const addedLoop = -1

// input is a table with a row for each source, destination or edge.
type input struct {
	*formats.Table
	path   string
	target abi.Target
	isText bool
}

func (p *problem) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&p.nodes, "nodes", 0, "number of nodes (default: enough for the edges and the features)")
	flags.BoolVar(&p.reverse, "reverse", false, "turn every edge around")
	flags.BoolVar(&p.undirected, "undirected", false, "add the opposite of each edge that lacks one")
	flags.BoolVar(&p.selfLoops, "self-loops", false, "add a loop, of weight 1, to each node that lacks one")
	p.addGraphFlags(cmd)
	p.addTableFlags(cmd)
}

// load reads the graph and the tables, and puts the rows of nodes' tables in the graph's order.
func (p *problem) load(inputs []*input) error {
	var named, wordy, anyText bool
	for _, in := range inputs {
		err := p.with(in.path, func(s source) (err error) {
			in.Table, err = p.readTable(s, in.target != abi.Edge)
			in.isText = s.Format() == formats.Text
			return err
		})
		if err != nil {
			return err
		}
		if len(in.Values.Shape()) == 0 {
			return fmt.Errorf("%s holds a single number, want a row for each node or edge", in.path)
		}
		if in.target != abi.Edge {
			named, wordy, anyText = named || in.IDs != nil, wordy || slices.ContainsFunc(in.IDs, isWord), anyText || in.isText
		}
	}
	if (p.given("id-col") || p.given("columns")) && !anyText {
		return errors.New("--id-col and --columns need a text table of nodes")
	}
	if err := p.with(p.graphPath, func(s source) error { return p.readGraph(s, named, wordy) }); err != nil {
		return err
	}
	p.begin("building the graph", unknownSteps)
	if p.reverse {
		e := p.edges
		e.Src, e.Dst, e.NumSrc, e.NumDst = e.Dst, e.Src, e.NumDst, e.NumSrc
	}
	if named || p.edges.IDs != nil {
		if err := p.join(inputs); err != nil {
			return err
		}
	}
	if err := p.build(inputs); err != nil {
		return err
	}
	return p.addEdges()
}

// isWord reports whether an id is anything but a number in its plainest form.
func isWord(id string) bool {
	n, err := strconv.Atoi(id)
	return err != nil || strconv.Itoa(n) != id
}

// readGraph takes ids as text if the features' are wordy. If those are plain numbers, it first tries numbers, which may be written as 3.0.
func (p *problem) readGraph(s source, named, wordy bool) (err error) {
	p.graphFormat = s.Format()
	if p.edges, err = p.readEdges(s, wordy); err != nil && named && !wordy {
		p.edges, err = p.readEdges(s, true)
	}
	return err
}

func (p *problem) build(inputs []*input) (err error) {
	e := p.edges
	switch {
	case p.given("num-src"):
		p.graph, err = graph.NewBipartite(p.numSrc, p.numDst, e.Src, e.Dst)
	case p.given("nodes"):
		p.graph, err = graph.New(p.nodes, e.Src, e.Dst)
	case e.NumSrc != e.NumDst:
		p.graph, err = e.Graph()
	default:
		// A list's last nodes may have features but no edges. A matrix has its shape.
		nodes := e.NumSrc
		for _, in := range inputs {
			if in.target != abi.Edge && p.ids == nil && p.graphFormat != formats.MatrixMarket && p.graphFormat != formats.SparseNpz {
				nodes = max(nodes, in.Values.Shape()[0])
			}
		}
		p.graph, err = graph.New(nodes, e.Src, e.Dst)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", p.graphPath, err)
	}
	for _, in := range inputs {
		if err := p.checkRows(in); err != nil {
			return err
		}
	}
	return nil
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
		what = [...]string{"source", "destination"}[in.target]
	case p.ids != nil:
		what = "id, in sorted order (or join the rows by --id-col)"
	}
	return fmt.Errorf("%s has %d rows, want %d: one for each %s", in.path, rows, want, what)
}

func (p *problem) addEdges() (err error) {
	if p.undirected {
		if p.graph, p.origin, err = p.graph.Undirected(); err != nil {
			return errors.New("--undirected needs a graph that is not bipartite")
		}
	}
	if !p.selfLoops {
		return nil
	}
	if p.graph.IsBipartite() {
		p.note(p.graphPath, "the graph is bipartite, so it gets no self-loops")
	}
	for edge := len(p.origin); edge < p.graph.NumEdges(); edge++ {
		p.origin = append(p.origin, edge)
	}
	for p.graph = p.graph.AddSelfLoops(); len(p.origin) < p.graph.NumEdges(); {
		p.origin = append(p.origin, addedLoop)
	}
	return nil
}

// nodeName returns a node as the user knows it.
func (p *problem) nodeName(node int) string {
	if p.ids != nil {
		return p.ids[node]
	}
	return fmt.Sprint(node)
}
