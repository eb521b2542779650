package graph

import (
	"cmp"
	"fmt"
	"math"

	"github.com/edgewise/edgewise/internal/core/community"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

// An Option changes how a graph is built.
type Option struct {
	wide, bipartite bool
	// ordering leads to its code, which only the programs that reorder then link.
	ordering *ordering
}

// An ordering gives a graph its schedule.
type ordering func(*topology.Graph)

var byCommunity ordering = func(g *topology.Graph) { g.SetSchedule(community.Order(g)) }

// Int64Indices stores 64-bit indices even if 32 bits would do.
func Int64Indices() Option { return Option{wide: true} }

// Bipartite declares that sources and destinations are separate sets of nodes,
// although there are as many of each.
func Bipartite() Option { return Option{bipartite: true} }

// Reorder looks for communities: nodes with many neighbours in common. Kernels then visit those together, and find
// their rows in the cache. That pays where the features outgrow the cache and the graph is used more than a few times.
//
// No node or edge gets another number, and results keep their bits. A bipartite graph, and one without
// communities, stays as it is. Graphs that are derived from this one inherit its order.
func Reorder() Option { return Option{ordering: &byCommunity} }

// merge returns all the options as one.
func merge(options []Option) (merged Option) {
	for _, o := range options {
		merged.wide = merged.wide || o.wide
		merged.bipartite = merged.bipartite || o.bipartite
		merged.ordering = cmp.Or(merged.ordering, o.ordering)
	}
	return merged
}

// implied adds what a graph's sizes imply.
func (o Option) implied(numSrc, numDst, numEdges int) Option {
	o.wide = o.wide || index.NeedsWide(numSrc, numDst, numEdges)
	o.bipartite = o.bipartite || numSrc != numDst
	return o
}

func (o Option) form(numSrc, numDst int) topology.Form {
	return topology.Form{NumSrc: numSrc, NumDst: numDst, Wide: o.wide, Bipartite: o.bipartite}
}

// settle checks a graph's sizes, and merges its options with what the sizes imply.
func settle(numSrc, numDst, numEdges int, options []Option) (Option, error) {
	o := merge(options).implied(numSrc, numDst, numEdges)
	return o, o.checkRoom(numSrc, numDst, numEdges)
}

// checkRoom refuses counts that are negative, or too large for the memory.
func (o Option) checkRoom(numSrc, numDst, numEdges int) error {
	// A small graph always fits, and is spared a counter that all goroutines write.
	const small = 1 << 12
	if min(numSrc, numDst, numEdges) >= 0 && max(numSrc, numDst, numEdges) <= small {
		return nil
	}
	err := memory.CheckCount("the number of nodes", numSrc)
	if o.bipartite {
		err = cmp.Or(
			memory.CheckCount("the number of sources", numSrc),
			memory.CheckCount("the number of destinations", numDst))
	}
	// These are both ends of each edge, and the order and the sources once they are grouped.
	lists := 4
	if o.ordering != nil {
		lists += 2 // A schedule has its own order and sources.
	}
	return cmp.Or(err, memory.CheckIndices(lists, numEdges, o.wide))
}

func checkLengths(src, dst int) error {
	if src != dst {
		return fmt.Errorf("dst has %d entries, want %d like src", dst, src)
	}
	return nil
}

func failure(err error) (*Graph, error) { return nil, fault.Errorf("graph: %w", err) }

// New returns the graph whose edge i goes from src[i] to dst[i].
func New[I Index](numNodes int, src, dst []I, options ...Option) (*Graph, error) {
	return fromEdges(numNodes, numNodes, src, dst, options)
}

// NewBipartite is New for sources and destinations that are numbered apart.
func NewBipartite[I Index](numSrc, numDst int, src, dst []I, options ...Option) (*Graph, error) {
	return fromEdges(numSrc, numDst, src, dst, append([]Option{Bipartite()}, options...))
}

func fromEdges[I Index](numSrc, numDst int, src, dst []I, options []Option) (*Graph, error) {
	o, err := settle(numSrc, numDst, len(src), options)
	if err := cmp.Or(checkLengths(len(src), len(dst)), err); err != nil {
		return failure(err)
	}
	t, err := topology.FromEdges(o.form(numSrc, numDst), src, dst)
	if err != nil {
		return failure(err)
	}
	if !t.IsCheapToSort() {
		sortIncoming(t)
	}
	return (*Graph)(t).orderedBy(o.ordering), nil
}

// FromCSR returns the graph of a matrix in compressed sparse row form. Source u
// sends to dst[offsets[u]:offsets[u+1]], and edges are numbered as dst is.
// The graph is bipartite if the two counts differ.
func FromCSR[O, I Index](numSrc, numDst int, offsets []O, dst []I, options ...Option) (*Graph, error) {
	o, err := settle(numSrc, numDst, len(dst), options)
	if err != nil {
		return failure(err)
	}
	sources, destinations, err := expand(offsets, numSrc, "dst", dst, numDst, o.wide)
	if err != nil {
		return failure(err)
	}
	return assemble(numSrc, numDst, sources, destinations, o.bipartite).orderedBy(o.ordering), nil
}

// FromCSC is FromCSR by columns: destination v receives from
// src[offsets[v]:offsets[v+1]]. This is the order in which kernels are fastest.
func FromCSC[O, I Index](numSrc, numDst int, offsets []O, src []I, options ...Option) (*Graph, error) {
	o, err := settle(numSrc, numDst, len(src), options)
	if err != nil {
		return failure(err)
	}
	destinations, sources, err := expand(offsets, numDst, "src", src, numSrc, o.wide)
	if err != nil {
		return failure(err)
	}
	return assemble(numSrc, numDst, sources, destinations, o.bipartite).orderedBy(o.ordering), nil
}

func expand[O, I Index](
	offsets []O, rows int, name string, entries []I, limit int, wide bool,
) (owners, others index.List, err error) {
	owners, err = index.Owners(offsets, rows, len(entries), wide)
	if err == nil {
		others, err = index.Checked(name, entries, 0, limit, wide)
	}
	return owners, others, err
}

// FromGroups returns the bipartite graph that joins items to segments: edge i
// goes from source i to destination groups[i].
func FromGroups[I Index](numGroups int, groups []I, options ...Option) (*Graph, error) {
	o, err := settle(len(groups), numGroups, len(groups), append([]Option{Bipartite()}, options...))
	if err != nil {
		return failure(err)
	}
	segments, err := index.Checked("groups", groups, 0, numGroups, o.wide)
	if err != nil {
		return failure(err)
	}
	return assemble(len(groups), numGroups, index.Iota(len(groups), o.wide), segments, true), nil
}

// FromLengths is FromGroups for segments that lie one after another.
func FromLengths[I Index](lengths []I, options ...Option) (*Graph, error) {
	offsets := make([]int, len(lengths)+1)
	for i, n := range lengths {
		if n < 0 || int64(n) > int64(math.MaxInt-offsets[i]) {
			return failure(fmt.Errorf("lengths[%d] is %d, want 0 or more, and a total that fits an int", i, n))
		}
		offsets[i+1] = offsets[i] + int(n)
	}
	items := offsets[len(lengths)]
	o, err := settle(items, len(lengths), items, append([]Option{Bipartite()}, options...))
	if err != nil {
		return failure(err)
	}
	segments, err := index.Owners(offsets, len(lengths), items, o.wide)
	if err != nil {
		return failure(err)
	}
	return assemble(items, len(lengths), index.Iota(items, o.wide), segments, true), nil
}
