// Package mapped gives arrays memory that is backed by a file, so that they can
// be larger than RAM. Views of an array cannot be tracked, so a mapping lasts
// until the process ends. Systems without mmap return errors.ErrUnsupported.
package mapped

import (
	"cmp"
	"errors"
	"os"
)

// Scratch returns zeroed, writable memory in a nameless file in the folder.
func Scratch(folder string, bytes int) ([]byte, error) {
	file, err := os.CreateTemp(folder, ".edgewise-*.tmp")
	if err != nil {
		return nil, err
	}
	// With its name gone first, not even a killed process leaves it behind. Windows must close it before.
	if err := os.Remove(file.Name()); err != nil {
		return nil, cmp.Or(file.Close(), os.Remove(file.Name()), errors.ErrUnsupported)
	}
	memory, err := scratch(file, bytes)
	return memory, cmp.Or(err, file.Close())
}
