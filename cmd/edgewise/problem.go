package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/ndarray"
)

// problem is one graph and the tables that go with it, as the flags describe them.
type problem struct {
	reader
	graphPath, relation   string
	nodes, numSrc, numDst int
	reverse, selfLoops    bool
	// isOneKind merges any kinds of node, as training does for a stack.
	isOneKind bool

	// source is the graph's file, and numListed the number of its edges with any opposites.
	source    string
	numListed int
	// weightsErr says why the file has no weights, or is nil.
	weightsErr error
	// kinds are those of the sources and of the destinations. They are the same unless the graph is bipartite.
	kinds [2]*dataset.Kind
	graph *graph.Graph
	// origin holds each edge's number in the list, or dataset.NoRow for an added loop. It is nil without --self-loops.
	origin []int
	// read lists the files that no output may replace.
	read []role
}

// input is a table with a row for each source, destination or edge.
type input struct {
	*dataset.Column
	// path is a file, or the name of a column in the data set. Without one, it is the features or the weights.
	path   string
	target abi.Target
	// isOptional lets an edge operand without a path be nil, if the graph has no weights.
	isOptional bool
}

// writtenFormats has the name of each format that results may have.
var writtenFormats = map[formats.Format]string{
	formats.Text: "csv", formats.Npy: "npy", formats.Safetensors: "safetensors",
}

// role lets a result take an input's place only if nothing else is lost with it.
func (in *input) role(holds string) role {
	r := role{path: locate(in.path).path, holds: holds}
	if in.Column != nil && in.IsWholeFile {
		r.format = writtenFormats[in.Format]
	}
	return r
}

// checkRoom comes before a step whose lists take so many bytes for each edge and each node.
func checkRoom(step string, edges, edgeBytes, nodes, nodeBytes int) error {
	if memory.Check(edges*edgeBytes+nodes*nodeBytes, 1) != nil {
		return fmt.Errorf("%s on %d nodes and %d edges is %w", step, nodes, edges, edgewise.ErrTooLarge)
	}
	return nil
}

func (p *problem) checkRoom(step string, edgeBytes, nodeBytes int) error {
	return checkRoom(step, p.graph.NumEdges(), edgeBytes, max(p.graph.NumSrc(), p.graph.NumDst()), nodeBytes)
}

func (p *problem) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	p.addDataFlags(cmd)
	flags.StringVar(&p.relation, "relation", "", "which of the data set's relations is the graph")
	flags.IntVar(&p.nodes, "nodes", 0, "number of nodes (default: enough for the edges and the features)")
	flags.BoolVar(&p.reverse, "reverse", false, "turn every edge around")
	flags.BoolVar(&p.selfLoops, "self-loops", false, "add a loop, of weight 1, to each node that lacks one")
	p.addGraphFlags(cmd)
	p.addTableFlags(cmd)
}

// load reads the graph and the tables, and puts their rows in the graph's order.
func (p *problem) load(inputs []*input) error {
	catalog, err := p.openData()
	if err != nil {
		return err
	}
	request := p.request()
	for _, in := range inputs {
		request.AddColumn(p.columnFor(in))
	}
	set, err := catalog.Load(request)
	if err := errors.Join(err, catalog.Close()); err != nil {
		return err
	}

	named := []role{{path: locate(p.graphPath).path, holds: "the graph"}}
	p.read = rolesOf(catalog, named)
	for i, in := range inputs {
		in.Column = set.Columns[i]
		if in.path != "" && !isSameFile(in.role("").path, named[0].path) {
			p.read = slices.DeleteFunc(p.read, func(r role) bool { return r.path == in.role("").path })
		}
	}
	list := set.Lists[0]
	p.source = list.Source
	p.numListed = len(list.Src)
	p.weightsErr = list.WeightsErr
	p.kinds = [2]*dataset.Kind{set.Kinds[list.From], set.Kinds[list.To]}

	p.begin("building the graph", unknownSteps)
	if p.graph, err = set.Graph(list); err != nil || !p.selfLoops {
		return err
	}
	return p.addLoops()
}

