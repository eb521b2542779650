package promise

import (
	"archive/zip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
)

func stored(name string) string {
	return string(expect.Must(os.ReadFile(filepath.Join(release, name))))
}

func storedLines(name string) []string { return strings.Split(strings.TrimSpace(stored(name)), "\n") }

// checkKept reports each line of a stored file that is not among today's.
func checkKept(t *testing.T, name string, now []string) {
	t.Helper()
	for _, line := range storedLines(name) {
		if !slices.Contains(now, line) {
			t.Errorf("the release's manual shows %s, which is gone or has changed", line)
		}
	}
}

func TestTheManualsNamesAreKept(t *testing.T) {
	t.Parallel()
	checkKept(t, "names.txt", listDeclarations(t, today))
}

func TestTheCommandKeepsItsFlagsRoutesAndAnswers(t *testing.T) {
	t.Parallel()
	built := buildTools(t, today)
	checkKept(t, "flags.txt", built.listFlags(t))

	folder := newProgram(t, today)
	s := built.startServer(t, folder)
	checkKept(t, "routes.txt", s.answeredRoutes(t, storedLines("routes.txt")))
	if got, want := built.transcript(t, folder, s), stored("answers.txt"); got != want {
		t.Errorf("the command answers\n%s\nwant\n%s", got, want)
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
