package index

// Group is a stable counting sort. It lists the items 0, 1, ... by key, leaving
// out those whose key is Skip: group k is order[offsets[k]:offsets[k+1]].
// If the items are already in order, order is absent. The lists lie in the two rooms.
func Group(keys List, groups int, rooms *[2]Room) (offsets, order List) {
	slots := rooms[0].Make(groups+2, keys.Wide())
	if keys.Wide() {
		return group(Entries[int64](keys), Entries[int64](slots), &rooms[1])
	}
	return group(keys.words, slots.words, &rooms[1])
}

func group[T stored](keys, slots []T, room *Room) (offsets, order List) {
	// Key k counts in slot k+2. After the prefix sum, slot k+1 is the group's
	// start, and placing its items moves that on to its end.
	sorted, previous := true, T(0)
	for _, key := range keys {
		slots[key+2]++
		sorted = sorted && key >= previous
		previous = key
	}
	slots[Skip+2] = 0
	for i := 2; i < len(slots); i++ {
		slots[i] += slots[i-1]
	}
	if sorted {
		return Wrap(slots[1:]), List{}
	}
	order = room.Reserve(int(slots[len(slots)-1]), Wrap(keys).wide)
	items := Entries[T](order)
	for item, key := range keys {
		if key != Skip {
			items[slots[key+1]] = T(item)
			slots[key+1]++
		}
	}
	return Wrap(slots[:len(slots)-1]), order
}
