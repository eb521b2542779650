package partition

import (
	"slices"

	"github.com/edgewise/edgewise/internal/tensor/cut"
)

// hubFinder chooses, among the edges from one partition to another, the destinations whose edges are folded where their
// sources lie. Each costs a partial result, and a source is spared only if all its edges lead to such hubs.
type hubFinder struct {
	// costs holds the bytes for a source that is pulled, and for a hub.
	costs [cut.Own]int
	// These are by source, and are zero between calls.
	degrees  []int32
	isPulled []bool
}

// find starts with all destinations as hubs, and gives each spared source in equal shares to its edges. It drops the
// hubs whose shares are not worth their cost, until none is left to drop. So the rest send less than pulling would.
func (h *hubFinder) find(sources, destinations []int32, sourceCount, destinationCount int) (isHub []bool) {
	if h.degrees == nil {
		h.degrees = make([]int32, sourceCount)
		h.isPulled = make([]bool, sourceCount)
	}
	for _, source := range sources {
		h.degrees[source]++
	}
	defer func() {
		for _, source := range sources {
			h.degrees[source], h.isPulled[source] = 0, false
		}
	}()

	// The margin keeps a tie from being decided by rounding.
	const mostRounds, margin = 64, 1e-6
	isHub = slices.Repeat([]bool{true}, destinationCount)
	shares := make([]float64, destinationCount)
	for range mostRounds {
		clear(shares)
		for i, source := range sources {
			if !h.isPulled[source] {
				shares[destinations[i]] += 1 / float64(h.degrees[source])
			}
		}
		isSettled := true
		for destination, share := range shares {
			if isHub[destination] && (share-margin)*float64(h.costs[cut.Pulled]) <= float64(h.costs[cut.Pushed]) {
				isHub[destination], isSettled = false, false
			}
		}
		if isSettled {
			return isHub
		}
		for i, source := range sources {
			h.isPulled[source] = h.isPulled[source] || !isHub[destinations[i]]
		}
	}
	clear(isHub)
	return isHub
}
