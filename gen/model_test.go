package main

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/requests"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

func readText(path string) string { return string(expect.Must(os.ReadFile(path))) }

// sampledModels lists some fixtures, or the models in the folders that EDGEWISE_EXPORTED matches.
func sampledModels() (paths []string) {
	if pattern := os.Getenv("EDGEWISE_EXPORTED"); pattern != "" {
		return expect.Must(filepath.Glob(filepath.Join(pattern, "*.pt2")))
	}
	const names = "gat_edges edge_conv molecule rgcn gcn_weighted sage_layer_norm shop links " +
		"reductions functions matrices map_coordinates timestamps"
	for name := range strings.FieldsSeq(names) {
		paths = append(paths, expect.Must(filepath.Abs("../model/testdata/torch2.8/"+name+".pt2")))
	}
	return paths
}

// servedModels lists the models that also get graphs of many sizes and forms.
var servedModels = strings.Fields("gat_edges edge_conv molecule rgcn gcn_weighted sage_layer_norm shop links")

// libraryRecords returns such requests with the library's results, as safetensors. The first request is the largest.
// Its rows outgrow a second-level cache of 2 MiB, and the third has a hub.
func libraryRecords(t *testing.T, path string) string {
	const nodes = 70_000
	kinds := slices.Concat([]requests.Kind{
		{Nodes: nodes, Edges: 3 * nodes, IsSorted: true, HasLoops: true},
		{Nodes: nodes - 1, Edges: nodes},
		{Nodes: nodes - 2, Edges: 10_000, HasHub: true},
		{Nodes: 3000, Edges: 12_000, HasHub: true},
	}, requests.Smaller(900), requests.Smaller(30))

	m := expect.Must(model.Load(path))
	arrays := map[string]*ndarray.Array{}
	var client requests.Client
	for i, kind := range kinds {
		prefix := strconv.Itoa(i) + "."
		request := requests.New(m.Inputs(), kind, uint64(i))
		arrays[prefix+"out"] = expect.Must(m.Run(t.Context(), client.Build(request)...))
		for _, a := range request.Arrays {
			arrays[prefix+"in."+a.Name] = a.Values
		}
		for _, l := range request.Lists {
			arrays[prefix+"in."+l.Name] = expect.Must(ndarray.From(slices.Concat(l.Src, l.Dst), 2, len(l.Src)))
			arrays[prefix+"nodes."+l.Name] = expect.Must(ndarray.From([]int64{int64(l.NumSrc), int64(l.NumDst)}, 2))
		}
	}
	var file strings.Builder
	expect.NoError(t, formats.WriteSafetensors(&file, arrays, nil))
	return file.String()
}

func TestGeneratedModelsMatchPyTorch(t *testing.T) {
	paths := sampledModels()
	test := readText("testdata/model/records_test.go.txt")
	inModule(t, "1.22", "")
	for _, path := range paths {
		stem := strings.TrimSuffix(path, ".pt2")
		name := strings.ToLower(filepath.Base(stem)) + "_" +
			strings.ReplaceAll(filepath.Base(filepath.Dir(stem)), ".", "")
		expect.NoError(t, gen("-o "+name+" "+path))
		write(t, name, map[string]string{
			"records_test.go":     strings.Replace(test, "PACKAGE", name, 1),
			"pytorch.safetensors": readText(stem + ".safetensors"),
		})
		if slices.Contains(servedModels, filepath.Base(stem)) {
			write(t, name, map[string]string{"library.safetensors": libraryRecords(t, path)})
		}
	}
	command(t, "go test ./...")
	onARM64(t, "-run TestModel|TestAgainstPyTorch ./"+expect.Must(filepath.Glob("*_*"))[0])
}

func TestAGeneratedModelStandsAlone(t *testing.T) {
	fixtures := filepath.Join(inModule(t, "1.22", "model"), "model", "testdata")
	line := "-o ranker " + filepath.Join(fixtures, "cases", "ranker.pt2")
	expect.NoError(t, gen(line))
	expect.NoError(t, gen(line+" -check"))
	for _, line := range []string{
		"go vet ./...", "GOARCH=arm64 go vet ./...", "go vet -tags purego ./...", "go build -o user.exe .",
		"GOOS=windows GOARCH=386 go vet ./ranker",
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
