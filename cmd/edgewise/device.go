package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/internal/app/workload"
)

// deviceFlag is the choice between the CPU and a GPU.
type deviceFlag struct{ name string }

func (f *deviceFlag) addFlag(cmd *cobra.Command) {
	addChoice(cmd, &f.name, "device", "where to compute (default: cpu); cuda needs a build with -tags cuda", "cpu", "cuda")
}

// open comes before the inputs are read, so that a missing GPU is reported at once.
func (f deviceFlag) open(cmd *cobra.Command, threads int) (workload.Device, error) {
	if f.name != "cuda" {
		return workload.CPU{Threads: threads}, nil
	}
	for _, flag := range []string{"threads", "reorder"} {
		if cmd.Flags().Changed(flag) {
			return nil, fmt.Errorf("--%s is for the CPU, and does not go with --device cuda", flag)
		}
	}
	return openGPU()
}

// closeDevice must be deferred. It keeps the command's own error.
func closeDevice(device io.Closer, err *error) { *err = cmp.Or(*err, device.Close()) }
