package memory

import (
	"fmt"
	"math"
	"math/bits"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/edgewise/edgewise/internal/sys/fault"
)

// addressable is below what any Go runtime allows in one allocation.
const addressable = min(math.MaxInt, 1<<46) - Alignment

// resident is the most that the process can keep in memory and swap.
var resident = sync.OnceValue(func() int64 { return min(residentLimit(), addressable) })

// credit is what may be allocated before the room is measured again, which stops the world.
var credit atomic.Int64

// Check returns an error unless there is room now for count more elements of the given size.
func Check(count, size int) error {
	overflow, bytes := bits.Mul64(uint64(count), uint64(size))
	if count < 0 || overflow != 0 || bytes > uint64(resident()) || !fits(int64(bytes)) {
		return fmt.Errorf("%d elements of %d bytes: %w", count, size, fault.ErrTooLarge)
	}
	return nil
}

func fits(bytes int64) bool {
	if credit.Add(-bytes) >= 0 {
		return true
	}
	free := room()
	if bytes > free {
		debug.FreeOSMemory()
		free = room()
	}
	// Most of what is left stays for the allocations that nothing checks.
	credit.Store(max(free-bytes, 0) / 8)
	return bytes <= free
}

// firstArena is heap that a running program has already mapped, however tight its rlimit.
const firstArena = 32 << 20

// room returns the largest allocation that would succeed.
func room() int64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	// The heap never unmaps. Its idle part is in pieces, so an array can count on only some of it.
	mappable := max(unmapped(), int64(stats.HeapIdle/4), firstArena-int64(stats.HeapSys))
	return min(resident()-int64(stats.Sys-stats.HeapIdle)-OffHeap(), mappable)
}

// Budget returns the bytes that the process may use: the least that the machine, its cgroup, its rlimits
// and GOMEMLIMIT allow.
func Budget() int64 {
	return min(resident(), max(firstUnmapped(), firstArena), debug.SetMemoryLimit(-1))
}

var firstUnmapped = sync.OnceValue(unmapped)

// Grow returns the list with room for n more items. It doubles, since append's
// small steps would copy a long list five times over.
func Grow[T any](list []T, n int) ([]T, error) {
	if n <= cap(list)-len(list) {
		return list, nil
	}
	grown, err := Make[T](len(list) + max(len(list), n))
	if err != nil {
		return list, err
	}
	return grown[:copy(grown, list)], nil
}

// Make is make with an error in place of a crash.
func Make[T any](n int) ([]T, error) {
	var element T
	if err := Check(n, int(unsafe.Sizeof(element))); err != nil {
		return nil, err
	}
	list := make([]T, n)
	adviseHugePages(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(list))), n*int(unsafe.Sizeof(element))))
	return list, nil
}
