// Package engine is the library's front end to package exec. It checks arrays,
// works out how they broadcast, and describes the operation as a program.
package engine

import (
	"cmp"
	"fmt"
	goruntime "runtime"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/mapped"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/runtime"
)

// newHost fails if this CPU, or this build, has no code for the operation.
func newHost(
	g *topology.Graph, opts Options, helpers *abi.Helpers, stages *exec.Stages, data ...dtype.Type,
) (exec.Host, error) {
	if opts.Threads < 0 {
		return exec.Host{}, fmt.Errorf("threads is %d, want 0 for all cores, or more", opts.Threads)
	}
	index := dtype.I32
	if g.Wide() {
		index = dtype.I64
	}
	cpu, err := runtime.CPU()
	cpu.Caches = cmp.Or(opts.Caches, cpu.Caches)
	for _, t := range data {
		err = cmp.Or(err, runtime.CheckTypes(t, index))
	}
	host := exec.Host{
		CPU: cpu, Helpers: helpers, Stages: stages, Allocate: allocate,
		ByMapping: exec.ByMapping, Autotune: exec.Autotune, FollowSchedule: exec.FollowSchedule,
		Team: new(mapped.Team), Threads: cmp.Or(opts.Threads, goruntime.GOMAXPROCS(0)),
		Tunes: !opts.Once && cpu.ISA != abi.Generic || opts.Caches != abi.Caches{},
	}
	if checksPrograms {
		host.Verify = (*program.Program).Check
	}
	return host, err
}

func allocate(count, size int) ([]byte, error) {
	if err := memory.Check(count, size); err != nil {
		return nil, fmt.Errorf("a temporary of %w", err)
	}
	return memory.Bytes(count * size), nil
}

// CheckHalves fails if this build leaves out the kernels that gather bfloat16.
func CheckHalves() error { return runtime.CheckTypes(dtype.BF16, dtype.I32) }
