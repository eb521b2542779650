package flow

import (
	"cmp"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// This file finds the graph of each sweep that folds. Where its indices are the rows of a given graph, the sweep runs
// on that graph, whose edges may be sorted already. Otherwise the runner makes a graph of the two indices.

// givenGraph is an edge list that [Runner.SetGraph] has set.
type givenGraph struct {
	graph *topology.Graph
	// view is what graph was when it was set, since a reverse that is reset keeps its address and changes its memory.
	view topology.Graph
	// into holds, for each end, the graph whose destinations that end's nodes are. Plans keep these addresses,
	// and so can follow the input from one graph to the next.
	into [2]topology.Graph
	// version is the graph's own, and generation differs from that of every other list that the runner has had.
	version    uint64
	generation int
	// isCopied is true if the input's array has the edges.
	isCopied bool
}

// SetGraph sets an edge list, with the sources in its first row. The graph must not change during a run.
func (r *Runner) SetGraph(input int, g *topology.Graph) {
	from := &r.given[input]
	from.isSet = true
	isSame := from.graph != nil && from.view == *g && from.version == g.Version()
	from.graph = g
	if isSame {
		return
	}
	from.view = *g
	sorted := g
	if g.IsCheapToSort() {
		sorted = &from.twin
		sorted.Refill(g.Count(abi.Src), g.Count(abi.Dst), g.Rows(abi.Src), g.Rows(abi.Dst), g.Bipartite())
	}
	from.into = [...]topology.Graph{abi.Src: *sorted.Reverse(), abi.Dst: *sorted}
	from.version = g.Version()
	from.generation = r.newGeneration()
	from.isCopied = false

	a := &r.arrays[input]
	r.shape(a, []int{2, g.Count(abi.Edge)})
	a.base = nil
	r.stale |= ChangeOf(input)
}

func (r *Runner) newGeneration() int {
	r.generations++
	return r.generations
}

// copyEdges gives an array its integers, if it is an edge list that only its graph has so far.
func (r *Runner) copyEdges(array int) {
	if array >= len(r.given) || r.given[array].graph == nil || r.given[array].isCopied {
		return
	}
	from := &r.given[array]
	edges := from.graph.Count(abi.Edge)
	r.arrays[array].count = 2 * edges
	r.reserve(array)
	if r.err != nil {
		return
	}
	own := whole[int64](r, array)
	Widen(own[:edges], from.graph.Rows(abi.Src))
	Widen(own[edges:], from.graph.Rows(abi.Dst))
	from.isCopied = true
}

// Widen copies a list of either width.
func Widen(to []int64, from index.List) {
	if from.Wide() {
		copy(to, index.Entries[int64](from))
	} else {
		widen(to, index.Entries[int32](from))
	}
}

// graphEnd is the sources or the destinations of a given graph. Its zero value is neither.
type graphEnd struct {
	*givenGraph
	end abi.Target
}

// endOf returns the end of a given graph whose nodes a value's index lists for so many rows.
// The value must have a row for each of those nodes, and the graph the runner's type of index.
func (r *Runner) endOf(v *Value, rows int) graphEnd {
	entries := &r.program.Indices[v.Index].Entries
	if entries.Array >= len(r.given) || r.given[entries.Array].graph == nil || len(entries.Dims) != 1 {
		return graphEnd{}
	}
	from := &r.given[entries.Array].givenGraph
	end := abi.Src
	start := 0
	if entries.Offset != nil {
		end = abi.Dst
		start = rows
	}
	g := from.graph
	if g.Wide() != r.isWide || g.Count(abi.Edge) != rows || r.length(entries.Dims[0]) != rows ||
		r.length(entries.Offset) != start || r.length(v.Height) != g.Count(end) {
		return graphEnd{}
	}
	return graphEnd{from, end}
}

// sweepGraph is the graph of a sweep. It is zero for a sweep that takes its rows in order.
type sweepGraph struct {
	graph *topology.Graph
	// src and dst are values whose indices are the graph's ends. They are the same if only the destinations count.
	src, dst *Value
	// generation changes whenever the graph's edges do.
	generation int
	// own is set if the graph is the runner's, and not a given one.
	own *sortedRows
}

// findGraph brings a sweep's graph up to date.
func (r *Runner) findGraph(g *sweepGraph, s *Sweep, rows int) {
	if g.dst == nil || r.err != nil {
		return
	}
	isOther := func(v *Value) bool { return (v.Place == Picked || v.Place == Ranked) && v.Index != g.dst.Index }
	if given := r.endOf(g.dst, rows); given.givenGraph != nil {
		otherEnd := graphEnd{given.givenGraph, given.end.OtherEnd()}
		src := s.first(func(v *Value) bool { return isOther(v) && r.endOf(v, rows) == otherEnd })
		// The executor fits a plain fold to the caches only if its rows come from the graph's sources.
		if src != nil || !s.IsPlain || s.first(isOther) == nil {
			*g = sweepGraph{&given.into[given.end], cmp.Or(src, g.dst), g.dst, given.generation, nil}
			return
		}
	}
	if g.own == nil {
		g.src = cmp.Or(s.first(isOther), g.dst)
		g.own = r.sortedRowsOf(g.src, g.dst)
		g.graph = &g.own.graph
	}
	r.sort(g, rows)
	g.generation = int(g.graph.Version())
}

// first returns the first value that passes a test, or nil.
func (s *Sweep) first(passes func(*Value) bool) *Value {
	for i := range s.Values {
		if passes(&s.Values[i]) {
			return &s.Values[i]
		}
	}
	return nil
}

// graphKey holds the numbers of two indices.
type graphKey struct{ src, dst int }

// sortedRows is the graph that two indices make between so many nodes, which all their sweeps share.
type sortedRows struct {
	graph   topology.Graph
	heights [2]Size
	// state holds the generations of the lists, and the numbers of their nodes.
	state [4]int
}

func (r *Runner) sortedRowsOf(src, dst *Value) *sortedRows {
	key := graphKey{src.Index, dst.Index}
	for _, known := range r.graphs[key] {
		if known.heights[0].Equal(src.Height) && known.heights[1].Equal(dst.Height) {
			return known
		}
	}
	made := &sortedRows{heights: [...]Size{src.Height, dst.Height}, state: [4]int{-1}}
	r.graphs[key] = append(r.graphs[key], made)
	return made
}

// sort refills the runner's own graph of two indices if they have changed, which all plans on the graph must heed.
func (r *Runner) sort(g *sweepGraph, rows int) {
	sources, destinations := r.listOf(g.src, rows), r.listOf(g.dst, rows)
	state := [...]int{sources.generation, destinations.generation, r.length(g.src.Height), r.length(g.dst.Height)}
	if g.own.state != state {
		g.graph.Refill(state[2], state[3], sources.entries, destinations.entries, true)
		g.own.state = state
	}
}

// positionsOf returns the place of each row in the order that sorts them by a value's index, which must be an end
// of a given graph. The list is absent if the rows are sorted already.
func (r *Runner) positionsOf(v *Value, rows int) (positions index.List) {
	given := r.endOf(v, rows)
	if !r.demand(given.givenGraph != nil) {
		return positions
	}
	if order := given.graph.By(given.end).Order; !order.Absent() {
		positions = index.Make(rows, r.isWide)
		for position := range rows {
			positions.Set(order.At(position), position)
		}
	}
	return positions
}

// lendSchedule gives a graph of the runner's own the schedule of the largest given graph whose nodes it can have.
// Any order is correct.
func (r *Runner) lendSchedule(to *topology.Graph) {
	for i := range r.given {
		from := r.given[i].graph
		if from == nil {
			continue
		}
		if nodes := from.Schedule(); to.Schedule().Len() < nodes.Len() && nodes.Len() <= to.Count(abi.Dst) {
			to.SetSchedule(nodes)
		}
	}
}
