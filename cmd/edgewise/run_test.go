package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// inModelFixtures has the ranker, whose outputs are its bias, 1, plus half the normalised sum of all features.
func inModelFixtures(t *testing.T) {
	files := map[string]string{
		"x.csv": "1,0,0,0,0,0,0,0\n2,0,0,0,0,0,0,0\n4,0,0,0,0,0,0,0\n", "pair.csv": "src,dst\n0,1\n1,0\n", "none.npy": npy([]int64{}, 2, 0),
		"pair.npy": npy([]int64{0, 1, 1, 0}, 2, 2), "far.npy": npy([]int32{0, 3}, 2, 1), "ones.csv": "1,1\n1,1\n1,1\n",
		"named.csv": "id,a,b,c,d,e,f,g,h\ncy,4,0,0,0,0,0,0,0\nal,1,0,0,0,0,0,0,0\nbo,2,0,0,0,0,0,0,0\n", "names.csv": "src,dst\nal,bo\nbo,al\n",
		"column.csv": "1\n4\n2\n", "mask.csv": "1\n0\n1\n", "half.csv": "1\n0.5\n1\n", "weighted.csv": "src,dst,weight\n0,1,0.5\n2,1,3\n",
		"list.csv": "src,dst\n0,1\n2,1\n", "weights.npy": npy([]float64{0.5, 3}),
	}
	for _, name := range []string{"cases/ranker.pt2", "cases/tied.pt2", "cases/checkpoint.pt", "cases/unknown.pt2", "torch2.8/graph_conv.pt2"} {
		files[filepath.Base(name)] = read("../../model/testdata/" + name)
	}
	t.Chdir(t.TempDir())
	writeFiles(t, files)
}

func TestRunTakesAnyFormat(t *testing.T) {
	inModelFixtures(t)
	for line, want := range map[string]string{
		"ranker.pt2 --input x=x.csv --input edge_index=pair.csv":                         "1.75,1.75\n1.75,1.75\n3,3\n",
		"ranker.pt2 --input edge_index=pair.npy --input x=x.csv --threads 1":             "1.75,1.75\n1.75,1.75\n3,3\n",
		"ranker.pt2 --input x=x.csv --input edge_index=none.npy":                         "1.5,1.5\n2,2\n3,3\n",
		"ranker.pt2 --input x=x.csv --input edge_index=none.npy --weights checkpoint.pt": "2.5,2.5\n3,3\n4,4\n",
		"ranker.pt2 --input x=named.csv --input edge_index=names.csv":                    "cy,3,3\nal,1.75,1.75\nbo,1.75,1.75\n",
		"tied.pt2 --input X=column.csv --input mask=mask.csv":                            "10\n19\n",
		"tied.pt2 --input X=column.csv --input mask=mask.csv --output best":              "1\n",
	} {
		got := regexp.MustCompile(`1\.7499\d+`).ReplaceAllString(succeed(t, "run "+line+" --out -"), "1.75")
		if !strings.HasSuffix(got, want) {
			t.Errorf("%s prints %q, want %q", line, got, want)
		}
	}
	const weighted = "run graph_conv.pt2 --input x=x.csv --out - "
	if got, want := succeed(t, weighted+"--input edge_index=weighted.csv --input edge_weight=weighted.csv"),
		succeed(t, weighted+"--input edge_index=list.csv --input edge_weight=weights.npy"); got != want {
		t.Errorf("with the weights of the graph's file, the output is %q, want %q", got, want)
	}
}

func TestRunWritesGradientsAndTimes(t *testing.T) {
	inModelFixtures(t)
	out := succeed(t, "run ranker.pt2 --input x=x.csv --input edge_index=none.npy --out y.npy "+
		"--grad-out ones.csv --grad-weights g.safetensors --repeat 3")
	if !regexp.MustCompile(`^median: \d+\.\d+ ms\n$`).MatchString(out) || load("y.npy").Shape().String() != "(3, 2)" {
		t.Errorf("it prints %q, and writes the shape %v", out, load("y.npy").Shape())
	}
	grads := expect.Must(formats.FromBytes("g", []byte(read("g.safetensors")), formats.Options{}))
	bias, weight := expect.Floats(expect.Must(grads.Array("conv.bias"))), expect.Floats(expect.Must(grads.Array("conv.lin.weight")))
	if bias[1] != 3 || weight[8] != 7 {
		t.Errorf("the gradients are %v and %v", bias, weight)
	}
	succeed(t, "run tied.pt2 --input X=column.csv --input mask=mask.csv --out all.safetensors")
	if got := expect.Must(formats.FromBytes("all", []byte(read("all.safetensors")), formats.Options{})).Members(); len(got) != 3 {
		t.Errorf("the archive has %q", got)
	}
}

func TestRunRefuses(t *testing.T) {
	inModelFixtures(t)
	const ranker = "ranker.pt2 --out y.npy --input x=x.csv "
	for line, want := range map[string]string{
		ranker:                                "the input edge_index is missing; give --input edge_index=FILE",
		ranker + "--input edges=pair.csv":     `there is no input "edges"`,
		ranker + "--input pair.csv":           "want NAME=FILE",
		ranker + "--input edge_index=far.npy": "the index 3 from edge_index is out of range for 3 rows",
		ranker + "--grad-out ones.csv":        "go together",
		ranker + "--repeat 0":                 "--repeat is 0",
		"x.csv --out y.npy":                   "x.csv: it holds no graph",
		"unknown.pt2 --out y.npy":             "aten.erfinv.default in odd (Odd); aten.lgamma",
		"ranker.pt2 --input x=x.csv":          "run needs --out",
		"tied.pt2 --out y.npy --output worst": `want one of ["scores" "best" "same"]`,
		"ranker.pt2 --out y.npy --input x=ones.csv --input edge_index=pair.csv": "x has the shape [3 2], want [* 8]",
		"ranker.pt2 --out x.csv --input x=x.csv --input edge_index=pair.csv":    "would destroy the input x.csv",
		"tied.pt2 --out y.npy --input X=column.csv --input mask=half.csv":       "mask takes integers, but element 1 is 0.5",
	} {
		if _, failure := execute(t, "run "+line); !strings.Contains(failure, want) {
			t.Errorf("%s fails with %q, want %q", line, failure, want)
		}
	}
}

func TestInfoShowsAModelsSweeps(t *testing.T) {
	inModelFixtures(t)
	got := succeed(t, "info ranker.pt2")
	for _, want := range []string{"input x: f32[N, 8]", "output out: f32[N, 2]", "sweep over N+K1 rows", "= sum of ", "stores", "memory"} {
		if !strings.Contains(got, want) {
			t.Errorf("it prints\n%s\nwithout %q", got, want)
		}
	}
}

func TestRunGathersBF16OnRequest(t *testing.T) {
	inModelFixtures(t)
	writeFiles(t, map[string]string{"thirds.csv": strings.Repeat("0.333,1,1,1,1,1,1,1\n", 3)})
	const line = "run graph_conv.pt2 --input edge_index=weighted.csv --input edge_weight=weighted.csv --input x=thirds.csv --out - "
	if succeed(t, line) == succeed(t, line+"--bf16") {
		t.Error("--bf16 changes nothing")
	}
	if _, failure := execute(t, line+"--bf16 --grad-out ones.csv --grad-weights g.safetensors"); !strings.Contains(failure, "no gradients") {
		t.Errorf("with gradients it says %q", failure)
	}
}
