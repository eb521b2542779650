package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/workload/synthetic"
)

func TestReorderKeepsResultsInTheUsersOrder(t *testing.T) {
	inModelFixtures(t)
	spec := synthetic.Spec{Nodes: 70_000, Edges: 1_130_000, Community: 50}
	src, dst := spec.Unsorted()
	features := make([]float32, spec.Nodes*8)
	for i := range features {
		features[i] = 1 / float32(1+i%997)
	}
	writeFiles(t, map[string]string{"edges.npy": npy(append(src, dst...), 2, spec.Edges), "features.npy": npy(features, spec.Nodes, 8)})

	for _, line := range []string{
		"reduce copy_u_mean --graph edges.npy --lhs features.npy --self-loops --hops 2",
		"run ranker.pt2 --input x=features.npy --input edge_index=edges.npy",
	} {
		succeed(t, line+" --out plain.npy")
		_, notes, failure := executeWithNotes(t, line+" --out reordered.npy --reorder")
		if notes+failure != "" || read("reordered.npy") != read("plain.npy") {
			t.Errorf("%s: --reorder changes the result, or says %q", line, notes+failure)
		}
	}
}

func TestReorderSaysIfItDoesNothing(t *testing.T) {
	inFixtures(t)
	for graph, want := range map[string]string{"g.txt": "no better order", "wide.mtx": "bipartite"} {
		_, notes, failure := executeWithNotes(t, fmt.Sprintf("reduce copy_u_sum --graph %s --lhs x.npy --out - --reorder", graph))
		if failure != "" || !strings.Contains(notes, want) {
			t.Errorf("on %s it notes %q and fails with %q, want a note of %q", graph, notes, failure, want)
		}
	}
}
