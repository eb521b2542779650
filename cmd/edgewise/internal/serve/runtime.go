package serve

import (
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/edgewise/edgewise/internal/sys/memory"
)

// TuneRuntime fits Go's runtime to a process that is one server, until the returned function is called.
func TuneRuntime(l Limits) (restore func()) {
	before := runtime.GOMAXPROCS(0)
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(l.Cores + spareThreads)
	}
	stop := limitGarbage(l.Memory)
	return func() {
		stop()
		runtime.GOMAXPROCS(before)
	}
}

// spareThreads are added to GOMAXPROCS, so that requests do not queue while a core is idle.
// A commit that waits for the disk still counts against GOMAXPROCS for a while.
// Go also polls the network promptly only on a thread that has nothing else to run.
const spareThreads = 2

// limitGarbage makes the collector keep the whole process within a limit, until the returned function is called.
func limitGarbage(limit int64) (stop func()) {
	// The program's code, and pages of files, are no part of what the collector counts.
	const uncounted, least = 32 << 20, 64 << 20
	before := debug.SetMemoryLimit(-1)
	adjust := func() { debug.SetMemoryLimit(min(max(limit-memory.OffHeap()-uncounted, least), before)) }
	adjust()

	stopping := make(chan struct{})
	go func() {
		ticker := time.NewTicker(100 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				adjust()
			case <-stopping:
				debug.SetMemoryLimit(before)
				return
			}
		}
	}()
	return func() { close(stopping) }
}
