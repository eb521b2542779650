package mapped

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/sys/fault"
)

// Reading a mapping beyond its file's end is a SIGBUS. This file turns that into an error.

// files holds each mapping's path, by its addresses.
var (
	files    sync.Map
	anyFiles atomic.Bool
)

type addresses struct{ start, length uintptr }

func register(path string, memory []byte) {
	files.Store(addresses{uintptr(unsafe.Pointer(unsafe.SliceData(memory))), uintptr(len(memory))}, path)
	anyFiles.Store(true)
}

// A Trap is a goroutine's state before [Arm].
type Trap struct{ wasArmed bool }

// Arm makes a fault of the calling goroutine a panic, until Catch:
//
//	defer mapped.Arm().Catch(&err)
func Arm() Trap { return Trap{debug.SetPanicOnFault(true)} }

// Catch sets the error if the goroutine is panicking over a mapped file. Any other panic goes on.
func (t Trap) Catch(err *error) {
	debug.SetPanicOnFault(t.wasArmed)
	if !anyFiles.Load() {
		return
	}
	cause := recover()
	if cause == nil {
		return
	}
	if at, isFault := cause.(interface{ Addr() uintptr }); isFault {
		for key, path := range files.Range {
			if mapping := key.(addresses); at.Addr()-mapping.start < mapping.length {
				*err = fault.Foreign(fmt.Errorf("%s was cut short, or became unreadable, while it was in use", path))
				return
			}
		}
	}
	panic(cause)
}

// Team is a sched.Team whose tasks may read mapped files.
type Team struct {
	sched.Team
	job     sched.Job
	failure atomic.Pointer[error]
}

// Run also fails if a task meets the end of a file that has shrunk.
func (t *Team) Run(ctx context.Context, job sched.Job, tasks, workers int) error {
	if !anyFiles.Load() {
		return t.Team.Run(ctx, job, tasks, workers)
	}
	t.job = job
	err := t.Team.Run(ctx, (*trappedJob)(t), tasks, workers)
	t.job = nil
	if failure := t.failure.Swap(nil); failure != nil {
		return *failure
	}
	return err
}

type trappedJob Team

func (j *trappedJob) RunTask(worker, task int) {
	if j.failure.Load() != nil {
		return
	}
	if err := j.try(worker, task); err != nil {
		j.failure.Store(new(err))
	}
}

func (j *trappedJob) try(worker, task int) (err error) {
	defer Arm().Catch(&err)
	j.job.RunTask(worker, task)
	return nil
}
