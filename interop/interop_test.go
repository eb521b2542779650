package interop_test

import (
	"fmt"
	"testing"

	"gonum.org/v1/gonum/graph/simple"
	"gonum.org/v1/gonum/mat"

	"github.com/edgewise/edgewise/interop"
	"github.com/edgewise/edgewise/ndarray"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestMatricesShareMemory(t *testing.T) {
	values := []float64{1, 2, 3, 4, 5, 6, 7, 8, 9}
	corner := mat.NewDense(3, 3, values).Slice(1, 3, 1, 3).(*mat.Dense)
	a := must(interop.FromDense(corner))
	if err := ndarray.Mul(a, a, ndarray.Scalar(10)); err != nil {
		t.Fatal(err)
	}
	back := must(interop.ToDense(a))
	back.Set(1, 0, -1)
	if got, want := fmt.Sprint(values), "[1 2 3 4 50 60 7 -1 90]"; got != want || !mat.Equal(back, corner) {
		t.Errorf("got %s, want %s", got, want)
	}
	if empty := must(interop.FromDense(&mat.Dense{})); empty.String() != "f64(0, 0) []" {
		t.Errorf("the empty matrix is %v", empty)
	}
	for _, bad := range []*ndarray.Array{nil, a.ReadOnly(), must(a.Permute()), must(a.Convert(ndarray.F32)), must(a.Index(0, 0)), must(a.Slice(0, 0, 0))} {
		if _, err := interop.ToDense(bad); err == nil {
			t.Errorf("ToDense accepted %v", bad)
		}
	}
}

func TestDirectedGraphKeepsIsolatedNodes(t *testing.T) {
	from := simple.NewDirectedGraph()
	from.AddNode(simple.Node(-5))
	from.SetEdge(simple.Edge{F: simple.Node(70), T: simple.Node(8)})
	g, ids, err := interop.FromGraph(from)
	src, dst := g.Edges()
	if got, want := fmt.Sprint(g.NumSrc(), ids, src, dst, err), "3 [-5 8 70] [2] [1] <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, _, _, err := interop.FromWeighted(nil); err == nil {
		t.Error("a nil graph was accepted")
	}
}

func ExampleFromWeighted() {
	roads := simple.NewWeightedUndirectedGraph(0, 0)
	roads.SetWeightedEdge(simple.WeightedEdge{F: simple.Node(30), T: simple.Node(10), W: 2.5})
	roads.SetWeightedEdge(simple.WeightedEdge{F: simple.Node(20), T: simple.Node(10), W: 4})

	g, weights, ids, err := interop.FromWeighted(roads)
	if err != nil {
		panic(err)
	}
	src, dst := g.Edges()
	fmt.Println(ids, src, dst, weights)
	// Output: [10 20 30] [0 0 1 2] [1 2 0 0] f64(4) [4 2.5 4 2.5]
}
