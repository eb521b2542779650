// Package expect has the checks that the tests of several packages share.
package expect

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/ndarray"
)

// Must returns the value, and panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// NoError ends the test on an error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Error wants an error that has each of the texts in it.
func Error(t testing.TB, err error, texts ...string) {
	t.Helper()
	isMissing := func(text string) bool { return !strings.Contains(err.Error(), text) }
	if err == nil || slices.ContainsFunc(texts, isMissing) {
		t.Errorf("got error %v, want one with %q", err, texts)
	}
}

// Floats returns a copy of an array's elements.
func Floats(a *ndarray.Array) []float64 {
	return Must(ndarray.Data[float64](Must(a.Convert(ndarray.F64))))
}

// Close wants arrays of one shape whose elements differ by at most the tolerance.
func Close(t testing.TB, what string, got, want *ndarray.Array, tolerance float64) {
	t.Helper()
	if got == nil || !slices.Equal(got.Shape(), want.Shape()) {
		t.Errorf("%s is %v, want shape %v", what, got, want.Shape())
		return
	}
	wanted := Floats(want)
	for i, x := range Floats(got) {
		if near := math.Abs(x-wanted[i]) <= tolerance; !near {
			t.Errorf("%s: element %d is %v, want %v", what, i, x, wanted[i])
			return
		}
	}
}

// Shared returns the path of public data, which is not part of the repository, or skips the test.
func Shared(t testing.TB, name string) string {
	folder := os.Getenv("EDGEWISE_SHARED")
	if folder == "" {
		t.Skip("EDGEWISE_SHARED is not set")
	}
	return filepath.Join(folder, filepath.FromSlash(name))
}
