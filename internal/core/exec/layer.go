package exec

import (
	"context"

	"github.com/edgewise/edgewise/internal/core/program"
)

// A Layer runs two plans of one sweep each: one that folds edges into rows, and then one over those rows.
type Layer struct{ runner }

// A Link is an array that the first plan folds into, and of which the second reads each row for itself alone.
type Link struct{ Folded, Read *program.Value }

// NewLayer takes plans whose arguments are bound. Nothing else may read the links, and the
// second plan may write nothing that the first reads. Neither may add up its rows, or have a table.
func NewLayer(folds, rows *Plan, links []Link) (Layer, error) {
	for _, x := range [...]*Plan{folds, rows} {
		if err := x.Prepare(); err != nil {
			return Layer{}, err
		}
	}
	apart := &sequence{folds, rows}
	c := newChain(folds, rows, links)
	if c == nil {
		return Layer{apart}, nil
	}

	// Blocks and slabs need all rows at once, and gain more where they are likely to pay.
	first, second := runner(c), runner(apart)
	if takesSeveralSweeps(folds.forward.jobs[0].runner) {
		first, second = second, first
	}
	return Layer{&trial{
		Plan: folds, partner: rows,
		best: way{runner: first, manner: folds.manner}, rivals: []way{{runner: second, manner: folds.manner}},
	}}, nil
}

func takesSeveralSweeps(r runner) bool {
	switch r := r.(type) {
	case *trial:
		return takesSeveralSweeps(r.best.runner)
	case *linedUp:
		return takesSeveralSweeps(r.sweep)
	case *blocks, *slabs:
		return true
	}
	return false
}

// Forward runs both plans. A link then holds rubbish.
func (l Layer) Forward(ctx context.Context) error { return l.run(ctx, nil, false) }

// sequence runs one plan after the other.
type sequence struct{ folds, rows *Plan }

func (s *sequence) run(ctx context.Context, _ *Buffer, _ bool) error {
	if err := s.folds.Forward(ctx, false); err != nil {
		return err
	}
	return s.rows.Forward(ctx, false)
}
