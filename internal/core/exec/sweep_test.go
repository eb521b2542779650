package exec

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

const width = 20

// moments is one sweep whose later stages read a fold, so that the hub takes a second round.
type moments struct {
	*fixture
	x, w, mean, centred, squares *program.Value
}

func newMoments() moments {
	f := newFixture(1)
	m := moments{fixture: f, x: f.argument(abi.Src, width), w: f.argument(abi.Edge, width)}
	m.mean, m.squares = f.argument(abi.Dst, width), f.argument(abi.Dst, width)
	m.centred = f.argument(abi.Edge, width)
	messages, differences := scratch(width), scratch(width)
	differences.Home = messages
	average := stage(program.Fold, m.mean, identity, messages)
	average.Mode = abi.Average
	f.sweep(abi.Dst,
		stage(program.Map, messages, times, m.x, m.w),
		average,
		stage(program.Map, differences, minus, messages, m.mean),
		stage(program.Map, m.centred, identity, differences),
		stage(program.Fold, m.squares, times, differences, differences))
	return m
}

func (m moments) want() (mean, centred, squares []float64) {
	mean, squares = make([]float64, m.nodes*width), make([]float64, m.nodes*width)
	centred = make([]float64, len(m.src)*width)
	groups := m.graph.By(abi.Dst)
	for i := range centred {
		e, c := i/width, i%width
		centred[i] = m.at(m.x, m.src[e], c) * m.at(m.w, e, c)
		mean[m.dst[e]*width+c] += centred[i] / float64(groups.Degree(m.dst[e]))
	}
	for i := range centred {
		at := m.dst[i/width]*width + i%width
		centred[i] -= mean[at]
		squares[at] += centred[i] * centred[i]
	}
	return mean, centred, squares
}

func (m moments) checkAll(t *testing.T) {
	t.Helper()
	mean, centred, squares := m.want()
	m.check(t, "mean", m.mean, mean)
	m.check(t, "centred", m.centred, centred)
	m.check(t, "squares", m.squares, squares)
}

func TestLaterStagesReadAFoldOfTheirSweep(t *testing.T) {
	m := newMoments()
	m.run(t, m.mean, m.centred, m.squares)
	m.checkAll(t)

	x := m.plan(m, testHost(1))
	expect.NoError(t, x.Prepare())
	if rounds := x.forward.sweeps[0].rounds; rounds != 2 {
		t.Errorf("the sweep takes %d rounds, want 2", rounds)
	}
}

func TestAddingSparesTheOutputsThatAreOverwritten(t *testing.T) {
	m := newMoments()
	m.mean.IsOverwritten = true
	mean, centred, squares := m.want()
	for i := range centred {
		centred[i] += float64(m.data[m.centred][i])
	}
	for i := range squares {
		squares[i] += float64(m.data[m.squares][i])
	}
	expect.NoError(t, m.plan(m, testHost(2)).Forward(t.Context(), true))
	m.check(t, "mean", m.mean, mean)
	m.check(t, "centred", m.centred, centred)
	m.check(t, "squares", m.squares, squares)
}

func TestAReboundPlanFollowsItsGraph(t *testing.T) {
	m := newMoments()
	m.drawGraph(50, 400)
	x := m.plan(m, testHost(2))
	expect.NoError(t, x.Forward(t.Context(), false))
	for _, size := range [][2]int{{testNodes, testEdges}, {20, 0}, {200, 9000}, {10, 30}} {
		m.drawGraph(size[0], size[1])
		if !x.Rebind() {
			t.Fatalf("the plan refuses %d edges", size[1])
		}
		expect.NoError(t, x.Forward(t.Context(), false))
		m.checkAll(t)
	}
}

func TestAPlanWithListsOfOneGraphRefusesToRebind(t *testing.T) {
	f := newFixture(2)
	terms := scratch(width)
	f.sweep(abi.Dst,
		stage(program.Map, terms, identity, f.argument(abi.Edge, width)),
		stage(program.Send, f.argument(abi.Src, width), plus, terms))
	x := f.plan(f, testHost(1))
	expect.NoError(t, x.Prepare())
	if x.Rebind() {
		t.Error("a plan that sends was rebound")
	}
}

