// Package driver calls NVIDIA's CUDA driver API without cgo.
//
// A [Library] holds the driver's C functions as Go values, so a simulator can take the place of a device. A [Context]
// wraps a Library in Go's types and errors: it moves memory, compiles PTX and launches kernels.
//
// Importing this package makes a Linux binary dynamic, even with CGO_ENABLED=0.
package driver
