package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/sys/memory"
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
	format formats.Format
	// isWhole says that the table is all that its file holds.
	isWhole bool
}

// role lets a result take an input's place only if nothing else is lost with it.
func (in *input) role(holds string) role {
	r := role{path: locate(in.path).path, holds: holds}
	if in.isWhole {
		r.format = map[formats.Format]string{formats.Text: "csv", formats.Npy: "npy", formats.Safetensors: "safetensors"}[in.format]
	}
	return r
}

func (p *problem) graphRole() role { return role{path: locate(p.graphPath).path, holds: "the graph"} }

// checkRoom comes before a step whose lists take so many bytes for each edge and each node.
func (p *problem) checkRoom(step string, edgeBytes, nodeBytes int) error {
	edges, nodes := len(p.edges.Src), max(p.edges.NumSrc, p.edges.NumDst)
	if p.graph != nil {
		edges, nodes = p.graph.NumEdges(), max(p.graph.NumSrc(), p.graph.NumDst())
	}
	if memory.Check(edges*edgeBytes+nodes*nodeBytes, 1) != nil {
		return fmt.Errorf("%s on %d nodes and %d edges is %w", step, nodes, edges, edgewise.ErrTooLarge)
	}
	return nil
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
	anyText := false
	for _, in := range inputs {
		err := p.with(in.path, func(s source) (err error) {
			in.Table, err = p.readTable(s, in.target != abi.Edge)
			in.format = s.Format()
			in.isWhole = err == nil && len(s.Members()) <= 1 && in.Notes == nil && !p.given("columns")
			return err
		})
		if err != nil {
			return err
		}
		if len(in.Values.Shape()) == 0 {
			return fmt.Errorf("%s holds a single number, want a row for each node or edge", in.path)
		}
		anyText = anyText || in.target != abi.Edge && in.format.HasColumns()
	}
	if (p.given("id-col") && p.table.IDColumn != noIDs || p.given("columns")) && !anyText {
		return errors.New("--id-col and --columns need a text table of nodes, or Parquet")
	}
	return p.loadGraph(inputs)
}

// loadGraph is load for tables that have been read.
func (p *problem) loadGraph(inputs []*input) error {
	var named, wordy bool
	for _, in := range inputs {
		if in.target != abi.Edge {
			named, wordy = named || in.IDs != nil, wordy || slices.ContainsFunc(in.IDs, isWord)
		}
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
	o := p.edgeFlags()
	o.Relabel = o.Relabel || wordy
	if named && o.FirstNode == nil {
		o.FirstNode = new(0) // Ids are matched as they are written.
	}
	p.edges, err = p.readEdges(s, o)
	if err != nil && named && !o.Relabel && *o.FirstNode == 0 {
		p.edges, err = p.readEdges(s, relabelled(o))
	}
	return err
}

func (p *problem) addEdges() (err error) {
	if p.undirected {
		if err := p.checkRoom("--undirected", 80, 24); err != nil {
			return err
		}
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
	if err := p.checkRoom("--self-loops", 28, 80); err != nil {
		return err
	}
	p.origin = slices.Grow(p.origin, p.graph.NumEdges()+p.graph.NumSrc()-len(p.origin))
	for edge := len(p.origin); edge < p.graph.NumEdges(); edge++ {
		p.origin = append(p.origin, edge)
	}
	for p.graph = p.graph.AddSelfLoops(); len(p.origin) < p.graph.NumEdges(); {
		p.origin = append(p.origin, addedLoop)
	}
	return nil
}

// keepLastLoops leaves each node only the last of its self-loops, as PyG does when it adds the missing ones.
func (p *problem) keepLastLoops() (err error) {
	if err := p.checkRoom("--self-loops", 32, 16); err != nil || p.graph.IsBipartite() {
		return err
	}
	src, dst := p.graph.Edges()
	last := make([]int, p.graph.NumSrc())
	for edge, node := range src {
		if node == dst[edge] {
			last[node] = edge
		}
	}
	kept := 0
	for edge, node := range src {
		if node != dst[edge] || last[node] == edge {
			src[kept], dst[kept], p.origin[kept] = node, dst[edge], p.origin[edge]
			kept++
		}
	}
	if kept == len(src) {
		return nil
	}
	p.note(p.graphPath, fmt.Sprintf("%d repeated self-loops were dropped, as in PyG's gcn_norm", len(src)-kept))
	p.origin = p.origin[:kept]
	p.graph, err = graph.New(len(last), src[:kept], dst[:kept])
	return err
}

// nodeName returns a node as the user knows it.
func (p *problem) nodeName(node int) string {
	if p.ids != nil {
		return p.ids[node]
	}
	return fmt.Sprint(node)
}
