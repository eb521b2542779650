//go:build !linux

package memory

// installed is a terabyte where the system is not asked.
func installed() uint64 { return 1 << 40 }

func adviseHugePages([]byte) {}
