//go:build !linux || !(amd64 || arm64)

package driver

import (
	"fmt"
	"runtime"
)

func load(string) (*Library, error) {
	return nil, fmt.Errorf("%w: GPUs are supported on linux/amd64 and linux/arm64, not on %s/%s",
		ErrNoDevice, runtime.GOOS, runtime.GOARCH)
}
