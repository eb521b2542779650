package nn

import (
	"unsafe"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
	"github.com/edgewise/edgewise/ndarray"
)

// apply adds an op of this package's own, which is written in the IR's primitives.
func apply(op symbolic.Op, values ...autodiff.Value) autodiff.Value {
	return autodiff.Value(op.Apply(innerValues(values)...))
}

// applyOn is apply for an op on a graph.
func applyOn(g autodiff.Graph, op symbolic.Op, values ...autodiff.Value) autodiff.Value {
	return autodiff.Value(op.ApplyOn(symbolic.Graph(g), innerValues(values)...))
}

func innerValues(values []autodiff.Value) []symbolic.Value {
	inner := make([]symbolic.Value, len(values))
	for i, v := range values {
		inner[i] = symbolic.Value(v)
	}
	return inner
}

type float interface{ float32 | float64 }

// elements returns those of a contiguous array, whose dtype must be T's.
func elements[T float | int32 | int64](a *ndarray.Array) []T {
	return unsafe.Slice((*T)((*strided.Array)(a).Base()), a.Size())
}

func dim(a *ndarray.Array, axis int) int { return (*strided.Array)(a).Dims()[axis] }

// readFloats is for a gradient, which may be a view with gaps.
func readFloats[T float](a *ndarray.Array, f func([]T)) (err error) {
	if !a.IsContiguous() {
		if a, err = a.Clone(); err != nil {
			return err
		}
	}
	f(elements[T](a))
	return nil
}
