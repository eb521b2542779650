package tests

import (
	"cmp"
	"regexp"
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

// mayImport lists, for each folder of the product, the others of ours that it may import. No arrow runs back up.
var mayImport = map[string]string{
	"internal/core":     "",
	"internal/sys":      "internal/core",
	"internal/tensor":   "internal/core",
	"internal/frontend": "internal/core internal/sys internal/compute internal/tensor shape",
	"internal/cpu":      "internal/core internal/tensor internal/frontend",
	"internal/gpu":      "internal/core internal/sys internal/compute internal/tensor",

	"generated":         "internal/core",
	"shape":             "internal/sys",
	"runtime":           "internal/core internal/sys generated",
	"internal/live":     "internal/core internal/sys shape",
	"graph":             "internal/core internal/sys internal/live",
	"internal/compute":  "internal/core internal/sys generated runtime shape",
	"ndarray":           "internal/core internal/sys internal/compute generated runtime shape",
	".":                 "internal/core internal/sys internal/compute generated runtime shape graph ndarray",
	"formats":           "internal/core internal/sys internal/compute shape graph ndarray",
	"interop":           "internal/sys internal/compute graph ndarray",
	"internal/serving":  "internal/core internal/sys internal/compute internal/tensor internal/live graph",
	"internal/exported": "internal/tensor internal/frontend ndarray",
	"internal/trace":    "internal/core internal/sys internal/compute internal/tensor shape",

	"autodiff": compiler + "internal/trace generated shape graph ndarray .",
	"nn":       compiler + "internal/trace internal/live internal/serving shape graph ndarray . autodiff formats",
	"model": compiler + "internal/trace internal/live internal/serving internal/exported " +
		"shape graph ndarray autodiff formats nn",
	"cuda": compiler + "internal/exported internal/gpu generated shape graph ndarray . model",

	"internal/workload": "internal/core internal/compute internal/gpu runtime shape graph ndarray . formats model cuda",
	"cmd": compiler + "internal/live internal/serving internal/exported internal/workload " +
		"runtime shape graph ndarray . autodiff formats nn model",
	"internal/testutil": "internal/core ndarray",

	"internal":  "",
	"avo":       "internal/core internal/cpu",
	"templates": "internal/core internal/cpu internal/tensor internal/frontend",
	"gen":       "internal/core internal/cpu internal/sys internal/frontend internal avo templates",
}

// compiler lists the folders that take a program from a front end to a run on the CPU.
const compiler = "internal/core internal/sys internal/compute internal/tensor internal/frontend "

// folderOf returns a package's key in mayImport.
func folderOf(path string) string {
	parts := strings.Split(strings.TrimPrefix(strings.TrimPrefix(path, module), "/"), "/")
	if parts[0] == "internal" && len(parts) > 1 {
		return "internal/" + parts[1]
	}
	return cmp.Or(parts[0], ".")
}

func TestFoldersImportOnlyDownwards(t *testing.T) {
	all, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedImports}, module+"/...")
	if err != nil || len(all) == 0 {
		t.Fatalf("loading the module: %v", err)
	}
	for _, p := range all {
		own := folderOf(p.PkgPath)
		allowed, known := mayImport[own]
		// The generator copies kitop into users' packages, where it stands above the public ones.
		if own == "examples" || own == "tests" || p.Name == "kitop" {
			continue
		}
		if !known {
			t.Errorf("%s is in no known folder", p.PkgPath)
		}
		for path := range p.Imports {
			other := folderOf(path)
			if strings.HasPrefix(path, module) && other != own && !slices.Contains(strings.Fields(allowed), other) {
				t.Errorf("%s imports %s", p.PkgPath, path)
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
