package engine

import (
	"testing"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/testutil/race"
)

func ring(nodes int) *topology.Graph {
	next := index.Build(nodes, false, func(node int) int { return (node + 1) % nodes })
	return topology.New(nodes, nodes, index.Iota(nodes, false), next, false)
}

// borrowSum borrows and returns the plan of a sum, and gives the options of the plans that were made for it.
func borrowSum(t *testing.T, g *topology.Graph, width int) (built []Options) {
	x := random(t, 0, dtype.F32, g.Count(abi.Src), width)
	call := Call{Op: &generated.CopyLHS, Reducer: abi.Sum, Operands: []Operand{{Array: x}}}
	loan, err := Borrow(g, &call, Options{}, func(g *topology.Graph, opts Options) (*Plan, error) {
		built = append(built, opts)
		return NewReduce(g, call.Op, call.Reducer, call.Operands, opts)
	})
	if err != nil {
		t.Fatal(err)
	}
	loan.Return()
	return built
}

func TestALargeGraphKeepsAFewTunedPlans(t *testing.T) {
	g := ring(5000)
	for call := 1; call <= callsBeforeTuning+1; call++ {
		if built := borrowSum(t, g, 16); len(built) != 1 || built[0].Once != (call <= callsBeforeTuning) {
			t.Fatalf("call %d made plans with the options %+v", call, built)
		}
	}
	if len(borrowSum(t, g, 16)) > 0 {
		t.Error("the tuned plan was not kept")
	}
	for width := range 2 * mostKept {
		borrowSum(t, g, width)
	}
	if kept := len(cacheOf(g).idle); kept != mostKept {
		t.Errorf("the graph keeps %d plans, want %d", kept, mostKept)
	}
}

func TestSmallGraphsSharePlans(t *testing.T) {
	if race.Enabled {
		t.Skip("under the race detector, a pool drops entries at random")
	}
	const graphs = 100
	built := 0
	for nodes := range graphs {
		built += len(borrowSum(t, ring(2+nodes), 16))
	}
	// The pool has an entry for each processor, and the collector may empty it.
	if built > graphs/4 {
		t.Errorf("%d graphs took %d plans", graphs, built)
	}
}
