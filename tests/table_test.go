package tests

import (
	"fmt"
	"testing"

	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/testutil/race"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/runtime"
	"github.com/edgewise/edgewise/tests/conformance"
	"github.com/edgewise/edgewise/tests/reference"
)

// TestEveryTableEntry goes below the public API, which has no copy_rhs of a node.
func TestEveryTableEntry(t *testing.T) {
	if race.Enabled {
		t.Skip("its graphs are too small for a second goroutine")
	}
	onBothPaths(t, func(t *testing.T) {
		catalog, rng := must(runtime.Catalog()), conformance.Seeded(1)
		unsorted := conformance.RandomGraph(rng, 4, 5, 8)
		covered := 0
		for key := range abi.Keys(len(catalog.Ops), dtype.F32, dtype.I32) {
			covered += dtype.NumFloats * dtype.NumIndices
			op := catalog.Ops[key.Op]
			if used := withoutUnusedSide(key, op); used != key {
				if catalog.Slots[key.Slot()] != catalog.Slots[used.Slot()] {
					t.Fatalf("%+v has an entry of its own, but should share that of %+v", key, used)
				}
				continue
			}
			if key.Pass != abi.Forward {
				continue // runEntry does all four passes.
			}
			for i, rows := range conformance.RowShapes[key.NDim] {
				g := unsorted
				if (i+int(key.NDim))%2 == 1 {
					g = conformance.SortedByDst(g)
				}
				r := conformance.NewReduce(rng, g, key.LHS.String(), op.Name, key.RHS.String(), key.Reducer.String(),
					rows[0], rows[1])
				gradOut := conformance.Eighths(rng, r.OutputShape()...)
				want := r.Run(gradOut.Data)
				for _, data := range conformance.FloatTypes {
					for _, wide := range []bool{false, true} {
						runEntry(t, key, op, r, setting{dtype: data, wide: wide}, gradOut, want)
					}
				}
			}
		}
		if covered != 48_384 {
			t.Errorf("the table has %d combinations, want 48384", covered)
		}
	})
}

// withoutUnusedSide returns the key that a copy is planned with.
func withoutUnusedSide(key abi.Key, op *abi.Op) abi.Key {
	switch {
	case !op.UsesRHS:
		key.RHS, key.NDim = key.LHS, abi.NoBroadcast
	case !op.UsesLHS:
		key.LHS, key.NDim = key.RHS, abi.NoBroadcast
	}
	return key
}

func runEntry(t *testing.T, key abi.Key, op *abi.Op, r reference.Reduce, s setting, gradOut reference.Tensor, want reference.Result) {
	type side struct {
		pass abi.Pass
		want reference.Tensor
	}
	var sides []side
	var operands []engine.Operand
	if op.UsesLHS {
		sides = append(sides, side{abi.GradLHS, want.GradLHS})
		operands = append(operands,
			engine.Operand{Array: raw(conformance.ToArray(s.dtype, r.LHS.Tensor)), Target: key.LHS})
	}
	if op.UsesRHS {
		sides = append(sides, side{abi.GradRHS, want.GradRHS})
		operands = append(operands,
			engine.Operand{Array: raw(conformance.ToArray(s.dtype, r.RHS.Tensor)), Target: key.RHS})
	}
	g, upstream := (*topology.Graph)(conformance.ToGraph(r.Graph, s.wide)), raw(conformance.ToArray(s.dtype, gradOut))

	// Each pass gets a new plan, since a plan keeps the kernels that it first chose.
	for pass := range abi.NumPasses {
		verify := func(what string, got *strided.Array, want reference.Tensor) {
			if err := conformance.Mismatch((*ndarray.Array)(got), want, conformance.ShortSum); err != nil {
				t.Fatalf("%s, %v, pass %v, %s: %v", reduceProblem(r).Name, fmt.Sprint(s.dtype, " wide=", s.wide), pass,
					what, err)
			}
		}
		plan, err := engine.NewReduce(g, op, key.Reducer, operands, engine.Options{Keep: pass == abi.GradBoth})
		check(t, err)
		if pass == abi.Forward || pass == abi.GradBoth {
			out := raw(conformance.Dirty(s.dtype, want.Out.Shape))
			check(t, plan.Forward(t.Context(), out, nil))
			verify("output", out, want.Out)
		}
		grads := make([]*strided.Array, len(sides))
		for i, side := range sides {
			if pass&side.pass != 0 {
				grads[i] = raw(conformance.Dirty(s.dtype, side.want.Shape))
			}
		}
		check(t, plan.Backward(t.Context(), upstream, grads, false))
		for i, side := range sides {
			if grads[i] != nil {
				verify("gradient of "+side.pass.String(), grads[i], side.want)
			}
		}
	}
}
