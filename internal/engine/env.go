// Package engine turns an operation on a graph into calls of generated kernels.
//
// A Plan checks arrays and runs an operation. An operation is a few passes. A
// pass groups the edges, splits the groups into tasks, and runs its steps on
// each task. A step calls one kernel once for each tile of columns.
package engine

import (
	"cmp"
	"fmt"
	goruntime "runtime"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/memory"
	"github.com/edgewise/edgewise/internal/sched"
	"github.com/edgewise/edgewise/internal/topology"
	"github.com/edgewise/edgewise/runtime"
)

// env is what all passes of a plan share.
type env struct {
	catalog abi.Catalog
	graph   *topology.Graph
	// data is the operands' type, and wide the one that they are computed in.
	data, wide, index dtype.Type

	// once is true if the plan will run only once, and so cannot repay a large temporary.
	once bool

	threads int
	team    sched.Team
	workers []*worker
}

// worker is the memory that one goroutine writes between kernel calls.
type worker struct {
	number int
	args   abi.Args
	// One of these is Args.Ends for a piece of a hub.
	end32 int32
	end64 int64
	// task is for a job that makes up its own.
	task sched.Task
	// touched keeps loads that only fill the cache from being optimised away.
	touched byte
	_       [memory.Alignment]byte // Keeps workers off each other's cache lines.
}

// touch brings memory into the cache.
func (w *worker) touch(bytes []byte) {
	var sum byte
	for i := 0; i < len(bytes); i += memory.Alignment {
		sum += bytes[i]
	}
	w.touched = sum
}

func newEnv(g *topology.Graph, data dtype.Type, opts Options) (*env, error) {
	threads := opts.Threads
	if threads < 0 {
		return nil, fmt.Errorf("threads is %d, want 0 for all cores, or more", threads)
	}
	if threads == 0 {
		threads = goruntime.GOMAXPROCS(0)
	}
	e := &env{graph: g, data: data, wide: data.Wide(), index: dtype.I32, once: opts.Once, threads: min(threads, sched.MaxWorkers)}
	if g.Wide() {
		e.index = dtype.I64
	}
	var err error
	e.catalog, err = runtime.Catalog()
	e.catalog.Caches = cmp.Or(opts.caches, e.catalog.Caches)
	return e, err
}

// hire makes sure that there are n workers.
func (e *env) hire(n int) {
	for len(e.workers) < n {
		e.workers = append(e.workers, &worker{number: len(e.workers)})
	}
}

// helper returns the variants of a helper for inputs of the given type.
func (e *env) helper(h abi.Helper, data dtype.Type) []abi.Code {
	return e.catalog.Helper(h, data, e.index)
}
