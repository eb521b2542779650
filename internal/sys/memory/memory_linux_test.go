package memory

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/testutil/race"
)

func TestCgroupLimits(t *testing.T) {
	const ram, swap, root = 1000, 100, "/sys/fs/cgroup/"
	for want, files := range map[int64]map[string]string{
		1100: {"/proc/self/cgroup": "0::/a\n", root + "a/memory.max": "max\n", root + "b/memory.max": "1\n"},
		600:  {"/proc/self/cgroup": "0::/a/b\n", root + "a/b/memory.max": "700\n", root + "a/memory.max": "500\n"},
		300:  {"/proc/self/cgroup": "0::/\n", root + "memory.max": "300\n", root + "memory.swap.max": "0\n"},
		// A container under version 1 is told the host's path, and has its own group at the top.
		250: {
			"/proc/self/cgroup":                         "5:cpu:/x\n4:memory:/docker/f00\n",
			root + "memory/memory.limit_in_bytes":       "200\n",
			root + "memory/memory.memsw.limit_in_bytes": "250\n",
			root + "cpu/x/memory.limit_in_bytes":        "1\n",
		},
	} {
		if got := cgroupLimit(func(file string) string { return files[file] }, ram, swap); got != want {
			t.Errorf("%v gives the limit %d, want %d", files, got, want)
		}
	}
}

// inOwnProcess runs the test again with a variable set, and reports whether this is that run.
func inOwnProcess(t *testing.T, variable string) bool {
	if os.Getenv("IN_OWN_PROCESS") != "" {
		return true
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "IN_OWN_PROCESS=1", variable)
	out, err := child.CombinedOutput()
	if errors.Is(err, syscall.ENOEXEC) {
		t.Skip("the test runs in an emulator")
	}
	if err != nil {
		t.Errorf("%v\n%.2000s", err, out)
	}
	return false
}

func TestArraysFillAnRlimitWithoutACrash(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector maps memory of its own")
	}
	if !inOwnProcess(t, "GOGC=100") {
		return
	}
	const room, each = 1 << 30, 50 << 20
	most := uint64(mappedBytes(0) + room)
	if err := syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: most, Max: most}); err != nil {
		t.Skip(err)
	}
	var kept [][]byte
	for {
		array, err := Make[byte](each)
		if errors.Is(err, fault.ErrTooLarge) {
			break
		}
		kept = append(kept, array)
	}
	if got := len(kept) * each; got < room/2 || got > room {
		t.Errorf("%d bytes were allowed, want most of %d", got, room)
	}
	clear(kept)
	if err := Check(each, 1); err != nil {
		t.Errorf("garbage is not counted as room: %v", err)
	}
}

func TestDisablethpKeepsArraysOutOfHugePages(t *testing.T) {
	if !inOwnProcess(t, "GODEBUG=disablethp=1") {
		return
	}
	Bytes(32 << 20)
	if strings.Contains(readSetting("/proc/self/smaps"), " hg ") {
		t.Error("a mapping is marked for huge pages")
	}
}
