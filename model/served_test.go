package model_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/tests/conformance"
)

// servedModels lists the models of the zoo that the tests of requests take.
var servedModels = []string{"molecule", "equivariant", "gcn", "sage", "gat", "gin", "shop"}

// servedPaths returns their files. A name may go on with an underscore and a width.
func servedPaths(t testing.TB) []string {
	return slices.DeleteFunc(conformance.Exported(t, "testdata/torch2.13"), func(path string) bool {
		return !slices.Contains(servedModels, strings.TrimRight(nameOf(path), "_0123456789"))
	})
}

func nameOf(path string) string { return strings.TrimSuffix(filepath.Base(path), ".pt2") }

func eachOfZoo(t *testing.T, test func(t *testing.T, m *model.Model, path string)) {
	for _, path := range servedPaths(t) {
		t.Run(nameOf(path), func(t *testing.T) { test(t, expect.Must(model.Load(path)), path) })
	}
}
