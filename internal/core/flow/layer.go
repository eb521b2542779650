package flow

import (
	"context"
	"slices"

	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/core/program"
)

// boundLayer is a layer with the plans that it was made of.
type boundLayer struct {
	exec.Layer
	plans [2]*exec.Plan
}

func (r *Runner) runLayer(ctx context.Context, folds, rows *boundSweep, first, second *Sweep) error {
	if !folds.tunes || !rows.tunes || len(folds.stages) == 0 || len(rows.stages) == 0 {
		if err := folds.run(ctx); err != nil {
			return err
		}
		return rows.run(ctx)
	}

	if plans := [...]*exec.Plan{folds.plan, rows.plan}; rows.layer.plans != plans {
		var links []exec.Link
		for _, array := range first.Links {
			links = append(links, exec.Link{Folded: folds.valueOf(first, array), Read: rows.valueOf(second, array)})
		}
		layer, err := exec.NewLayer(folds.plan, rows.plan, links)
		if err != nil {
			return err
		}
		rows.layer = boundLayer{layer, plans}
	}
	return rows.layer.Forward(ctx)
}

func (b *boundSweep) valueOf(s *Sweep, array int) *program.Value {
	isArray := func(v Value) bool { return v.Place != Scratch && v.Array == array }
	return b.values[slices.IndexFunc(s.Values, isArray)].value
}

func (r *Runner) dropPending() {
	if r.pending != nil {
		r.pending.release()
		r.pending = nil
	}
}
