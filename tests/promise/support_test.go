package promise

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
)

const module = "github.com/edgewise/edgewise"

var (
	release = expect.Must(filepath.Abs(filepath.Join("testdata", "release")))
	today   = expect.Must(filepath.Abs(filepath.Join("..", "..")))
)

// The generator's arguments for the package that the program imports, for a package with every kind of signature,
// and for a model's package.
const (
	programKernels = "-o kernels -autodiff copy_u_sum"
	everySignature = "-o every -autodiff -dtype f32,f64,f16,bf16 copy_e u_dot_v u_mul_e_sum " +
		"edge_softmax additive_attention dot_attention"
	wholeModel = "-o ranker -portable sage.pt2"
)

// environment is for the go command on this machine, even if the test runs in an emulator.
func environment() []string { return append(os.Environ(), "GOARCH=", "GOFLAGS="+keptFlags()) }

// keptFlags drops any flag that a workspace would refuse, and keeps -trimpath, on which the build cache depends.
func keptFlags() string {
	if strings.Contains(os.Getenv("GOFLAGS"), "-trimpath") {
		return "-trimpath"
	}
	return ""
}

func run(t *testing.T, folder, line string) string {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	words := strings.Fields(line)
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Dir = folder
	cmd.Env = environment()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%.6000s", line, err, out)
	}
	return string(out)
}

// newProgram copies the user's program to a module of its own, which builds against the checkout.
func newProgram(t *testing.T, checkout string) (folder string) {
	folder = t.TempDir()
	expect.NoError(t, os.CopyFS(folder, os.DirFS(filepath.Join("testdata", "program"))))
	for name, text := range map[string]string{
		"go.mod":  "module example.com/user\n\ngo 1.26.0\n",
		"go.work": "go 1.26.0\n\nuse .\nuse " + checkout + "\n",
	} {
		expect.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
	}
	return folder
}

func generate(t *testing.T, folder, arguments string) {
	run(t, folder, "go run "+module+"/gen "+arguments)
}
