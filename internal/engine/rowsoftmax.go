package engine

import (
	"context"
	"math"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/sched"
)

// scorer adds to a pass the step that computes each edge's scores. If they are
// already in memory, wide and in order, it returns them and no step.
type scorer func(p *pass) (*step, *buffer)

// rowSoftmax is a pass over the destinations that starts each task by
// computing, in scratch, the numerators and denominators of its softmax.
type rowSoftmax struct {
	*pass
	heads int

	score, findPeak, exponentiate, addUp *step
	// scores and powers have a row for each edge, and peaks and totals for each destination.
	scores, powers, peaks, totals *buffer

	// A hub's peak and total take a sweep of their own over its pieces, which
	// leaves them in the row of each piece.
	pieceTasks              []*sched.Task
	piecePeaks, pieceTotals *buffer
}

// newRowSoftmax sizes tasks for edges that touch otherBytes besides their scores.
func (e *env) newRowSoftmax(heads, otherBytes int, score scorer) (*rowSoftmax, error) {
	// The factor makes tasks small enough for the scratch to stay in the first-level cache.
	const scratchWeight = 8
	p := e.newPass(e.graph.By(abi.Dst), max(otherBytes, scratchWeight*heads*e.wide.Size()))
	s := &rowSoftmax{pass: p, heads: heads, powers: p.scratch(e.wide, heads, true)}
	s.peaks, s.totals = p.scratch(e.wide, heads, false), p.scratch(e.wide, heads, false)
	if s.score, s.scores = score(p); s.score != nil {
		s.scores = p.scratch(e.wide, heads, true)
	}
	row := oneRun(heads)
	s.findPeak = p.newStep(e.helper(abi.RowMax, e.wide), row, roles{abi.Value: inOrder(s.scores)})
	s.exponentiate = p.newStep(e.helper(abi.ExpShifted, e.wide), row,
		roles{abi.Value: inOrder(s.scores), abi.PerRow: p.read(s.peaks, abi.Dst)})
	s.addUp = p.newStep(e.helper(abi.RowSum, e.wide), row, roles{abi.Value: inOrder(s.powers)})
	p.prepare = s.prepareTask

	for i := range p.split.Tasks {
		if t := &p.split.Tasks[i]; t.Piece != sched.Whole {
			s.pieceTasks = append(s.pieceTasks, t)
		}
	}
	var err error
	if s.piecePeaks, err = newBuffer(e.wide, p.split.Pieces, heads); err != nil {
		return nil, err
	}
	s.pieceTotals, err = newBuffer(e.wide, p.split.Pieces, heads)
	return s, err
}

// normalize returns the kernel and inputs that turn a prepared task into weights.
func (s *rowSoftmax) normalize() ([]abi.Code, runs, roles) {
	return s.helper(abi.Normalize, s.wide), oneRun(s.heads), roles{abi.Value: inOrder(s.powers), abi.PerRow: s.read(s.totals, abi.Dst)}
}

// yieldWeights makes the weights the pass's result.
func (s *rowSoftmax) yieldWeights() {
	variants, row, given := s.normalize()
	s.compute(variants, row, s.heads, given)
}

func (s *rowSoftmax) prepareTask(w *worker, t *sched.Task) {
	if t.Piece == sched.Whole {
		s.measure(w, t)
		return
	}
	if s.score != nil {
		s.score.into(w, t, s.scores)
	}
	copy(elements[byte](s.peaks, w, t, t.Row), elements[byte](s.piecePeaks, w, t, t.Piece))
	copy(elements[byte](s.totals, w, t, t.Row), elements[byte](s.pieceTotals, w, t, t.Piece))
	s.exponentiate.into(w, t, s.powers)
}

// measure computes the softmax's parts from the task's own edges.
func (s *rowSoftmax) measure(w *worker, t *sched.Task) {
	if s.score != nil {
		s.score.into(w, t, s.scores)
	}
	s.findPeak.into(w, t, s.peaks)
	s.exponentiate.into(w, t, s.powers)
	s.addUp.into(w, t, s.totals)
}

func (s *rowSoftmax) run(ctx context.Context, out *buffer, accumulate bool) error {
	if len(s.pieceTasks) > 0 && s.heads > 0 {
		for _, step := range s.steps {
			step.provide()
		}
		if err := s.team.Run(ctx, (*pieceSweep)(s), len(s.pieceTasks), s.hands); err != nil {
			return err
		}
		for _, hub := range s.split.Hubs {
			if s.wide == dtype.F64 {
				shareTotals[float64](s, hub)
			} else {
				shareTotals[float32](s, hub)
			}
		}
	}
	return s.pass.run(ctx, out, accumulate)
}

// pieceSweep is a rowSoftmax seen as a job with a task for each piece.
type pieceSweep rowSoftmax

// RunTask implements sched.Job.
func (j *pieceSweep) RunTask(worker, task int) {
	s := (*rowSoftmax)(j)
	w, t := s.workers[worker], s.pieceTasks[task]
	s.measure(w, t)
	copy(elements[byte](s.piecePeaks, w, t, t.Piece), elements[byte](s.peaks, w, t, t.Row))
	copy(elements[byte](s.pieceTotals, w, t, t.Piece), elements[byte](s.totals, w, t, t.Row))
}

// shareTotals replaces each piece's own peak and total with the whole hub's.
func shareTotals[T abi.Wide](s *rowSoftmax, hub sched.Hub) {
	of := func(b *buffer, piece int) []T { return elements[T](b, nil, nil, hub.FirstPiece+piece) }
	for head := range s.heads {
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
