package index

// Group is a stable counting sort. It lists the items 0, 1, ... by key, leaving
// out those whose key is Skip: group k is order[offsets[k]:offsets[k+1]].
// If the items are already in order, order is absent.
func Group(keys List, groups int) (offsets, order List) {
	if keys.Wide() {
		offsets.wide, order.wide = group(keys.wide, groups)
	} else {
		offsets.narrow, order.narrow = group(keys.narrow, groups)
	}
	return offsets, order
}

func group[T stored](keys []T, groups int) (offsets, order []T) {
	// Key k counts in slot k+2. After the prefix sum, slot k+1 is the group's
	// start, and placing its items moves that on to its end.
	slots := make([]T, groups+2)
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
	order = make([]T, slots[groups+1])
	for item, key := range keys {
		if key != Skip {
			order[slots[key+1]] = T(item)
			slots[key+1]++
		}
	}
	return slots[:groups+1], order
}
