package schedule_test

import (
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/schedule"
	"github.com/edgewise/edgewise/internal/testutil/irtest"
)

type nodes = []*tensor.Node

// newGraph has plain lists for its indices, which keeps views out of the listings.
func newGraph() *irtest.Graph {
	g := irtest.NewGraph()
	g.Src, g.Dst = g.Integers("src", g.Edges), g.Integers("dst", g.Edges)
	return g
}

func wantSchedule(t *testing.T, s *schedule.Schedule, want string) {
	t.Helper()
	want = strings.TrimSpace(strings.ReplaceAll(want, "\t", ""))
	if got := strings.TrimSpace(s.String()); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func exp(n *tensor.Node) *tensor.Node { return tensor.Map(expr.Exp(tensor.Arg(0)), n) }

func TestAMessageIsComputedInTheSweepThatFoldsIt(t *testing.T) {
	g := newGraph()
	rows := exp(g.Floats("x", g.Nodes, 4))
	out := irtest.ReLU(g.Sum(rows.Take(g.Src).Times(g.Floats("w", g.Edges, 4))))
	s := schedule.New(nodes{out}, schedule.Costs{})
	wantSchedule(t, s, `
		sweep over N rows
		    store %0: f32[N, 4] = exp(x)
		sweep over E rows, grouped by dst
		    compute %1: f32[E, 4] = take(%0, src)
		    compute %2: f32[E, 4] = %1 * w
		    store %3: f32[N, 4] = fold(%2, dst) add
		sweep over N rows
		    store %4: f32[N, 4] = max(%3, 0)`)
	if links := s.Links(s.Steps[1], s.Steps[2]); len(links) != 1 || links[0] != out.Args[0] {
		t.Errorf("the last two sweeps have the links %v", links)
	}
}

func TestASoftmaxAndItsWeightedSumAreOneSweep(t *testing.T) {
	g := newGraph()
	scores := g.Floats("scores", g.Edges, 1)
	powers := exp(scores.Minus(scores.Fold(flow.Max, g.Dst, g.Nodes, 0).Take(g.Dst)))
	weights := powers.Over(g.Sum(powers).Take(g.Dst))
	s := schedule.New(nodes{g.Sum(g.Floats("x", g.Nodes, 4).Take(g.Src).Times(weights))}, schedule.Costs{})
	if len(s.Steps) != 1 || s.Stores(powers) {
		t.Errorf("got\n%v", s)
	}
}

func TestFoldsByDifferentEndsEachComputeTheMessage(t *testing.T) {
	g := newGraph()
	messages := exp(g.Floats("e", g.Edges, 4))
	s := schedule.New(nodes{g.Sum(messages), messages.Fold(flow.Add, g.Src, g.Nodes, 0)}, schedule.Costs{})
	wantSchedule(t, s, `
		sweep over E rows, grouped by dst
		    compute %0: f32[E, 4] = exp(e)
		    store %1: f32[N, 4] = fold(%0, dst) add
		sweep over E rows, grouped by src
		    compute %0: f32[E, 4] = exp(e)
		    store %2: f32[N, 4] = fold(%0, src) add`)
}

func TestOnlyLongRowsAreWorthSharingWithASortedSweep(t *testing.T) {
	for width, sweeps := range map[int]int{3: 2, 16: 1} {
		g := newGraph()
		e := g.Floats("e", g.Edges, width)
		s := schedule.New(nodes{g.Sum(e), exp(e)}, schedule.Costs{})
		if len(s.Steps) != sweeps {
			t.Errorf("at the width %d, want %d sweeps, got\n%v", width, sweeps, s)
		}
	}
}

func TestATransposingCopyGoesAlongTheLongerAxis(t *testing.T) {
	for _, dims := range [][2]int{{16, 1000}, {1000, 16}} {
		matrix := newGraph().Floats("w", tensor.Fixed(dims[0]), dims[1])
		s := schedule.New(nodes{matrix.Move(0, 1).Copy()}, schedule.Costs{})
		if len(s.Steps) != 1 || !s.Steps[0].Rows().Equal(tensor.Fixed(1000)) {
			t.Errorf("for the shape %v, got\n%v", dims, s)
		}
	}
}

func TestAFoldThatOthersGatherEndsItsSweep(t *testing.T) {
	g := newGraph()
	first := g.Aggregate(g.Floats("x", g.Nodes, 4))
	s := schedule.New(nodes{g.Aggregate(first), irtest.ReLU(first)}, schedule.Costs{})
	if len(s.Steps) != 3 || len(s.StoredMessages()) > 0 {
		t.Fatalf("got\n%v", s)
	}
	for i, step := range s.Steps[1:] {
		if links := s.Links(s.Steps[i], step); links != nil {
			t.Errorf("step %d hands on a fold that two steps read:\n%v", i, s)
		}
	}
}

func TestWhatDependsOnlyOnTheGraphIsStoredApart(t *testing.T) {
	g := newGraph()
	scales := exp(g.Degrees())
	s := schedule.New(nodes{g.Floats("x", g.Nodes, 4).Times(scales)}, schedule.Costs{})
	last := s.Steps[len(s.Steps)-1]
	if !s.Stores(scales) || len(last.Stored) != 1 || last.Computes(scales, tensor.Index{}) {
		t.Errorf("got\n%v", s)
	}
}

// withHeads returns an input with a row of two heads for each node.
func withHeads(g *irtest.Graph, width int) *tensor.Node {
	return g.Input("x", g.Floats("like", nil, 1).Types, g.Nodes, tensor.Fixed(2), tensor.Fixed(width))
}

func TestALaterSweepLoadsAnExpensiveScore(t *testing.T) {
	g := newGraph()
	x := withHeads(g, 16)
	scores := exp(x.Take(g.Src).Times(x.Take(g.Dst)).Sum(2))
	outputs := nodes{g.Sum(scores), scores.Fold(flow.Add, g.Src, g.Nodes, 0)}
	wantSchedule(t, schedule.New(outputs, schedule.Costs{}), `
		sweep over E rows, grouped by dst
		    compute %0: f32[E, 2, 16] = take(x, src)
		    compute %1: f32[E, 2, 16] = take(x, dst)
		    compute %2: f32[E, 2, 16] = %0 * %1
		    compute %3: f32[E, 2, 1] = reduce(%2) add axis 2
		    store %4: f32[E, 2, 1] = exp(%3)
		    store %5: f32[N, 2, 1] = fold(%4, dst) add
		sweep over E rows, grouped by src
		    store %6: f32[N, 2, 1] = fold(%4, src) add`)
}

func TestACheapOrWideScoreIsComputedAgain(t *testing.T) {
	cases := map[string]func(*irtest.Graph) (x, scores *tensor.Node){
		"cheap": func(g *irtest.Graph) (x, scores *tensor.Node) {
			x = withHeads(g, 16)
			return x, x.Sum(2).Take(g.Src).Plus(x.Sum(2).Take(g.Dst))
		},
		"wide": func(g *irtest.Graph) (x, scores *tensor.Node) {
			x = withHeads(g, 4)
			return x, exp(x.Take(g.Src).Times(x.Take(g.Dst)).Sum(2))
		},
	}
	for name, build := range cases {
		g := newGraph()
		x, scores := build(g)
		bySource := x.Take(g.Dst).Times(scores).Fold(flow.Add, g.Src, g.Nodes, 0)
		if s := schedule.New(nodes{g.Sum(x.Take(g.Src).Times(scores)), bySource}, schedule.Costs{}); s.Stores(scores) {
			t.Errorf("a %s score is stored:\n%v", name, s)
		}
	}
}

func TestTheResultsOfOneCallShareAStep(t *testing.T) {
	g := newGraph()
	x, callee := g.Floats("x", g.Nodes, 4), &tensor.Callee{Name: "f"}
	call := func(result int, arg *tensor.Node) *tensor.Node { return g.Call(callee, result, x.Types, x.Dims, arg) }
	s := schedule.New(nodes{call(0, x), call(2, x), call(0, exp(x))}, schedule.Costs{})
	if len(s.Steps) != 3 || len(s.Steps[0].Stored) != 2 {
		t.Errorf("got\n%v", s)
	}
}

func TestADerivativeTakesRowsAgainAndKeepsARunningTotal(t *testing.T) {
	g := newGraph()
	x := g.Floats("x", g.Nodes, 4)
	seed := g.SeedInput("seed", x.Types, x.Dims...)
	taken := x.Take(g.Integers("targets", g.Symbol("T")))
	if s := schedule.New(nodes{taken.Times(seed.Take(taken.Index()))}, schedule.Costs{}); len(s.Steps) != 1 {
		t.Errorf("got\n%v", s)
	}

	once := g.Aggregate(seed)
	partial := seed.Plus(once)
	if s := schedule.New(nodes{partial.Plus(g.Aggregate(once))}, schedule.Costs{}); !s.Stores(partial) {
		t.Errorf("got\n%v", s)
	}
}
