package graph

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

// freePairs finds a pair of nodes that is no edge and no self-loop, from its rank among all such pairs.
// Pairs are numbered row by row, where a row is the pairs of one source or of one destination.
// Nothing changes a freePairs, so samplers can share it.
type freePairs struct {
	// width is the number of pairs in a row.
	width uint64
	// rowStarts holds the number of free pairs before each row, and then that of all.
	rowStarts []uint64
	// freeBefore has an entry for each pair that is taken, in order: the number of free pairs before it.
	freeBefore []uint64
	// buckets[b] is the number of those entries that are below b<<shift. It saves most steps of a binary search.
	buckets []int
	shift   int
}

// newFreePairs has a row for each node at the given end. Its time is linear in the nodes and edges.
func newFreePairs(g *Graph, by abi.Target) (*freePairs, error) {
	rows := g.topology().Count(by)
	f := &freePairs{width: uint64(g.topology().Count(1 - by))}
	if high, _ := bits.Mul64(uint64(rows), f.width); high != 0 {
		return nil, fault.TooLarge(errors.New("the graph has 2⁶⁴ pairs of nodes or more"))
	}
	taken, err := takenPairs(g, by)
	if err != nil {
		return nil, err
	}
	f.rowStarts, err = memory.Make[uint64](rows + 1)
	if err != nil {
		return nil, err
	}

	passed := 0
	for row := range f.rowStarts {
		first := uint64(row) * f.width
		for passed < len(taken) && taken[passed] < first {
			passed++
		}
		f.rowStarts[row] = first - uint64(passed)
	}
	for i := range taken {
		taken[i] -= uint64(i)
	}
	f.freeBefore = taken
	f.fillBuckets()
	return f, nil
}

// takenPairs returns the numbers of the edges' and the self-loops' pairs, ascending and each once.
func takenPairs(g *Graph, by abi.Target) ([]uint64, error) {
	t := g.topology()
	loops := 0
	if t.SharesNodes() {
		loops = g.NumDst()
	}
	numEdges := g.NumEdges()
	taken, err := memory.Make[uint64](numEdges + loops)
	if err != nil {
		return nil, err
	}
	spare, err := memory.Make[uint64](len(taken))
	if err != nil {
		return nil, err
	}

	rows := t.Rows(by)
	columns := t.Rows(1 - by)
	width := uint64(t.Count(1 - by))
	for edge := range numEdges {
		taken[edge] = uint64(rows.At(edge))*width + uint64(columns.At(edge))
	}
	for node := range loops {
		taken[numEdges+node] = uint64(node) * (width + 1)
	}
	return slices.Compact(radixSort(taken, spare, uint64(t.Count(by))*width)), nil
}

// radixSort sorts keys that are below limit. The result lies in keys or in spare, which is as long.
func radixSort(keys, spare []uint64, limit uint64) []uint64 {
	const digit = 11
	const mask = 1<<digit - 1
	for shift := 0; shift < bits.Len64(limit); shift += digit {
		var starts [mask + 1]int
		for _, key := range keys {
			starts[key>>shift&mask]++
		}
		total := 0
		for i, count := range starts {
			starts[i] = total
			total += count
		}
		for _, key := range keys {
			start := &starts[key>>shift&mask]
			spare[*start] = key
			*start++
		}
		keys, spare = spare, keys
	}
	return keys
}

// fillBuckets makes buckets that hold from 2 to 8 entries on average, which is at most a cache line.
func (f *freePairs) fillBuckets() {
	f.shift = max(bits.Len64(f.count())-bits.Len(uint(len(f.freeBefore)/4)), 0)
	f.buckets = make([]int, f.count()>>f.shift+2)
	for _, free := range f.freeBefore {
		f.buckets[free>>f.shift+1]++
	}
	for b := 1; b < len(f.buckets); b++ {
		f.buckets[b] += f.buckets[b-1]
	}
}

func (f *freePairs) count() uint64 { return f.rowStarts[len(f.rowStarts)-1] }

// find replaces each rank with the number of that free pair, by skipping the taken pairs below it.
// The searches of a batch of ranks make their first steps together, so that their cache misses overlap.
func (f *freePairs) find(ranks []uint64) {
	const width = 64
	var spans [width]span
	for batch := range slices.Chunk(ranks, width) {
		for i, rank := range batch {
			first := f.buckets[rank>>f.shift]
			spans[i] = span{first, f.buckets[rank>>f.shift+1] - first}
		}
		for i, rank := range batch {
			if spans[i].count > 0 {
				spans[i] = halve(f.freeBefore, spans[i], rank)
			}
		}
		for i, rank := range batch {
			s := spans[i]
			for s.count > 0 {
				s = halve(f.freeBefore, s, rank)
			}
			batch[i] += uint64(s.first)
		}
	}
}

// halve is a step of the binary search for the first entry above key.
// It has no branch, which random keys would mispredict.
func halve(sorted []uint64, s span, key uint64) span {
	half := s.count - s.count/2
	_, isAbove := bits.Sub64(key, sorted[s.first+half-1], 0)
	return span{s.first + half&int(isAbove-1), s.count / 2}
}
