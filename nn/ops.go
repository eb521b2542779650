package nn

import (
	"unsafe"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// This file has what the package's own autodiff ops share.

type float interface{ float32 | float64 }

// byType picks the instance of a generic function that fits the first input.
func byType(single, double func(*autodiff.Call) error) func(*autodiff.Call) error {
	return func(c *autodiff.Call) error {
		switch t := c.Inputs[0].DType(); t {
		case ndarray.F32:
			return fault.Invalid(single(c))
		case ndarray.F64:
			return fault.Invalid(double(c))
		default:
			return fault.Errorf("the dtype is %v, want f32 or f64", t)
		}
	}
}

// elements returns those of a contiguous array, whose dtype must be T's.
func elements[T float | int32 | int64](a *ndarray.Array) []T {
	return unsafe.Slice((*T)((*strided.Array)(a).Base()), a.Size())
}

// contiguous makes a value fit for elements. It copies only a view with gaps.
func contiguous(v autodiff.Value) autodiff.Value { return v.ExpandDims(0).Squeeze(0) }

func dims(a *ndarray.Array) []int { return (*strided.Array)(a).Dims() }

func dim(a *ndarray.Array, axis int) int { return dims(a)[axis] }

func topologyOf(g *graph.Graph) *topology.Graph { return (*topology.Graph)(g).OrEmpty() }

func mayEqual(a, b shape.Dim) bool { return a.Min <= b.Max && b.Min <= a.Max }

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
