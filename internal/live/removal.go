package live

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// A removal takes the edges of a batch out of their lists. All that takes long is done before readers are locked out.
type removal struct {
	edits  []edit
	places []int32
	// shifts counts the entries that are to move while readers wait.
	shifts    int
	relations []*Relation
}

// mostShifts is about a tenth of a millisecond of moving entries.
const mostShifts = 1 << 18

// An edit takes some places out of one list. If shortened is set, that has been done already, in a copy.
type edit struct {
	adjacency *adjacency
	node      int32
	places    []int32
	shortened []Entry
}

func (m *removal) prepare(planned []Planned, s *search) {
	m.places = m.places[:0]
	m.shifts = 0
	m.relations = m.relations[:0]
	for i := range planned {
		if p := &planned[i]; p.Op == RemoveEdges && !slices.Contains(m.relations, p.Relation) {
			m.relations = append(m.relations, p.Relation)
		}
	}

	for _, r := range m.relations {
		for _, end := range [...]abi.Target{abi.Src, abi.Dst} {
			if !r.ends[end].isKept() {
				continue
			}
			searchRemoved(s, planned, r, end)
			for group := range s.eachGroup {
				m.addEdit(&r.ends[end], group, s.places)
			}
		}
	}
}

// searchRemoved finds the removed edges of a relation in the lists of one end.
func searchRemoved(s *search, planned []Planned, r *Relation, end abi.Target) {
	s.reset()
	for i := range planned {
		p := &planned[i]
		if p.Op != RemoveEdges || p.Relation != r {
			continue
		}
		nodes := [...][]int{abi.Src: p.Src, abi.Dst: p.Dst}[end]
		for pair, edge := range p.edges {
			s.add(int32(nodes[pair]), edge)
		}
	}
	s.run(&r.ends[end], byEdge, Tag{})
}

func (m *removal) addEdit(a *adjacency, group []wanted, found []int32) {
	first := len(m.places)
	for _, w := range group {
		m.places = append(m.places, found[w.order])
	}
	e := edit{adjacency: a, node: group[0].node, places: m.places[first:]}
	slices.Sort(e.places)

	// A copy also gives back the memory of a list that was once far longer.
	const short = 16
	list := a.list(e.node)
	length := len(list) - len(e.places)
	isRoomy := cap(list) > 2*length+short && !a.isInArena(e.node)
	if shifts := len(list) - int(e.places[0]); isRoomy || m.shifts+shifts > mostShifts {
		e.shortened = appendWithout(make([]Entry, 0, withRoom(length)), list, e.places)
	} else {
		m.shifts += shifts
	}
	m.edits = append(m.edits, e)
}

// apply is for a writer that has locked readers out.
func (m *removal) apply() {
	for _, e := range m.edits {
		if e.shortened == nil {
			list := e.adjacency.list(e.node)
			e.shortened = appendWithout(list[:0], list, e.places)
		}
		e.adjacency.replace(e.node, e.shortened)
	}
	clear(m.edits)
	m.edits = m.edits[:0]
}

// appendWithout appends a list but for some places, which are in ascending order. It may write over the list itself.
func appendWithout(to, list []Entry, places []int32) []Entry {
	next := int32(0)
	for _, place := range places {
		to = append(to, list[next:place]...)
		next = place + 1
	}
	return append(to, list[next:]...)
}
