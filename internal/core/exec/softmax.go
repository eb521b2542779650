package exec

import (
	"context"
	"math"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// SoftmaxHelpers lists the helpers that [Softmax] needs.
var SoftmaxHelpers = []abi.Helper{abi.RowMax, abi.ExpShifted, abi.RowSum, abi.Normalize}

// softmax computes, in scratch, the numerators and denominators of a task's weights.
type softmax struct {
	*pass
	// scoring lists the passes that a task goes through before the softmax, and widen the softmax's own first action.
	scoring []*pass
	widen   func(*worker, *sched.Task)

	findPeak, exponentiate, addUp *step
	// powers has a row for each edge, and peaks and totals for each destination.
	powers, peaks, totals *Buffer

	// A hub's peak and total take a job of their own over its pieces, which
	// leaves them in the row of each piece.
	pieces                  []*sched.Task
	piecePeaks, pieceTotals *Buffer
}

// Softmax is one of the [Stages].
func Softmax(p *pass) error {
	scores, err := p.bindInput(p.stage.In[0])
	if err != nil {
		return err
	}
	heads := p.stage.Out.Width
	row := program.OneRun(heads)
	s := &softmax{pass: p, scoring: p.owner.passes, powers: p.scratch(p.wide, heads, true)}
	s.peaks = p.scratch(p.wide, heads, false)
	s.totals = p.scratch(p.wide, heads, false)
	if scores.dtype != p.wide || scores.access != abi.Sequential {
		widened := p.scratch(p.wide, heads, true)
		load := p.newStep(p.helper(abi.Widen), row, scores)
		s.widen = func(w *worker, t *sched.Task) { load.into(w, t, widened) }
		p.addAction(s.widen)
		scores = inOrder(abi.Value, widened)
	}
	scores.role = abi.Value

	owners := p.rows.Owners()
	perRow := func(b *Buffer) input { return input{Buffer: b, role: abi.PerRow, rows: owners, access: abi.Ordered} }
	s.findPeak = p.newStep(p.helper(abi.RowMax), row, scores)
	s.exponentiate = p.newStep(p.helper(abi.ExpShifted), row, scores, perRow(s.peaks))
	s.addUp = p.newStep(p.helper(abi.RowSum), row, inOrder(abi.Value, s.powers))
	p.addAction(s.prepareTask)
	p.addResult(p.helper(abi.Normalize), row, inputs{inOrder(abi.Value, s.powers), perRow(s.totals)})
	p.owner.kernel = s.exponentiate.code.Name()
	p.refits = append(p.refits, s.refit)
	return s.planHubs()
}

// refit finds the destination of each position in a new graph, and that graph's hubs.
func (s *softmax) refit() bool {
	for _, step := range s.steps {
		for i := range step.inputs {
			if in := &step.inputs[i]; in.role == abi.PerRow {
				in.rows = s.rows.Owners()
				step.setStream(in, step.code.Inputs[i])
			}
		}
	}
	return s.planHubs() == nil
}

func (s *softmax) planHubs() (err error) {
	heads := s.peaks.width
	s.pieces = nil
	s.before = nil
	if s.split.Pieces == 0 {
		return nil
	}
	for i := range s.split.Tasks {
		if t := &s.split.Tasks[i]; t.Piece != sched.Whole {
			s.pieces = append(s.pieces, t)
		}
	}
	s.before = s.measureHubs
	if s.piecePeaks, err = s.newBuffer(s.wide, s.split.Pieces, heads); err != nil {
		return err
	}
	s.pieceTotals, err = s.newBuffer(s.wide, s.split.Pieces, heads)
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
	for _, p := range s.scoring {
		p.runTask(w, t)
	}
	if s.widen != nil {
		s.widen(w, t)
	}
	s.measure(w, t)
	copy(elements[byte](s.piecePeaks, w, t, t.Piece), elements[byte](s.peaks, w, t, t.Row))
	copy(elements[byte](s.pieceTotals, w, t, t.Piece), elements[byte](s.totals, w, t, t.Row))
}

// shareTotals replaces each piece's own peak and total with the whole hub's.
func shareTotals[T abi.Wide](s *softmax, hub sched.Hub) {
	of := func(b *Buffer, piece int) []T { return elements[T](b, nil, nil, hub.FirstPiece+piece) }
	for head := range s.peaks.width {
		peak := T(math.Inf(-1))
		for piece := range hub.Pieces {
			peak = abi.Greatest(peak, of(s.piecePeaks, piece)[head])
		}
		total := 0.0
		for piece := range hub.Pieces {
			if part := float64(of(s.pieceTotals, piece)[head]); part != 0 {
				total += part * math.Exp(float64(of(s.piecePeaks, piece)[head])-float64(peak))
			}
		}
		for piece := range hub.Pieces {
			of(s.piecePeaks, piece)[head] = peak
			of(s.pieceTotals, piece)[head] = T(total)
		}
	}
}
