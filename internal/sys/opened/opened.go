// Package opened lets package model see into a formats.File, which exports none of this.
package opened

import (
	"io"

	"github.com/edgewise/edgewise/internal/core/tensorfile"
)

// Tensors takes a *formats.File. It returns no tensors for a format that has none.
var Tensors func(file io.Closer) (name string, tensors *tensorfile.File)
