package sched

import "slices"

// Balanced is a Split for a sweep whose results do not depend on where its tasks end, as those of a total do.
// Where tasks are few, it gives each worker as many tasks of the same size. Hubs are cut as in any Split.
type Balanced struct {
	// most is the number of workers if enough helpers are awake, and waking the number if none is.
	most, waking int
	// missed counts the runs that have gone without a helper, since the last that had one.
	missed int
}

// Divide is [Split.Divide], and returns the most workers that [Balanced.Workers] will ask for.
// If each row is one edge, a task gets a multiple of rowStep rows where it can.
func (b *Balanced) Divide(s *Split, rows int, offset func(row int) int, load Load, rowStep, threads int) (workers int) {
	// With so many tasks for each worker, the one that is left over matters little.
	const plenty = 8
	edges := offset(rows)
	budget := load.budget()
	b.most = load.workers(rows, edges, awakeWorkerBytes, min(threads, max(rows, edges/load.Piece)))
	b.waking = load.workers(rows, edges, WorkerBytes, b.most)
	// Any two neighbouring tasks exceed the budget, so this is room for the tasks of any graph that is no larger.
	s.Tasks = slices.Grow(s.Tasks[:0], 4*((edges+rows)/budget+b.most))
	s.Hubs = slices.Grow(s.Hubs[:0], edges/load.Piece)
	if each := ceilDiv(edges+rows, budget*b.most); b.most > 1 && each < plenty {
		// A task ends before the row that does not fit, so its budget has room for one more usual row.
		even := ceilDiv(edges+rows, each*b.most) + edges/rows
		if edges == rows {
			even = ceilDiv(ceilDiv(rows, each*b.most), rowStep) * rowStep * 2
		}
		budget = min(even, load.Piece)
	}
	s.fill(rows, offset, budget, load.Piece)
	return b.most
}

// Workers returns the number of workers for a run that starts now. Work that does not repay waking a helper
// goes to the helpers that an earlier job has left awake. Only now and then does such work wake one, in case that
// more of it follows at once.
func (b *Balanced) Workers() int {
	const patience = 16
	if b.most == b.waking {
		return b.most
	}
	workers := min(b.most, max(b.waking, 1+int(awake.Load())))
	b.missed++
	if workers == 1 && b.missed < patience {
		return 1
	}
	b.missed = 0
	return max(workers, 2)
}

func ceilDiv(n, d int) int { return (n + d - 1) / d }
