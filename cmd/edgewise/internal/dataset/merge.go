package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/ndarray"
)

// This file gives a model with one kind of node and one list of edges a data set that has several.
// The kinds are numbered one after the other, and all relations become one, as with PyG's to_homogeneous.

// needsMerging reports whether a request has no way to tell the data's kinds or relations apart.
func (c *Catalog) needsMerging(r *Request) bool {
	lists := slices.DeleteFunc(slices.Clone(r.Lists), func(list ListRequest) bool { return list.IsPairs })
	if len(r.Kinds) != 1 || r.Kinds[0].Name != "" || len(lists) != 1 || lists[0].Item != nil || !lists[0].TakesAny {
		return false
	}
	named, _ := namedRelations(lists[0], c.Relations())
	return named == nil && (len(c.KindNames()) > 1 || len(c.Relations()) > 1)
}

// A merger turns a request for one kind into one for all of the data's, and the answer back.
type merger struct {
	*Catalog
	wanted, expanded Request
	kinds            []string
	// lists, columns and splits hold the places in the expanded request of the pieces of each that is wanted.
	lists, columns, splits [][]int

	pieces *Set
	merged Kind
}

func (c *Catalog) loadMerged(r Request) (_ *Set, err error) {
	m := &merger{Catalog: c, wanted: r, kinds: c.KindNames()}
	if len(m.kinds) == 0 {
		m.kinds = []string{""}
	}
	if err := m.expand(); err != nil {
		return nil, err
	}
	m.pieces, err = c.load(m.expanded)
	if err != nil {
		return nil, m.translate(err)
	}
	c.Note(c.Path, "the model takes one graph, so all kinds and relations are merged, "+
		"and edges between two kinds go both ways")

	m.mergeKinds()
	set := &Set{Kinds: []*Kind{&m.merged}, Graphs: m.pieces.Graphs, Merged: m.describe()}
	for _, places := range m.lists {
		set.Lists = append(set.Lists, m.mergeLists(places))
	}
	for i := range r.Columns {
		column, err := m.mergeColumns(i)
		if err != nil {
			return nil, err
		}
		set.Columns = append(set.Columns, column)
	}
	for _, places := range m.splits {
		set.Splits = append(set.Splits, m.mergeSplits(places))
	}
	return set, nil
}

// translate keeps the places in the expanded request from reaching the caller.
func (*merger) translate(err error) error {
	if missing, isMissing := errors.AsType[*MissingError](err); isMissing {
		return errors.New(missing.message)
	}
	return err
}

func (m *merger) expand() error {
	m.expanded.LeavesSizes = m.wanted.LeavesSizes
	for _, name := range m.kinds {
		kind := m.wanted.Kinds[0]
		kind.Name = name
		m.expanded.Kinds = append(m.expanded.Kinds, kind)
	}
	for _, list := range m.wanted.Lists {
		places, err := m.expandList(list)
		if err != nil {
			return err
		}
		m.lists = append(m.lists, places)
	}

	for _, column := range m.wanted.Columns {
		var places []int
		for _, rows := range m.piecesOf(column.Rows) {
			piece := column
			piece.Rows = rows
			if rows.Place == Nodes && len(m.kinds) > 1 { // A file without an owner would fit only one of them.
				piece.FieldNames = column.allNames()
				piece.Names = nil
				piece.IsOptional = true
			}
			piece.IsOptional = piece.IsOptional || namesPieces(column)
			places = append(places, m.expanded.AddColumn(piece))
		}
		m.columns = append(m.columns, places)
	}
	for _, split := range m.wanted.Splits {
		var places []int
		for _, rows := range m.piecesOf(split.Rows) {
			places = append(places, len(m.expanded.Splits))
			mayBeOfOthers := split.MayBeOfOthers || rows.Place == Nodes && len(m.kinds) > 1
			m.expanded.Splits = append(m.expanded.Splits, SplitRequest{rows, mayBeOfOthers})
		}
		m.splits = append(m.splits, places)
	}
	return nil
}

func (m *merger) piecesOf(rows Rows) (pieces []Rows) {
	places := []int{0}
	switch rows.Place {
	case Nodes:
		places = UpTo(len(m.kinds))
	case Edges:
		places = m.lists[rows.Of]
	default:
	}
	for _, place := range places {
		pieces = append(pieces, Rows{rows.Place, place})
	}
	return pieces
}

