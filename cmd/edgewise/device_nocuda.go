//go:build !cuda

package main

import (
	"errors"

	"github.com/edgewise/edgewise/internal/workload"
)

// Opening the driver makes a binary dynamic, so the default build leaves it out.
func openGPU() (workload.Device, error) {
	return nil, errors.New("--device cuda needs a command that was built with -tags cuda")
}
