package exec

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// Winners is one of the [Stages].
func Winners(p *pass) error {
	ranks, out := p.Buffer(p.stage.In[0].Value), p.output
	numbers := p.scratch(dtype.I64, out.width, false)
	translate := edgeNumbers[int32]
	if ranks.dtype == dtype.I64 {
		translate = edgeNumbers[int64]
	}
	p.addAction(func(w *worker, t *sched.Task) {
		if t.Begin != p.rows.Offset(t.Row) {
			return // The hub's first piece does its row.
		}
		edges := elements[int64](numbers, w, t, t.Row)
		for row := t.Row; row < t.Row+t.Rows; row++ {
			translate(p, ranks, row, edges)
			if out.strided != nil {
				out.strided.WriteRow(row, unsafe.Pointer(&edges[0]))
			} else {
				copy(elements[int64](out, w, t, row), edges)
			}
		}
	})
	return nil
}

func edgeNumbers[Rank abi.Index](p *pass, ranks *Buffer, row int, edges []int64) {
	if p.rows.Degree(row) == 0 {
		abi.Set(edges, -1)
		return
	}
	first := p.rows.Offset(row)
	for c, rank := range elements[Rank](ranks, nil, nil, row) {
		edges[c] = int64(p.rows.Order.Map(first + int(rank)))
	}
}
