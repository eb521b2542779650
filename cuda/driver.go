//go:build !cudasim

package cuda

import "github.com/edgewise/edgewise/internal/gpu/driver"

func loadDriver() (*driver.Library, error) { return driver.Load() }
