package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/expect"
)

// inModule moves to a new module outside the checkout, with the files of a folder in testdata.
func inModule(t *testing.T, goVersion, files string) (checkout string) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	checkout, folder := expect.Must(filepath.Abs("..")), t.TempDir()
	if files != "" {
		expect.NoError(t, os.CopyFS(folder, os.DirFS(filepath.Join("testdata", files))))
	}
	write(t, folder, map[string]string{"go.mod": "module example.com/user\n\ngo " + goVersion + "\n"})
	t.Chdir(folder)
	t.Setenv("GOFLAGS", "")
	t.Setenv("GOARCH", "") // The test itself may be running in an emulator.
	t.Setenv("GOPROXY", "off")
	return checkout
}

// command runs a line that may start with variables.
func command(t *testing.T, line string) string {
	t.Helper()
	words, env := strings.Fields(line), os.Environ()
	for strings.Contains(words[0], "=") {
		words, env = words[1:], append(env, words[0])
	}
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Env = env
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%.6000s", line, err, out)
	}
	return string(out)
}

func gen(line string) error { return run(strings.Fields(line), io.Discard) }

func TestASubsetStandsAloneAsGo122(t *testing.T) {
	inModule(t, "1.22", "user")
	const line = "-o kernels u_mul_e_sum copy_u_max edge_softmax additive_attention dot_attention"
	expect.Error(t, gen(line+" -check"), "kernels is stale")
	expect.NoError(t, gen(line))
	expect.NoError(t, gen("-check "+line))
	expect.Error(t, gen(line+" -check -forward-only"), "stale", "edgewise_kernels.go")

	expect.NoError(t, os.Mkdir("empty", 0o755))
	write(t, "empty", map[string]string{"main.go": "package main\n\nfunc main() {}\n"})
	for _, line := range []string{
		"go mod vendor", "go vet -mod=vendor ./...", "go test -mod=vendor ./...", "GOARCH=arm64 go vet -mod=vendor ./...",
		"GOARCH=arm64 go build -mod=vendor -o arm64.exe .", "go vet -tags purego ./kernels", "go build -o user.exe .", "go build -o empty.exe ./empty",
	} {
		command(t, line)
	}
	if got := command(t, "./user.exe"); got != "130 100 90\n" {
		t.Errorf("the program prints %q", got)
	}
	growth := expect.Must(os.Stat("user.exe")).Size() - expect.Must(os.Stat("empty.exe")).Size()
	if t.Logf("the binary grows by %d bytes", growth); growth >= 1e6 && runtime.GOOS == "linux" {
		t.Errorf("the binary is %d bytes larger than an empty program's, want under 1 MB", growth)
	}
	if got := command(t, "go list -deps -f {{if.Module}}{{.ImportPath}}{{end}} ./kernels"); got != "example.com/user/kernels\n" {
		t.Errorf("the package depends on %q", got)
	}
}

func TestTheLibraryAddsUnderTenMegabytes(t *testing.T) {
	checkout := inModule(t, "1.26.0", "")
	expect.NoError(t, os.Mkdir("empty", 0o755))
	write(t, "empty", map[string]string{"main.go": "package main\n\nfunc main() {}\n"})
	write(t, ".", map[string]string{
		"go.work": "go 1.26.0\n\nuse .\nuse " + checkout + "\n",
		"main.go": `package main

import (
	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
)

func main() {
	g, _ := graph.New(2, []int{0}, []int{1})
	x, _ := ndarray.From([]float32{1, 2}, 2, 1)
	_, err := edgewise.Reduce(g, edgewise.Sum, edgewise.Mul(edgewise.Src(x), edgewise.Dst(x)))
	println(err == nil)
}
`,
	})
	command(t, "GOOS=linux GOARCH=amd64 go build -o user.exe .")
	command(t, "GOOS=linux GOARCH=amd64 go build -o empty.exe ./empty")
	growth := expect.Must(os.Stat("user.exe")).Size() - expect.Must(os.Stat("empty.exe")).Size()
	if t.Logf("the binary grows by %d bytes", growth); growth > 10e6 {
		t.Errorf("the binary is %d bytes larger than an empty program's, want at most 10 MB", growth)
	}
}

func TestASubsetAgreesWithTheLibrary(t *testing.T) {
	checkout := inModule(t, "1.26.0", "library")
	expect.NoError(t, gen("-o kernels -dtype f64,bf16 -index int32,int64 -width 20 u_mul_e_mean u_mul_e_max u_mul_e_min u_mul_e_prod copy_u_sum u_dot_v dot_attention"))
	write(t, ".", map[string]string{"go.work": "go 1.26.0\n\nuse .\nuse " + checkout + "\n"})
	command(t, "go test ./...")
	command(t, "EDGEWISE_ISA=generic go test -count 1 .")
}

func TestEveryOpReducerAndTypeIsGeneratedRight(t *testing.T) {
	inModule(t, "1.22", "")
	expect.NoError(t, gen("-o kernels -index int64 -dtype f32,f16 v_sub_e_sum e_div_u_min v_add_v_prod u_dot_e_max e_dot_v_prod u_dot_u_mean e_sub_v copy_e_mean copy_v"))
	expect.NoError(t, gen("-o forward -forward-only -dtype bf16 u_div_v additive_attention"))
	command(t, "go test ./...")
}

func TestTheExamplesKernelsAreFresh(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	t.Chdir("../examples/messages")
	_, line, _ := strings.Cut(string(expect.Must(os.ReadFile("messages.go"))), "//go:generate go run "+module+"/gen")
	line, _, _ = strings.Cut(line, "\n")
	expect.NoError(t, gen(line+" -check"))
}

func TestBadRequests(t *testing.T) {
	inModule(t, "1.22", "")
	expect.NoError(t, os.Mkdir("taken", 0o755))
	write(t, "taken", map[string]string{"edgewise_run.go": "package taken", "own.go": "package taken\n\nfunc CopyUMax() {}"})
	for line, want := range map[string]string{
		"":                           "want -o",
		"copy_u_sum":                 "want -o",
		"-o k":                       "nothing to generate",
		"-o k u_mull_e_sum":          "did you mean u_mul_e_sum?",
		"-o k edge_sofmax":           "did you mean edge_softmax?",
		"-o k -dtype f8 copy_u":      "want some of [f32 f64 f16 bf16]",
		"-o k -width 0 copy_u":       "from 1 to 4096",
		"-o k -autodiff copy_u":      "needs a marked function",
		"-o 3d copy_u":               "give -package",
		"-o taken copy_u":            "edgewise_run.go was not written by the generator",
		"-o taken copy_u copy_u_max": "CopyUMax twice",
	} {
		expect.Error(t, gen(line), want)
	}
	if entries := expect.Must(os.ReadDir(".")); len(entries) != 2 || len(expect.Must(os.ReadDir("taken"))) != 2 {
		t.Errorf("failed requests have left %v", entries)
	}
}
