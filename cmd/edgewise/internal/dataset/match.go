package dataset

import (
	"fmt"
	"slices"
	"strings"
)

// This file finds which kinds and relations of the data a request means.

// A match has the data's name for each kind of a request, and a relation for each list.
// Either is empty where the data have no such owner, as in a flat folder.
type match struct {
	kinds     []string
	relations []matchedRelation
}

type matchedRelation struct {
	Relation
	// isReverse says that the list is the reverse of the relation.
	isReverse bool
	// item is set for pairs that belong to the relation, such as its edge_label_index.
	item *Item
}

func (c *Catalog) match(r *Request) (*match, error) {
	m := &match{kinds: make([]string, len(r.Kinds)), relations: make([]matchedRelation, len(r.Lists))}
	kinds := c.KindNames()
	for k, wanted := range r.Kinds {
		m.kinds[k] = kindCalled(kinds, wanted.Name)
	}

	// Each step may settle kinds that the next one needs.
	relations := c.Relations()
	for i := range r.Lists {
		if err := m.findRelation(r, i, relations, namedRelations); err != nil {
			return nil, err
		}
	}
	m.findKindsByColumns(r, kinds)
	for i := range r.Lists {
		if err := m.findRelation(r, i, relations, anyRelations); err != nil {
			return nil, err
		}
	}
	m.findLastKind(r, kinds)
	m.findOwnedPairs(r, c.Items)
	return m, nil
}

// kindCalled prefers the same spelling.
func kindCalled(kinds []string, name string) string {
	if name == "" || slices.Contains(kinds, name) {
		return name
	}
	i := slices.IndexFunc(kinds, func(kind string) bool { return Normal(kind) == Normal(name) })
	if i < 0 {
		return name
	}
	return kinds[i]
}

// namedRelations returns the relations with one of a list's names.
// A list rev_NAME is otherwise the reverse of NAME.
func namedRelations(list ListRequest, relations []Relation) (found, reverses []Relation) {
	for _, r := range relations {
		name := Normal(r.Name)
		if slices.Contains(list.Names, name) || slices.Contains(list.Names, Normal(r.String())) {
			found = append(found, r)
		}
		if slices.Contains(list.Names, ReversePrefix+name) {
			reverses = append(reverses, r)
		}
	}
	return found, reverses
}

func anyRelations(list ListRequest, relations []Relation) (found, reverses []Relation) {
	if !list.TakesAny {
		return nil, nil
	}
	isOwn := func(r Relation) bool { return !strings.HasPrefix(Normal(r.Name), ReversePrefix) }
	for _, r := range relations {
		if isOwn(r) || !slices.ContainsFunc(relations, isOwn) {
			found = append(found, r)
		}
	}
	return found, found
}

type relationFinder func(ListRequest, []Relation) (found, reverses []Relation)

func (m *match) findRelation(r *Request, i int, relations []Relation, find relationFinder) error {
	list := r.Lists[i]
	if m.relations[i].Name != "" {
		return nil
	}
	from, to := list.From, list.To
	if list.IsReversed {
		from, to = to, from
	}

	found, reverses := find(list, relations)
	candidates := m.joining(r, from, to, found)
	isReverse := len(candidates) == 0
	if isReverse {
		from, to = to, from
		candidates = m.joining(r, from, to, reverses)
	}
	switch {
	case len(candidates) == 0, len(candidates) > 1 && (list.Item != nil || list.IsOptional):
		return nil
	case len(candidates) > 1:
		return fmt.Errorf("both %v and %v may be meant by %s; name one of them",
			candidates[0], candidates[1], list.Names[0])
	}
	m.relations[i] = matchedRelation{Relation: candidates[0], isReverse: isReverse}
	m.kinds[from] = candidates[0].Src
	m.kinds[to] = candidates[0].Dst
	return nil
}

// joining returns the relations that fit what is known of two kinds.
func (m *match) joining(r *Request, from, to int, relations []Relation) (fitting []Relation) {
	fits := func(k int, name string) bool {
		isFree := m.kinds[k] == "" && (r.MayShareNodes || !slices.Contains(m.kinds, name))
		return name == "" || m.kinds[k] == name || isFree
	}
	for _, relation := range relations {
		isWithinKind := relation.Src == relation.Dst
		hasForm := r.MayShareNodes || relation.Src == "" || isWithinKind == (from == to)
		if hasForm && fits(from, relation.Src) && fits(to, relation.Dst) {
			fitting = append(fitting, relation)
		}
	}
	return fitting
}

// findKindsByColumns goes by names such as user_x, x_user or users.
func (m *match) findKindsByColumns(r *Request, kinds []string) {
	for _, column := range r.Columns {
		if column.Rows.Place != Nodes || m.kinds[column.Rows.Of] != "" || len(column.Names) == 0 {
			continue
		}
		name := "_" + column.Names[0] + "_"
		for _, kind := range kinds {
			isNamed := strings.Contains(name, "_"+Normal(kind)+"_") || strings.Contains(name, "_"+Normal(kind)+"s_")
			if isNamed && !slices.Contains(m.kinds, kind) {
				m.kinds[column.Rows.Of] = kind
			}
		}
	}
}

// findLastKind pairs the only kind that is left on each side.
func (m *match) findLastKind(r *Request, kinds []string) {
	left := slices.DeleteFunc(slices.Clone(kinds), func(kind string) bool { return slices.Contains(m.kinds, kind) })
	first := slices.Index(m.kinds, "")
	if len(left) == 1 && first >= 0 && (r.MayShareNodes || !slices.Contains(m.kinds[first+1:], "")) {
		m.kinds[first] = left[0]
	}
}

func (m *match) findOwnedPairs(r *Request, items []*Item) {
	for i, list := range r.Lists {
		for _, it := range items {
			relation := it.Owner.Relation
			isNamed := it.Owner.Place == Edges && slices.Contains(list.Names, it.Name) && !it.listsEdges()
			if isNamed && list.IsPairs && relation.Src == m.kinds[list.From] && relation.Dst == m.kinds[list.To] {
				m.relations[i] = matchedRelation{Relation: relation, item: it}
			}
		}
	}
}

// owner returns the owner of the items that describe some rows.
func (m *match) owner(rows Rows) Owner {
	switch {
	case rows.Place == Nodes && m.kinds[rows.Of] != "":
		return Owner{Place: Nodes, Kind: m.kinds[rows.Of]}
	case rows.Place == Edges && m.relations[rows.Of].Name != "":
		return Owner{Place: Edges, Relation: m.relations[rows.Of].Relation}
	case rows.Place == Graphs:
		return Owner{Place: Graphs}
	}
	return Owner{}
}

// OwnerOf returns the owner of the items for some rows of a request, which may still grow.
func (c *Catalog) OwnerOf(r *Request, rows Rows) (Owner, error) {
	m, err := c.match(r)
	if err != nil {
		return Owner{}, err
	}
	return m.owner(rows), nil
}
