package tests

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/edgewise/edgewise"

// dependencies returns all that a package of ours imports, directly or not, beyond the standard library.
func dependencies(t *testing.T, folder string) []string {
	roots, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedModule}, module+folder)
	if err != nil || packages.PrintErrors(roots) > 0 {
		t.Fatalf("loading %s: %v", folder, err)
	}
	var paths []string
	packages.Visit(roots, nil, func(p *packages.Package) {
		if p.Module != nil && p != roots[0] {
			paths = append(paths, p.PkgPath)
		}
	})
	return paths
}

func TestComputePackagesHaveNoDependencies(t *testing.T) {
	for _, folder := range []string{"", "/autodiff", "/graph", "/ndarray", "/shape"} {
		for _, path := range dependencies(t, folder) {
			if !strings.HasPrefix(path, module) && path != "golang.org/x/sys/cpu" {
				t.Errorf("edgewise%s depends on %s", folder, path)
			}
		}
	}
}

func TestGeneratorDoesNotNeedItsOutput(t *testing.T) {
	paths := dependencies(t, "/gen")
	if !slices.Contains(paths, module+"/templates") || slices.Contains(paths, module+"/generated") {
		t.Errorf("gen depends on %v, want templates and not generated", paths)
	}
}

func TestLeavesAndReferenceImportNothingOfOurs(t *testing.T) {
	for _, folder := range []string{"/internal/sched", "/internal/index", "/tests/reference"} {
		if paths := dependencies(t, folder); len(paths) > 0 {
			t.Errorf("edgewise%s depends on %v", folder, paths)
		}
	}
}
