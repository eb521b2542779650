package main

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/ndarray"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func execute(t *testing.T, line string) (string, error) {
	var out strings.Builder
	root := rootCommand()
	root.SetArgs(strings.Fields(line))
	root.SetOut(&out)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func succeed(t *testing.T, line string) string {
	t.Helper()
	out, err := execute(t, line)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return out
}

func save(t *testing.T, path string, values []float32) {
	if err := writeAll([]output{{path, must(ndarray.From(values))}}); err != nil {
		t.Fatal(err)
	}
}

func load(path string) []float32 {
	return must(ndarray.Data[float32](must(readFile(path, formats.ReadNpy))))
}

// inFixtures moves to a new folder with a graph of three edges, and features for four nodes.
func inFixtures(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"g.txt": "# from to\n2 1\n0 0\n1 1\n", "bad.txt": "0 1\n1 x\n"} {
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	save(t, "x.npy", []float32{1, 10, 100, 1000})
	save(t, "w.npy", []float32{1, 2, 3})
	save(t, "short.npy", []float32{1, 2})
}

func TestReduce(t *testing.T) {
	inFixtures(t)
	for line, want := range map[string][]float32{
		"u_mul_e_sum --lhs x.npy --rhs w.npy":                             {2, 130, 0, 0},
		"u_mul_v --lhs x.npy --rhs x.npy --threads 1":                     {1000, 1, 100},
		"copy_e_max --lhs w.npy":                                          {2, 3, 0},
		"copy_e_prod --lhs w.npy --nodes 5":                               {2, 3, 1, 1, 1},
		"copy_u_mean --lhs x.npy --num-src 4 --num-dst 2":                 {1, 55},
		"v_sub_e_min --lhs short.npy --rhs w.npy --num-src 3 --num-dst 2": {-1, -1},
	} {
		succeed(t, "reduce --graph g.txt --out y.npy "+line)
		if got := load("y.npy"); !slices.Equal(got, want) {
			t.Errorf("%s gives %v, want %v", line, got, want)
		}
	}
	succeed(t, "reduce u_mul_e_max --graph g.txt --lhs x.npy --rhs w.npy --out y.npy --grad-out x.npy --grad-lhs dx.npy --grad-rhs dw.npy")
	if dx, dw := load("dx.npy"), load("dw.npy"); !slices.Equal(dx, []float32{2, 0, 10, 0}) || !slices.Equal(dw, []float32{1000, 1, 0}) {
		t.Errorf("gradients are %v and %v", dx, dw)
	}
}

func TestFailuresExplainThemselvesAndKeepOldFiles(t *testing.T) {
	inFixtures(t)
	save(t, "y.npy", []float32{7})
	const reduce = "reduce --out y.npy "
	for line, want := range map[string]string{
		reduce + "u_mul_e_avg --graph g.txt --lhs x.npy":                                      `unknown kernel "u_mul_e_avg"`,
		reduce + "copy_u_sum --lhs x.npy":                                                     "needs --graph",
		reduce + "u_mul_e --graph g.txt --lhs x.npy":                                          "needs --rhs",
		reduce + "copy_u --graph g.txt --lhs x.npy --rhs w.npy":                               "has one operand",
		reduce + "copy_u --graph bad.txt --lhs x.npy":                                         `bad.txt: line 2 has "x"`,
		reduce + "copy_u --graph g.txt --lhs g.txt":                                           "g.txt: not an npy file",
		reduce + "copy_u --graph g.txt --lhs short.npy":                                       "short.npy has 2 rows, want 3",
		reduce + "copy_u --graph g.txt --lhs x.npy --nodes 2":                                 "src[0] is 2",
		reduce + "copy_u --graph g.txt --lhs x.npy --num-src 4":                               "num-dst",
		reduce + "copy_u --graph g.txt --lhs x.npy --grad-lhs d.npy":                          "need --grad-out",
		reduce + "copy_u --graph g.txt --lhs x.npy --grad-out x.npy --grad-lhs d.npy":         "output gradient has shape (4), want (3)",
		reduce + "copy_u --graph g.txt --lhs x.npy --grad-out w.npy --grad-lhs ./y.npy":       "two outputs go to",
		reduce + "copy_u --graph g.txt --lhs x.npy --grad-out w.npy --grad-lhs missing/d.npy": "cannot write missing/d.npy",
		"kernels --dtype f8":         "no combination matches",
		"kernels [":                  "syntax error",
		"bench --dtype int8":         `dtype is "int8"`,
		"bench --width 0":            "--width is 0",
		"bench --graph g.txt copy_w": "unknown kernel",
		"bench --graph nowhere.txt":  "nowhere.txt",
	} {
		if _, err := execute(t, line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want one with %q", line, err, want)
		}
	}
	if files := must(os.ReadDir(".")); len(files) != 6 || !slices.Equal(load("y.npy"), []float32{7}) {
		t.Errorf("failed commands changed the folder: %v", files)
	}
}

