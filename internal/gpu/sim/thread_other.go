//go:build !linux

package sim

// threadID treats all OS threads as one where Go cannot tell them apart. They then share one current context.
func threadID() int {
	return 0
}
