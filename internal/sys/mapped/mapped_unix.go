//go:build unix

package mapped

import (
	"os"
	"syscall"
)

// Read maps the first bytes of a file. Writing to them is a fault.
func Read(file *os.File, bytes int) ([]byte, error) {
	memory, err := syscall.Mmap(int(file.Fd()), 0, bytes, syscall.PROT_READ, syscall.MAP_SHARED)
	if err == nil {
		register(file.Name(), memory)
	}
	return memory, err
}

// scratch writes the zeros out, since a full disk under a sparse mapping would be a fault, not an error.
func scratch(file *os.File, bytes int) ([]byte, error) {
	zeros := make([]byte, 1<<20)
	for left := bytes; left > 0; left -= len(zeros) {
		if _, err := file.Write(zeros[:min(left, len(zeros))]); err != nil {
			return nil, err
		}
	}
	return syscall.Mmap(int(file.Fd()), 0, bytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
}