func (m *merger) expandList(list ListRequest) (places []int, err error) {
	if list.IsPairs {
		target, err := m.target()
		list.From = slices.Index(m.kinds, target.Src)
		list.To = slices.Index(m.kinds, target.Dst)
		return []int{m.expanded.AddList(list)}, err
	}
	relations := m.Relations()
	for _, r := range relations {
		from, to := slices.Index(m.kinds, r.Src), slices.Index(m.kinds, r.Dst)
		wanted := ListRequest{Names: []string{Normal(r.String())}, From: from, To: to}
		places = append(places, m.expanded.AddList(wanted))

		isReverse := func(other Relation) bool {
			isNamed := other.Name == ReversePrefix+r.Name || r.Name == ReversePrefix+other.Name
			return isNamed && other.Src == r.Dst && other.Dst == r.Src
		}
		if from != to && !slices.ContainsFunc(relations, isReverse) {
			reverse := ListRequest{Names: []string{ReversePrefix + Normal(r.Name)}, From: to, To: from}
			places = append(places, m.expanded.AddList(reverse))
		}
	}
	return places, nil
}

// target returns the relation whose kinds all pairs join.
func (m *merger) target() (Relation, error) {
	candidates, _ := anyRelations(ListRequest{TakesAny: true}, m.Relations())
	for _, list := range m.wanted.Lists {
		if named, _ := namedRelations(list, m.Relations()); list.IsPairs && named != nil {
			candidates = named
		}
	}
	for _, r := range candidates {
		if r.Src != candidates[0].Src || r.Dst != candidates[0].Dst {
			return r, fmt.Errorf("the pairs may be those of %v or of %v; --relation says which", candidates[0], r)
		}
	}
	return candidates[0], nil
}

// mergeKinds writes each id after the name of its kind, since two kinds may have the same.
func (m *merger) mergeKinds() {
	if len(m.kinds) == 1 {
		m.merged = *m.pieces.Kinds[0]
		return
	}
	for _, kind := range m.pieces.Kinds {
		m.merged.Parts = append(m.merged.Parts, m.merged.Count)
		m.merged.Count += kind.Count
		m.merged.Owners = append(m.merged.Owners, kind.Owners...)
		for node := range kind.Count {
			m.merged.IDs = append(m.merged.IDs, m.prefixOf(kind)+kind.ID(node))
		}
	}
}

func (m *merger) prefixOf(kind *Kind) string {
	if len(m.kinds) == 1 {
		return ""
	}
	return kind.Name + ":"
}

func (m *merger) describe() *Merged {
	all := new(Merged)
	for _, kind := range m.pieces.Kinds {
		all.Kinds = append(all.Kinds, MergedKind{kind.Name, m.prefixOf(kind), kind.Count})
	}
	for i, places := range m.lists {
		if m.wanted.Lists[i].IsPairs {
			pairs := m.expanded.Lists[places[0]]
			all.PairKinds = [2]int{pairs.From, pairs.To}
			continue
		}
		for _, l := range Pick(m.pieces.Lists, places) {
			all.Relations = append(all.Relations, MergedRelation{l.Name, l.From, l.To, len(l.Src), l.IsDerived})
		}
	}
	return all
}

func (m *merger) firstOf(kind int) int {
	if kind == 0 {
		return 0
	}
	return m.merged.Parts[kind]
}

func (m *merger) mergeLists(places []int) *List {
	first := m.pieces.Lists[places[0]]
	if first == nil {
		return nil
	}
	merged := &List{Name: first.Name, Source: first.Source, WeightsErr: first.WeightsErr}
	for _, place := range places {
		piece := m.pieces.Lists[place]
		for edge, src := range piece.Src {
			merged.Src = append(merged.Src, m.firstOf(piece.From)+src)
			merged.Dst = append(merged.Dst, m.firstOf(piece.To)+piece.Dst[edge])
		}
	}
	return merged
}

func (m *merger) mergeSplits(places []int) (merged *Split) {
	for kind, place := range places {
		piece := m.pieces.Splits[place]
		if piece == nil {
			continue
		}
		merged = cmp.Or(merged, &Split{Source: piece.Source})
		for part, rows := range piece.Parts {
			for _, row := range rows {
				merged.Parts[part] = append(merged.Parts[part], m.firstOf(kind)+row)
			}
		}
	}
	return merged
}

