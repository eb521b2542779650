package symbolic

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/shape"
)

// Graph stands for a graph.
type Graph struct {
	scope *Scope
	key   GraphKey
}

// GraphKey names a leaf that is a graph, or a graph that comes from one.
type GraphKey struct {
	Leaf int
	// changes has a letter for each step from the leaf to this graph.
	changes string
}

// The steps from one graph to another.
const (
	reversed = "r"
	looped   = "l"
)

func (k GraphKey) then(change string) GraphKey { return GraphKey{k.Leaf, k.changes + change} }

// parent returns the key before the last step, and that step.
func (k GraphKey) parent() (GraphKey, string) {
	last := len(k.changes) - 1
	return GraphKey{k.Leaf, k.changes[:last]}, k.changes[last:]
}

// Of returns the graph that the key names. The leaf's graph builds each derived graph only once.
func (k GraphKey) Of(a Arguments) *topology.Graph {
	if k.changes == "" {
		return a.Graph(k.Leaf)
	}
	parent, change := k.parent()
	if change == reversed {
		return parent.Of(a).Reverse()
	}
	g, _ := parent.Of(a).Looped()
	return g
}

// checkRoom comes before Of, which builds a graph's twin with self-loops and cannot fail.
func (k GraphKey) checkRoom(a Arguments) error {
	if !strings.Contains(k.changes, looped) {
		return nil
	}
	g := a.Graph(k.Leaf)
	return memory.CheckIndices(3, g.Count(abi.Edge)+g.Count(abi.Dst), g.Wide())
}

// Graph returns an argument that is a graph.
func (s *Scope) Graph(i int) Graph {
	if i < 0 || i >= s.numArgs || !s.leaves[i].IsGraph {
		s.Fail(fmt.Errorf("argument %d of %d is not a graph", i, s.numArgs))
	}
	return Graph{s, GraphKey{Leaf: i}}
}

// ConstantGraph returns a captured graph.
func (s *Scope) ConstantGraph(g *topology.Graph) Graph {
	d := Declaration{Type: Type{Bounds: CountsOf(g).Bounds()}, IsGraph: true}
	s.declare(&Leaf{Declaration: d, Name: "a constant graph", Graph: g, IsHidden: true})
	return Graph{s, GraphKey{Leaf: len(s.leaves) - 1}}
}

// CountsOf returns a graph's numbers of sources, destinations and edges.
func CountsOf(g *topology.Graph) shape.Shape {
	return shape.Shape{g.Count(abi.Src), g.Count(abi.Dst), g.Count(abi.Edge)}
}

// Reverse has every edge turned around.
func (g Graph) Reverse() Graph { return Graph{g.scope, g.key.then(reversed)} }

// WithSelfLoops has exactly one self-loop on each destination that is also a source.
func (g Graph) WithSelfLoops() Graph { return Graph{g.scope, g.key.then(looped)} }

// Fail is [Scope.Fail] for the graph's scope, if it has one.
func (g Graph) Fail(err error) {
	if g.scope != nil {
		g.scope.Fail(err)
	}
}

// Edges is a graph in the IR. Its arrays are indexed by abi.Src and abi.Dst.
type Edges struct {
	Ends  [2]tensor.Index
	Nodes [2]tensor.Size

	scope  *Scope
	key    GraphKey
	bounds shape.Bounds
	// list is the edge list that Ends are the rows of, if there is one.
	list *tensor.Node
}

// EdgesOf takes an edge list, with the sources in its first row.
func EdgesOf(list *tensor.Node, sources, destinations tensor.Size) *Edges {
	e := &Edges{Nodes: [...]tensor.Size{sources, destinations}, list: list}
	for end := range e.Ends {
		e.Ends[end].Entries = list.Select(0, tensor.Fixed(end))
	}
	return e
}

// edges returns the graph of a key, and adds its nodes on first use.
func (s *Scope) edges(key GraphKey) *Edges {
	if s.graphs[key] != nil {
		return s.graphs[key]
	}
	var e *Edges
	if key.changes == "" {
		e = s.edgesOfLeaf(key)
	} else if parent, change := key.parent(); change == reversed {
		e = s.edges(parent).reverse()
	} else {
		e = s.edges(parent).addLoops()
	}
	e.scope = s
	e.key = key
	s.graphs[key] = e
	return e
}

func (s *Scope) edgesOfLeaf(key GraphKey) *Edges {
	l := s.leaves[key.Leaf]
	if s.whole != nil {
		e := *s.whole.graph(l)
		e.bounds = l.Bounds
		return &e
	}

	sources := s.count(key, abi.Src, l.Bounds[abi.Src])
	destinations := sources
	if !isFixed(l.Bounds[abi.Src]) || l.Bounds[abi.Src] != l.Bounds[abi.Dst] {
		destinations = s.count(key, abi.Dst, l.Bounds[abi.Dst])
	}
	return s.boundEdges(key, l.Bounds, sources, destinations)
}

