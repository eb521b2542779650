package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// inModule moves to a new module outside the checkout, with the files of a folder in testdata.
func inModule(t *testing.T, goVersion, files string) (checkout string) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	checkout = expect.Must(filepath.Abs(".."))
	folder := t.TempDir()
	if files != "" {
		expect.NoError(t, os.CopyFS(folder, os.DirFS(filepath.Join("testdata", files))))
	}
	write(t, folder, map[string]string{"go.mod": "module example.com/user\n\ngo " + goVersion + "\n"})
	t.Chdir(folder)
	t.Setenv("GOFLAGS", "")
	t.Setenv("GOARCH", "") // The test itself may be running in an emulator.
	if goVersion == "1.22" {
		t.Setenv("GOPROXY", "off") // A module that stands alone needs no other.
	}
	return checkout
}

// command runs a line that may start with variables.
func command(t *testing.T, line string) string {
	t.Helper()
	words := strings.Fields(line)
	env := os.Environ()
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

// onARM64 runs tests there too, if it can be emulated.
func onARM64(t *testing.T, packages string) {
	if _, err := exec.LookPath("qemu-aarch64"); err == nil && runtime.GOARCH != "arm64" {
		command(t, "GOARCH=arm64 go test -exec qemu-aarch64 "+packages)
	}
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
		"go mod vendor", "go vet -mod=vendor ./...", "go test -mod=vendor ./...",
		"GOARCH=arm64 go vet -mod=vendor ./...",
		"GOARCH=arm64 go build -mod=vendor -o arm64.exe .", "go vet -tags purego ./kernels", "go build -o user.exe .",
		"go build -o empty.exe ./empty",
	} {
		command(t, line)
	}
	onARM64(t, "./kernels")
	if got := command(t, "./user.exe"); got != "130 100 90\n" {
		t.Errorf("the program prints %q", got)
	}
	growth := expect.Must(os.Stat("user.exe")).Size() - expect.Must(os.Stat("empty.exe")).Size()
	t.Logf("the binary grows by %d bytes", growth)
	if growth >= 1e6 && runtime.GOOS == "linux" {
		t.Errorf("the binary is %d bytes larger than an empty program's, want under 1 MB", growth)
	}
	if got := command(t,
		"go list -deps -f {{if.Module}}{{.ImportPath}}{{end}} ./kernels"); got != "example.com/user/kernels\n" {
		t.Errorf("the package depends on %q", got)
	}
}

// growth builds a program with the given main function, and returns how much larger it is than an empty one.
func growth(t *testing.T, tags, body string) int64 {
	write(t, ".", map[string]string{"main.go": "package main\n" + body})
	command(t, "GOOS=linux GOARCH=amd64 go build -tags="+tags+" -o user.exe .")
	bytes := expect.Must(os.Stat("user.exe")).Size() - expect.Must(os.Stat("empty.exe")).Size()
	t.Logf("with the tags %q, the binary grows by %d bytes", tags, bytes)
	return bytes
}

const reduceProgram = `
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
`

const matMulProgram = `
import "github.com/edgewise/edgewise/ndarray"

func main() {
	x, _ := ndarray.From([]float32{1, 2, 3, 4}, 2, 2)
	_, err := x.MatMul(x)
	println(err == nil)
}
`

const withoutTypes = "edgewise_nohalf,edgewise_nof64,edgewise_noint64"

func TestABinaryHoldsOnlyWhatItUses(t *testing.T) {
	checkout := inModule(t, "1.26.0", "")
	expect.NoError(t, os.Mkdir("empty", 0o755))
	write(t, "empty", map[string]string{"main.go": "package main\n\nfunc main() {}\n"})
	write(t, ".", map[string]string{"go.work": "go 1.26.0\n\nuse .\nuse " + checkout + "\n"})
	command(t, "GOOS=linux GOARCH=amd64 go build -o empty.exe ./empty")
	for _, c := range []struct {
		name, tags, program string
		most                int64
	}{{"Reduce", "", reduceProgram, 3.5e6}, {"Reduce", withoutTypes, reduceProgram, 2e6}, {
		"MatMul", "", matMulProgram, 1.5e6,
	}} {
		if bytes := growth(t, c.tags, c.program); bytes > c.most {
			t.Errorf("%s with the tags %q adds %d bytes to an empty program, want at most %d", c.name, c.tags, bytes,
				c.most)
		}
	}
}

func TestABinaryHoldsOnlyItsOwnArchitecture(t *testing.T) {
	checkout := inModule(t, "1.26.0", "")
	write(t, ".", map[string]string{
		"go.work": "go 1.26.0\n\nuse .\nuse " + checkout + "\n", "main.go": "package main\n" + reduceProgram,
	})
	for architecture, own := range map[string][]string{"amd64": {"_avx2", "_avx512"}, "arm64": {"_neon"}} {
		command(t, "GOOS=linux GOARCH="+architecture+" go build -o user.exe .")
		symbols := command(t, "go tool nm user.exe")
		for _, suffix := range []string{"_avx2", "_avx512", "_neon"} {
			if has := strings.Contains(symbols, "int32"+suffix); has != slices.Contains(own, suffix) {
				t.Errorf("a binary for %s has kernels that end in %s: %v", architecture, suffix, has)
			}
		}
	}
}

