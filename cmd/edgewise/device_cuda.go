//go:build cuda

package main

import (
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/ondevice"
)

func openGPU() (workload.Device, error) { return ondevice.Open() }
