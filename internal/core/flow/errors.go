package flow

import (
	"strconv"
	"strings"
)

// What a kernel's runner reaches does without package fmt, which would add half a megabyte to a user's binary.

// stepError is an error with the module of its step.
type stepError struct {
	where string
	err   error
}

func (e stepError) Error() string { return e.where + ": " + e.err.Error() }
func (e stepError) Unwrap() error { return e.err }

// formatShape writes an asterisk for each negative length.
func formatShape(dims []int) string {
	words := make([]string, len(dims))
	for axis, n := range dims {
		words[axis] = "*"
		if n >= 0 {
			words[axis] = strconv.Itoa(n)
		}
	}
	return "[" + strings.Join(words, " ") + "]"
}
