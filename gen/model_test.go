package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
)

func readText(path string) string { return string(expect.Must(os.ReadFile(path))) }

// sampledModels lists some fixtures, or the models in the folders that EDGEWISE_EXPORTED matches.
func sampledModels() (paths []string) {
	if pattern := os.Getenv("EDGEWISE_EXPORTED"); pattern != "" {
		return expect.Must(filepath.Glob(filepath.Join(pattern, "*.pt2")))
	}
	const names = "gat_edges edge_conv molecule rgcn reductions functions map_coordinates timestamps"
	for name := range strings.FieldsSeq(names) {
		paths = append(paths, expect.Must(filepath.Abs("../model/testdata/torch2.8/"+name+".pt2")))
	}
	return paths
}

func TestGeneratedModelsMatchPyTorch(t *testing.T) {
	paths := sampledModels()
	test := readText("testdata/model/pytorch_test.go.txt")
	inModule(t, "1.22", "")
	for _, path := range paths {
		stem := strings.TrimSuffix(path, ".pt2")
		name := strings.ToLower(filepath.Base(stem)) + "_" +
			strings.ReplaceAll(filepath.Base(filepath.Dir(stem)), ".", "")
		expect.NoError(t, gen("-o "+name+" "+path))
		write(t, name, map[string]string{
			"pytorch_test.go": strings.Replace(test, "PACKAGE", name,
				1), "record.safetensors": readText(stem + ".safetensors"),
		})
	}
	command(t, "go test ./...")
	onARM64(t, "./"+expect.Must(filepath.Glob("*_*"))[0])
}

func TestAGeneratedModelStandsAlone(t *testing.T) {
	fixtures := filepath.Join(inModule(t, "1.22", "model"), "model", "testdata")
	line := "-o ranker " + filepath.Join(fixtures, "cases", "ranker.pt2")
	expect.NoError(t, gen(line))
	expect.NoError(t, gen(line+" -check"))
	for _, line := range []string{
		"go vet ./...", "GOARCH=arm64 go vet ./...", "go vet -tags purego ./...", "go build -o user.exe .",
	} {
		command(t, line)
	}
	if got := command(t,
		"go list -deps -f {{if.Module}}{{.ImportPath}}{{end}} ./ranker"); got != "example.com/user/ranker\n" {
		t.Errorf("the package depends on %q", got)
	}
	size := expect.Must(os.Stat("user.exe")).Size()
	t.Logf("the binary has %d bytes", size)
	if size >= 4e6 && runtime.GOOS == "linux" {
		t.Errorf("the binary has %d bytes, want under 4 MB", size)
	}

	command(t, "go build -tags retrained -o user.exe .")
	// Without features, the model gives its bias, which is 1 and then 2 when it has been retrained.
	const refusals = `[] x has 23 elements, which do not fill the shape [* 8]
[] conv (GCNConv): the index 2 from edge_index is out of range for 2 rows
[] the input edge_index is missing
`
	for file, want := range map[string]string{
		"":                      "[1.000 1.000] <nil>\n" + refusals,
		"retrained.pt":          "[2.000 2.000] <nil>\n" + refusals,
		"retrained.safetensors": "[2.000 2.000] <nil>\n" + refusals,
		"checkpoint.pt":         "[2.000 2.000] <nil>\n" + refusals,
		"tied.pt2":              "conv.bias: it is missing",
		"code.pt":               "posix.system",
	} {
		if file != "" {
			file = filepath.Join(fixtures, "cases", file)
		}
		if got := command(t, "./user.exe "+file); !strings.Contains(got, want) {
			t.Errorf("with the weights %q, the program prints %q, want %q", file, got, want)
		}
	}

	write(t, "ranker", map[string]string{weightsFile: header + "\n\x00"})
	expect.Error(t, gen(line+" -check"), "stale", weightsFile)
}

func TestUnusualModelsPassTheirOwnTests(t *testing.T) {
	cases := filepath.Join(inModule(t, "1.22", ""), "model", "testdata", "cases")
	for name, flags := range map[string]string{"tied": "", "fixed": " -isa avx2", "bounded": " -portable"} {
		expect.NoError(t, gen("-o "+name+" "+filepath.Join(cases, name+".pt2")+flags))
	}
	command(t, "go test ./...")
}

func TestWhatIsNoModelIsRefused(t *testing.T) {
	cases := expect.Must(filepath.Abs("../model/testdata/cases")) + "/"
	t.Chdir(t.TempDir())
	for line, want := range map[string]string{
		cases + "unknown.pt2":            "aten.erfinv.default in odd (Odd)",
		cases + "retrained.pt":           "it holds no graph",
		cases + "ranker.pt2 u_mul_e_sum": "a package of its own",
		cases + "ranker.pt2 -dtype f64":  "takes no -dtype",
		"absent.pt2":                     "absent.pt2",
		cases + "../../../go.mod":        "it is no file of torch.export.save",
	} {
		expect.Error(t, gen("-o ranker "+line), want)
	}
	if _, err := os.Stat("ranker"); err == nil {
		t.Error("the generator left a folder")
	}
}