// request asks for one relation, whose sources are the first kind.
func (p *problem) request() dataset.Request {
	r := dataset.Request{Kinds: make([]dataset.KindRequest, 2), MayShareNodes: true}
	if p.isOneKind {
		r = dataset.Request{Kinds: make([]dataset.KindRequest, 1)}
	}
	switch {
	case p.given("num-src"):
		r.Kinds[0].Count, r.Kinds[1].Count = &p.numSrc, &p.numDst
	case p.given("nodes"):
		r.Kinds[0].Count = &p.nodes
	}

	edges := dataset.ListRequest{Names: dataset.EdgeNames, To: len(r.Kinds) - 1, TakesAny: true, IsReversed: p.reverse}
	if p.relation != "" {
		edges.Names = []string{dataset.Normal(p.relation)}
		edges.TakesAny = false
	}
	if p.graphPath != "" {
		edges.Item = dataset.ItemAt("edges", p.graphPath)
	}
	r.AddList(edges)
	return r
}

func (p *problem) columnFor(in *input) dataset.ColumnRequest {
	rows := [...]dataset.Rows{
		abi.Src: {Place: dataset.Nodes, Of: 0}, abi.Dst: {Place: dataset.Nodes, Of: 1}, abi.Edge: {Place: dataset.Edges},
	}
	c := dataset.ColumnRequest{Rows: rows[in.target], DType: p.floatType(ndarray.F64)}
	name := dataset.Normal(in.path)
	_, statErr := os.Stat(locate(in.path).path)
	isName := p.data != "" && statErr != nil && !strings.ContainsAny(in.path, `./\`)
	switch {
	case in.path == "" && in.target == abi.Edge:
		c.Fallback = dataset.Weights
		c.IsOptional = in.isOptional
		if p.data != "" && !p.given("weight-col") {
			c.Names = []string{"edge_weight"}
		}
	case in.target != abi.Edge && (in.path == "" || isName && slices.Contains(dataset.FeatureNames, name)):
		c.Names = dataset.FeatureNames
		c.Fallback = dataset.Features
	case isName:
		c.Names = []string{name}
	default:
		c.Item = dataset.ItemAt("", in.path)
		c.IsWholeTable = true
	}
	return c
}

func (p *problem) addLoops() error {
	if p.graph.IsBipartite() {
		p.note(p.source, "the graph is bipartite, so it gets no self-loops")
	}
	if err := p.checkRoom("--self-loops", 28, 80); err != nil {
		return err
	}
	p.graph = p.graph.AddSelfLoops()
	loops := slices.Repeat([]int{dataset.NoRow}, p.graph.NumEdges()-p.numListed)
	p.origin = append(dataset.UpTo(p.numListed), loops...)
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
	p.note(p.source, fmt.Sprintf("%d repeated self-loops were dropped, as in PyG's gcn_norm", len(src)-kept))
	p.origin = p.origin[:kept]
	p.graph, err = graph.New(len(last), src[:kept], dst[:kept])
	return err
}

// label names the rows of a result. Edges get names where their order alone would not tell them.
func (p *problem) label(target abi.Target) func(*formats.Table) error {
	if target != abi.Edge {
		return byIDs(p.kinds[target])
	}
	if p.kinds[0].IDs == nil && p.kinds[1].IDs == nil && !p.undirected && !p.selfLoops {
		return nil
	}
	return func(t *formats.Table) error {
		if err := p.checkRoom("naming the edges", 96, 0); err != nil {
			return err
		}
		src, dst := p.graph.Edges()
		t.IDs, t.IDColumn = make([]string, len(src)), "edge"
		for edge := range src {
			t.IDs[edge] = p.kinds[0].ID(src[edge]) + " -> " + p.kinds[1].ID(dst[edge])
		}
		return nil
	}
}
