package graph_test

import (
	"fmt"
	"testing"

	"github.com/edgewise/edgewise/graph"
)

func TestListsAreTheGraphsOwn(t *testing.T) {
	g := must(graph.New(3, []int{2, 0, 1, 0}, []int{0, 0, 2, 2}))
	lists, err := graph.ListsOf[int32](g)
	expect(t, "the error", err, nil)
	reversed, err := graph.ListsOf[int32](g.Reverse())
	expect(t, "the error", err, nil)
	for got, want := range map[string]string{
		fmt.Sprint(lists.COO()):                "[2 0 1 0] [0 0 2 2]",
		fmt.Sprint(lists.CSC()):                "[0 2 2 4] [2 0 1 0] []",
		fmt.Sprint(lists.CSR()):                "[0 2 3 4] [0 2 2 0] [1 3 2 0]",
		fmt.Sprint(reversed.COO()):             "[0 0 2 2] [2 0 1 0]",
		fmt.Sprint(graph.Lists[int64]{}.CSC()): "[0] [] []",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if allocations := testing.AllocsPerRun(5, func() { lists.COO(); lists.CSC(); lists.CSR() }); allocations > 0 {
		t.Errorf("the lists take %v allocations", allocations)
	}
	_, err = graph.ListsOf[int64](g)
	expect(t, "the error", fmt.Sprint(err), "graph: the indices have 32 bits, not 64")
}
