// Package mapped gives arrays memory that is backed by a file, so that they can
// be larger than RAM. Views of an array cannot be tracked, so a mapping lasts
// until the process ends. Systems without mmap return errors.ErrUnsupported.
package mapped

import (
	"cmp"
	"os"
)

// Scratch returns zeroed, writable memory in a nameless file in the folder.
func Scratch(folder string, bytes int) ([]byte, error) {
	file, err := os.CreateTemp(folder, ".edgewise-*.tmp")
	if err != nil {
		return nil, err
	}
	memory, err := scratch(file, bytes)
	return memory, cmp.Or(err, file.Close(), os.Remove(file.Name()))
}
