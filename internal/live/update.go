package live

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

// Each update is seen whole or not at all. One that fails has changed nothing.

// AddNodes returns the number of the first. It needs all features of the kind.
func (g *Graph) AddNodes(k *Kind, count int, features []Values) (first int, err error) {
	g.writing.Lock()
	defer g.writing.Unlock()
	if count < 0 {
		return 0, fmt.Errorf("the number of nodes is %d, want 0 or more", count)
	}
	const bytesPerList = 64
	if err := cmp.Or(k.checkNew(count, features), memory.Check(count, bytesPerList*len(g.relations))); err != nil {
		return 0, err
	}
	if err := g.stage(&k.Set, count, features); err != nil {
		return 0, err
	}

	g.state.Lock()
	defer g.publish()
	first, k.count = k.count, k.count+count
	for _, t := range k.Tables {
		t.rows = append(t.rows, t.staged...)
	}
	for _, r := range g.relations {
		r.extend()
	}
	return first, nil
}

// SetFeatures replaces some of those of some nodes.
func (g *Graph) SetFeatures(k *Kind, nodes []int, features []Values) error {
	g.writing.Lock()
	defer g.writing.Unlock()
	if err := index.Check("nodes", nodes, k.count); err != nil {
		return err
	}
	g.found = g.found[:0]
	for _, node := range nodes {
		g.found = append(g.found, int32(node))
	}
	return g.replace(&k.Set, g.found, features)
}

// AddEdges needs all features of the relation.
func (g *Graph) AddEdges(r *Relation, src, dst []int, features []Values) error {
	g.writing.Lock()
	defer g.writing.Unlock()
	if err := cmp.Or(r.checkEnds(src, dst), r.checkNew(len(src), features)); err != nil {
		return err
	}
	if err := g.stage(&r.Set, len(src), features); err != nil {
		return err
	}

	g.state.Lock()
	defer g.publish()
	for i := range src {
		edge := r.link(int32(src[i]), int32(dst[i]))
		for _, t := range r.Tables {
			t.assign(edge, i)
		}
	}
	return nil
}

// RemoveEdges removes one edge for each pair. Of parallel edges, the oldest goes first.
func (g *Graph) RemoveEdges(r *Relation, src, dst []int) error {
	g.writing.Lock()
	defer g.writing.Unlock()
	if err := g.find(r, src, dst); err != nil {
		return err
	}

	g.state.Lock()
	defer g.publish()
	for i, edge := range g.found {
		r.unlink(int32(src[i]), int32(dst[i]), edge)
		for _, t := range r.Tables {
			t.retire(edge, g.epoch)
		}
	}
	return nil
}

// SetEdgeFeatures replaces some of those of the edges that RemoveEdges would remove.
func (g *Graph) SetEdgeFeatures(r *Relation, src, dst []int, features []Values) error {
	g.writing.Lock()
	defer g.writing.Unlock()
	if err := g.find(r, src, dst); err != nil {
		return err
	}
	return g.replace(&r.Set, g.found, features)
}

// MissingEdge reports the place of a pair of nodes that no edge joins, or none that is not named before.
type MissingEdge struct{ Place, Src, Dst int }

func (e *MissingEdge) Error() string {
	return fmt.Sprintf("pair %d names an edge from %d to %d that the graph does not have", e.Place, e.Src, e.Dst)
}

// find sets found to a different edge for each pair.
func (g *Graph) find(r *Relation, src, dst []int) error {
	if err := r.checkEnds(src, dst); err != nil {
		return err
	}
	if g.isFound == nil {
		g.isFound = map[int32]bool{}
	}
	g.found = g.found[:0]
	defer func() {
		for _, edge := range g.found {
			delete(g.isFound, edge)
		}
	}()

	for i, u := range src {
		incoming := r.lists[abi.Dst][dst[i]]
		place := slices.IndexFunc(incoming, func(e Entry) bool { return int(e.Other) == u && !g.isFound[e.Edge] })
		if place < 0 {
			return &MissingEdge{i, u, dst[i]}
		}
		g.found, g.isFound[incoming[place].Edge] = append(g.found, incoming[place].Edge), true
	}
	return nil
}

func (g *Graph) replace(s *Set, members []int32, features []Values) error {
	if len(features) == 0 {
		return fmt.Errorf("no features are given; %s", s.describeTables())
	}
	if err := g.stage(s, len(members), features); err != nil {
		return err
	}

	g.state.Lock()
	defer g.publish()
	for _, v := range features {
		t := tableOf(s.Tables, v.name)
		for i, member := range members {
			t.retire(member, g.epoch)
			t.assign(member, i)
		}
	}
	return nil
}

// stage writes no row until it is sure that all can be written.
func (g *Graph) stage(s *Set, count int, features []Values) error {
	for i, v := range features {
		t, err := s.Table(v.name)
		switch {
		case err != nil:
			return err
		case has(features[:i], v.name):
			return fmt.Errorf("%s is given twice", v.name)
		}
		if err := t.check(v, count); err != nil {
			return err
		}
		if err := g.reserve(t, count); err != nil {
			return err
		}
	}
	for _, v := range features {
		tableOf(s.Tables, v.name).stage(v)
	}
	return nil
}

func has(features []Values, name string) bool {
	return slices.ContainsFunc(features, func(v Values) bool { return v.name == name })
}

// Table returns the set's features with the name.
func (s *Set) Table(name string) (*Table, error) {
	if t := tableOf(s.Tables, name); t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("there are no features %.60q; %s", name, s.describeTables())
}

func (s *Set) describeTables() string {
	var names []string
	for _, t := range s.Tables {
		names = append(names, t.Name)
	}
	return fmt.Sprintf("those of %q are %q", s.Name, names)
}

func (s *Set) checkNew(count int, features []Values) error {
	if count > most-s.count {
		return errTooMany
	}
	for _, t := range s.Tables {
		if !has(features, t.Name) {
			return fmt.Errorf("the features %s are missing", t.Name)
		}
	}
	return nil
}

func (r *Relation) checkEnds(src, dst []int) error {
	if len(src) != len(dst) {
		return fmt.Errorf("dst has %d entries, want %d like src", len(dst), len(src))
	}
	return cmp.Or(index.Check("src", src, r.Kinds[abi.Src].count), index.Check("dst", dst, r.Kinds[abi.Dst].count))
}
