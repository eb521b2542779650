package promise

import (
	"archive/zip"
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
)

var record = flag.String("record", "", "store the release in this `checkout`")

func TestRecord(t *testing.T) {
	if *record == "" {
		t.Skip("it runs only with -record")
	}
	checkout := expect.Must(filepath.Abs(*record))
	expect.NoError(t, os.MkdirAll(release, 0o755))
	store := func(name, content string) {
		expect.NoError(t, os.WriteFile(filepath.Join(release, name), []byte(content), 0o644))
	}
	storeLines := func(name string, lines []string) { store(name, strings.Join(lines, "\n")+"\n") }

	shown := readManual(checkout)
	built := buildTools(t, checkout)
	folder := newProgram(t, checkout)
	s := built.startServer(t, folder)
	storeLines("names.txt", shown.shownNames(listDeclarations(t, checkout)))
	storeLines("flags.txt", shown.shownFlags(built.listFlags(t)))
	storeLines("routes.txt", s.answeredRoutes(t, shown.find(routePattern)))
	store("answers.txt", built.transcript(t, folder, s))

	generate(t, folder, programKernels)
	store("output.txt", run(t, folder, "go run ."))
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	expect.NoError(t, w.AddFS(os.DirFS(filepath.Join(folder, "kernels"))))
	expect.NoError(t, w.Close())
	store("kernels.zip", archive.String())
}
