package train

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/binding"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/graph"
)

// A sampler cuts what the model reads around some nodes out of a view. Each goroutine needs its own.
type sampler struct {
	*graph.HeteroSampler
	view    *view
	fanouts []int
}

// kindName is what the sampler calls a kind, since a model's may have no names.
func kindName(kind int) string { return strconv.Itoa(kind) }

// newSampler follows each relation as far, and in the directions, that the model does.
func (p *Problem) newSampler(v *view, reach signature.Reach, fanouts []int) (*sampler, error) {
	s := &sampler{view: v, fanouts: slices.Clone(fanouts)}
	var relations []graph.Relation
	for r, relation := range p.data.Relations {
		outgoing, incoming := reach.Hops[r][0], reach.Hops[r][1]
		if !reach.IsLocal && outgoing+incoming == 0 { // The program does not show it, so PyG's way stands in.
			incoming = len(fanouts)
		}
		relations = append(relations, graph.Relation{
			Src: kindName(relation.Src), Dst: kindName(relation.Dst), Graph: v.Graphs[r],
			Times: v.times[r], Incoming: incoming, Outgoing: outgoing, Unnumbered: !p.data.HasEdgeColumns(r),
		})
		// A hop that only counts degrees, as GCN's last does, takes the fanout of the one before.
		for len(s.fanouts) < max(incoming, outgoing) {
			s.fanouts = append(s.fanouts, fanouts[len(fanouts)-1])
		}
	}
	var err error
	s.HeteroSampler, err = graph.NewHeteroSampler(relations...)
	return s, err
}

func (s *sampler) clone() *sampler {
	if s == nil {
		return nil
	}
	return &sampler{s.Clone(), s.view, s.fanouts}
}

// sample returns the subgraph, and the places of each list of targets in it.
func (s *sampler) sample(targets []graph.Targets, seed uint64) (binding.Batch, [][]int, error) {
	subgraph, err := s.Subgraph(targets, s.fanouts, seed)
	if err != nil {
		return binding.Batch{}, nil, err
	}
	batch := binding.Batch{Graphs: subgraph.Graphs}
	for kind := range s.view.Nodes {
		nodes := subgraph.Nodes[kindName(kind)]
		if nodes == nil {
			nodes = []int{}
		}
		batch.Nodes = append(batch.Nodes, nodes)
	}
	for r, edges := range subgraph.Edges {
		if edges != nil && s.view.Edges[r] != nil {
			edges = dataset.Pick(s.view.Edges[r], edges)
		}
		batch.Edges = append(batch.Edges, edges)
	}
	return batch, subgraph.Targets, nil
}

// chooseSampler returns nil if steps are to take the whole view.
func (t *Trainer) chooseSampler(v *view, reach signature.Reach) (*sampler, error) {
	p := t.problem
	switch {
	case t.Fanouts == nil:
		return t.exactSampler(v, reach)
	case len(p.data.Relations) == 0:
		return nil, errors.New("--fanouts needs a model that passes messages along a list of edges")
	case len(t.Fanouts) < reach.Layers:
		return nil, fmt.Errorf("there are %d --fanouts, and the model reads nodes that are %d hops away; "+
			"give one for each hop", len(t.Fanouts), reach.Layers)
	}
	if err := p.checkCanBeCut(); err != nil {
		return nil, err
	}
	if !reach.IsLocal {
		p.note("the model", "a sample gives other results than the whole graph, whatever the fanouts: %v", reach.Cause)
	}
	return p.newSampler(v, reach, t.Fanouts)
}

// exactSampler takes only the neighbourhood of a step's nodes, if that gives the same step and has few of the edges.
func (t *Trainer) exactSampler(v *view, reach signature.Reach) (*sampler, error) {
	p := t.problem
	if p.Task != Nodes || !reach.IsLocal || reach.Layers == 0 || p.model.MixesRows() || p.checkCanBeCut() != nil {
		return nil, nil
	}
	s, err := p.newSampler(v, reach, slices.Repeat([]int{graph.AllEdges}, reach.Layers))
	if err != nil {
		return nil, err
	}

	nodes := p.Parts[Training][:min(t.trainingSize, len(p.Parts[Training]))]
	targets := []graph.Targets{{Kind: kindName(p.trained().Rows.Of), Nodes: nodes}}
	subgraph, err := s.Subgraph(targets, s.fanouts[:reach.Layers], 0)
	if err != nil {
		return nil, err
	}
	near, all := 0, 0
	for r, g := range subgraph.Graphs {
		near += g.NumEdges()
		all += v.Graphs[r].NumEdges()
	}
	if 2*near > all {
		return nil, nil
	}
	return s, nil
}

// checkCanBeCut finds what keeps a model from taking a part of the data set.
func (p *Problem) checkCanBeCut() error {
	hasRows := make([]bool, len(p.data.Kinds))
	for i, in := range p.data.Inputs {
		if in.Role == signature.Count || in.Role == signature.Offsets {
			continue
		}
		if in.Rows.Place == signature.Nodes {
			hasRows[in.Rows.Of] = true
		}
		if in.Rows.Place == signature.Nodes || in.Rows.Place == signature.Edges {
			if err := p.checkVaries(i); err != nil {
				return err
			}
		}
		if in.Rows.Place == signature.Edges && p.data.Set.Lists[in.Rows.Of] == nil {
			return fmt.Errorf("the input %s is only one end of some edges, "+
				"so the model can train only on the whole graph", p.data.NameOf(i))
		}
	}
	for k, kind := range p.data.Kinds {
		if !hasRows[k] || kind.Fixed >= 0 {
			return fmt.Errorf("the model has no input with a row for each %s, such as x or n_id, or has a table with "+
				"a fixed row for each, so it cannot tell which nodes a batch has", cmp.Or(kind.Name, "node"))
		}
	}
	return nil
}

// rowAxis returns the axis of an input that has its nodes, edges or pairs.
func rowAxis(in signature.Input) int {
	if in.Role == signature.List {
		return 1
	}
	return 0
}

func (p *Problem) checkVaries(i int) error {
	in := p.data.Inputs[i]
	axis := rowAxis(in)
	if in.Dims[axis] < 0 {
		return nil
	}
	return fmt.Errorf("the model was exported for exactly %d entries in %s, and batches differ in size; "+
		"export it with dynamic_shapes={%q: {%d: Dim.AUTO}, ...}", in.Dims[axis], p.data.NameOf(i), in.Argument, axis)
}

// checkTakesLinks is for the sizes that differ between the parts of a link task.
func (p *Problem) checkTakesLinks() error {
	for i, in := range p.data.Inputs {
		if in.Role == signature.Count || in.Rows.Place != signature.Pairs && in.Rows.Place != signature.Edges {
			continue
		}
		hasSameEdges := func(v *view) bool { return len(v.Edges[in.Rows.Of]) == in.Dims[rowAxis(in)] }
		views := p.links.views
		if in.Rows.Place == signature.Edges && hasSameEdges(views[Training]) && hasSameEdges(views[Test]) {
			continue
		}
		if err := p.checkVaries(i); err != nil {
			return err
		}
	}
	return nil
}
