package tensor_test

import (
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/testutil/irtest"
)

func wantText(t *testing.T, got, want string) {
	t.Helper()
	want = strings.TrimSpace(strings.ReplaceAll(want, "\t", ""))
	if strings.TrimSpace(got) != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestPrintShowsEachOpWithItsAttributes(t *testing.T) {
	g := irtest.NewGraph()
	x := g.Floats("x", g.Nodes, 4)
	index := g.Integers("index", g.Edges)
	index.Wraps = true
	peaks := irtest.ReLU(x.Take(index)).Fold(flow.Max, index, g.Nodes, -1)
	wantText(t, tensor.Print(peaks.Step(1, tensor.One, tensor.Fixed(2), 2), x.Sort(1, true).Convert(dtype.F64)), `
		x: f32[N, 4] = input
		index: int64[E] = input
		%0: f32[E, 4] = take(x, index) wraps
		%1: f32[E, 4] = max(%0, 0)
		%2: f32[N, 4] = fold(%1, index) max wraps fill -1
		%3: f32[N, 2] = slice(%2) axis 1 from 1 step 2
		%4: int64[N, 4] = sort(x) axis 1 descending
		%5: f64[N, 4] = convert(%4)
		return %3, %5`)
}

func TestNodesAreOneOnlyIfAllAttributesAgree(t *testing.T) {
	g := irtest.NewGraph()
	messages := g.Floats("messages", g.Edges, 4)
	variants := func() []*tensor.Node {
		return []*tensor.Node{
			messages.Fold(flow.Add, g.Dst, g.Nodes, 0),
			messages.Fold(flow.Add, g.Dst, g.Nodes, 1),
			messages.Fold(flow.Max, g.Dst, g.Nodes, 0),
			messages.Fold(flow.Add, g.Src, g.Nodes, 0),
			messages.Fold(flow.Add, g.Dst, g.Edges, 0),
			messages.Fold(flow.Add, tensor.Index{Entries: g.Dst.Entries, Wraps: true}, g.Nodes, 0),
			messages.Sort(1, false),
			messages.Sort(1, true),
			messages.Surrogate(irtest.ReLU(messages)),
			messages.FirstOrderSurrogate(irtest.ReLU(messages)),
		}
	}
	first, second := variants(), variants()
	for i, a := range first {
		for j, b := range second {
			if (a == b) != (i == j) {
				t.Errorf("variants %d and %d are the same node: %v", i, j, a == b)
			}
		}
	}
}
