package exec

import (
	"context"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// SoftmaxHelpers lists those that [Softmax] needs.
var SoftmaxHelpers = []abi.Helper{abi.RowMax, abi.ExpShifted, abi.RowSum, abi.Normalize}

// softmax computes, in scratch, the numerators and denominators of a task's weights.
type softmax struct {
	*pass
	// score holds what the pass does to a task before it has the scores.
	score                         []func(*worker, *sched.Task)
	findPeak, exponentiate, addUp *step
	// powers has a row for each edge, and peaks and totals for each destination.
	powers, peaks, totals *Buffer

	// A hub's peak and total take a sweep of their own over its pieces, which
	// leaves them in the row of each piece.
	pieces                  []*sched.Task
	piecePeaks, pieceTotals *Buffer
}

// Softmax is one of the [Stages].
func Softmax(p *pass, stage *program.Stage, isLast bool) error {
	scores, err := p.read(stage.In[0])
	if err != nil {
		return err
	}
	heads := stage.Out.Width
	row := program.OneRun(heads)
	if scores.dtype != p.wide || scores.access != abi.Sequential {
		widen, wide := p.newStep(p.helper(abi.Widen), row, scores), p.scratch(p.wide, heads, true)
		p.prepare = append(p.prepare, func(w *worker, t *sched.Task) { widen.into(w, t, wide) })
		scores = inOrder(abi.Value, wide)
	}
	scores.role = abi.Value

	s := &softmax{pass: p, score: slices.Clone(p.prepare), powers: p.scratch(p.wide, heads, true)}
	s.peaks, s.totals = p.scratch(p.wide, heads, false), p.scratch(p.wide, heads, false)
	owners := p.rows.Owners()
	perRow := func(b *Buffer) input { return input{Buffer: b, role: abi.PerRow, rows: owners, access: abi.Ordered} }
	s.findPeak = p.newStep(p.helper(abi.RowMax), row, scores)
	s.exponentiate = p.newStep(p.helper(abi.ExpShifted), row, scores, perRow(s.peaks))
	s.addUp = p.newStep(p.helper(abi.RowSum), row, inOrder(abi.Value, s.powers))
	p.prepare = append(p.prepare, s.prepareTask)
	if isLast {
		p.name = s.exponentiate.code.Name()
	}
	if err := s.planHubs(heads); err != nil {
		return err
	}
	return p.finish(stage.Out, isLast, p.helper(abi.Normalize), row, heads,
		inputs{inOrder(abi.Value, s.powers), perRow(s.totals)})
}

func (s *softmax) planHubs(heads int) (err error) {
	if s.split.Pieces == 0 {
		return nil
	}
	for i := range s.split.Tasks {
		if t := &s.split.Tasks[i]; t.Piece != sched.Whole {
			s.pieces = append(s.pieces, t)
		}
	}
	s.before = s.measureHubs
	if s.piecePeaks, err = s.newBuffer(s.wide, s.split.Pieces, heads); err == nil {
		s.pieceTotals, err = s.newBuffer(s.wide, s.split.Pieces, heads)
	}
	return err
}

func (s *softmax) prepareTask(w *worker, t *sched.Task) {
	if t.Piece == sched.Whole {
		s.measure(w, t)
		return
	}
	copy(elements[byte](s.peaks, w, t, t.Row), elements[byte](s.piecePeaks, w, t, t.Piece))
	copy(elements[byte](s.totals, w, t, t.Row), elements[byte](s.pieceTotals, w, t, t.Piece))
	s.exponentiate.into(w, t, s.powers)
}

// measure computes the softmax's parts from the task's own edges.
func (s *softmax) measure(w *worker, t *sched.Task) {
	s.findPeak.into(w, t, s.peaks)
	s.exponentiate.into(w, t, s.powers)
	s.addUp.into(w, t, s.totals)
}

func (s *softmax) measureHubs(ctx context.Context) error {
	if err := s.host.Team.Run(ctx, s, len(s.pieces), s.numWorkers); err != nil {
		return err
	}
	for _, hub := range s.split.Hubs {
		if s.wide == dtype.F64 {
			shareTotals[float64](s, hub)
		} else {
			shareTotals[float32](s, hub)
		}
	}
	return nil
}

// RunTask implements sched.Job, with a task for each piece.
func (s *softmax) RunTask(worker, task int) {
	w, t := s.workers[worker], s.pieces[task]
	for _, prepare := range s.score {
		prepare(w, t)
	}
	s.measure(w, t)
	copy(elements[byte](s.piecePeaks, w, t, t.Piece), elements[byte](s.peaks, w, t, t.Row))
	copy(elements[byte](s.pieceTotals, w, t, t.Piece), elements[byte](s.totals, w, t, t.Row))
}

// shareTotals replaces each piece's own peak and total with the whole hub's.
func shareTotals[T abi.Wide](s *softmax, hub sched.Hub) {
	of := func(b *Buffer, piece int) []T { return elements[T](b, nil, nil, hub.FirstPiece+piece) }
	for head := range s.peaks.width {
		peak, total := T(math.Inf(-1)), 0.0
		for piece := range hub.Pieces {
			peak = abi.Greatest(peak, of(s.piecePeaks, piece)[head])
		}
		for piece := range hub.Pieces {
			if part := float64(of(s.pieceTotals, piece)[head]); part != 0 {
				total += part * math.Exp(float64(of(s.piecePeaks, piece)[head])-float64(peak))
			}
		}
		for piece := range hub.Pieces {
			of(s.piecePeaks, piece)[head], of(s.pieceTotals, piece)[head] = peak, T(total)
		}
	}
}
