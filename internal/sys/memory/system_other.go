//go:build !linux

package memory

// residentLimit is a terabyte where the system is not asked.
func residentLimit() int64 { return 1 << 40 }

func unmapped() int64 { return addressable }

func adviseHugePages([]byte) {}
