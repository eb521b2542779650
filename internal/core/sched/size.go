package sched

// The sizes of work, in bytes touched. None depends on the number of threads.
const (
	// TaskBytes lets the tiles of a task find its rows still in the second-level cache.
	TaskBytes = 256 << 10
	// PieceBytes keeps a call of assembly, which nothing can interrupt, near 100 µs.
	PieceBytes = 2 << 20
	// WorkerBytes is the least work that repays waking another thread.
	WorkerBytes = 512 << 10

	shortestPiece, longestPiece = 32, 4096
)

// PieceFor returns the number of edges at which hubs are cut, given the bytes that each edge touches.
func PieceFor(edgeBytes int) int {
	return min(max(PieceBytes/max(edgeBytes, 1), shortestPiece), longestPiece)
}

// Divide sizes tasks for the bytes that each edge touches, and says how many of the threads they can keep busy.
// It uses the memory of the tasks before.
func (s *Split) Divide(rows int, offset func(row int) int, edgeBytes, piece, threads int) (workers int) {
	const line = 64
	edgeBytes = max(edgeBytes, line)
	s.fill(rows, offset, min(max(TaskBytes/edgeBytes, 1), piece), piece)
	work := float64(offset(rows)+rows) * float64(edgeBytes)
	return max(int(min(work/WorkerBytes, float64(min(threads, len(s.Tasks))))), 1)
}
