//go:build unix

// Package guard gives tests memory that lies against inaccessible pages, so
// that a stray read or write in assembly faults.
package guard

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// Arena returns at least n bytes with an inaccessible page on either side.
// They last until the test ends.
func Arena(tb testing.TB, n int) []byte {
	tb.Helper()
	page := os.Getpagesize()
	mapping, err := unix.Mmap(-1, 0, (n/page+3)*page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := unix.Munmap(mapping); err != nil {
			tb.Error(err)
		}
	})
	arena := mapping[page : len(mapping)-page]
	if err := unix.Mprotect(arena, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		tb.Fatal(err)
	}
	return arena
}

// IsLazy is true if an arena takes up memory only where it is touched.
const IsLazy = true
