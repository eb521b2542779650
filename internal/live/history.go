package live

import (
	"iter"
	"unsafe"
)

// A Touch is a node whose features have changed, or an edge that has come, gone or changed.
type Touch struct {
	Set *Set
	// Nodes holds the edge's source and destination, or the node alone.
	Nodes [2]int32
}

// history is a ring of the latest touches, for callers that keep results that depend on the graph.
type history struct {
	ring  []Touch
	total int64
}

func (h *history) add(t Touch) {
	if h.ring != nil {
		h.ring[h.total%int64(len(h.ring))] = t
		h.total++
	}
}

func (h *history) bytes() int64 { return int64(len(h.ring)) * int64(unsafe.Sizeof(Touch{})) }

// Touches is for a caller that has frozen the graph. It returns the touches since a moment that a call has
// returned, or since 0. They are nil if the graph no longer knows them all, or has not been asked before.
func (g *Graph) Touches(since int64) (touches iter.Seq[Touch], now int64) {
	h := &g.history
	if h.ring == nil {
		g.startHistory()
		return nil, 0
	}
	if h.total-since > int64(len(h.ring)) {
		return nil, h.total
	}
	return func(yield func(Touch) bool) {
		for moment := since; moment < h.total && yield(h.ring[moment%int64(len(h.ring))]); {
			moment++
		}
	}, h.total
}

// startHistory keeps so many touches that more would have reached most nodes anyway.
func (g *Graph) startHistory() {
	const least = 1 << 12
	nodes := 0
	for _, k := range g.kinds {
		nodes += k.count
	}
	ring := make([]Touch, max(nodes/2, least))
	g.state.Lock()
	defer g.state.Unlock()
	g.history.ring = ring
}
