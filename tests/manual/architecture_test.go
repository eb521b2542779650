package manual

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/core/tensorfile"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/sys/opened"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/passes"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// layer is the model that architecture.md follows through the compiler.
const layer = "testdata/layer.pt2"

func layerTensors(t *testing.T) *tensorfile.File {
	file := expect.Must(formats.Open(layer, formats.Options{}))
	t.Cleanup(func() { expect.NoError(t, file.Close()) })
	_, tensors := opened.Tensors(file)
	return tensors
}

func checkListings(t *testing.T, kind string, want ...string) {
	t.Helper()
	if shown := blocks(readPage("architecture.md"), kind); !slices.Equal(shown, want) {
		t.Errorf("the listings of the kind %s should be\n%s", kind, strings.Join(want, "\nand\n"))
	}
}

func TestArchitectureShowsTheATenGraph(t *testing.T) {
	archive := expect.Must(zip.OpenReader(layer))
	defer func() { expect.NoError(t, archive.Close()) }()
	graph := string(expect.Must(fs.ReadFile(archive, "layer/models/model.json")))
	var want []string
	for _, match := range regexp.MustCompile(`"target": "torch\.ops\.([^"]*)"`).FindAllStringSubmatch(graph, -1) {
		if op := match[1]; op != "aten.sym_size.int" && op != "aten._assert_scalar.default" {
			want = append(want, op)
		}
	}
	ops := regexp.MustCompile(`aten\.\w+\.\w+`)
	shown := ops.FindAllString(strings.Join(blocks(readPage("architecture.md"), "aten"), ""), -1)
	if len(want) == 0 || !slices.Equal(shown, want) {
		t.Errorf("the page shows the ops %v, want %v", shown, want)
	}
}

func TestArchitectureShowsTheIRAndTheSchedule(t *testing.T) {
	m := expect.Must(aten.Lower(layerTensors(t)))
	outputs := aten.Nodes(m.Results)
	checkListings(t, "ir", tensor.Print(outputs...), tensor.Print(passes.Rewrite(outputs, passes.Options{})...))

	compiled := expect.Must(passes.Compile(m.Builder, outputs, passes.Options{MayRestart: true}))
	checkListings(t, "schedule", compiled.Schedule.String())
}

func trimmedLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

// checkExcerpt checks that a file has the lines of a listing in their order. A line "..." leaves some out.
func checkExcerpt(t *testing.T, listing, path string) {
	t.Helper()
	rest := strings.Join(trimmedLines(string(expect.Must(os.ReadFile(path)))), "\n")
	for part := range strings.SplitSeq(strings.Join(trimmedLines(listing), "\n"), "\n...\n") {
		_, after, isFound := strings.Cut(rest, part)
		if !isFound {
			t.Fatalf("%s lacks these lines:\n%s", filepath.Base(path), part)
		}
		rest = after
	}
}

func TestArchitectureShowsTheSweepAndItsLoop(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "layer")
	run(t, checkout, nil, "go", "run", "./gen", "-o", folder, "-isa", "avx2", expect.Must(filepath.Abs(layer)))
	page := readPage("architecture.md")
	checkExcerpt(t, blocks(page, "go")[0], filepath.Join(folder, "edgewise_forward.go"))
	checkExcerpt(t, blocks(page, "go")[1], filepath.Join(folder, "edgewise_portable.go"))
	checkExcerpt(t, blocks(page, "asm")[0], filepath.Join(folder, "edgewise_vector_amd64.s"))
}
