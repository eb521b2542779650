package flow

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// This file finds the graph of each sweep that folds. Where its indices are the rows of a given graph, the sweep runs
// on that graph, whose edges may be sorted already. Otherwise the runner makes a graph of the two indices.

// givenGraph is an edge list that [Runner.SetGraph] has set.
type givenGraph struct {
	graph *topology.Graph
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
	isSame := from.graph != nil && from.into[abi.Dst] == *g && from.version == g.Version()
	from.graph = g
	if isSame {
		return
	}
	from.into = [...]topology.Graph{abi.Src: *g.Reverse(), abi.Dst: *g}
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
	widenList(own[:edges], from.graph.Rows(abi.Src))
	widenList(own[edges:], from.graph.Rows(abi.Dst))
	from.isCopied = true
}

func widenList(to []int64, from index.List) {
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
	end, start := abi.Src, 0
	if entries.Offset != nil {
		end, start = abi.Dst, rows
	}
	g := from.graph
	if g.Wide() != r.isWide || g.Count(abi.Edge) != rows || r.length(entries.Dims[0]) != rows ||
		r.length(entries.Offset) != start || r.length(v.Height) != g.Count(end) {
		return graphEnd{}
	}
	return graphEnd{from, end}
}

// sweepGraph is the graph of a sweep. The other fields are nil for a sweep that takes its rows in order.
type sweepGraph struct {
	graph *topology.Graph
	// src and dst are values whose indices are the graph's ends. They are the same if only the destinations count.
	src, dst *Value
	// generation changes whenever the graph's edges do.
	generation int
	isGiven    bool
}

func (r *Runner) graphOf(s *Sweep, rows int) (g sweepGraph) {
	first := slices.IndexFunc(s.Values, func(v Value) bool { return v.Place == Folded })
	if first < 0 || r.err != nil {
		return g
	}
	g.dst = &s.Values[first]
	g.src = g.dst
	given := r.endOf(g.dst, rows)
	hasOtherEnd := false
	for i := len(s.Values) - 1; i >= 0 && !hasOtherEnd; i-- {
		if v := &s.Values[i]; (v.Place == Picked || v.Place == Ranked) && v.Index != g.dst.Index {
			g.src = v
			hasOtherEnd = given.givenGraph != nil && r.endOf(v, rows) == graphEnd{given.givenGraph, 1 - given.end}
		}
	}

	// The executor fits a plain fold to the caches only if its rows come from the graph's sources.
	if given.givenGraph == nil || !hasOtherEnd && g.src != g.dst && s.IsPlain {
		g.graph = r.sorted(g.src, g.dst, rows)
		g.generation = int(g.graph.Version())
		return g
	}
	if !hasOtherEnd {
		g.src = g.dst
	}
	g.graph = &given.into[given.end]
	g.generation = given.generation
	g.isGiven = true
	return g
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

// sorted refills the graph of two indices if they have changed, which all plans on the graph must heed.
func (r *Runner) sorted(src, dst *Value, rows int) *topology.Graph {
	key := graphKey{src.Index, dst.Index}
	i := slices.IndexFunc(r.graphs[key], func(known *sortedRows) bool {
		return known.heights[0].Equal(src.Height) && known.heights[1].Equal(dst.Height)
	})
	isNew := i < 0
	if isNew {
		i = len(r.graphs[key])
		r.graphs[key] = append(r.graphs[key], &sortedRows{heights: [...]Size{src.Height, dst.Height}})
	}

	known := r.graphs[key][i]
	sources, destinations := r.listOf(src, rows), r.listOf(dst, rows)
	state := [...]int{sources.generation, destinations.generation, r.length(src.Height), r.length(dst.Height)}
	if isNew || known.state != state {
		known.graph.Refill(state[2], state[3], sources.entries, destinations.entries, true)
		known.state = state
	}
	return &known.graph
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
