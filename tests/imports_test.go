package tests

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/edgewise/edgewise"

// dependencies returns all that a package of ours imports, directly or not, beyond the standard library.
func dependencies(t *testing.T, folder string) []string {
	const mode = packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedModule
	roots, err := packages.Load(&packages.Config{Mode: mode}, module+folder)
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

// layers lists the folders from the bottom up. A package imports only from its own layer and the layers below.
var layers = []string{
	// What is copied into users' packages.
	"internal/core",
	// The IR and its passes, and the operating system.
	"internal/tensor internal/sys",
	// The table of kernels and the broadcast rule, which are public and know no array or graph.
	"generated runtime shape",
	// The front ends, the back ends, and what the library is made of.
	"internal",
	// The library.
	". autodiff cuda formats graph interop model ndarray nn",
	// The library's users. The generator copies kitop into users' packages.
	"avo templates gen cmd examples tests internal/workload internal/testutil internal/core/kitop",
}

// onlyImportedBy lists the folders that a single back end may use, besides the folder itself and the tests.
var onlyImportedBy = map[string]string{
	"internal/cpu": "avo templates gen",
	"internal/gpu": "cuda internal/workload/ondevice",
	"avo":          "gen",
	"templates":    "gen",
}

// isIn reports whether a package of ours lies in a folder or below it.
func isIn(path, folder string) bool {
	if folder == "." {
		return path == module
	}
	return strings.HasPrefix(path+"/", module+"/"+folder+"/")
}

// layerOf returns the layer of the innermost listed folder that holds a package, or -1.
func layerOf(path string) int {
	found := -1
	innermost := ""
	for layer, folders := range layers {
		for folder := range strings.FieldsSeq(folders) {
			if isIn(path, folder) && len(folder) > len(innermost) {
				found = layer
				innermost = folder
			}
		}
	}
	return found
}

func mayImport(importer, imported string) bool {
	for folder, users := range onlyImportedBy {
		allowed := append(strings.Fields(users), folder, "tests")
		isAllowed := slices.ContainsFunc(allowed, func(user string) bool { return isIn(importer, user) })
		if isIn(imported, folder) && !isAllowed {
			return false
		}
	}
	return layerOf(imported) <= layerOf(importer)
}

func TestFoldersImportOnlyDownwards(t *testing.T) {
	all, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedImports}, module+"/...")
	if err != nil || len(all) == 0 {
		t.Fatalf("loading the module: %v", err)
	}
	for _, p := range all {
		if layerOf(p.PkgPath) < 0 {
			t.Errorf("%s is in no layer", p.PkgPath)
		}
		for path := range p.Imports {
			if !mayImport(p.PkgPath, path) {
				t.Errorf("%s imports %s", p.PkgPath, path)
			}
		}
	}
	for importer, imported := range map[string]string{"internal/serving": "graph", "model": "internal/cpu/loops"} {
		if mayImport(module+"/"+importer, module+"/"+imported) {
			t.Errorf("the rules let %s import %s", importer, imported)
		}
	}
}

// A single operation keeps its short way through the table, and with it a small binary.
func TestSingleOperationsDoNotLinkTheCompiler(t *testing.T) {
	for _, folder := range []string{"", "/graph", "/ndarray", "/formats"} {
		for _, path := range dependencies(t, folder) {
			if isIn(path, "internal/tensor") || isIn(path, "internal/frontend") {
				t.Errorf("edgewise%s depends on %s", folder, path)
			}
		}
	}
}

func TestTheReferenceImportsNothingOfOurs(t *testing.T) {
	if paths := dependencies(t, "/tests/reference"); len(paths) > 0 {
		t.Errorf("it depends on %v", paths)
	}
}

func TestOnlyThoseWhoAskLinkParquet(t *testing.T) {
	isParquet := func(path string) bool { return strings.Contains(path, "parquet-go") }
	for folder, want := range map[string]bool{"/formats": false, "/nn": false, "/gen": false, "/cmd/edgewise": true} {
		if got := slices.ContainsFunc(dependencies(t, folder), isParquet); got != want {
			t.Errorf("edgewise%s links Parquet: %v", folder, got)
		}
	}
}

func TestOnlyTheCommandLinksTheServer(t *testing.T) {
	isForServer := regexp.MustCompile("bbolt|prometheus").MatchString
	linksThem := map[string]bool{"/graph": false, "/nn": false, "/model": false, "/gen": false, "/cmd/edgewise": true}
	for folder, want := range linksThem {
		if got := slices.ContainsFunc(dependencies(t, folder), isForServer); got != want {
			t.Errorf("edgewise%s links the server's libraries: %v", folder, got)
		}
	}
}

// Importing purego makes a binary dynamic.
func TestOnlyThoseWhoAskLinkTheGPU(t *testing.T) {
	isForGPU := func(path string) bool { return strings.Contains(path, "purego") || strings.Contains(path, "/gpu/") }
	for folder, want := range map[string]bool{"/model": false, "/gen": false, "/cmd/edgewise": false, "/cuda": true} {
		if got := slices.ContainsFunc(dependencies(t, folder), isForGPU); got != want {
			t.Errorf("edgewise%s links the GPU's packages: %v", folder, got)
		}
	}
	if slices.Contains(dependencies(t, "/cuda"), module+"/internal/gpu/sim") {
		t.Error("package cuda links the simulator")
	}
}
