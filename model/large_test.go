package model_test

import (
	"strings"
	"testing"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/race"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/model"
)

// A layer is taken as a chain in two of a session's first four runs, and apart in the others.
// With a schedule it is always apart.
func TestLayersAndSchedulesChangeNoBits(t *testing.T) {
	// The features outgrow a second-level cache of 2 MiB, and the rows are long enough for a schedule.
	spec := synthetic.Spec{Nodes: 70_001, Edges: 1_130_000, Community: 100}
	src, dst := spec.Unsorted()
	for edge := range 9000 {
		dst[edge] = int32(47 + edge%2) // These hubs end one chunk, and begin the next.
	}
	x := ones(spec.Nodes, 8)
	features := model.Array("x", expect.Must(x, x.FillUniform(1, -1, 1)))
	plain := model.Graph("edge_index", expect.Must(graph.New(spec.Nodes, src, dst)))
	reordered := model.Graph("edge_index", expect.Must(graph.New(spec.Nodes, src, dst, graph.Reorder())))

	names := []string{"gcn", "sage", "gat"}
	runs := 4
	if race.Enabled {
		names = names[:1]
		runs = 1
	}
	for _, name := range names {
		m := load("torch2.8/" + name)
		if !strings.Contains(m.String(), "hands on") {
			t.Errorf("%s has no layer:\n%s", name, m)
		}
		want := expect.Must(m.WithThreads(1).Run(t.Context(), features, reordered))
		session := m.WithThreads(2).NewSession()
		for range runs {
			expect.Close(t, name, expect.Must(session.Run(t.Context(), features, plain))[0], want, 0)
		}
	}
}
