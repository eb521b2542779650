package memory

import (
	"math"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// installed returns the bytes of memory and swap. Linux refuses a larger
// mapping, and Go then ends the process.
var installed = sync.OnceValue(func() uint64 {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return math.MaxUint64
	}
	return (uint64(info.Totalram) + uint64(info.Totalswap)) * uint64(info.Unit) //nolint:unconvert // They are uint32 on 32-bit machines.
})

// adviseHugePages saves TLB misses when rows are gathered from a large array.
func adviseHugePages(b []byte) {
	const worthwhile = 4 << 20
	if len(b) < worthwhile {
		return
	}
	toPage := int(-uintptr(unsafe.Pointer(&b[0])) & uintptr(os.Getpagesize()-1))
	_ = syscall.Madvise(b[toPage:], syscall.MADV_HUGEPAGE) // It is only advice.
}
