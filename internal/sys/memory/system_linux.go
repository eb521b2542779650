package memory

import (
	"math"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/edgewise/edgewise/internal/core/godebug"
)

// residentLimit is the machine's memory and swap, or what the process's cgroups leave of them.
func residentLimit() int64 {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return math.MaxInt64
	}
	unit := int64(info.Unit)
	return cgroupLimit(readSetting, int64(info.Totalram)*unit, int64(info.Totalswap)*unit)
}

// readSetting returns a file of the kernel's, or nothing if it cannot be read.
func readSetting(file string) string {
	text, _ := os.ReadFile(file)
	return string(text)
}

// unmapped returns the address space that the rlimits leave. Go ends the process if a mapping is refused.
func unmapped() int64 {
	// The heap grows by arenas of 64 MiB, maps one more to align them, and needs some for small objects.
	const spare = 3 * 64 << 20
	left := int64(addressable)
	for resource, field := range map[int]int{syscall.RLIMIT_AS: 0, syscall.RLIMIT_DATA: 5} {
		var limit syscall.Rlimit
		if syscall.Getrlimit(resource, &limit) == nil && limit.Cur < addressable {
			most := int64(limit.Cur)
			left = min(left, most-mappedBytes(field)-min(spare, most/8))
		}
	}
	return left
}

// mappedBytes reads a field of /proc/self/statm, or is 0 without it.
func mappedBytes(field int) int64 {
	fields := strings.Fields(readSetting("/proc/self/statm"))
	if field >= len(fields) {
		return 0
	}
	pages, _ := strconv.ParseInt(fields[field], 10, 64)
	return pages * int64(os.Getpagesize())
}

func adviseHugePages(b []byte) {
	if pages := godebug.HugePages(b); pages != nil {
		_ = syscall.Madvise(pages, syscall.MADV_HUGEPAGE) // It is only advice.
	}
}
