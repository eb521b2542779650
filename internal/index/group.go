package index

// Group is a stable counting sort. It lists the items 0, 1, ... by key, leaving
// out those whose key is Skip: group k is order[offsets[k]:offsets[k+1]].
// If the items are already in order, order is absent. The lists lie in the two rooms.
func Group(keys List, groups int, rooms *[2]Room) (offsets, order List) {
	slots := rooms[0].Make(groups+2, keys.Wide())
	if keys.Wide() {
		offsets.wide, order.wide = group(keys.wide, slots.wide, func(n int) []int64 { return rooms[1].Make(n, true).wide })
	} else {
		offsets.narrow, order.narrow = group(keys.narrow, slots.narrow, func(n int) []int32 { return rooms[1].Make(n, false).narrow })
	}
	return offsets, order
}

func group[T stored](keys, slots []T, makeOrder func(int) []T) (offsets, order []T) {
	// Key k counts in slot k+2. After the prefix sum, slot k+1 is the group's
	// start, and placing its items moves that on to its end.
	sorted, previous := true, T(0)
	for _, key := range keys {
		slots[key+2]++
		sorted, previous = sorted && key >= previous, key
	}
	slots[Skip+2] = 0
	for i := 2; i < len(slots); i++ {
		slots[i] += slots[i-1]
	}
	if sorted {
		return slots[1:], nil
	}
	order = makeOrder(int(slots[len(slots)-1]))
	for item, key := range keys {
		if key != Skip {
			order[slots[key+1]] = T(item)
			slots[key+1]++
		}
	}
	return slots[:len(slots)-1], order
}