func (s *Scope) count(key GraphKey, of abi.Target, bounds shape.Dim) tensor.Size {
	name := fmt.Sprint([...]string{abi.Src: "S", abi.Dst: "D", abi.Edge: "E"}[of], key.Leaf, key.changes)
	size := s.symbol(name, bounds, func(a Arguments) int { return key.Of(a).Count(of) })
	s.isCount[symbolOf(size)] = true
	return size
}

// boundEdges returns a graph whose edge list a session provides.
func (s *Scope) boundEdges(key GraphKey, bounds shape.Bounds, sources, destinations tensor.Size) *Edges {
	count := s.count(key, abi.Edge, bounds[abi.Edge])
	list := s.builder.Input(s.leaves[key.Leaf].Name, inIR(dtype.I64), tensor.Fixed(2), count)
	s.sources[list] = Source{Role: EdgeList, Graph: key}
	e := EdgesOf(list, sources, destinations)
	e.bounds = bounds
	return e
}

func (e *Edges) reverse() *Edges {
	return &Edges{
		Ends:   [...]tensor.Index{e.Ends[abi.Dst], e.Ends[abi.Src]},
		Nodes:  [...]tensor.Size{e.Nodes[abi.Dst], e.Nodes[abi.Src]},
		bounds: shape.Bounds{e.bounds[abi.Dst], e.bounds[abi.Src], e.bounds[abi.Edge]},
	}
}

// Count returns the number of edges.
func (e *Edges) Count() tensor.Size { return e.Ends[abi.Dst].Length() }

// List returns the edge list, with the sources in its first row.
func (e *Edges) List() *tensor.Node {
	if e.list != nil {
		return e.list
	}
	return tensor.Concat(0, e.Ends[abi.Src].Entries.Unsqueeze(0), e.Ends[abi.Dst].Entries.Unsqueeze(0))
}

// Sum adds up a row for each edge at one end.
func (e *Edges) Sum(rows *tensor.Node, end abi.Target) *tensor.Node {
	return rows.Fold(flow.Add, e.Ends[end], e.Nodes[end], 0)
}

// Degrees counts each destination's edges, in integers.
func (e *Edges) Degrees() *tensor.Node {
	return e.Sum(e.Ends[abi.Dst].Entries.Integer(1).Broadcast(e.Count()), abi.Dst)
}

// IsLoop has a one for each edge whose ends have the same number.
func (e *Edges) IsLoop() *tensor.Node {
	return e.Ends[abi.Src].Entries.Compute(flow.Equal, e.Ends[abi.Dst].Entries)
}

// NonLoops lists the other edges.
func (e *Edges) NonLoops() tensor.Index {
	isLoop := e.IsLoop()
	return tensor.Index{Entries: isLoop.Integer(1).Minus(isLoop).Nonzero()}
}

// Among returns the graph of some of the edges.
func (e *Edges) Among(edges tensor.Index) *Edges {
	some := &Edges{Nodes: e.Nodes}
	for end, index := range e.Ends {
		some.Ends[end].Entries = index.Entries.Take(edges)
	}
	return some
}

// hasOneKind reports whether the sources and the destinations of a whole graph are the same nodes.
func (e *Edges) hasOneKind() bool { return e.Nodes[abi.Src].Equal(e.Nodes[abi.Dst]) }

// IfNodesAreShared returns a number for each source. That is the number of the same destination if the graph is
// neither bipartite nor a block, and otherwise the source's own.
func (e *Edges) IfNodesAreShared(ofDestinations, ofSources *tensor.Node) *tensor.Node {
	switch {
	case e.scope.whole == nil:
	case e.hasOneKind():
		return ofDestinations
	default:
		return ofSources
	}
	isBipartite := e.Property("the kind of graph", tensor.One, func(g *topology.Graph) ([]int64, error) {
		return []int64{abi.Select[int64](g.Bipartite(), 1, 0)}, nil
	})
	if !e.hasOneKind() {
		sources := e.Nodes[abi.Src]
		ofDestinations = tensor.Concat(0, ofDestinations, ofSources.Filled(0, sources)).Slice(0, nil, sources)
	}
	ifZero := expr.Select(expr.Equal(first, expr.Const(0)), second, third)
	return tensor.Map(ifZero, isBipartite, ofDestinations, ofSources)
}

// BoundsWithLoops returns the bounds of a graph once it has a self-loop on each destination.
func BoundsWithLoops(graph shape.Bounds) shape.Bounds {
	bounds := slices.Clone(graph)
	edges := bounds[abi.Edge].Max
	bounds[abi.Edge] = shape.UpTo(edges + min(bounds[abi.Dst].Max, math.MaxInt-edges))
	return bounds
}

