package serving

import (
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
)

// bind finds the graph's counterpart of each part of the schema. A table that the graph lacks may turn out unneeded.
func (p *Predictor) bind(s *unroll.Schema) error {
	p.kinds = make([]*live.Kind, len(s.Kinds))
	p.relations = make([]*live.Relation, len(s.Lists))
	p.tables = map[*tensor.Node]*live.Table{}
	for i, l := range s.Lists {
		if !l.IsUsed {
			continue
		}
		if err := p.bindList(i, l); err != nil {
			return err
		}
	}

	for i, described := range s.Tables {
		t := p.graph.Table(described.Input.Name)
		if t == nil || described.IsKept {
			continue
		}
		if err := p.bindTable(described, t); err != nil {
			return err
		}
		p.tables[described.Input] = t
		s.Tables[i].IsSparse = isSparse(p.graph, t)
	}

	for _, described := range s.Tables {
		if !described.OnEdges && !described.IsKept && p.kinds[described.Of] == nil {
			return errNoFeatures(described.Input)
		}
	}
	if slices.Contains(p.kinds, nil) {
		return errors.New("the model reads neither features nor edges of its output's nodes")
	}
	return nil
}

func errNoFeatures(input *tensor.Node) error {
	return fmt.Errorf("the graph has no features %s", input.Name)
}

func (p *Predictor) bindList(i int, l unroll.List) error {
	r, err := p.graph.Relation(l.Input.Name)
	if err != nil {
		return err
	}
	p.relations[i] = r
	for end, kind := range l.Kinds {
		if err := p.bindKind(kind, r.Kinds[end], r.Name); err != nil {
			return err
		}
	}
	return nil
}

func (p *Predictor) bindKind(number int, k *live.Kind, input string) error {
	if other := slices.Index(p.kinds, k); other != number && (other >= 0 || p.kinds[number] != nil) {
		return fmt.Errorf("the graph has %s on the nodes %q, which are not those that the model has it on",
			input, k.Name)
	}
	p.kinds[number] = k
	return nil
}

func (p *Predictor) bindTable(described unroll.Table, t *live.Table) error {
	in := described.Input
	switch {
	case t.Type != in.Storage || !slices.Equal(t.Dims, rowDims(in)):
		return fmt.Errorf("the graph has rows of %v%v for %s, but the model takes %v%v",
			t.Type, t.Dims, t.Name, in.Storage, rowDims(in))
	case described.OnEdges && t.Of == &p.relations[described.Of].Set:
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
