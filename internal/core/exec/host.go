package exec

import (
	"context"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// Host is what the library, or a generated package, provides.
// A binary links only the optional code that its hosts list.
type Host struct {
	CPU     abi.CPU
	Helpers *abi.Helpers
	// Stages holds the code of the ops beyond Map and Fold.
	Stages *Stages
	// ByMapping is nil, or [ByMapping] for a host whose built-in operations may have mappings.
	ByMapping func(*Plan, *program.Value) topology.Grouping
	// Autotune is nil or [Autotune]. FollowSchedule is nil or [FollowSchedule], and needs Autotune.
	Autotune       func(*pass) runner
	FollowSchedule func(*sweep)
	// EdgeBytes is nil, or [BytesOfAllRows] for a host whose stages need not be plain.
	EdgeBytes func(program.Sweep) int
	// Adopt is nil, or [Workspace.Adopt] for a plan that will follow other graphs through [Plan.Rebind].
	Adopt func(*sweep)
	// Verify, if set, sees each program before the plan compiles it.
	Verify func(*program.Program) error
	// Allocate returns count*size zero bytes that start on a cache line.
	Allocate func(count, size int) ([]byte, error)
	// Spare, if set, holds the two large temporaries of slabs for plans that never run at the same time.
	Spare   *[2][]byte
	Team    Team
	Threads int
	// Tunes lets a pass take large temporaries to fit the caches. That pays for vector code that will run again.
	Tunes bool
}

// Stages holds, for an op, the function that makes a new pass run a stage with that op.
type Stages [program.NumOps]func(*pass) error

// AllStages is for a host that may meet any op.
var AllStages = Stages{
	program.Scatter:     Scatter,
	program.Softmax:     Softmax,
	program.Dropout:     Dropout,
	program.Winners:     Winners,
	program.Flat:        Flat,
	program.Accumulate:  Accumulate,
	program.Send:        Send,
	program.Total:       Total,
	program.Product:     Product,
	program.BackProduct: Product,
	program.Outer:       Product,
}

// Team is a sched.Team, or a wrapper of one.
type Team interface {
	Run(ctx context.Context, job sched.Job, tasks, workers int) error
}
