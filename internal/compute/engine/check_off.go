//go:build !edgewise_check

package engine

// checksPrograms is false in users' builds, which therefore do not link the checker.
const checksPrograms = false
