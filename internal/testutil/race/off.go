//go:build !race

// Package race tells tests that the race detector is on. It maps memory of its own, and makes loops far slower.
package race

// Enabled is true under the race detector.
const Enabled = false
