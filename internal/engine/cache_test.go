package engine

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/index"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/internal/topology"
	"github.com/edgewise/edgewise/runtime"
)

const nodes, edges = 200, 9000

func random(t *testing.T, seed uint64, data dtype.Type, dims ...int) *strided.Array {
	a, err := strided.New(data, dims)
	if err != nil {
		t.Fatal(err)
	}
	rng := rand.New(rand.NewPCG(seed, 0))
	for i := range a.Size() {
		strided.StoreFloat(a.Element(i), data, rng.NormFloat64())
	}
	return a
}

// results runs forward, backward and accumulating backward, and notes the routes that they took.
func results(t *testing.T, g *topology.Graph, reducer abi.Reducer, operands []Operand, cacheBytes int, taken map[string]bool) (all []byte) {
	x := operands[0].Array
	plan, err := NewReduce(g, []string{"copy_lhs", "mul"}[len(operands)-1], reducer, operands, Options{Threads: 2, cacheBytes: cacheBytes})
	if err != nil {
		t.Fatal(err)
	}
	_, dims := plan.Output()
	out, gradOut, grads := random(t, 1, x.Type(), dims...), random(t, 2, x.Type(), dims...), make([]*strided.Array, len(operands))
	grads[0] = random(t, 3, x.Type(), x.Dims()...)
	for _, err := range []error{
		plan.Forward(t.Context(), out, nil), plan.Backward(t.Context(), gradOut, grads, false), plan.Backward(t.Context(), gradOut, grads, true),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	r := plan.op.(*reduction)
	for _, used := range []runner{r.plain, r.sides[0].gradient} {
		if l, is := used.(*linedUp); is {
			taken["lined up"], used = true, l.sweep
		}
		switch used := used.(type) {
		case *slabs:
			taken[fmt.Sprint("slabs of ", used.slab.stride)] = true
			taken["unpacked"] = taken["unpacked"] || used.results != nil && used.whole.width%used.columns != 0
		case *pass:
			taken["poured"] = taken["poured"] || used.route == poured
			taken["bypassed"] = taken["bypassed"] || used.bypass != 0
		}
	}
	return append(out.Bytes(), grads[0].Bytes()...)
}

// A tiny cache makes the planner treat a small graph as it does a large one.
func TestCacheSizeChangesNoBits(t *testing.T) {
	if catalog, err := runtime.Catalog(); err != nil || !catalog.UseVector {
		t.Skip("only the vector code plans for the cache")
	}
	rng := rand.New(rand.NewPCG(1, 1))
	src := index.Build(edges, false, func(int) int { return rng.IntN(nodes) })
	dst := index.Build(edges, false, func(edge int) int { return edge % 2 * rng.IntN(nodes-1) }) // Node 0 is a hub.
	g, taken := topology.New(nodes, nodes, src, dst, false), map[string]bool{}

	for _, data := range dtype.Floats {
		for _, width := range []int{8, 41, 64, 100, 128, 275} {
			operands := []Operand{{Array: random(t, 4, data, nodes, width)}, {Array: random(t, 5, data, edges), Target: abi.Edge}}
			for i, reducer := range []abi.Reducer{abi.Sum, abi.Mean, abi.Max, abi.None} {
				used := operands[:1+(i+width)%2]
				want := results(t, g, reducer, used, 1<<30, map[string]bool{})
				for _, cacheBytes := range []int{nodes * 32, nodes * 180, nodes * 350, nodes * 700} {
					if !bytes.Equal(results(t, g, reducer, used, cacheBytes, taken), want) {
						t.Errorf("%v, width %d, %v of %d operands: a cache of %d bytes changes the result", data, width, reducer, len(used), cacheBytes)
					}
				}
			}
		}
	}
	for _, route := range []string{"slabs of 64", "slabs of 128", "slabs of 256", "unpacked", "lined up", "poured", "bypassed"} {
		if !taken[route] {
			t.Errorf("no case was %s", route)
		}
	}
}

func TestOrderedGraphsAreLocal(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	banded := index.Build(100_000, false, func(p int) int { return p/10 + rng.IntN(100) })
	scattered := index.Build(100_000, false, func(int) int { return rng.IntN(10_100) })
	if !isLocal(banded, 10_100) || isLocal(scattered, 10_100) {
		t.Errorf("banded is local: %v, scattered is local: %v", isLocal(banded, 10_100), isLocal(scattered, 10_100))
	}
}
