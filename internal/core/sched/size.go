package sched

// The sizes of work, in bytes touched. None depends on the number of threads.
const (
	// TaskBytes lets the tiles of a task find its rows still in the second-level cache.
	TaskBytes = 256 << 10
	// PieceBytes keeps a call of assembly, which nothing can interrupt, near 100 µs.
	PieceBytes = 2 << 20
	// WorkerBytes is the least work that repays waking another thread.
	WorkerBytes = 512 << 10
	// multiplyAddsPerByte is about what a product does in the time that a byte takes to come from the cache.
	multiplyAddsPerByte = 2
	// MultiplyAddsPerElement is about what a product does in the time that another stage takes for one element.
	MultiplyAddsPerElement = 8

	// leastEdgeBytes is a cache line.
	leastEdgeBytes = 64

	shortestPiece, longestPiece = 32, 4096
)

// awakeWorkerBytes is the least work that repays handing it to a helper that is awake.
const awakeWorkerBytes = 128 << 10

// PieceFor returns the number of edges at which hubs are cut, given the bytes that each edge touches.
func PieceFor(edgeBytes int) int {
	return min(max(PieceBytes/max(edgeBytes, 1), shortestPiece), longestPiece)
}

// Load is the work on each edge.
type Load struct {
	Bytes, MultiplyAdds int
	// Piece is the number of edges at which hubs are cut.
	Piece int
}

// Divide sizes tasks for a load, and says how many of the threads they can keep busy.
// It uses the memory of the tasks before.
func (s *Split) Divide(rows int, offset func(row int) int, load Load, threads int) (workers int) {
	s.fill(rows, offset, load.budget(), load.Piece)
	return load.workers(rows, offset(rows), WorkerBytes, min(threads, len(s.Tasks)))
}

// budget returns the most edges and rows that a task has together.
func (l *Load) budget() int { return min(max(TaskBytes/l.edgeBytes(), 1), l.Piece) }

func (l *Load) edgeBytes() int { return max(l.Bytes, leastEdgeBytes) }

// workers returns how many workers get at least a share of the work each.
func (l *Load) workers(rows, edges, share, most int) int {
	work := float64(edges+rows)*float64(l.edgeBytes()) + float64(edges)*float64(l.MultiplyAdds)/multiplyAddsPerByte
	return max(int(min(work/float64(share), float64(most))), 1)
}
