//go:build !race

// Package race tells tests of memory limits that the race detector, which maps memory of its own, is on.
package race

// Enabled is true under the race detector.
const Enabled = false