func TestSendsAndTotalsAddUpEveryEdge(t *testing.T) {
	const tableRows = 9
	f := newFixture(3)
	x, w := f.argument(abi.Dst, width), f.argument(abi.Edge, width)
	keys := f.keys(tableRows)
	sums, sent := f.argument(abi.Dst, width), f.argument(abi.Src, width)
	shared, table := f.argument(abi.Shared, width), f.table(keys, tableRows, width)
	early, late := scratch(width), scratch(width)
	f.sweep(abi.Dst,
		stage(program.Map, early, times, x, w),
		stage(program.Total, shared, plus, early),
		stage(program.Fold, sums, identity, early),
		stage(program.Map, late, times, sums, w),
		stage(program.Send, sent, plus, late),
		stage(program.Total, table, plus, late))
	f.run(t, sums, sent, shared, table)

	wantSent := make([]float64, f.nodes*width)
	wantShared := make([]float64, width)
	wantTable := make([]float64, tableRows*width)
	for e, v := range f.dst {
		for c := range width {
			wantShared[c] += f.at(x, v, c) * f.at(w, e, c)
			wantSent[f.src[e]*width+c] += f.at(sums, v, c) * f.at(w, e, c)
			wantTable[keys[e]*width+c] += f.at(sums, v, c) * f.at(w, e, c)
		}
	}
	f.check(t, "sent", sent, wantSent)
	f.check(t, "shared", shared, wantShared)
	f.check(t, "table", table, wantTable)
}

func TestFlatAndAccumulateWorkOnEachEdge(t *testing.T) {
	const heads, parts, start = 7, 3, 0.5
	f := newFixture(4)
	x, y := f.argument(abi.Edge, parts*heads), f.argument(abi.Edge, heads)
	out := f.argument(abi.Edge, heads)
	sums := scratch(heads)
	accumulate := stage(program.Accumulate, sums, plus, x)
	accumulate.Runs.Offsets = make([]int, parts)
	accumulate.In[0].Offsets = program.Multiples(parts, heads)
	accumulate.Fill = start
	f.sweep(abi.Edge, accumulate, stage(program.Flat, out, times, sums, y))
	f.run(t, out)

	want := make([]float64, len(f.src)*heads)
	for i := range want {
		e, h := i/heads, i%heads
		want[i] = (start + f.at(x, e, h) + f.at(x, e, heads+h) + f.at(x, e, 2*heads+h)) * f.at(y, e, h)
	}
	f.check(t, "out", out, want)
}

func TestAFusedLayerHasTheBitsOfItsTwoSweeps(t *testing.T) {
	folds := newFixture(5)
	sums := folds.argument(abi.Dst, width)
	folds.sweep(abi.Dst, stage(program.Fold, sums, identity, folds.argument(abi.Src, width)))
	rows := newFixture(6)
	rows.graph = topology.Rows(folds.nodes, false)
	link, out := rows.argument(abi.Edge, width), rows.argument(abi.Edge, width)
	rows.data[link] = folds.data[sums]
	squares := scratch(width)
	rows.sweep(abi.Edge, stage(program.Map, squares, times, link, link), stage(program.Map, out, plus, squares, link))

	host := testHost(1)
	host.Tunes = true
	host.CPU.Caches.Second = 1 << 10
	layer := expect.Must(NewLayer(folds.plan(folds, host), rows.plan(rows, host), []Link{{sums, link}}))
	tuner := layer.runner.(*autotuner)
	var results [][]float32
	for _, c := range []candidate{tuner.best, tuner.others[0]} {
		clear(folds.data[sums])
		clear(rows.data[out])
		expect.NoError(t, c.run(t.Context(), nil, false))
		results = append(results, rows.elements(out))
		if _, isFused := c.runner.(*fusedLayer); isFused != (folds.at(sums, 0, 0) == 0) {
			t.Errorf("fused is %v, and the link holds %v", isFused, folds.at(sums, 0, 0))
		}
	}
	if !slices.Equal(results[0], results[1]) || results[0][0] == 0 {
		t.Error("the fused layer differs from the separate sweeps")
	}
}

func TestFailuresAreErrors(t *testing.T) {
	m := newMoments()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	x := m.plan(m, testHost(2))
	expect.Error(t, x.Forward(cancelled, false), "canceled")
	expect.NoError(t, x.Forward(t.Context(), false))
	m.checkAll(t)

	host := testHost(1)
	host.Allocate = func(int, int) ([]byte, error) { return nil, errors.New("no memory") }
	expect.Error(t, m.plan(m, host).Forward(t.Context(), false), "no memory")

	m.sweep(abi.Edge, stage(program.Flat, m.argument(abi.Edge, width), identity, m.w))
	host = testHost(1)
	host.Stages = nil
	expect.Error(t, m.plan(m, host).Prepare(), "no code for op")

	slices.Reverse(m.sweeps[0])
	expect.Error(t, m.plan(m, testHost(1)).Prepare(), "not written yet")
}
