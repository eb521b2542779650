package exec

import (
	"context"

	"github.com/edgewise/edgewise/internal/core/program"
)

// A Layer runs two plans of one sweep each: a plan that folds edges into rows, and then a plan over those rows.
type Layer struct{ runner }

// A Link is an array that the first plan folds into, and of which the second reads each row for itself alone.
type Link struct{ Folded, Read *program.Value }

// NewLayer takes plans whose arguments are bound. Nothing else may read the links, and the
// second plan may write nothing that the first reads. Neither plan may add up its rows, or have a table.
//
// The two sweeps can run fused or separately. The autotuner times both.
func NewLayer(folds, rows *Plan, links []Link) (Layer, error) {
	for _, x := range [...]*Plan{folds, rows} {
		if err := x.Prepare(); err != nil {
			return Layer{}, err
		}
	}
	separate := &separateLayer{folds, rows}
	fused := newFusedLayer(folds, rows, links)
	if fused == nil {
		return Layer{separate}, nil
	}

	// Blocks and slabs need all rows at once, and gain more where they are likely to pay.
	first, second := fused, runner(separate)
	if revisitsRows(folds.forward.sweeps[0].strategy) {
		first, second = second, first
	}
	return Layer{&autotuner{
		Plan: folds, partner: rows,
		best:   candidate{runner: first, policy: folds.policy},
		others: []candidate{{runner: second, policy: folds.policy}},
	}}, nil
}

// revisitsRows reports whether a strategy comes to each row of its output several times.
func revisitsRows(r runner) bool {
	switch r := r.(type) {
	case *autotuner:
		return revisitsRows(r.best.runner)
	case *pregathered:
		return revisitsRows(r.next)
	case *blocks, *slabs:
		return true
	}
	return false
}

// Forward runs both plans. A link then holds rubbish.
func (l Layer) Forward(ctx context.Context) error { return l.run(ctx, nil, false) }

// separateLayer runs one plan after the other.
type separateLayer struct{ folds, rows *Plan }

func (s *separateLayer) run(ctx context.Context, _ *Buffer, _ bool) error {
	if err := s.folds.Forward(ctx, false); err != nil {
		return err
	}
	return s.rows.Forward(ctx, false)
}