func TestKernels(t *testing.T) {
	if lines := strings.Count(succeed(t, "kernels"), "\n"); lines != 1+48_384 {
		t.Errorf("got %d lines, want a header and 48384 combinations", lines)
	}
	t.Setenv("EDGEWISE_ISA", "generic")
	lines := strings.Split(succeed(t, "kernels u_sub_?_mean --rhs e --dtype f16 --index int64 --ndim 0 --pass forward"), "\n")
	if want := "u_sub_e_mean sub u e mean f16 int64 0 forward generic sum_sub_vv_f16_int64"; len(lines) != 3 || strings.Join(strings.Fields(lines[1]), " ") != want {
		t.Errorf("got %q, want the one line %q", lines, want)
	}
}

func TestDemo(t *testing.T) {
	full := demoGraph
	defer func() { demoGraph = full }()
	demoGraph.Nodes, demoGraph.Edges = 500, 7000
	if out := succeed(t, "demo"); strings.Count(out, "agrees") != len(demoKernels) {
		t.Errorf("got:\n%s", out)
	}
}

func TestBench(t *testing.T) {
	inFixtures(t)
	full := streamingSegments
	defer func() { streamingSegments = full }()
	streamingSegments = 2
	var m measurement
	if err := json.Unmarshal([]byte(succeed(t, "bench u_mul_e_sum --scalar-rhs --heads 2 --width 5 --dtype f64 --graph g.txt --time 0 --json")), &m); err != nil {
		t.Fatal(err)
	}
	// A source's row has 80 bytes, and an edge's 16.
	if m.Edges != 3 || math.Round(m.GatheredBytesPerSecond/m.EdgesPerSecond) != 96 || m.BandwidthShare != m.GatheredBytesPerSecond/m.StreamingBytesPerSecond {
		t.Errorf("got %+v", m)
	}
	if out := succeed(t, "bench edge_softmax dot_attention copy_v_min --backward --graph g.txt --time 0"); strings.Count(out, "backward") != 3 {
		t.Errorf("got:\n%s", out)
	}
}

// sharedFile finds public data, which is not part of the repository.
func sharedFile(t *testing.T, name string) string {
	folder := os.Getenv("EDGEWISE_SHARED")
	if folder == "" {
		t.Skip("EDGEWISE_SHARED is not set")
	}
	return filepath.Join(folder, "data", name)
}

func TestInDegreesOfWikiVote(t *testing.T) {
	const nodes = 8298
	path := sharedFile(t, "files/wiki-Vote.txt")
	t.Chdir(t.TempDir())
	save(t, "ones.npy", slices.Repeat([]float32{1}, nodes))
	succeed(t, "reduce copy_u_sum --lhs ones.npy --out degrees.npy --graph "+path)
	got, want := load("degrees.npy"), make([]float32, nodes)
	edges := must(readFile(path, formats.ReadEdgeList))
	for _, v := range edges.Dst {
		want[v]++
	}
	if !slices.Equal(got, want) || len(edges.Dst) != 103_689 || got[4037] != 457 || slices.Max(got) != 457 {
		t.Errorf("%d edges; node 4037 has the degree %v, and the highest is %v", len(edges.Dst), got[4037], slices.Max(got))
	}
}
