package main

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/internal/workload"
)

// deviceFlag is the choice between the CPU and a GPU.
type deviceFlag struct{ name string }

func (f *deviceFlag) addFlag(cmd *cobra.Command) {
	const usage = "where to compute (default: cpu); cuda needs a build with -tags cuda"
	addChoice(cmd, &f.name, "device", usage, "cpu", "cuda")
}

// open comes before the inputs are read, so that a missing GPU is reported at once.
func (f deviceFlag) open(c *console, threads int, reorder *reordering) (workload.Device, error) {
	if f.name != "cuda" {
		return workload.CPU{Threads: threads}, nil
	}
	if *reorder {
		c.note("--reorder", "a GPU visits the nodes in their own order")
		*reorder = false
	}
	return openGPU()
}

// closeDevice must be deferred. It keeps the command's own error.
func closeDevice(device io.Closer, err *error) { *err = cmp.Or(*err, device.Close()) }
