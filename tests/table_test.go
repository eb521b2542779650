package tests

import (
	"fmt"
	"testing"

	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/runtime"
	"github.com/edgewise/edgewise/tests/reference"
)

// rowShapes holds, for each broadcast class, a pair of row shapes in each form.
var rowShapes = [abi.NumNDims][][2][]int{
	abi.NoBroadcast: {{{11}, {11}}},
	abi.UpTo2:       {{{2, 9}, {9}}, {{2, 9}, {2, 1}}, {{2, 1}, {2, 9}}},
	abi.UpTo4:       {{{2, 1, 5}, {2, 5}}, {{2, 1, 5}, {2, 2, 1}}, {{2, 2, 1}, {2, 1, 5}}},
	abi.UpTo8:       {{{2, 1, 2, 1, 2}, {2, 1, 2, 2}}, {{2, 1, 2, 1, 2}, {2, 1, 2, 1}}, {{2, 1, 2, 1}, {2, 1, 2, 1, 2}}},
}

// TestEveryTableEntry goes below the public API, which has no copy_rhs of a node.
func TestEveryTableEntry(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		catalog, rng := must(runtime.Catalog()), seeded(1)
		unsorted := randomGraph(rng, 4, 5, 8)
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
			for i, rows := range rowShapes[key.NDim] {
				g := unsorted
				if (i+int(key.NDim))%2 == 1 {
					g = sortedByDst(g)
				}
				r := newReduce(rng, g, key.LHS.String(), op.Name, key.RHS.String(), key.Reducer.String(), rows[0], rows[1])
				gradOut := eighths(rng, r.OutputShape()...)
				want := r.Run(gradOut.Data)
				for _, data := range floatTypes {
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
		operands = append(operands, engine.Operand{Array: raw(toArray(s.dtype, r.LHS.Tensor)), Target: key.LHS})
	}
	if op.UsesRHS {
		sides = append(sides, side{abi.GradRHS, want.GradRHS})
		operands = append(operands, engine.Operand{Array: raw(toArray(s.dtype, r.RHS.Tensor)), Target: key.RHS})
	}
	g, upstream := (*topology.Graph)(toGraph(r.Graph, s.wide)), raw(toArray(s.dtype, gradOut))

	// Each pass gets a new plan, since a plan keeps the kernels that it first chose.
	for pass := range abi.NumPasses {
		verify := func(what string, got *strided.Array, want reference.Tensor) {
			if err := mismatch((*ndarray.Array)(got), want, shortSum); err != nil {
				t.Fatalf("%s, %v, pass %v, %s: %v", reduceProblem(r).name, fmt.Sprint(s.dtype, " wide=", s.wide), pass, what, err)
			}
		}
		plan, err := engine.NewReduce(g, op, key.Reducer, operands, engine.Options{Keep: pass == abi.GradBoth})
		check(t, err)
		if pass == abi.Forward || pass == abi.GradBoth {
			out := raw(dirty(s.dtype, want.Out.Shape))
			check(t, plan.Forward(t.Context(), out, nil))
			verify("output", out, want.Out)
		}
		grads := make([]*strided.Array, len(sides))
		for i, side := range sides {
			if pass&side.pass != 0 {
				grads[i] = raw(dirty(s.dtype, side.want.Shape))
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
