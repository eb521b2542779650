//go:build linux || darwin

package atomicfile

import (
	"math"
	"os"
	"syscall"
)

// freeBytes returns how far a file can grow, on its disk and under the process's limit.
func freeBytes(file *os.File) int64 {
	free := uint64(math.MaxInt64)
	var disk syscall.Statfs_t
	// Some network file systems report no blocks at all.
	if syscall.Fstatfs(int(file.Fd()), &disk) == nil && disk.Blocks > 0 {
		blocks := disk.Bavail
		if os.Geteuid() == 0 {
			blocks = disk.Bfree
		}
		free = min(free, blocks*uint64(disk.Bsize))
	}
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit) == nil {
		free = min(free, limit.Cur)
	}
	return int64(free)
}
