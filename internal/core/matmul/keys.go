package matmul

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/index"
)

// multiplyByKey multiplies all rows that share a key together, so that their matrices are loaded once.
func (w *Worker) multiplyByKey(p *Product) {
	b := batch{order: p.Order, origin: p.Origin}
	if b.order.Absent() {
		b = batch{order: w.sorter.byKey(p.Keys, p.Rows)}
	}
	keyAt := func(place int) int { return p.Keys.At(b.order.Map(place) - b.origin) }
	for b.end < p.Rows {
		b.first = b.end
		b.key = keyAt(b.first)
		for b.end < p.Rows && keyAt(b.end) == b.key {
			b.end++
		}
		w.multiplyBatch(p, &b)
	}
}

// sorter holds the memory in which a worker sorts rows by their keys.
type sorter struct {
	order  []int64
	starts []int
}

// A counting sort takes a step for each key, which must not be far more than the rows.
const mostKeysPerRow = 16

// byKey lists the first rows in the order of their keys. The list is absent if they are in that order already.
func (s *sorter) byKey(keys index.List, rows int) index.List {
	s.order = slices.Grow(s.order[:0], rows)[:rows]
	greatest := 0
	isSorted := true
	for row := range rows {
		s.order[row] = int64(row)
		isSorted = isSorted && keys.At(row) >= greatest
		greatest = max(greatest, keys.At(row))
	}
	if isSorted {
		return index.List{}
	}
	if greatest/mostKeysPerRow >= rows {
		slices.SortFunc(s.order, func(a, b int64) int { return keys.At(int(a)) - keys.At(int(b)) })
		return index.Wrap(s.order)
	}

	s.starts = slices.Grow(s.starts[:0], mostKeysPerRow*rows+1)[:greatest+2]
	clear(s.starts)
	for row := range rows {
		s.starts[keys.At(row)+1]++
	}
	for key := range greatest {
		s.starts[key+1] += s.starts[key]
	}
	for row := range rows {
		start := &s.starts[keys.At(row)]
		s.order[*start] = int64(row)
		*start++
	}
	return index.Wrap(s.order)
}
