//go:build cuda

package main

import (
	"github.com/edgewise/edgewise/internal/app/ondevice"
	"github.com/edgewise/edgewise/internal/app/workload"
)

func openGPU() (workload.Device, error) { return ondevice.Open() }
