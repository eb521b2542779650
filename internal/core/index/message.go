package index

import (
	"errors"
	"strconv"
	"strings"
)

// Errorf puts the numbers in place of each %d. It stands in for package fmt,
// which would add half a megabyte to a program that has only vendored kernels.
func Errorf[I Int](format string, numbers ...I) error {
	for _, n := range numbers {
		format = strings.Replace(format, "%d", strconv.FormatInt(int64(n), 10), 1)
	}
	return errors.New(format)
}
