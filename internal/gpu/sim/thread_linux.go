package sim

import "syscall"

// threadID identifies the OS thread, to which a current context belongs.
func threadID() int {
	return syscall.Gettid()
}
