package flow

import (
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
)

func fixed(n int) Size { return Size{{Factor: n}} }

const testNodes, testEdges = 3, 4

// newGraphRunner has an edge list as its only input, and an index for each end.
func newGraphRunner() *Runner {
	end := func(offset Size) Index {
		return Index{Entries: View{Offset: offset, Dims: []Size{fixed(testEdges)}}, Origin: "edges"}
	}
	p := &Program{
		Inputs:  []Input{{Name: "edges", Type: dtype.I64, Dims: []int{2, testEdges}}},
		Arrays:  []Array{{Type: dtype.I64}},
		Indices: []Index{abi.Src: end(nil), abi.Dst: end(fixed(testEdges))},
		Slots:   1,
	}
	allocate := func(count, size int) ([]byte, error) { return abi.Aligned(count * size), nil }
	return NewRunner(p, exec.Host{Allocate: allocate}, Products{})
}

func newTestGraph[I int32 | int64]() *topology.Graph {
	return topology.New(testNodes, testNodes, index.Wrap([]I{0, 1, 2, 0}), index.Wrap([]I{2, 0, 2, 2}), false)
}

// foldInto is a sweep that gathers from one end, and folds into so many rows of the other.
func foldInto(end abi.Target, height int) *Sweep {
	return &Sweep{Values: []Value{
		{Place: Picked, Index: int(end.OtherEnd()), Height: fixed(testNodes)},
		{Place: Folded, Index: int(end), Height: fixed(height)},
	}}
}

func graphOf(r *Runner, s *Sweep) sweepGraph {
	b := newBoundSweep(s)
	r.findGraph(&b.latest, s, testEdges)
	return b.latest
}

func TestASweepOnTheEndsOfAGivenGraphSharesIt(t *testing.T) {
	g := newTestGraph[int32]()
	for end, want := range map[abi.Target]*topology.Graph{abi.Dst: g, abi.Src: g.Reverse()} {
		r := newGraphRunner()
		r.SetGraph(0, g)
		found := graphOf(r, foldInto(end, testNodes))
		if r.err != nil || *found.graph != *want || r.slots[0] != nil {
			t.Errorf("a fold by %v runs on another graph, copies the edges, or has the error %v", end, r.err)
		}
	}
}

func TestOtherIndicesGetAGraphOfTheirOwn(t *testing.T) {
	for name, c := range map[string]struct {
		graph  *topology.Graph
		height int
	}{
		"more rows than nodes": {newTestGraph[int32](), testNodes + 1},
		"wide indices":         {newTestGraph[int64](), testNodes},
	} {
		r := newGraphRunner()
		r.SetGraph(0, c.graph)
		found := graphOf(r, foldInto(abi.Dst, c.height))
		if r.err != nil || found.own == nil || found.graph.Wide() || found.graph.Count(abi.Dst) != c.height {
			t.Fatalf("%s: the graph is the given one, or the error is %v", name, r.err)
		}
		if got, want := found.graph.Rows(abi.Dst).Ints(), c.graph.Rows(abi.Dst).Ints(); !slices.Equal(got, want) {
			t.Errorf("%s: the destinations are %v, want %v", name, got, want)
		}
	}
}

func TestFewerRowsThanNodesAreChecked(t *testing.T) {
	r := newGraphRunner()
	r.SetGraph(0, newTestGraph[int32]())
	graphOf(r, foldInto(abi.Dst, testNodes-1))
	if want := "the index 2 from edges is out of range for 2 rows"; r.err == nil || r.err.Error() != want {
		t.Errorf("got the error %v, want %q", r.err, want)
	}
}

func TestAGenerationChangesWithTheEdges(t *testing.T) {
	r := newGraphRunner()
	g := newTestGraph[int32]()
	generation := func() int { return r.generationOf(&foldInto(abi.Dst, testNodes).Values[1], testEdges) }
	r.SetGraph(0, g)
	seen := []int{generation()}
	r.SetGraph(0, g.Reverse().Reverse())
	if generation() != seen[0] {
		t.Error("the same graph has a new generation")
	}
	for name, change := range map[string]func(){
		"a refill": func() {
			g.Refill(testNodes, testNodes, g.Rows(abi.Dst), g.Rows(abi.Src), false)
			r.SetGraph(0, g)
		},
		"another graph": func() { r.SetGraph(0, newTestGraph[int32]()) },
		"integers":      func() { SetIntegers(r, 0, make([]int64, 2*testEdges), []int{2, testEdges}) },
	} {
		change()
		if slices.Contains(seen, generation()) {
			t.Errorf("%s keeps an earlier generation", name)
		}
		seen = append(seen, generation())
	}
}

func TestRanksAndPositionsFollowTheDestinations(t *testing.T) {
	r := newGraphRunner()
	r.SetGraph(0, newTestGraph[int32]())
	byDst := &foldInto(abi.Dst, testNodes).Values[1]
	if got, want := r.ranksOf(new(ranks), byDst, dtype.I32, testEdges).Ints(), []int{
		0, 0, 1, 2,
	}; !slices.Equal(got, want) {
		t.Errorf("the ranks are %v, want %v", got, want)
	}
	if got, want := r.positionsOf(byDst, testEdges).Ints(), []int{1, 0, 2, 3}; !slices.Equal(got, want) {
		t.Errorf("the positions are %v, want %v", got, want)
	}
}
