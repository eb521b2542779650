package cut_test

import (
	"testing"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/cut"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/irtest"
)

const featureWidth, floatBytes = 32, 4

type model func(g *irtest.Graph, x *tensor.Node) *tensor.Node

func (build model) cut(mayPush bool) (*cut.Plan, error) {
	g := irtest.NewGraph()
	x := g.Floats("x", g.Nodes, featureWidth)
	return cut.Cut([]*tensor.Node{x, g.List}, build(g, x), mayPush)
}

func softmax(g *irtest.Graph, x *tensor.Node) *tensor.Node {
	powers := tensor.Map(expr.Exp(tensor.Arg(0)), x.Take(g.Src).Times(x.Take(g.Dst)).Sum(1))
	return g.Sum(x.Take(g.Src).Times(powers.Over(g.Sum(powers).Take(g.Dst))))
}

func TestStepsAndBytesSent(t *testing.T) {
	for name, c := range map[string]struct {
		model
		steps, bytes int
	}{
		"one layer": {(*irtest.Graph).Aggregate, 2, featureWidth * floatBytes},
		"two layers": {func(g *irtest.Graph, x *tensor.Node) *tensor.Node {
			return g.Aggregate(irtest.ReLU(g.Aggregate(x)))
		}, 3, 2 * featureWidth * floatBytes},
		"a wider product is computed where it is read": {func(g *irtest.Graph, x *tensor.Node) *tensor.Node {
			return g.Aggregate(irtest.ReLU(g.Linear(x, "w", 128)))
		}, 2, featureWidth * floatBytes},
		"a narrower product of inputs is sent, in f64": {func(g *irtest.Graph, x *tensor.Node) *tensor.Node {
			return g.Linear(g.Aggregate(x), "w", 3)
		}, 2, 3 * dtype.F64.Size()},
		"a product for each edge is sent for each node": {func(g *irtest.Graph, x *tensor.Node) *tensor.Node {
			return g.Sum(irtest.ReLU(g.Linear(x.Take(g.Src), "w", 3)))
		}, 2, 3 * floatBytes},
		"a softmax of pulled edges takes no further step": {softmax, 2, featureWidth * floatBytes},
		"a mean of all nodes takes a step": {func(g *irtest.Graph, x *tensor.Node) *tensor.Node {
			h := g.Aggregate(x)
			return h.Minus(h.Sum(0))
		}, 3, featureWidth * floatBytes},
	} {
		plan := expect.Must(c.cut(false))
		if len(plan.Steps) != c.steps || plan.FarBytes[cut.Pulled] != c.bytes || plan.Pushes {
			t.Errorf("%s: %d steps send %d bytes, want %d and %d",
				name, len(plan.Steps), plan.FarBytes[cut.Pulled], c.steps, c.bytes)
		}
	}
}

func TestEdgesArePushedOnlyIfNoMoreIsSent(t *testing.T) {
	plan := expect.Must(model((*irtest.Graph).Aggregate).cut(true))
	if !plan.Pushes || !plan.Steps[0].Sends(cut.Pushed) {
		t.Error("a plain sum is not pushed")
	}
	twice := func(g *irtest.Graph, x *tensor.Node) *tensor.Node { return softmax(g, softmax(g, x)) }
	pulled, chosen := expect.Must(model(twice).cut(false)), expect.Must(model(twice).cut(true))
	if chosen.FarBytes[cut.Pulled] > pulled.FarBytes[cut.Pulled] {
		t.Errorf("allowing pushes sends %v bytes in place of %v", chosen.FarBytes, pulled.FarBytes)
	}
}

// Only all partitions together can tell that a node has no edges.
func TestAMaximumWithAFillAlsoCountsItsEdges(t *testing.T) {
	plan := expect.Must(model(func(g *irtest.Graph, x *tensor.Node) *tensor.Node {
		return x.Take(g.Src).Fold(flow.Max, g.Dst, g.Nodes, 0)
	}).cut(false))

	widths := map[flow.Function]int{}
	for _, pass := range plan.Steps[1].Passes {
		for _, v := range pass.Finished {
			widths[v.Function] = v.Width
		}
	}
	if len(widths) != 2 || widths[flow.Max] != featureWidth || widths[flow.Add] != 1 {
		t.Errorf("the folds have the widths %v, want a maximum of the features and a count", widths)
	}
}

func TestWhatCannotBeCutIsRefused(t *testing.T) {
	for want, build := range map[string]model{
		"has no row for each node": func(g *irtest.Graph, x *tensor.Node) *tensor.Node { return x.Take(g.Src) },
		"runs through all nodes":   func(_ *irtest.Graph, x *tensor.Node) *tensor.Node { return x.Scan(0) },
		"has the edge lists edges and more": func(g *irtest.Graph, x *tensor.Node) *tensor.Node {
			_, src, dst := g.NewList("more", g.Symbol("M"))
			return g.Aggregate(x).Take(src).Fold(flow.Add, dst, g.Nodes, 0)
		},
	} {
		_, err := build.cut(false)
		expect.Error(t, err, want)
	}
}