// addLoops takes a session's graph from the topology, so that opaque ops and the caller see the same order of edges.
// A whole graph gets its loops in the IR, after all other edges, where a predictor can follow them.
func (e *Edges) addLoops() *Edges {
	bounds := BoundsWithLoops(e.bounds)
	if e.scope.whole == nil {
		return e.scope.boundEdges(e.key.then(looped), bounds, e.Nodes[abi.Src], e.Nodes[abi.Dst])
	}

	withLoops := &Edges{Ends: e.Ends, Nodes: e.Nodes, bounds: bounds}
	if e.hasOneKind() {
		for end, index := range e.Among(e.NonLoops()).Ends {
			withLoops.Ends[end].Entries = tensor.Concat(0, index.Entries, index.Entries.Iota(e.Nodes[end]))
		}
	}
	return withLoops
}

// WithSelfLoops is [Graph.WithSelfLoops].
func (e *Edges) WithSelfLoops() *Edges { return e.scope.edges(e.key.then(looped)) }

// AddLoopData returns a row for each edge of [Edges.WithSelfLoops], given one for each edge of e,
// and a function with the row of each destination's loop.
func (e *Edges) AddLoopData(data *tensor.Node, ofLoops func() *tensor.Node) *tensor.Node {
	switch {
	case e.scope.whole == nil:
		places := e.Property("the places of the edges", e.WithSelfLoops().Count(), placesAmongLoops)
		return tensor.Concat(0, data, ofLoops()).Take(tensor.Index{Entries: places})
	case e.hasOneKind():
		return tensor.Concat(0, data.Take(e.NonLoops()), ofLoops())
	}
	return data
}

// placesAmongLoops has, for each edge of the graph with loops, its old number, or else the old count plus its node.
func placesAmongLoops(g *topology.Graph) ([]int64, error) {
	withLoops, from := g.Looped()
	src, dst := withLoops.Rows(abi.Src), withLoops.Rows(abi.Dst)
	places := make([]int64, from.Len())
	for edge := range places {
		places[edge] = int64(from.At(edge))
		if from.At(edge) == index.Skip || g.SharesNodes() && src.At(edge) == dst.At(edge) {
			places[edge] = int64(g.Count(abi.Edge) + dst.At(edge))
		}
	}
	return places, nil
}

// Property adds integers that a session works out from each graph that it meets. The length must be a count of a graph.
func (e *Edges) Property(name string, length tensor.Size, of func(*topology.Graph) ([]int64, error)) *tensor.Node {
	return e.scope.integers(name, length, func(a Arguments) ([]int64, error) { return of(e.key.Of(a)) })
}

// integers adds an input that each binding computes.
func (s *Scope) integers(name string, length tensor.Size, compute func(Arguments) ([]int64, error)) *tensor.Node {
	n := s.builder.Input(name, inIR(dtype.I64), length)
	s.sources[n] = Source{Role: Integers, compute: compute, where: s.builder.Module}
	return n
}

// RequireOfGraph adds a condition on the op's graph, which each binding checks.
func (c *Context) RequireOfGraph(condition func(*topology.Graph) error) {
	c.Require(func(a Arguments) error { return condition(c.Graph.key.Of(a)) })
}

// CheckRows returns an error unless an operand can have a row for each of a graph's sources, destinations or edges.
func CheckRows(t Type, target abi.Target, graph shape.Bounds) error {
	if t.rank() > 0 && MayEqual(t.Bounds[0], graph[target]) {
		return nil
	}
	return fmt.Errorf("shape %v does not have a row for each of the graph's %v %s",
		t.Bounds, graph[target], nouns[target])
}

var nouns = [...]string{abi.Src: "sources", abi.Dst: "destinations", abi.Edge: "edges"}

// size returns the number of sources, destinations or edges.
func (e *Edges) size(of abi.Target) tensor.Size {
	if of == abi.Edge {
		return e.Count()
	}
	return e.Nodes[of]
}

// DstRows takes the destinations' rows from a value with a row for each source.
var DstRows = Op{
	Name: "DstRows",
	Infer: func(in []Type, graph shape.Bounds) (Type, error) {
		if err := CheckRows(in[0], abi.Src, graph); err != nil {
			return Type{}, err
		}
		if graph[abi.Dst].Min > graph[abi.Src].Max {
			return Type{}, fmt.Errorf("the graph has %v destinations and only %v sources, "+
				"so they need features of their own", graph[abi.Dst], graph[abi.Src])
		}
		return in[0].withAxis(0, graph[abi.Dst]), nil
	},
	Build: func(c *Context) *tensor.Node {
		c.RequireOfGraph(func(g *topology.Graph) error {
			if g.SharesNodes() {
				return nil
			}
			return errors.New("the graph is bipartite and not a block, so its destinations need features of their own")
		})
		return c.WithRows(c.In[0], c.Graph.Nodes[abi.Src]).Slice(0, nil, c.Graph.Nodes[abi.Dst])
	},
}
