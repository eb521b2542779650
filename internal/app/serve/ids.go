package serve

import "sync"

// ids holds those of one kind's nodes. It is nil if they go by their numbers. An id never changes or goes.
type ids struct {
	lock    sync.RWMutex
	list    []string
	numbers map[string]int32
	bytes   int64
}

func newIDs(list []string) *ids {
	if list == nil {
		return nil
	}
	all := &ids{numbers: make(map[string]int32, len(list))}
	all.add(list)
	return all
}

// add gives the next nodes their ids.
func (all *ids) add(list []string) {
	const bytesPerID = 64
	all.lock.Lock()
	defer all.lock.Unlock()
	for i, id := range list {
		all.numbers[id] = int32(len(all.list) + i)
		all.bytes += int64(len(id)) + bytesPerID
	}
	all.list = append(all.list, list...)
}

func (all *ids) number(id string) (node int, isKnown bool) {
	all.lock.RLock()
	defer all.lock.RUnlock()
	number, isKnown := all.numbers[id]
	return int(number), isKnown
}

// inOrder returns the id of each node that the graph has had so far, or nil. The caller must not change the list.
func (all *ids) inOrder() []string {
	if all == nil {
		return nil
	}
	all.lock.RLock()
	defer all.lock.RUnlock()
	return all.list
}

func (all *ids) size() int64 {
	if all == nil {
		return 0
	}
	all.lock.RLock()
	defer all.lock.RUnlock()
	return all.bytes
}
