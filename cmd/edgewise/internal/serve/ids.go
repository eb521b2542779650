package serve

import (
	"errors"
	"sync"

	"github.com/edgewise/edgewise/internal/sys/intern"
)

// ids maps between the ids and the numbers of one kind's nodes. It is nil if the nodes go by their numbers.
// An id never changes, and is never removed.
type ids struct {
	lock sync.RWMutex
	list intern.List
}

func newIDs(list []string) (*ids, error) {
	if list == nil {
		return nil, nil
	}
	all := new(ids)
	return all, all.add(list)
}

// add gives the next nodes their ids.
func (all *ids) add(list []string) error {
	all.lock.Lock()
	defer all.lock.Unlock()
	count := all.list.Len() + len(list)
	for _, id := range list {
		if err := all.list.Append(id); err != nil {
			return err
		}
	}
	if all.list.Len() != count {
		return errors.New("two nodes of one kind have the same id")
	}
	return nil
}

func (all *ids) number(id string) (node int, isKnown bool) {
	all.lock.RLock()
	defer all.lock.RUnlock()
	return all.list.Find(id)
}

func (all *ids) of(node int) string {
	all.lock.RLock()
	defer all.lock.RUnlock()
	return all.list.Name(node)
}

func (all *ids) size() int64 {
	if all == nil {
		return 0
	}
	all.lock.RLock()
	defer all.lock.RUnlock()
	return all.list.Bytes()
}
