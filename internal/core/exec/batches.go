package exec

import (
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
)

// batches brings together those of each task's edges that share a row of a table of matrices.
type batches struct {
	*pass
	heads int
	// keys holds each position's row of the table, and order each task's positions sorted by key.
	// Both are absent for a shared matrix, and order is also absent if the keys come sorted.
	keys, order index.List
	// keyOffsets groups all positions by key, and so tells which matrices are used.
	keyOffsets index.List
	rooms      struct {
		keys, tasks, sortedTasks, order index.Room
		byKey, byTask                   [2]index.Room
	}
}

// newBatches takes the value that holds the matrices, or their gradient.
func newBatches(p *pass, table *program.Value) batches {
	b := batches{pass: p, heads: len(p.stage.Runs.Offsets)}
	if table.Axis != abi.Shared {
		b.sortByKey(table)
	}
	return b
}

// sortByKey sorts each task's positions by their rows in the table.
func (b *batches) sortByKey(table *program.Value) {
	rooms := &b.rooms
	isWide := b.graph.Wide()
	b.keys = table.Mapping.TakeInto(&rooms.keys, b.rows.Order)
	tasks := rooms.tasks.Make(b.rows.Positions(), isWide)
	for i, t := range b.split.Tasks {
		for position := t.Begin; position < t.End; position++ {
			tasks.Set(position, i)
		}
	}
	var byKey index.List
	b.keyOffsets, byKey = index.Group(b.keys, table.Rows, &rooms.byKey)
	_, byTask := index.Group(tasks.TakeInto(&rooms.sortedTasks, byKey), len(b.split.Tasks), &rooms.byTask)
	b.order = byKey.TakeInto(&rooms.order, byTask)
}
