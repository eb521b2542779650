package flow

import (
	"errors"
	"math"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// list is an index as kernels read it. It is immutable, since plans keep it.
type list struct {
	entries         index.List
	least, greatest int64
	// generation counts the changes of the entries, and version is that of the array when they were last compared.
	generation int
	version    uint64
	// shift is added to a negative entry.
	shift int
}

var errTooManyRows = errors.New("a model takes fewer than 2^31 nodes and edges")

// listOf returns the rows that a value's index leads to, checked.
func (r *Runner) listOf(v *Value, rows int) list {
	height, described := r.length(v.Height), &r.program.Indices[v.Index]
	l := r.refresh(&r.lists[v.Index][0], &described.Entries, 0)
	switch {
	case !r.demand(l.entries.Len() == rows):
	case index.NeedsWide(rows, height):
		r.fail(errTooManyRows)
	case l.greatest >= int64(height):
		r.fail(outOfRange(described.Origin, l.greatest, height))
	case l.least < 0 && (!v.Wraps || l.least < -int64(height)):
		r.fail(outOfRange(described.Origin, l.least, height))
	case l.least < 0:
		return r.wrapped(v, height)
	}
	return *l
}

// wrapped keeps the list that counts from the end, for one height at a time.
func (r *Runner) wrapped(v *Value, height int) list {
	l := *r.refresh(&r.lists[v.Index][1], &r.program.Indices[v.Index].Entries, height)
	l.generation = -l.generation
	return l
}

func (r *Runner) refresh(l *list, v *View, shift int) *list {
	entries, version := elements[int64](r, v), r.arrays[v.Array].version
	if l.version == version && l.shift == shift && l.entries.Len() == len(entries) || r.err != nil {
		return l
	}
	l.version, l.shift, l.least, l.greatest = version, shift, 0, -1
	narrow := func(entry int64) int32 { return int32(abi.Select(entry < 0, entry+int64(shift), entry)) }
	old := index.Entries[int32](l.entries)
	isSame := !l.entries.Absent() && len(old) == len(entries)
	for i, entry := range entries {
		l.least, l.greatest, isSame = min(l.least, entry), max(l.greatest, entry), isSame && old[i] == narrow(entry)
	}
	if !isSame && len(entries) < math.MaxInt32 {
		narrowed := make([]int32, len(entries))
		for i, entry := range entries {
			narrowed[i] = narrow(entry)
		}
		l.entries, l.generation = index.Wrap(narrowed), l.generation+1
	}
	return l
}

// graphKey holds the numbers of two indices.
type graphKey struct{ src, dst int }

// sortedRows is the graph that two indices make, which all their sweeps share.
type sortedRows struct {
	graph *topology.Graph
	// state holds the lists' generations, and the numbers of their nodes.
	state [4]int
}

func (r *Runner) graphOf(src, dst *Value, rows int) *topology.Graph {
	sources, destinations := r.listOf(src, rows), r.listOf(dst, rows)
	key := graphKey{src.Index, dst.Index}
	state := [...]int{sources.generation, destinations.generation, r.length(src.Height), r.length(dst.Height)}
	if known := r.graphs[key]; known == nil || known.state != state {
		r.graphs[key] = &sortedRows{topology.New(state[2], state[3], sources.entries, destinations.entries, true), state}
	}
	return r.graphs[key].graph
}
