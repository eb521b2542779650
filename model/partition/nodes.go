package partition

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

// origin is a row of a shard.
type origin struct{ shard, row int }

// in calls a line of text a row too.
func (o origin) in(shards []string) string {
	if o.shard >= len(shards) {
		return "an unknown shard"
	}
	return fmt.Sprintf("%s: row %d", shards[o.shard], o.row)
}

// directory numbers a partition's nodes by their ids.
type directory map[string]int32

// find returns the number of the node at one end of an edge.
func (w *work) find(node id, end string, edge origin) (int32, error) {
	number, isKnown := w.directory[string(node)]
	if !isKnown {
		return 0, fmt.Errorf("%s: %s is %.80q, which is no node's id", edge.in(w.plan.graph.EdgeShards), end, node)
	}
	return number, nil
}

// loadNodes numbers them in the order of their shards and rows, and stores their inputs.
func (w *work) loadNodes() error {
	shards, inputs := w.plan.graph.NodeShards, w.plan.cut.NodeInputs
	var origins []origin
	var firstColumns int
	w.directory = directory{}
	for l, message := range w.inbox.about(shardNodes) {
		r := reader{data: message}
		at := origin{shard: l.from}
		columns := r.int()
		if origins == nil {
			firstColumns = columns
		}
		for r.more() {
			at.row += r.int()
			node := r.id()
			if columns != firstColumns {
				return fmt.Errorf("%s: the columns are not those of %s", at.in(shards), origins[0].in(shards))
			}
			if first, isKnown := w.directory[string(node)]; isKnown {
				before := origins[first].in(shards)
				return fmt.Errorf("%s: the id %.80q is there already, in %s", at.in(shards), node, before)
			}
			if len(origins) == math.MaxInt32 {
				return errCrowded
			}

			w.directory[string(node)] = int32(len(origins))
			origins = append(origins, at)
			w.ids = append(w.ids, node...)
			for _, in := range inputs {
				column, err := memory.Grow(w.store[in], in.Bytes)
				if err != nil {
					return err
				}
				w.store[in] = append(column, r.bytes(in.Bytes)...)
			}
		}
		if r.err != nil {
			return r.err
		}
	}
	w.nodes = len(origins)

	for step := 1; step < w.plan.Steps(); step++ {
		w.send(step, w.partition, label{topic: nodeCount}, appendInts(nil, w.nodes))
	}
	for _, step := range slices.Compact([]int{1, w.plan.Steps() - 1}) {
		w.send(step, w.partition, label{topic: nodeIDs}, w.ids)
	}
	for range w.inbox.about(stringIDs) {
		w.send(w.plan.Steps()-1, w.partition, label{topic: stringIDs}, nil)
		break
	}
	return nil
}

var errCrowded = fault.TooLarge(errors.New("a partition has 2³¹ nodes or edges; use more partitions"))

// eachID goes over the partition's nodes in their order.
func (w *work) eachID(yield func(id) bool) {
	for r := (reader{data: w.ids}); r.more(); {
		if !yield(r.id()) {
			return
		}
	}
}
