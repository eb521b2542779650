package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/race"
)

// TestMain lets the test binary stand in for the command, for what only a process of its own can show.
func TestMain(m *testing.M) {
	if os.Getenv("BE_THE_COMMAND") == "" {
		os.Exit(m.Run())
	}
	main()
}

var self = expect.Must(os.Executable())

// shell returns a command line in which $0 is edgewise.
func shell(t testing.TB, line string) *exec.Cmd {
	if err := exec.CommandContext(t.Context(), self, "-test.run=^$").Run(); errors.Is(err, syscall.ENOEXEC) {
		t.Skip("the test runs in an emulator")
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-c", line, self)
	cmd.Env = append(os.Environ(), "BE_THE_COMMAND=1")
	return cmd
}

func checkRefusal(t *testing.T, line, want string) {
	t.Helper()
	cmd := shell(t, line)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), want) {
		t.Errorf("%s ends in %v and prints %.300q, want an error with %q", line, cmd.ProcessState, out, want)
	}
}

const sumCommand = `exec "$0" reduce copy_u_sum --graph g.txt --lhs x.npy `

func TestDescriptorsAreAppendedTo(t *testing.T) {
	inFixtures(t)
	for _, redirection := range []string{"/dev/stdout >>log", "/dev/fd/3 3>>log", "/proc/self/fd/2 2>>log"} {
		writeFiles(t, map[string]string{"log": "earlier\n"})
		expect.NoError(t, shell(t, sumCommand+"--nodes 4 --format csv --out "+redirection).Run())
		if got := read("log"); got != "earlier\n1\n110\n0\n0\n" {
			t.Errorf("--out %s leaves %q", redirection, got)
		}
	}
	checkRefusal(t, sumCommand+"--out /dev/stdout >>g.txt", "which holds the graph")
	checkRefusal(t, sumCommand+"--graph /dev/stdin --out g.txt <g.txt", "which holds the graph")
}

func TestTooLittleDiskIsFoundBeforeTheWork(t *testing.T) {
	inFixtures(t)
	checkRefusal(t, "ulimit -f 1; "+sumCommand+"--hops 1000000 --all-hops --out y.npy", "the results need 16000000 bytes of disk")
	checkRefusal(t, `ulimit -f 1; exec "$0" train gcn --epochs 1000000000 --save model`, "bytes of disk")
}

func TestMemoryCapsGiveErrors(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector maps memory of its own")
	}
	inFixtures(t)
	writeFiles(t, map[string]string{"empty.npy": npy([]float32{}, 250_000_000, 0)})
	const limit = `ulimit -v 3000000; exec "$0" `
	for line, want := range map[string]string{
		"reduce copy_e_sum --graph g.txt --lhs w.npy --nodes 2000000000 --out y.npy": "too large",
		"reduce copy_u_sum --graph g.txt --lhs empty.npy --self-loops --out y.npy":   "too large",
		"train gcn --hidden 500000": "too large",
		"info /dev/zero":            "the pipe goes on",
	} {
		checkRefusal(t, limit+line, want)
	}
}

func TestASignalLeavesNoScratchFile(t *testing.T) {
	inFixtures(t)
	const rows = 1 << 22 // As CSV, these take long enough to write.
	writeFiles(t, map[string]string{"long.npy": npy(slices.Repeat([]float32{1.0 / 3}, rows))})
	isWriting := func() bool {
		return slices.ContainsFunc(expect.Must(filepath.Glob(".*.tmp")), func(name string) bool {
			info, err := os.Stat(name)
			return err == nil && info.Size() > 0
		})
	}
	for _, s := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM} {
		if signal.Ignored(s) && s == syscall.SIGHUP {
			continue // The tests run under nohup.
		}
		cmd := shell(t, sumCommand+"--lhs long.npy --self-loops --format csv --out y.npy")
		expect.NoError(t, cmd.Start())
		ended := make(chan error, 1)
		go func() { ended <- cmd.Wait() }()
		for len(ended) == 0 && !isWriting() {
			time.Sleep(time.Millisecond)
		}
		expect.NoError(t, cmd.Process.Signal(s))
		got := fmt.Sprint(<-ended, expect.Must(filepath.Glob(".*.tmp")), read("y.npy") == fixtures["y.npy"])
		if got != "exit status 130 [] true" {
			t.Errorf("%v gives %s", s, got)
		}
	}
}

func TestSIGTERMLeavesACheckpointToResume(t *testing.T) {
	t.Chdir(t.TempDir())
	const job = "train gcn --checkpoint state --batch-size 100 --epochs "
	// Nothing shows when training has begun, and a signal before that has no work to keep.
	for wait := 100 * time.Millisecond; ; wait *= 2 {
		cmd := shell(t, `exec "$0" `+job+"1000000000")
		var said strings.Builder
		cmd.Stderr = &said
		expect.NoError(t, cmd.Start())
		time.Sleep(wait)
		expect.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		_ = cmd.Wait() // The status is checked below.

		var epoch int
		if _, err := fmt.Sscanf(said.String(), "edgewise: interrupted in epoch %d; --resume state goes on", &epoch); err != nil {
			if wait > 5*time.Second {
				t.Fatalf("it prints %q", said.String())
			}
			continue
		}
		succeed(t, fmt.Sprint(job, epoch, " --resume state --save resumed"))
		succeed(t, fmt.Sprint(job, epoch, " --checkpoint other --save unbroken"))
		if cmd.ProcessState.ExitCode() != 130 || read("resumed") != read("unbroken") {
			t.Errorf("it ends in %v, or the weights differ from those of an unbroken run", cmd.ProcessState)
		}
		return
	}
}
