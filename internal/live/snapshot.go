package live

import (
	"cmp"
	"iter"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// A Snapshot is one state of a graph, which stays readable while updates go on. It shares the graph's rows of
// features, so the memory of replaced features is not used again until it is closed.
type Snapshot struct {
	reading Reading
	counts  map[*Kind]int
	edges   map[*Relation]*edgeList
	tables  map[*Table]tableView
}

// edgeList is indexed by the edges' numbers. One that no edge has is -1 at both ends.
type edgeList struct {
	ends    [][2]int32
	serials []int64
}

type tableView struct {
	data []byte
	rows []int32
}

// Snapshot holds commits back while it copies the edges. The caller must close it.
func (g *Graph) Snapshot() *Snapshot {
	g.Freeze()
	defer g.Thaw()
	s := &Snapshot{counts: map[*Kind]int{}, edges: map[*Relation]*edgeList{}, tables: map[*Table]tableView{}}
	s.reading = g.Lock()
	for _, t := range g.tables {
		s.tables[t] = tableView{data: t.data}
	}
	g.Unlock()

	for _, t := range g.tables {
		s.tables[t] = tableView{s.tables[t].data, slices.Clone(t.rows)}
	}
	for _, k := range g.kinds {
		s.counts[k] = k.count
	}
	for _, r := range g.relations {
		ends := slices.Repeat([][2]int32{{-1, -1}}, r.initial+len(r.serials))
		for v, e := range r.eachIncoming {
			ends[e.Edge] = [2]int32{e.Other, v}
		}
		s.edges[r] = &edgeList{ends, slices.Clone(r.serials)}
	}
	return s
}

// Close lets the graph use the rows again.
func (s *Snapshot) Close() { s.reading.End() }

// Nodes yields the number of each node of a kind.
func (s *Snapshot) Nodes(k *Kind) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for node := int32(0); int(node) < s.counts[k] && yield(node); {
			node++
		}
	}
}

// Edges yields the number of each edge of a relation, from the oldest on.
func (s *Snapshot) Edges(r *Relation) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		list := s.edges[r]
		numbers := make([]int32, len(list.ends))
		for edge := range numbers {
			numbers[edge] = int32(edge)
		}
		slices.SortFunc(numbers[r.initial:], func(a, b int32) int {
			return cmp.Compare(list.serials[int(a)-r.initial], list.serials[int(b)-r.initial])
		})
		for _, edge := range numbers {
			if list.ends[edge][abi.Src] >= 0 && !yield(edge) {
				return
			}
		}
	}
}

// Ends returns the source and the destination of an edge.
func (s *Snapshot) Ends(r *Relation, edge int32) [2]int32 { return s.edges[r].ends[edge] }

// Row returns the features of a node, or of an edge.
func (s *Snapshot) Row(t *Table, member int32) []byte {
	view := s.tables[t]
	return view.data[int(view.rows[member])*t.RowBytes:][:t.RowBytes]
}
