package graph

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

// A numbering gives the nodes or the edges of a subgraph their places, in the order in which they first come.
// The targets of one time are a group, and an id has a place of its own in each group that reaches it.
type numbering struct {
	// ids holds the id at each place. groups holds the group there, if there are several.
	ids    []int
	groups []int32

	numGroups int
	isDense   bool
	// stamps has an entry for each id: base plus its place, or less than base if it has none.
	// Raising base forgets all ids at once.
	stamps []uint32
	base   uint32
	// hashed takes over from stamps if there are several groups, or if the ids have no known bound.
	hashed index.Numbering[int]
}

// unbounded is the count of a kind of node that no relation has.
const unbounded = -1

// reset starts over, for ids below count.
func (n *numbering) reset(count, numGroups int) (err error) {
	n.base += uint32(len(n.ids))
	if n.base == 0 || n.base > math.MaxInt32 {
		clear(n.stamps)
		n.base = 1
	}
	n.ids = resize(n.ids, 0)
	n.groups = n.groups[:0]
	n.hashed.Reset()
	n.numGroups = numGroups
	n.isDense = numGroups == 1 && count != unbounded
	if n.isDense && n.stamps == nil {
		n.stamps, err = memory.Make[uint32](count)
	}
	return err
}

// add writes the place of each id into places. It reads groups only if there are several.
func (n *numbering) add(places []int32, ids []int, groups []int32) {
	if !n.isDense {
		n.addHashed(places, ids, groups)
		return
	}
	// The loop has no branch on whether an id is new, which no processor could predict.
	count := len(n.ids)
	base := n.base
	stamps := n.stamps
	all := resize(n.ids, count+len(ids))
	for i, id := range ids {
		stamp := stamps[id]
		isNew := uint32((uint64(stamp) - uint64(base)) >> 63)
		stamp += (base + uint32(count) - stamp) & -isNew
		stamps[id] = stamp
		places[i] = int32(stamp - base)
		all[count] = id
		count += int(isNew)
	}
	n.ids = all[:count]
}

func (n *numbering) addHashed(places []int32, ids []int, groups []int32) {
	if n.numGroups == 1 {
		for i, id := range ids {
			place, _ := n.hashed.Add(id)
			places[i] = int32(place)
		}
	} else {
		for i, id := range ids {
			place, _ := n.hashed.Add(id*n.numGroups + int(groups[i]))
			places[i] = int32(place)
		}
	}
	for i, id := range ids {
		if int(places[i]) == len(n.ids) {
			n.ids = append(n.ids, id)
			if n.numGroups > 1 {
				n.groups = append(n.groups, groups[i])
			}
		}
	}
}
