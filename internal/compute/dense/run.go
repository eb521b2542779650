// Package dense computes on whole arrays: element-wise functions, conversion,
// reduction along an axis and matrix products. Its callers check the shapes.
// Once its pools are warm, it allocates nothing.
package dense

import (
	"context"
	"fmt"
	goruntime "runtime"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/matmul"
	"github.com/edgewise/edgewise/internal/core/packing"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/sys/mapped"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/runtime"
)

const (
	taskBytes = 64 << 10
	// workerBytes is the least work that repays waking another thread.
	workerBytes = 256 << 10
)

// Run holds the settings and the reusable memory of a series of calls. It
// serves one goroutine at a time.
type Run struct {
	ctx     context.Context
	threads int
	cpu     abi.CPU
	team    mapped.Team
	workers []*worker

	mapping   mapping
	reduction reduction
	product   product
	// The first three temporaries are a reduction's or a product's partial results, and the others a softmax's.
	temporaries [6]scratch
	// view is a header for one of the first three temporaries, and views has a header for each of the others.
	view  strided.Array
	views [3]strided.Array
}

// worker is the memory that one goroutine writes.
type worker struct {
	args abi.Args
	ends [1]int32
	line line
	// staged is a stretch of a line on its way from one dtype to another.
	staged   [stagedElements]uint64
	from, to dtype.Type

	multiplier            matmul.Worker
	transposer            packing.Transposer
	panels, packedA, sums scratch
	// packedBlock says which block of B is in panels, and block describes that block to the multiplier.
	packedBlock blockOfB
	block       matmul.Matrices
}

// scratch is aligned memory that grows on demand.
type scratch []byte

func (s *scratch) reserve(bytes int) unsafe.Pointer {
	if len(*s) <= bytes {
		*s = memory.Bytes(bytes + 1)
	}
	return unsafe.Pointer(&(*s)[0])
}

// Begin sets the context, which may be nil, and the threads, with 0 for all cores.
func (r *Run) Begin(ctx context.Context, threads int) (err error) {
	if threads < 0 {
		return fmt.Errorf("threads is %d, want 0 for all cores, or more", threads)
	}
	r.threads = min(threads, sched.MaxWorkers)
	r.ctx = ctx
	if ctx == nil {
		r.ctx = context.Background()
	}
	r.cpu, err = runtime.CPU()
	return err
}

// End lets go of the context and the arrays, so that a pooled Run keeps none alive.
func (r *Run) End() {
	r.ctx = nil
	r.mapping.bases = [maxOperands]unsafe.Pointer{}
	r.reduction = reduction{}
	r.product = product{}
	for _, w := range r.workers {
		w.args.In, w.args.Out = [abi.MaxInputs]abi.Operand{}, [2]abi.Operand{}
		w.line = line{}
		w.multiplier.Release()
		w.packedBlock = blockOfB{}
	}
}

// provideWorkers returns how many workers suit so many bytes of work, and makes sure that they exist.
func (r *Run) provideWorkers(bytes float64) int {
	n := 1
	if bytes >= 2*workerBytes {
		n = r.threads
		if n == 0 {
			n = min(goruntime.GOMAXPROCS(0), sched.MaxWorkers)
		}
		n = int(min(float64(n), bytes/workerBytes))
	}
	for len(r.workers) < n {
		r.workers = append(r.workers, new(worker))
	}
	return n
}

func ceilDiv(n, d int) int { return (n + d - 1) / d }
