package memory

import (
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// cgroupLimit returns how much of the machine's memory and swap the process may use, under either version of cgroups.
func cgroupLimit(read func(file string) string, ram, swap int64) int64 {
	both := int64(math.MaxInt64)
	limits := map[string]*int64{
		"memory.max": &ram, "memory.swap.max": &swap,
		"memory.limit_in_bytes": &ram, "memory.memsw.limit_in_bytes": &both,
	}
	for _, folder := range cgroupFolders(read("/proc/self/cgroup")) {
		for file, limit := range limits {
			// A file without a limit is missing, or says "max".
			if bytes, err := strconv.ParseInt(strings.TrimSpace(read(path.Join(folder, file))), 10, 64); err == nil {
				*limit = min(*limit, bytes)
			}
		}
	}
	return min(ram+swap, both)
}

// cgroupFolders lists the process's groups and all above them. A container sees its own group at the top.
func cgroupFolders(memberships string) (folders []string) {
	for line := range strings.Lines(memberships) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		if controllers != "" && !slices.Contains(strings.Split(controllers, ","), "memory") {
			continue
		}
		top := path.Join("/sys/fs/cgroup", controllers)
		for group = path.Clean("/" + group); group != "/"; group = path.Dir(group) {
			folders = append(folders, top+group)
		}
		folders = append(folders, top)
	}
	return folders
}
