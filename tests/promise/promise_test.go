package promise

import (
	"archive/zip"
	"bytes"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"

	"github.com/edgewise/edgewise/internal/testutil/expect"
)

func stored(name string) string {
	return string(expect.Must(os.ReadFile(filepath.Join(release, name))))
}

func TestNoSignatureHasChanged(t *testing.T) {
	t.Parallel()
	unmatched := expect.Must(filepath.Glob(filepath.Join(release, "*.export")))
	if len(unmatched) == 0 {
		t.Fatal("no release is stored")
	}
	for _, now := range publicPackages(t, today) {
		i := slices.Index(unmatched, exportFile(now))
		if i < 0 {
			continue // The package is new.
		}
		data := bytes.NewReader(expect.Must(os.ReadFile(unmatched[i])))
		then := expect.Must(gcexportdata.Read(data, token.NewFileSet(), map[string]*types.Package{}, now.Path()))
		for _, change := range apidiff.Changes(then, now).Changes {
			if !change.Compatible {
				t.Errorf("%s: %s", now.Path(), change.Message)
			}
		}
		unmatched = slices.Delete(unmatched, i, i+1)
	}
	if len(unmatched) > 0 {
		t.Errorf("the packages of %v are gone", unmatched)
	}
}

var flagInHelp = regexp.MustCompile(`(?m)^ +(?:-\w, )?(--?[\w-]+)`)

// listFlags returns a line such as "reduce --graph" for each flag of the command and of the generator.
func listFlags(t *testing.T, checkout string) (all []string) {
	tools := t.TempDir()
	run(t, checkout, "go build -o "+tools+" ./cmd/edgewise ./gen")
	help := map[string]string{"gen": run(t, tools, filepath.Join(tools, "gen")+" -h")}
	for _, name := range []string{"reduce", "info", "train", "infer", "kernels", "demo", "bench"} {
		help[name] = run(t, tools, filepath.Join(tools, "edgewise")+" "+name+" --help")
	}
	for name, text := range help {
		for _, match := range flagInHelp.FindAllStringSubmatch(text, -1) {
			all = append(all, name+" "+match[1])
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func TestNoFlagIsGone(t *testing.T) {
	t.Parallel()
	now := listFlags(t, today)
	for line := range strings.Lines(stored("flags.txt")) {
		if line = strings.TrimSpace(line); !slices.Contains(now, line) {
			t.Errorf("%s is gone", line)
		}
	}
}

func TestAProgramPrintsWhatItDid(t *testing.T) {
	t.Parallel()
	folder := newProgram(t, today)
	check := func(kernels string) {
		if got, want := run(t, folder, "go run ."), stored("output.txt"); got != want {
			t.Errorf("with %s, the program prints\n%s\nwant\n%s", kernels, got, want)
		}
	}
	archive := expect.Must(zip.OpenReader(filepath.Join(release, "kernels.zip")))
	expect.NoError(t, os.CopyFS(filepath.Join(folder, "kernels"), archive))
	expect.NoError(t, archive.Close())
	check("the kernels that the release generated")

	generate(t, folder, programKernels)
	check("its kernels generated again")
}
