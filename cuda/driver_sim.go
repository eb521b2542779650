//go:build cudasim

package cuda

import (
	"github.com/edgewise/edgewise/internal/gpu/driver"
	"github.com/edgewise/edgewise/internal/gpu/sim"
)

func loadDriver() (*driver.Library, error) { return sim.New(), nil }
