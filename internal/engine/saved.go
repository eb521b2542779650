package engine

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/sched"
)

// savesState reports whether the reducer's gradient reads states of the forward pass.
func (r *reduction) savesState() bool {
	key := r.key
	key.Pass = abi.Forward
	return len(r.catalog.Lookup(key, abi.ComputeAndSave, r.layout.form)) > 0
}

// planSaving builds the forward pass that keeps winners or products, one for each element of the output.
func (r *reduction) planSaving() (err error) {
	p := r.forwardPass(abi.ComputeAndSave)
	second := r.data.Rank()
	if p.main.code.Fold == abi.FoldProdOthers {
		second = r.wide
		if p.saved[0], err = newBuffer(r.wide, r.groups.Rows, r.output.width); err != nil {
			return fmt.Errorf("state for the gradient: %w", err)
		}
	}
	for _, hub := range p.split.Hubs {
		if degree := r.groups.Degree(hub.Row); second == dtype.I32 && int64(degree) > math.MaxInt32 {
			return fmt.Errorf("row %d has %d edges, but winners count to %d unless the dtype is f64", hub.Row, degree, math.MaxInt32)
		}
	}
	if p.saved[1], err = newBuffer(second, r.groups.Rows, r.output.width); err != nil {
		return fmt.Errorf("state for the gradient: %w", err)
	}
	r.saving = p
	return nil
}

// winnersPass turns the saved ranks into the edge numbers that the user asked for.
func (r *reduction) winnersPass() *pass {
	p := r.newPass(r.groups, r.extra.rowBytes())
	numbers := p.scratch(dtype.I64, r.extra.width, false)
	translate := edgeNumbers[int32]
	if r.data.Rank() == dtype.I64 {
		translate = edgeNumbers[int64]
	}
	p.prepare = func(w *worker, t *sched.Task) {
		if t.Begin != r.groups.Offset(t.Row) {
			return // The hub's first piece does its row.
		}
		edges := elements[int64](numbers, w, t, t.Row)
		for row := t.Row; row < t.Row+t.Rows; row++ {
			translate(r, row, edges)
			r.extra.array.WriteRow(row, unsafe.Pointer(unsafe.SliceData(edges)))
		}
	}
	return p
}

func edgeNumbers[Rank abi.Index](r *reduction, row int, edges []int64) {
	if r.groups.Degree(row) == 0 {
		abi.Set(edges, -1)
		return
	}
	first := r.groups.Offset(row)
	for c, rank := range elements[Rank](r.saving.saved[1], nil, nil, row) {
		edges[c] = int64(r.groups.Order.Map(first + int(rank)))
	}
}
