package flow

import (
	"errors"
	"strconv"
	"strings"
)

// What a kernel's runner reaches does without package fmt, which would add half a megabyte to a user's binary.

// ErrSizes is a breach of what the compiler took for granted, which a damaged model or its inputs can cause.
var ErrSizes = errors.New("the sizes of its operands do not agree")

// ErrTooManyRows is for an index that does not fit 32 bits.
var ErrTooManyRows = errors.New("a model takes fewer than 2^31 nodes and edges")

// InModule returns an error that names the module of the step that failed, if the step has one.
func InModule(where string, err error) error {
	if where == "" {
		return err
	}
	return stepError{where, err}
}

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
