//go:build cuda && cudasim

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
)

// takeResults reads and removes the files whose names start with "result".
func takeResults() map[string]*ndarray.Array {
	results := map[string]*ndarray.Array{}
	for _, path := range expect.Must(filepath.Glob("result*")) {
		file := expect.Must(formats.FromBytes(path, []byte(read(path)), formats.Options{}))
		for _, member := range append(file.Members(), "")[:max(len(file.Members()), 1)] {
			results[path+":"+member] = expect.Must(file.Array(member))
		}
		expect.Must(path, os.Remove(path))
	}
	return results
}

func wantTheCPUsResults(t *testing.T, line string) {
	t.Helper()
	succeed(t, line)
	want := takeResults()
	succeed(t, line+" --device cuda")
	got := takeResults()
	if len(want) == 0 || len(got) != len(want) {
		t.Fatalf("%s writes %d arrays on the GPU, and %d on the CPU", line, len(got), len(want))
	}
	for name := range want {
		expect.Close(t, line+": "+name, got[name], want[name], 1e-4)
	}
}

func TestReduceOnAGPU(t *testing.T) {
	inFixtures(t)
	for _, line := range []string{
		"u_mul_v --lhs x.npy --rhs x.npy",
		"copy_e_prod --lhs w.npy --nodes 5 --dtype f16",
		"copy_u_mean --lhs x.npy --num-src 4 --num-dst 2 --dtype f64",
		"copy_u_sum --lhs x.npy --undirected --hops 4",
		"copy_u_sum --lhs x.npy --self-loops --normalize row --hops 3 --all-hops",
		"u_mul_e_max --lhs x.npy --rhs w.npy --grad-out x.npy --grad-lhs result-dx.npy --grad-rhs result-dw.npy",
		"u_div_e_sum --lhs x.npy --rhs w.npy --grad-out x.npy --grad-rhs result-dw.npy",
	} {
		wantTheCPUsResults(t, "reduce --graph g.txt --out result.npy "+line)
	}
}

func TestRunOnAGPU(t *testing.T) {
	inModelFixtures(t)
	const weighted = "graph_conv.pt2 --input x=x.csv --input edge_index=weighted.csv --input edge_weight=weighted.csv"
	for _, line := range []string{
		"ranker.pt2 --input x=x.csv --input edge_index=none.npy --weights checkpoint.pt",
		"ranker.pt2 --input x=x.csv --input edge_index=pair.csv --grad-out ones.csv --grad-weights result.safetensors",
		weighted + " --repeat 2 --threads 1 --reorder",
		weighted + " --bf16",
	} {
		wantTheCPUsResults(t, "run --out result.npy "+line)
	}
}

func TestAGPURefuses(t *testing.T) {
	inModelFixtures(t)
	const ranker = "ranker.pt2 --input x=x.csv --input edge_index="
	for line, want := range map[string]string{
		ranker + "far.npy": "the index 3 from edge_index is out of range for 3 rows",
		"tied.pt2 --input X=column.csv --input mask=mask.csv": "a GPU cannot run its",
	} {
		if _, failure := execute(t, "run --device cuda --out y.npy "+line); !strings.Contains(failure, want) {
			t.Errorf("%s fails with %q, want %q", line, failure, want)
		}
	}
	if _, err := os.Stat("y.npy"); err == nil {
		t.Error("a failed run has written its output")
	}
}

func TestBenchOnAGPU(t *testing.T) {
	inFixtures(t)
	full := streamingSegments
	defer func() { streamingSegments = full }()
	streamingSegments = 1
	t.Setenv("EDGEWISE_PTX", "modules")
	var m measurement
	printed := succeed(t, "bench dot_attention --backward --heads 2 --graph g.txt --time 0 --json --device cuda")
	expect.NoError(t, json.Unmarshal([]byte(printed), &m))
	if m.Edges != 3 || m.Pass != "backward" || !strings.Contains(m.GPU, "simulator") || m.Threads != 0 {
		t.Errorf("got %+v", m)
	}
	modules := expect.Must(filepath.Glob("modules/*.ptx"))
	if len(modules) == 0 || !strings.Contains(read(modules[0]), ".entry") {
		t.Errorf("EDGEWISE_PTX has the modules %q", modules)
	}
}
