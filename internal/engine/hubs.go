package engine

import (
	"context"
	"math"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/sched"
)

func (p *pass) allocatePartials() (err error) {
	if p.saved[1] != nil {
		if p.partials[1], err = newBuffer(p.saved[1].dtype, p.split.Pieces, p.width); err != nil {
			return err
		}
	}
	p.partials[0], err = newBuffer(p.wide, p.split.Pieces, p.width)
	return err
}

// joinHubs combines each hub's pieces, in order, and delivers its row.
func (p *pass) joinHubs(ctx context.Context) error {
	return p.team.Run(ctx, (*hubJoin)(p), len(p.split.Hubs), min(p.hands, 1+p.split.Pieces*p.width/workerBytes))
}

// hubJoin is a pass seen as a job with a task for each hub.
type hubJoin pass

// RunTask implements sched.Job.
func (j *hubJoin) RunTask(worker, task int) {
	p := (*pass)(j)
	w, hub := p.workers[worker], p.split.Hubs[task]
	t := sched.Task{Row: hub.Row, Rows: 1, Piece: sched.Whole}
	if p.wide == dtype.F64 {
		joinPieces[float64, int64](p, w, &t, hub)
	} else {
		joinPieces[float32, int32](p, w, &t, hub)
	}
	p.deliver(w, &t)
}

func joinPieces[T abi.Wide, Rank abi.Index](p *pass, w *worker, t *sched.Task, hub sched.Hub) {
	total := elements[T](p.stage, w, t, hub.Row)
	copy(total, elements[T](p.partials[0], w, t, hub.FirstPiece))
	if p.saved[1] != nil {
		copy(elements[byte](p.saved[1], w, t, hub.Row), elements[byte](p.partials[1], w, t, hub.FirstPiece))
	}
	for i := 1; i < hub.Pieces; i++ {
		piece := hub.FirstPiece + i
		part := elements[T](p.partials[0], w, t, piece)
		switch fold := p.main.code.Fold; fold {
		case abi.FoldArgMax, abi.FoldArgMin:
			winners, partWinners := elements[Rank](p.saved[1], w, t, hub.Row), elements[Rank](p.partials[1], w, t, piece)
			joinWinners(total, part, winners, partWinners, Rank(i*p.piece), fold == abi.FoldArgMax)
		case abi.FoldProdOthers:
			joinProducts(total, part, elements[T](p.saved[1], w, t, hub.Row), elements[T](p.partials[1], w, t, piece))
		default:
			joinValues(total, part, fold)
		}
	}
	if p.mode&abi.Average != 0 {
		for c := range total {
			total[c] /= T(p.rows.Degree(hub.Row))
		}
	}
}

func joinValues[T abi.Wide](total, part []T, fold abi.Fold) {
	for c, x := range part {
		switch fold {
		case abi.FoldMax:
			total[c] = abi.Greatest(total[c], x)
		case abi.FoldMin:
			total[c] = abi.Least(total[c], x)
		case abi.FoldProd:
			total[c] *= x
		default:
			total[c] += x
		}
	}
}

// joinWinners keeps the earlier piece's winner on a tie, and the first NaN.
func joinWinners[T abi.Wide, Rank abi.Index](total, part []T, winners, partWinners []Rank, firstRank Rank, greatest bool) {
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
