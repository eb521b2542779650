package graph

import (
	"cmp"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

// golden spreads numbers that are close together over all 64 bits, to make unrelated seeds of them.
const golden = 0x9e3779b97f4a7c15

// An adjacency lists each node's edges in one direction. Nothing changes it, so samplers can share it.
type adjacency struct {
	// Node v has the positions from offsets[v] up to offsets[v+1].
	offsets index.List
	// neighbours and edges hold the other end and the edge's number at each position. Absent edges are the identity.
	neighbours, edges index.List
	// times, if set, holds each node's times in ascending order, and byTime the position that each belongs to.
	times  []int64
	byTime index.List
}

// adjacency returns the incoming edges for abi.Dst, and the outgoing edges for abi.Src.
func (g *Graph) adjacency(end abi.Target) adjacency {
	grouping := g.topology().By(end)
	neighbours, _ := grouping.Stream(1-end, index.List{})
	return adjacency{offsets: grouping.Offsets, neighbours: neighbours, edges: grouping.Order}
}

func (a *adjacency) degree(node int) int { return a.offsets.At(node+1) - a.offsets.At(node) }

// sortByTime takes the time of each edge.
func (a *adjacency) sortByTime(times []int64) error {
	if err := memory.CheckIndices(2, len(times), true); err != nil {
		return err
	}
	a.times = make([]int64, len(times))
	for position := range a.times {
		a.times[position] = times[a.edges.Map(position)]
	}

	type entry struct {
		time     int64
		position int
	}
	var row []entry
	for node := range a.offsets.Len() - 1 {
		first, end := a.offsets.At(node), a.offsets.At(node+1)
		if slices.IsSorted(a.times[first:end]) {
			continue
		}
		if a.byTime.Absent() {
			a.byTime = index.Iota(len(times), a.offsets.Wide())
		}
		row = row[:0]
		for position := first; position < end; position++ {
			row = append(row, entry{a.times[position], position})
		}
		slices.SortFunc(row, func(x, y entry) int {
			return cmp.Or(cmp.Compare(x.time, y.time), cmp.Compare(x.position, y.position))
		})
		for rank, e := range row {
			a.times[first+rank] = e.time
			a.byTime.Set(first+rank, e.position)
		}
	}
	return nil
}

// A frontier is the nodes whose edges a hop draws.
type frontier struct {
	nodes []int
	// before, if set, has a time for each node. Only earlier edges are drawn.
	before []int64
}

// A draw is the edges that one hop takes from an adjacency, node by node. All samplers get their edges from a draw.
//
// Each step is a short loop over the whole frontier, so that the processor waits for many cache misses at once.
type draw struct {
	// owners holds, for each edge, the place in the frontier of the node that it was drawn for.
	owners []int32
	// neighbours holds each edge's other end, and edges its number.
	neighbours, edges []int

	// spans holds the positions that each node of the frontier chooses from.
	spans []span
	positionSampler
}

type span struct{ first, count int }

// fill draws up to fanout edges for each node. It fails before it takes memory for more than most edges.
func (d *draw) fill(a *adjacency, f frontier, fanout int, seed uint64, most int) error {
	if fanout == AllEdges {
		fanout = math.MaxInt
	}
	d.spans = resize(d.spans, len(f.nodes))
	for i, node := range f.nodes {
		first := a.offsets.At(node)
		d.spans[i] = span{first, a.offsets.At(node+1) - first}
	}
	isTimed := f.before != nil && a.times != nil
	if isTimed {
		keepEarlier(d.spans, a.times, f.before)
	}
	if err := d.reserve(fanout, most); err != nil {
		return err
	}

	d.choosePositions(f, fanout, seed)
	if isTimed && !a.byTime.Absent() {
		d.leaveTimeOrder(a.byTime, fanout)
	}
	gather(d.neighbours, a.neighbours, d.edges)
	if !a.edges.Absent() {
		gather(d.edges, a.edges, d.edges)
	}
	return nil
}

// gather sets to[i] to the entry of the list at positions[i].
func gather(to []int, list index.List, positions []int) {
	if list.Wide() {
		gatherEntries(to, index.Entries[int64](list), positions)
	} else {
		gatherEntries(to, index.Entries[int32](list), positions)
	}
}

func gatherEntries[T int32 | int64](to []int, entries []T, positions []int) {
	to = to[:len(positions)]
	for i, position := range positions {
		to[i] = int(entries[position])
	}
}

// reserve gives the lists an entry for each edge that will be drawn.
func (d *draw) reserve(fanout, most int) error {
	total := 0
	for _, s := range d.spans {
		count := min(s.count, fanout)
		if count > most-total {
			return ErrTooManyEdges
		}
		total += count
	}
	const lists = 8 // This counts the draw's own lists, and the lists that a sampler makes of them.
	if total > cap(d.edges) && memory.CheckIndices(lists, total, true) != nil {
		return ErrTooManyEdges
	}
	d.owners = resize(d.owners, total)
	d.neighbours = resize(d.neighbours, total)
	d.edges = resize(d.edges, total)
	return nil
}

// choosePositions sets the owners, and leaves each edge's position in d.edges.
func (d *draw) choosePositions(f frontier, fanout int, seed uint64) {
	next := 0
	for i, s := range d.spans {
		end := next + min(s.count, fanout)
		positions := d.edges[next:end]
		owners := d.owners[next:end]
		next = end
		if s.count <= fanout {
			for rank := range positions {
				positions[rank] = s.first + rank
				owners[rank] = int32(i)
			}
			continue
		}

		ownSeed := seed
		if f.before != nil {
			ownSeed ^= bits.RotateLeft64(uint64(f.before[i])*golden, 32)
		}
		d.random.Seed(ownSeed, uint64(f.nodes[i]))
		d.choose(positions, s.count)
		for rank := range positions {
			positions[rank] += s.first
			owners[rank] = int32(i)
		}
	}
}

// leaveTimeOrder turns places in the order of time into positions.
// A node that keeps all its earlier edges gets them in the graph's order, which decides how their sum is rounded.
func (d *draw) leaveTimeOrder(byTime index.List, fanout int) {
	gather(d.edges, byTime, d.edges)
	next := 0
	for _, s := range d.spans {
		if s.count <= fanout {
			slices.Sort(d.edges[next : next+s.count])
		}
		next += min(s.count, fanout)
	}
}

// keepEarlier cuts each span of ascending times down to the times before its own time.
// Several binary searches advance in step and without branches, so that their cache misses overlap.
func keepEarlier(spans []span, times, before []int64) {
	const width, sign = 16, 1 << 63
	for start := 0; start < len(spans); start += width {
		batch := spans[start:min(start+width, len(spans))]
		var left [width]int
		longest := 0
		for i := range batch {
			left[i] = batch[i].count
			longest = max(longest, left[i])
			batch[i].count = 0
		}
		for ; longest > 0; longest /= 2 {
			for i := range batch {
				s := &batch[i]
				half := left[i] - left[i]/2
				// A search that has ended has a half of 0, so what it reads does not matter.
				time := times[max(s.first+s.count+half-1, 0)]
				_, isEarlier := bits.Sub64(uint64(time)^sign, uint64(before[start+i])^sign, 0)
				s.count += half & -int(isEarlier)
				left[i] /= 2
			}
		}
	}
}

// A positionSampler chooses among a node's edges.
type positionSampler struct {
	random rand.PCG
	// taken has a bit for each rank, which is set during a choice only.
	taken []uint64
}

// choose fills ranks with distinct numbers below n, in ascending order, by Floyd's method.
func (l *positionSampler) choose(ranks []int, n int) {
	if n <= 64 {
		l.chooseAmongFew(ranks, n)
		return
	}
	l.taken = resize(l.taken, (n+63)/64)
	taken := l.taken
	for i := range ranks {
		last := uint64(n - len(ranks) + i)
		rank, _ := bits.Mul64(l.random.Uint64(), last+1)
		isTaken := taken[rank/64] >> (rank % 64) & 1
		rank += (last - rank) & -isTaken
		taken[rank/64] |= 1 << (rank % 64)
		ranks[i] = int(rank)
	}

	// Reading the bits in order is quicker than a sort, unless most words are empty.
	if len(taken) > 2*len(ranks) {
		for _, rank := range ranks {
			taken[rank/64] = 0
		}
		slices.Sort(ranks)
		return
	}
	next := 0
	for i, word := range taken {
		for ; word != 0; word &= word - 1 {
			ranks[next] = 64*i + bits.TrailingZeros64(word)
			next++
		}
		taken[i] = 0
	}
}

// chooseAmongFew makes the same choice with its bits in a register, so that no draw waits for the store of the last.
func (l *positionSampler) chooseAmongFew(ranks []int, n int) {
	var taken uint64
	for last := uint64(n - len(ranks)); last < uint64(n); last++ {
		rank, _ := bits.Mul64(l.random.Uint64(), last+1)
		isTaken := taken >> (rank % 64) & 1
		taken |= 1<<(rank%64) | isTaken<<(last%64)
	}
	for i := range ranks {
		ranks[i] = bits.TrailingZeros64(taken)
		taken &= taken - 1
	}
}

// resize returns the list with n entries, in its own memory if that has room. The result is never nil.
func resize[T any](list []T, n int) []T {
	if list == nil {
		return make([]T, n)
	}
	return slices.Grow(list, max(n-len(list), 0))[:n]
}