func TestISALimitsTheAssembly(t *testing.T) {
	inModule(t, "1.22", "")
	for _, c := range [][2]string{
		{"neon", "vector_arm64"}, {"avx512", "cpu_amd64 vector_amd64 vector_avx512_amd64"}, {"generic", ""},
		{"avx2,neon", "cpu_amd64 vector_amd64 vector_arm64"},
	} {
		expect.NoError(t, gen("-o kernels -forward-only copy_u_max -isa "+c[0]))
		files := strings.Join(expect.Must(filepath.Glob("kernels/*.s")), " ")
		if got := strings.NewReplacer(filepath.FromSlash("kernels/edgewise_"), "", ".s", "").
			Replace(files); got != c[1] {
			t.Errorf("-isa %s writes %q, want %q", c[0], got, c[1])
		}
		command(t, "go test ./kernels")
		command(t, "GOARCH=arm64 go vet ./kernels")
	}
	expect.Error(t, gen("-o kernels copy_u_max -isa sse"), "avx2, avx512 and neon")
	expect.Error(t, gen("-o kernels copy_u_max -isa neon -portable"), "-portable")
}

func TestATypeThatWasLeftOutNamesItsTag(t *testing.T) {
	checkout := inModule(t, "1.26.0", "tags")
	write(t, ".", map[string]string{"go.work": "go 1.26.0\n\nuse .\nuse " + checkout + "\n"})
	for line := range strings.Lines(command(t, "go run -tags="+withoutTypes+" .")) {
		if want, got, _ := strings.Cut(strings.TrimSpace(line), ": "); !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want it to end in %s", got, want)
		}
	}
}

func TestASubsetAgreesWithTheLibrary(t *testing.T) {
	checkout := inModule(t, "1.26.0", "library")
	expect.NoError(t,
		gen("-o kernels -dtype f64,bf16 -index int32,int64 -width 20 u_mul_e_mean u_mul_e_max u_mul_e_min "+
			"u_mul_e_prod copy_u_sum u_dot_v dot_attention"))
	write(t, ".", map[string]string{"go.work": "go 1.26.0\n\nuse .\nuse " + checkout + "\n"})
	command(t, "go test ./...")
	command(t, "EDGEWISE_ISA=generic go test -count 1 .")
}

func TestEveryOpReducerAndTypeIsGeneratedRight(t *testing.T) {
	inModule(t, "1.22", "")
	expect.NoError(t,
		gen("-o kernels -index int64 -dtype f32,f16 v_sub_e_sum e_div_u_min v_add_v_prod u_dot_e_max e_dot_v_prod "+
			"u_dot_u_mean e_sub_v copy_e_mean copy_v"))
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
	write(t, "taken",
		map[string]string{"edgewise_run.go": "package taken", "own.go": "package taken\n\nfunc CopyUMax() {}"})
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

func TestCRLFIsNotStale(t *testing.T) {
	inModule(t, "1.22", "user")
	expect.NoError(t, gen("-o kernels"))
	for _, pattern := range []string{"*.*", "kernels/*"} {
		for _, path := range expect.Must(filepath.Glob(pattern)) {
			text := string(expect.Must(os.ReadFile(path)))
			write(t, ".", map[string]string{path: strings.ReplaceAll(text, "\n", "\r\n")})
		}
	}
	expect.NoError(t, gen("-o kernels -check"))

	write(t, ".", map[string]string{"go.mod": "module " + module + "\r\n\r\ngo 1.26.0\r\n"})
	if !inOwnRoot() {
		t.Error("our own root is not recognised with CRLF in go.mod")
	}
}

func TestFilesOutsideTheBuildDoNotNameThePackage(t *testing.T) {
	inModule(t, "1.22", "")
	expect.NoError(t, os.Mkdir("kernels", 0o755))
	r := request{folder: "kernels"}
	write(t, r.folder, map[string]string{
		"script.go": "//go:build ignore\n\npackage main\n\nfunc CopyU() {}\n",
		"tools.go":  "//go:build tools\n\npackage tools\n",
		"_draft.go": "package draft\n",
	})
	expect.NoError(t, gen("-o kernels copy_u"))
	if name := expect.Must(r.packageName()); name != "kernels" {
		t.Errorf("the package is called %s, want the folder's name", name)
	}
	write(t, r.folder, map[string]string{"own_windows.go": "package own\n"})
	if name := expect.Must(r.packageName()); name != "own" {
		t.Errorf("the package is called %s, want own", name)
	}
}

func TestGODEBUGTurnsOffASubsetsVectorCode(t *testing.T) {
	inModule(t, "1.22", "")
	expect.NoError(t, gen("-o kernels copy_u_sum"))
	write(t, "kernels", map[string]string{"off_test.go": `package kernels

import "testing"

func TestOff(t *testing.T) {
	if kitISA == abiAVX2 || kitISA == abiAVX512 {
		t.Error("the vector code is in use")
	}
}
`})
	command(t, "GODEBUG=cpu.avx2=off go test -run TestOff ./kernels")
}

func TestTwoKernelsAreShortEnoughToReview(t *testing.T) {
	inModule(t, "1.22", "")
	const names = " u_mul_e_sum copy_u_max"
	for _, flags := range []string{" -isa avx2", " -portable"} {
		expect.NoError(t, gen("-o kernels"+flags+names))
		lines, assembly := 0, 0
		for _, path := range expect.Must(filepath.Glob("kernels/*")) {
			text := string(expect.Must(os.ReadFile(path)))
			lines += strings.Count(text, "\n")
			assembly += strings.Count(text, "\nTEXT ")
			if head := text[:300]; !strings.Contains(head, "// Version: ") ||
				!strings.Contains(head, flags+" copy_u_max u_mul_e_sum\n") {
				t.Errorf("%s does not start with its version and command:\n%s", path, head)
			}
		}
		if lines > 8000 || (assembly == 0) != (flags == " -portable") {
			t.Errorf("with the flags %q there are %d lines, and %d functions in assembly", flags, lines, assembly)
		}
	}
	command(t, "go test ./...")
}
