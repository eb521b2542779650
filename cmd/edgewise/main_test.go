package main

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
)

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

func TestHelpVersionAndCompletion(t *testing.T) {
	for _, cmd := range rootCommand().Commands() {
		if help := succeed(t, cmd.Name()+" --help"); !strings.Contains(help, "Examples:\n  edgewise "+cmd.Name()) {
			t.Errorf("%s has no example:\n%s", cmd.Name(), help)
		}
	}
	for line, want := range map[string]string{
		"--version":                       "edgewise version",
		"completion bash":                 "__edgewise",
		"__complete reduce u_m":           "u_mul_e_sum",
		"__complete reduce --normalize s": "sym",
	} {
		if out := succeed(t, line); !strings.Contains(out, want) {
			t.Errorf("%s prints %.200q, want %q in it", line, out, want)
		}
	}
}
