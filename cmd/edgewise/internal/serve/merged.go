package serve

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/internal/live"
)

// This file is for a model with one kind of node and one list of edges, on a data set that has several.
// The live graph holds them merged, and requests still name each kind and relation of the data set.

// MergedNaming says how the pieces of a data set lie in a live graph with one kind and one relation.
type MergedNaming struct {
	*dataset.Merged
	// EdgeTypes is the table that has each edge's place among the relations. NodeTypes is the same for nodes, or "".
	EdgeTypes, NodeTypes string
}

// ownEdgeTypes is the table that a model without such an input gets. No Python name has a space.
const ownEdgeTypes = "edge types"

func (d *describer) describeMerged() error {
	if d.Set.Merged == nil || d.relations[0] == nil {
		return nil
	}
	m := &MergedNaming{Merged: d.Set.Merged}
	d.naming.Merged = m
	for i, in := range d.Inputs {
		switch c := d.Column(i); {
		case c == nil || !c.NumbersPieces || d.graph.Table(in.Name) == nil:
		case in.Rows.Place == signature.Edges && m.EdgeTypes == "":
			m.EdgeTypes = in.Name
		case in.Rows.Place == signature.Nodes && m.NodeTypes == "":
			m.NodeTypes = in.Name
		}
	}
	for _, name := range []*string{&m.EdgeTypes, &m.NodeTypes} {
		if t := d.graph.Table(*name); t != nil && !t.HoldsTags() {
			return fmt.Errorf("the model takes %s as %v%v, want one int64 in each row", t.Name, t.Type, t.Dims)
		}
	}
	if m.EdgeTypes != "" {
		return nil
	}

	var types []int64
	for place, r := range m.Relations {
		types = append(types, slices.Repeat([]int64{int64(place)}, r.Count)...)
	}
	m.EdgeTypes = ownEdgeTypes
	return d.graph.AddFeatures(&d.relations[0].Set, live.ValuesOf(ownEdgeTypes, types, nil))
}

// A part is the nodes of one of the data set's kinds, within a merged kind.
type part struct {
	// prefix comes before each of their ids in the merged kind.
	prefix string
	// The nodes from the files lie from first to before end. New nodes come after all parts.
	first, end int
	tag        live.Tag
}

// has reports whether a node of the live graph's kind is one of this kind.
func (k *kind) has(node int) bool {
	switch {
	case k.prefix == "":
		return true
	case node < k.Initial():
		return k.first <= node && node < k.end
	}
	return strings.HasPrefix(k.ids.of(node), k.prefix)
}

func withoutTable(columns []*column, name string) []*column {
	return slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return c.exact == name })
}

// split replaces the only relation by the relations of the data set, and gives the only kind its parts.
func (s *schema) split(g *live.Graph, m *MergedNaming) {
	whole, list := s.kinds[0], s.relations[0]
	whole.columns = withoutTable(whole.columns, m.NodeTypes)
	first := 0
	for place, k := range m.Kinds {
		own := &kind{Kind: whole.Kind, name: k.Name, table: k.Name, ids: whole.ids, columns: whole.columns}
		own.part = part{k.Prefix, first, first + k.Count, live.Tag{Table: g.Table(m.NodeTypes), Value: int64(place)}}
		whole.parts = append(whole.parts, own)
		first += k.Count
	}

	s.relations = nil
	for place, r := range m.Relations {
		v := view{list.views[0].Relation, r.IsDerived, live.Tag{Table: g.Table(m.EdgeTypes), Value: int64(place)}}
		if r.IsDerived { // It comes right after its forward relation.
			forward := s.relations[len(s.relations)-1]
			forward.views = append(forward.views, v)
			forward.reverseName = dataset.ReversePrefix + r.Name
			continue
		}
		src, dst := whole.parts[r.From], whole.parts[r.To]
		fullName := strings.Join([]string{src.name, r.Name, dst.name}, "__")
		s.relations = append(s.relations, &relation{
			spellings: spellings{fullName, []string{r.Name}},
			table:     r.Name,
			kinds:     [2]*kind{src, dst},
			views:     []view{v},
			columns:   withoutTable(list.columns, m.EdgeTypes),
			isUsed:    true,
		})
	}
}

// dataKinds returns the kinds as the data set has them.
func (s *schema) dataKinds() []*kind {
	if parts := s.kinds[0].parts; parts != nil {
		return parts
	}
	return s.kinds
}

// pairKinds returns the kinds of the pairs that a model scores.
func (s *schema) pairKinds(kinds [2]*live.Kind) (src, dst *kind) {
	if m := s.naming.Merged; m != nil {
		return s.kinds[0].parts[m.PairKinds[0]], s.kinds[0].parts[m.PairKinds[1]]
	}
	return s.kindOf(kinds[0]), s.kindOf(kinds[1])
}
