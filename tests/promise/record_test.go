package promise

import (
	"archive/zip"
	"bytes"
	"flag"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/go/gcexportdata"

	"github.com/edgewise/edgewise/internal/testutil/expect"
)

var record = flag.String("record", "", "store the release in this `checkout`")

func TestRecord(t *testing.T) {
	if *record == "" {
		t.Skip("it runs only with -record")
	}
	checkout := expect.Must(filepath.Abs(*record))
	expect.NoError(t, os.MkdirAll(release, 0o755))
	store := func(path string, content []byte) { expect.NoError(t, os.WriteFile(path, content, 0o644)) }

	for _, p := range publicPackages(t, checkout) {
		var data bytes.Buffer
		// Positions would name this machine's folders.
		expect.NoError(t, gcexportdata.Write(&data, token.NewFileSet(), p))
		store(exportFile(p), data.Bytes())
	}
	store(filepath.Join(release, "flags.txt"), []byte(strings.Join(listFlags(t, checkout), "\n")+"\n"))

	folder := newProgram(t, checkout)
	generate(t, folder, programKernels)
	store(filepath.Join(release, "output.txt"), []byte(run(t, folder, "go run .")))
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	expect.NoError(t, w.AddFS(os.DirFS(filepath.Join(folder, "kernels"))))
	expect.NoError(t, w.Close())
	store(filepath.Join(release, "kernels.zip"), archive.Bytes())
}
