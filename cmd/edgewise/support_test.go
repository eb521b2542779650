package main

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
)

// execute returns what the command prints, without its notes, and the error as the user sees it.
func execute(t *testing.T, line string) (out, failure string) {
	out, _, failure = executeWithNotes(t, line)
	return out, failure
}

func executeWithNotes(t *testing.T, line string) (out, notes, failure string) {
	var stdout, stderr strings.Builder
	root := rootCommand()
	root.SetArgs(strings.Fields(line))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	if err := runCommand(t.Context(), root); err != nil {
		failure = reason(err)
	}
	return stdout.String(), stderr.String(), failure
}

func succeed(t *testing.T, line string) string {
	t.Helper()
	out, failure := execute(t, line)
	if failure != "" {
		t.Fatalf("%s: %s", line, failure)
	}
	return out
}

func npy[T ndarray.Element](values []T, dims ...int) string {
	var file bytes.Buffer
	return expect.Must(&file, formats.WriteNpy(&file, expect.Must(ndarray.From(values, dims...)))).String()
}

func read(path string) string { return string(expect.Must(os.ReadFile(path))) }

func load(path string) *ndarray.Array {
	return expect.Must(expect.Must(formats.FromBytes(path, []byte(read(path)), formats.Options{})).Array(""))
}

var fixtures = map[string]string{
	"g.txt":      "# from to\n2 1\n0 0\n1 1\n",
	"bad.txt":    "0 1\n1 x\n2 3\n",
	"w.txt":      "0 1 2\n1 0 7\n1 2 6\n",
	"minus.txt":  "0 1 -2\n",
	"sparse.txt": "5000000000 30\n30 400\n",
	"wide.mtx":   "%%MatrixMarket matrix coordinate pattern general\n4 2 2\n1 2\n4 2\n",
	"x.npy":      npy([]float32{1, 10, 100, 1000}),
	"w.npy":      npy([]float32{1, 2, 3}),
	"w64.npy":    npy([]float64{1, 2, 3}),
	"short.npy":  npy([]int32{1, 2}),
	"square.npy": npy([]int64{0, 1, 2, 3}, 2, 2),
	"y.npy":      npy([]float32{7}),

	"payments.csv": "when,payer,payee,amount\nmon,007,7,30\ntue,=x,7,10\nwed,7,007,5\n",
	"accounts.csv": "age,account,risk\n70,7,1\n50,idle,0\n10,007,0.5\n20,=x,0\n",
	"few.csv":      "account,age\n7,70\n007,10\n",
	"swapped.csv":  "account,risk,age\n7,1,1\n",
	"blank.csv":    "account,age\n7,70\n007,\n=x,20\n",
	"numbered.csv": "id,p\n2,100\n0,1\n1,10\n",
}

func inFixtures(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFiles(t, fixtures)
}

func writeFiles(t *testing.T, files map[string]string) {
	for name, content := range files {
		expect.NoError(t, os.WriteFile(name, []byte(content), 0o644))
	}
}
