package promise

import (
	"go/types"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/edgewise/edgewise/internal/testutil/expect"
)

const module = "github.com/edgewise/edgewise"

var (
	release = expect.Must(filepath.Abs(filepath.Join("testdata", "release")))
	today   = expect.Must(filepath.Abs(filepath.Join("..", "..")))
)

// The generator's arguments for the package that the program imports, and for one with every kind of signature.
const (
	programKernels = "-o kernels -autodiff copy_u_sum"
	everySignature = "-o every -autodiff -dtype f32,f64,f16,bf16 copy_e u_dot_v u_mul_e_sum " +
		"edge_softmax additive_attention dot_attention"
)

// environment is for the go command on this machine, even if the test runs in an emulator.
func environment() []string { return append(os.Environ(), "GOFLAGS=", "GOARCH=") }

func run(t *testing.T, folder, line string) string {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	words := strings.Fields(line)
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Dir, cmd.Env = folder, environment()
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

// publicPackages returns the checkout's, and a package that its generator writes.
func publicPackages(t *testing.T, checkout string) (public []*types.Package) {
	folder := newProgram(t, checkout)
	generate(t, folder, everySignature)
	config := &packages.Config{Dir: folder, Env: environment(), Mode: packages.NeedName | packages.NeedTypes}
	loaded, err := packages.Load(config, module+"/...", "./every")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("loading %s: %v", checkout, err)
	}
	// The first four have only internal types to offer, as their documentation says.
	private := []string{"avo", "generated", "runtime", "templates", "examples", "internal", "tests"}
	for _, p := range loaded {
		top, _, _ := strings.Cut(strings.TrimPrefix(p.PkgPath, module+"/"), "/")
		if p.Name != "main" && !slices.Contains(private, top) {
			public = append(public, p.Types)
		}
	}
	return public
}

// exportFile is where a package's export data is stored.
func exportFile(p *types.Package) string {
	name := strings.TrimPrefix(strings.TrimPrefix(p.Path(), path.Dir(module)+"/"), "example.com/")
	return filepath.Join(release, strings.ReplaceAll(name, "/", ".")+".export")
}