func (m *merger) mergeColumns(i int) (*Column, error) {
	wanted, pieces := m.wanted.Columns[i], Pick(m.pieces.Columns, m.columns[i])
	present := slices.DeleteFunc(slices.Clone(pieces), func(c *Column) bool { return c == nil })
	switch {
	case len(present) == 0 && namesPieces(wanted):
		return m.pieceNumbers(i)
	case len(pieces) == 1:
		return pieces[0], nil
	case wanted.Rows.Place == Nodes && wanted.Fallback == Features && wanted.Width == 0:
		return m.sideBySide(pieces, wanted.DType)
	case len(present) == 0 && wanted.IsOptional:
		return nil, nil
	case len(present) == 0, len(present) < len(pieces) && !wanted.IsPartial:
		return nil, fmt.Errorf("%s must have %s for each kind and relation, since the model takes them as one",
			m.Path, shortest(wanted.allNames()))
	}

	merged := &Column{Source: present[0].Source, Names: present[0].Names}
	merged.Unit = present[0].Unit
	for _, c := range present {
		if c.Width() != present[0].Width() || (c.Words == nil) != (present[0].Words == nil) || c.Unit != merged.Unit {
			return nil, fmt.Errorf("%s and %s differ in their width or their type, and the model takes them as one",
				present[0].Source, c.Source)
		}
		merged.Words = append(merged.Words, c.Words...)
	}
	slices.Sort(merged.Words)
	merged.Words = slices.Compact(merged.Words)
	return merged, m.stack(merged, pieces, m.columns[i])
}

// namesPieces reports whether a column says which kind or relation each row was of.
func namesPieces(wanted ColumnRequest) bool {
	return slices.Contains(wanted.Names, "edge_type") || slices.Contains(wanted.Names, "node_type")
}

// pieceNumbers gives each row the place of its kind or its relation among the merged pieces.
func (m *merger) pieceNumbers(i int) (c *Column, err error) {
	var numbers []int64
	for number, place := range m.columns[i] {
		count := m.pieces.Count(m.expanded.Columns[place].Rows)
		numbers = append(numbers, slices.Repeat([]int64{int64(number)}, count)...)
	}
	c = &Column{Source: "the types of " + m.Path, NumbersPieces: true}
	c.Values, err = ndarray.From(numbers)
	return c, err
}

// stack puts the pieces below each other. A piece that the data lack is blank.
func (m *merger) stack(merged *Column, pieces []*Column, places []int) (err error) {
	example := cmp.Or(pieces...)
	isWide := func(c *Column) bool { return c != nil && c.Values.DType() != example.Values.DType() }
	dtype := example.Values.DType()
	if slices.ContainsFunc(pieces, isWide) {
		dtype = ndarray.F64
	}

	var arrays []*ndarray.Array
	first := 0
	for i, c := range pieces {
		count := m.pieces.Count(m.expanded.Columns[places[i]].Rows)
		if c == nil {
			blank := *example
			c = &blank
			if err := c.take(slices.Repeat([]int{NoRow}, count), true, 0); err != nil {
				return err
			}
		}
		values, err := c.inWords(merged.Words)
		if err == nil {
			values, err = values.Convert(dtype)
		}
		if err == nil {
			values, err = values.Reshape(append([]int{count}, example.Values.Shape()[1:]...)...)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", c.Source, err)
		}
		arrays = append(arrays, values)
		for _, row := range c.Blank {
			merged.Blank = append(merged.Blank, first+row)
		}
		first += count
	}
	merged.Values, err = ndarray.Concat(0, arrays...)
	return err
}

// inWords returns the values as places in a longer list of words.
func (c *Column) inWords(words []string) (*ndarray.Array, error) {
	if c.Words == nil {
		return c.Values, nil
	}
	codes, err := Integers(c.Values)
	if err != nil {
		return nil, err
	}
	for row, code := range codes {
		if code >= 0 {
			place, _ := slices.BinarySearch(words, c.Words[code])
			codes[row] = int64(place)
		}
	}
	return ndarray.From(codes)
}

// sideBySide gives each kind's features columns of their own, which are 0 for the other kinds.
// A kind without any gets a column of ones.
func (m *merger) sideBySide(pieces []*Column, dtype ndarray.DType) (merged *Column, err error) {
	var blocks []*ndarray.Array
	for k, c := range pieces {
		count := m.pieces.Kinds[k].Count
		var own *ndarray.Array
		if c == nil {
			own, err = ndarray.Ones(dtype, count, 1)
		} else {
			own, err = c.Values.Convert(dtype)
			if err == nil {
				own, err = own.Reshape(count, c.Width())
			}
		}
		if err != nil {
			return nil, err
		}
		rows := slices.Repeat([]int{NoRow}, m.merged.Count)
		copy(rows[m.firstOf(k):], UpTo(count))
		block, err := TakeOrFill(own, rows, 0)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, block)
	}
	merged = &Column{Source: "the features of " + m.Path}
	merged.Values, err = ndarray.Concat(1, blocks...)
	return merged, err
}
