package serving

import (
	"context"
	"errors"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/sys/mapped"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/passes"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
)

// A program computes some values for nodes of one kind from their neighbourhood.
type program struct {
	*executable
	// kind is the targets' place among the predictor's kinds.
	kind int
	// tableOf holds the table for each feed, or nil.
	tableOf []*live.Table
	routes  [][2]route
	// A request collects so many levels of edges. It may count those of one more hop.
	levels, hops int
	requests     *pool[*request]
}

func (p *Predictor) newProgram(s *unroll.Schema, outputs []*tensor.Node) (*program, error) {
	unrolled := s.NewModel()
	e, err := p.compile(&unrolled.Program, outputs, passes.Options{MayRestart: true, Neighbourhood: unrolled})
	if err != nil {
		return nil, err
	}

	g := &program{executable: e, kind: s.KindOf(outputs[0])}
	g.requests = newPool(g.newRequest)
	for _, f := range e.feeds {
		if f.What == unroll.Data && p.tables[f.Of] == nil {
			return nil, errNoFeatures(f.Of)
		}
		g.tableOf = append(g.tableOf, p.tables[f.Of])
	}
	for i, l := range s.Lists {
		var pair [2]route
		for end, kind := range l.Kinds {
			pair[end] = route{relation: p.relations[i], end: abi.Target(end), from: kind, to: l.Kinds[1-end]}
		}
		g.routes = append(g.routes, pair)
	}
	return g, g.follow()
}

// follow finds how far the program goes along each relation, and makes the graph ready for that.
func (g *program) follow() error {
	for _, f := range g.feeds {
		g.levels = max(g.levels, f.Level)
		if !f.OnEdges && f.What != unroll.Degrees && f.What != unroll.Loops {
			continue
		}
		r := &g.routes[f.End.List][f.End.Side]
		g.hops = max(g.hops, f.Level+1)
		r.hops = max(r.hops, f.Level+1)
		if f.OnEdges {
			r.levels = max(r.levels, f.Level+1)
			g.levels = max(g.levels, f.Level+1)
		}
		if err := g.graph.Follow(r.relation, r.end); err != nil {
			return err
		}
	}
	return nil
}

// An Output is what a model computes for each node of one kind.
type Output struct{ *program }

// Kind returns the kind of the predicted nodes.
func (o *Output) Kind() *live.Kind { return o.kinds[o.kind] }

// Row describes one node's result. The caller must not change it.
func (o *Output) Row() Row { return o.results[0] }

var errNoContext = errors.New("the context is nil")

// Predict writes a row for each of the nodes. It appends to sampled the places of those that rest on a sample of edges.
func (o *Output) Predict(ctx context.Context, out []byte, sampled, nodes []int) ([]int, error) {
	if ctx == nil {
		return nil, errNoContext
	}
	err := o.requests.with(func(r *request) (err error) {
		defer mapped.Arm().Catch(&err)
		reading, err := r.collect(ctx, nodes, o.limits.Edges)
		if err != nil {
			return err
		}
		defer reading.End()
		if err := r.compute(ctx); err != nil {
			return err
		}

		results := r.result(0)
		size := o.Row().Bytes()
		for i, target := range r.targets {
			copy(out[i*size:], results[int(target)*size:][:size])
			if r.fanout > 0 && r.nodes[o.kind].isInexact[target] {
				sampled = append(sampled, i)
			}
		}
		return nil
	})
	return sampled, err
}
