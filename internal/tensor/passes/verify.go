//go:build edgewise_check

package passes

func init() { verifies = true }
