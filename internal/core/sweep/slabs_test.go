package sweep_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/sweep"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// weightedSum is a run of out[v] = sum of x[u] * weights[e].
type weightedSum struct {
	sweep.State
	x, weights, out []float32
	columns         int

	src, dst sweep.Index
	srcByDst sweep.Stream
	stage    sweep.Stage
	sweep    sweep.Sweep
}

// forward also returns the length of the shortest run that the kernel was called with.
func (r *weightedSum) forward(t *testing.T, q *request, caches abi.Caches) (shortest int) {
	shortest = r.columns
	kernel := &abi.Kernel{Fold: abi.FoldSum, Inputs: []abi.Port{{}, {Uniform: true}}}
	kernel.Portable = func(args *abi.Args) {
		shortest = min(shortest, args.Length)
		foldRows(args, abi.FoldSum, func(args *abi.Args, position, column int) float32 {
			x := abi.Row[float32](args.In[0], abi.Lookup[int32](args.In[0], position), args.Length)
			return x[column] * abi.At[float32](args.In[1], abi.Lookup[int32](args.In[1], position))
		})
	}
	loop := []abi.Variant{{Family: &abi.Family{dtype.F32: {kernel}}, Roles: twoRoles}}

	r.Begin(t.Context(), &sweep.CPU{CPU: abi.CPU{Caches: caches}}, 1)
	r.Cover(&r.stage, sweep.Layout{Loop: loop, Shape: []int{r.columns}})
	r.SetIndex(&r.src, q.src, flow.Bounds{Rows: q.nodes})
	r.SetIndex(&r.dst, q.dst, flow.Bounds{Rows: q.nodes})
	r.Sort(&r.dst)
	r.Reorder(&r.srcByDst, &r.src, &r.dst)
	sweep.Provide(r, &r.out, 0, q.nodes, r.columns)
	abi.Set(r.out, -1)
	over := sweep.Over{Rows: len(q.src), By: &r.dst, Touches: r.columns, Folds: r.columns, IsPlain: true}
	sweep.Run(r, &r.sweep, over, func(r *weightedSum, t *sweep.Task) {
		x := sweep.Picked(t, r.x, r.columns, &r.srcByDst)
		t.Fold(&r.stage, sweep.Folded(t, r.out, r.columns), x, sweep.Own(t, r.weights, 1))
	})
	expect.NoError(t, r.End())
	return shortest
}

func TestSlabsChangeNoBits(t *testing.T) {
	const nodes, edges = 200, 15_000
	random := rand.New(rand.NewPCG(3, 3))
	floats := func(count int) []float32 {
		values := make([]float32, count)
		for i := range values {
			values[i] = random.Float32()
		}
		return values
	}
	for _, c := range []struct{ columns, lastLevel, slab int }{{100, 40 << 10, 16}, {150, 80 << 10, 32}} {
		for _, isSorted := range []bool{false, true} {
			q := newRequest(nodes, edges, isSorted)
			r := &weightedSum{x: floats(nodes * c.columns), weights: floats(edges), columns: c.columns}
			whole := r.forward(t, q, abi.Caches{Last: 1 << 30})
			want := slices.Clone(r.out)
			slab := r.forward(t, q, abi.Caches{Last: c.lastLevel})
			if whole != c.columns || slab != c.slab {
				t.Errorf("the runs have %d and %d columns, want %d and %d", whole, slab, c.columns, c.slab)
			}
			if !slices.Equal(r.out, want) {
				t.Errorf("slabs of %d columns give other bits", slab)
			}
		}
	}
}
