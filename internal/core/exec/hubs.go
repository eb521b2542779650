package exec

import (
	"context"
	"math"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/tiling"
)

func (p *pass) allocatePartials() (err error) {
	if p.saved[1] != nil {
		if p.partials[1], err = p.newBuffer(p.saved[1].dtype, p.mostPieces, p.width); err != nil {
			return err
		}
	}
	p.partials[0], err = p.newBuffer(p.wide, p.mostPieces, p.width)
	return err
}

// checkRanks makes sure that the winners' type can count the edges of each hub.
func (p *pass) checkRanks() error {
	for _, hub := range p.split.Hubs {
		degree := p.rows.Degree(hub.Row)
		if p.saved[1] != nil && p.saved[1].dtype == dtype.I32 && int64(degree) > math.MaxInt32 {
			return index.Errorf("row %d has %d edges, but winners count to %d unless the dtype is f64",
				hub.Row, degree, math.MaxInt32)
		}
	}
	return nil
}

// joinColumns is the width of one task of joining, so that even a single hub is shared and can be cancelled.
const joinColumns = 64

// joinHubs combines each hub's pieces into the first, in order, and stores the hub's row.
func (p *pass) joinHubs(ctx context.Context) error {
	workers := min(p.numWorkers, 1+p.split.Pieces*p.partials[0].rowBytes()/sched.WorkerBytes)
	if err := p.host.Team.Run(ctx, (*hubJoin)(p), len(p.split.Hubs)*p.joinsPerHub(), workers); err != nil {
		return err
	}
	return p.host.Team.Run(ctx, (*hubStore)(p), len(p.split.Hubs), workers)
}

func (p *pass) joinsPerHub() int { return ceilDiv(p.width, joinColumns) }

// hubJoin and hubStore are a pass seen as those two jobs.
type (
	hubJoin  pass
	hubStore pass
)

// RunTask implements sched.Job.
func (j *hubJoin) RunTask(_, task int) {
	p := (*pass)(j)
	hub := p.split.Hubs[task/p.joinsPerHub()]
	first := task % p.joinsPerHub() * joinColumns
	if p.wide == dtype.F64 {
		joinPieces[float64, int64](p, hub, first)
	} else {
		joinPieces[float32, int32](p, hub, first)
	}
}

// RunTask implements sched.Job.
func (j *hubStore) RunTask(worker, task int) {
	p := (*pass)(j)
	w, hub := p.workers[worker], p.split.Hubs[task]
	w.task = sched.Task{Row: hub.Row, Rows: 1, Piece: sched.Whole}
	for i, home := range [...]*Buffer{p.staging, p.saved[1]} {
		if home != nil {
			copy(elements[byte](home, w, &w.task, hub.Row), elements[byte](p.partials[i], w, &w.task, hub.FirstPiece))
		}
	}
	p.flush(w, &w.task)
}

// partial returns one task's columns of a state of a hub's piece.
func partial[T abi.Lane](p *pass, state int, hub sched.Hub, piece, first int) []T {
	return elements[T](p.partials[state], nil, nil, hub.FirstPiece+piece)[first:min(first+joinColumns, p.width)]
}

func joinPieces[T abi.Wide, Rank abi.Index](p *pass, hub sched.Hub, first int) {
	total := partial[T](p, 0, hub, 0, first)
	for i := 1; i < hub.Pieces; i++ {
		part := partial[T](p, 0, hub, i, first)
		switch fold := p.main.code.Fold; fold {
		case abi.FoldArgMax, abi.FoldArgMin:
			winners, partWinners := partial[Rank](p, 1, hub, 0, first), partial[Rank](p, 1, hub, i, first)
			joinWinners(total, part, winners, partWinners, Rank(i*p.piece), fold)
		case abi.FoldProdOthers:
			joinProducts(total, part, partial[T](p, 1, hub, 0, first), partial[T](p, 1, hub, i, first))
		default:
			tiling.Join(total, part, fold)
		}
	}
	if p.mode&abi.Average != 0 {
		for c := range total {
			total[c] /= T(p.rows.Degree(hub.Row))
		}
	}
}

// joinWinners keeps the earlier piece's winner on a tie, and the first NaN.
func joinWinners[T abi.Wide, R abi.Index](total, part []T, winners, partWinners []R, firstRank R, fold abi.Fold) {
	greatest := fold == abi.FoldArgMax
	for c, x := range part {
		noBetter := greatest && x <= total[c] || !greatest && x >= total[c]
		if !noBetter && !math.IsNaN(float64(total[c])) {
			total[c], winners[c] = x, firstRank+partWinners[c]
		}
	}
}

func joinProducts[T abi.Wide](total, part, others, partOthers []T) {
	for c, x := range part {
		others[c] = abi.Select(total[c] == 0, others[c]*x, total[c]*partOthers[c])
		total[c] *= x
	}
}
