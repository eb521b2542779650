package gpu

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/edgewise/edgewise/cuda"
	"github.com/edgewise/edgewise/internal/gpu/executor"
	"github.com/edgewise/edgewise/internal/gpu/ptx"
	"github.com/edgewise/edgewise/internal/gpu/sim"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

var (
	onDevice    = flag.Bool("device", false, "run on the first GPU, in place of the simulator")
	sampleShare = flag.Int("sample", 0, "run one in so many cases of the long lists (default: all, on a GPU)")
	graphFolder = flag.String("write-graphs", "", "write the edges of the benchmark graphs to this folder, and exit")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if *graphFolder == "" {
		m.Run()
	} else if err := writeGraphs(*graphFolder); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// isSampled reports whether to run a case of a long list. The simulator takes one in the given number, by default.
func isSampled(number, share int) bool {
	switch {
	case *sampleShare > 0:
		share = *sampleShare
	case *onDevice:
		share = 1
	}
	return number%share == 0
}

// open returns a device that closes with the test.
func open(t testing.TB) *cuda.Device { return openWith(t, ptx.Tuning{}) }

func openWith(t testing.TB, tuning ptx.Tuning) *cuda.Device {
	var d *cuda.Device
	if *onDevice {
		d = expect.Must(cuda.Open(0))
	} else {
		d = (*cuda.Device)(executor.NewHandle(expect.Must(executor.Open(sim.New(), 0))))
	}
	internals(d).Tuning = tuning
	t.Cleanup(func() { expect.NoError(t, d.Close()) })
	return d
}

func internals(d *cuda.Device) *executor.Device { return (*executor.Handle)(d).Device() }

// inRepository returns the path of a fixture, from any folder of the repository.
func inRepository(path string) string {
	root := expect.Must(os.Getwd())
	for root != filepath.Dir(root) {
		if _, err := os.Stat(filepath.Join(root, "go.mod")); !errors.Is(err, os.ErrNotExist) {
			break
		}
		root = filepath.Dir(root)
	}
	return filepath.Join(root, filepath.FromSlash(path))
}
