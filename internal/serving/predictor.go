// Package serving computes a model's output for a few nodes of a live graph, from their neighbourhood.
//
// The model is unrolled and compiled once. A request collects the levels around its nodes, feeds them to a runner of
// its own, and lets that read the features in place. Runners keep their plans and their packed weights.
package serving

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/sys/mapped"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/fuse"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
)

// Model is a program over a whole graph. Its lists and tables have the names of the graph's relations and features.
type Model struct {
	*unroll.Schema
	// Constants has a contiguous array of its own type for each other input that the output needs.
	Constants map[*tensor.Node]*strided.Array
	// Follows makes predictions heed changes of the constants' elements. Otherwise they are copied once.
	Follows bool
}

// Limits hold for each prediction. Zero is none, or all cores.
type Limits struct {
	Edges, Threads int
	Bytes          int64
	// SamplesHubs thins out a neighbourhood with too many edges, in place of failing.
	SamplesHubs bool
}

// Predictor is safe to share between goroutines.
type Predictor struct {
	graph   *live.Graph
	limits  Limits
	program *fuse.Compiled
	feeds   []unroll.Feed
	// tables holds the one for each feed, or nil.
	tables []*live.Table
	kinds  []*live.Kind
	routes [][2]route
	// A prediction collects so many levels of edges. It may count those of one more hop.
	levels, hops int
	keys         map[*live.Table]keyRange

	outputType dtype.Type
	outputRow  []int

	// followed has an entry for each feed, if the constants may change.
	followed  []*strided.Array
	constants atomic.Pointer[constants]
	idle      flow.Pool[*request]
}

// New compiles the model for the graph.
func New(m Model, g *live.Graph, limits Limits) (_ *Predictor, err error) {
	defer mapped.Arm().Catch(&err)
	if limits.Edges < 0 || limits.Threads < 0 || limits.Bytes < 0 {
		return nil, fmt.Errorf("the predictor has the limits %d, %d and %d, want none negative",
			limits.Edges, limits.Threads, limits.Bytes)
	}
	for i, described := range m.Tables {
		t := g.Table(described.Input.Text)
		m.Tables[i].IsSparse = t != nil && isSparse(g, t)
	}
	unrolled := m.NewModel()
	program, err := fuse.Compile(unrolled.Builder, []*tensor.Node{m.Output}, fuse.Library, unrolled.Unroll)
	if err != nil {
		return nil, err
	}

	p := &Predictor{graph: g, limits: limits, program: program, feeds: unrolled.Feeds}
	p.idle.Spare = 3 * runtime.GOMAXPROCS(0) // Callers that are interrupted, or that wait for an update, hold theirs.
	p.outputType, p.outputRow = m.Output.Storage, RowOf(m.Output)
	if err := p.bind(m.Schema); err != nil {
		return nil, err
	}
	if err := p.bindConstants(m); err != nil {
		return nil, err
	}
	p.findKeys(m.Output)
	return p, p.follow()
}

// RowOf returns the shape of a row of a table, or of an output.
func RowOf(n *tensor.Node) (dims []int) {
	for _, size := range n.Inner() {
		length, _ := size.Constant()
		dims = append(dims, length)
	}
	return dims
}

// bind finds the graph's counterpart of each part of the schema.
func (p *Predictor) bind(s *unroll.Schema) error {
	p.kinds, p.routes = make([]*live.Kind, len(s.Kinds)), make([][2]route, len(s.Lists))
	for i, l := range s.Lists {
		if l.IsUsed {
			if err := p.bindList(i, l); err != nil {
				return err
			}
		}
	}

	p.tables = make([]*live.Table, len(p.feeds))
	for _, described := range s.Tables {
		t := p.graph.Table(described.Input.Text)
		isRead := false
		for i, f := range p.feeds {
			if f.Of == described.Input {
				p.tables[i], isRead = t, true
			}
		}
		if t == nil && !isRead {
			continue
		}
		if err := p.bindTable(described, t); err != nil {
			return err
		}
	}
	if slices.Contains(p.kinds, nil) {
		return errors.New("the model reads neither features nor edges of its output's nodes")
	}
	return nil
}

func (p *Predictor) bindList(i int, l unroll.List) error {
	r, err := p.graph.Relation(l.Input.Text)
	if err != nil {
		return err
	}
	for end, kind := range l.Kinds {
		p.routes[i][end] = route{relation: r, end: abi.Target(end), from: kind, to: l.Kinds[1-end]}
		if err := p.bindKind(kind, r.Kinds[end], r.Name); err != nil {
			return err
		}
	}
	return nil
}

func (p *Predictor) bindKind(number int, k *live.Kind, input string) error {
	if other := slices.Index(p.kinds, k); other != number && (other >= 0 || p.kinds[number] != nil) {
		return fmt.Errorf("the graph has %s on the nodes %q, which are not those that the model has it on", input, k.Name)
	}
	p.kinds[number] = k
	return nil
}

func (p *Predictor) bindTable(described unroll.Table, t *live.Table) error {
	in := described.Input
	switch {
	case t == nil:
		return fmt.Errorf("the graph has no features %s", in.Text)
	case t.Type != in.Storage || !slices.Equal(t.Dims, RowOf(in)):
		return fmt.Errorf("the graph has rows of %v%v for %s, but the model takes %v%v",
			t.Type, t.Dims, t.Name, in.Storage, RowOf(in))
	case described.OnEdges && t.Of == &p.routes[described.Of][0].relation.Set:
		return nil
	}
	for _, k := range p.graph.Kinds() {
		if t.Of == &k.Set && !described.OnEdges {
			return p.bindKind(described.Of, k, t.Name)
		}
	}
	return fmt.Errorf("the graph has %s on %q, which are not the nodes or edges that the model has it on",
		t.Name, t.Of.Name)
}

// follow finds how far the model goes along each relation, and makes the graph ready for that.
func (p *Predictor) follow() error {
	for _, f := range p.feeds {
		p.levels = max(p.levels, f.Level)
		if !f.OnEdges && f.What != unroll.Degrees && f.What != unroll.Loops {
			continue
		}
		r := &p.routes[f.End.List][f.End.Side]
		if p.hops = max(p.hops, f.Level+1); f.OnEdges {
			r.levels, p.levels = max(r.levels, f.Level+1), max(p.levels, f.Level+1)
		}
		if err := p.graph.Follow(r.relation, r.end); err != nil {
			return err
		}
	}
	return nil
}

// Graph returns the one that it reads.
func (p *Predictor) Graph() *live.Graph { return p.graph }

// Kind returns that of the nodes which it predicts.
func (p *Predictor) Kind() *live.Kind { return p.kinds[0] }

// Follows is that of its [Model].
func (p *Predictor) Follows() bool { return p.followed != nil }

// Hops returns how many edges away a change can alter a node's result.
func (p *Predictor) Hops() int { return p.hops }

// Output returns the type and the shape of one node's result, which the caller must not change.
func (p *Predictor) Output() (dtype.Type, []int) { return p.outputType, p.outputRow }

// IsValid reports whether it came from [New].
func (p *Predictor) IsValid() bool { return p != nil && p.program != nil }

// String describes the compiled steps.
func (p *Predictor) String() string { return p.program.Describe() }
