//go:build !unix

package mapped

import (
	"errors"
	"os"
)

// Read maps the first bytes of a file. Writing to them is a fault.
func Read(*os.File, int) ([]byte, error) { return nil, errors.ErrUnsupported }

func scratch(*os.File, int) ([]byte, error) { return nil, errors.ErrUnsupported }
