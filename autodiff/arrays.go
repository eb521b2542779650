package autodiff

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
	"github.com/edgewise/edgewise/ndarray"
)

// Reshape gives v another shape. One length may be -1, to take whatever is left.
func (v Value) Reshape(dims ...int) Value { return apply(symbolic.Reshape(dims), v) }

// ExpandDims adds an axis of length 1 in the given place. Here and elsewhere, axis -1 is the last.
func (v Value) ExpandDims(axis int) Value { return apply(symbolic.ExpandDims(axis), v) }

// Squeeze drops an axis of length 1.
func (v Value) Squeeze(axis int) Value { return apply(symbolic.Squeeze(axis), v) }

// Permute makes v's axis order[i] axis i. With no order it reverses the axes.
func (v Value) Permute(order ...int) Value { return apply(symbolic.Permute(order), v) }

// Slice takes the entries from start up to stop along an axis.
func (v Value) Slice(axis, start, stop int) Value { return apply(symbolic.Slice(axis, start, stop), v) }

// Index takes entry i along an axis, which it drops.
func (v Value) Index(axis, i int) Value { return v.Slice(axis, i, i+1).Squeeze(axis) }

// BroadcastTo repeats v to fill the shape.
func (v Value) BroadcastTo(dims ...int) Value { return apply(symbolic.BroadcastTo(dims), v) }

// BroadcastLike repeats v to fill the shape of like, whose elements are not read.
func (v Value) BroadcastLike(like Value) Value { return apply(symbolic.BroadcastLike, v, like) }

// Convert returns v in another dtype. Derivatives flow between float types.
func (v Value) Convert(t ndarray.DType) Value { return apply(symbolic.Convert(dtype.Type(t)), v) }

// Concat returns the values side by side along an axis.
func Concat(axis int, values ...Value) Value { return apply(symbolic.Concat(axis), values...) }

// Gather returns the array whose row i is v's row index[i]. The index has one
// axis, of int32 or int64. A run fails if an entry is negative or too large.
func (v Value) Gather(index Value) Value { return apply(symbolic.Gather, v, index) }

// Scatter adds each row i of v, in order, to row index[i] of so many rows of zeros. The index is as for [Value.Gather].
func (v Value) Scatter(index Value, rows int) Value { return apply(symbolic.Scatter(rows), v, index) }

// ScatterLike is [Value.Scatter] into as many rows as like has, whose elements are not read.
func (v Value) ScatterLike(index, like Value) Value {
	return apply(symbolic.ScatterLike, v, index, like)
}

// Sum adds v along an axis, which it drops.
func (v Value) Sum(axis int) Value { return apply(symbolic.Sum(axis), v) }

// Mean averages v along an axis, which it drops.
func (v Value) Mean(axis int) Value { return apply(symbolic.Mean(axis), v) }

// Max takes the greatest element along an axis, which it drops. The first of equal ones gets the gradient.
func (v Value) Max(axis int) Value { return apply(symbolic.Max(axis), v) }

// ArgMax is the index, in int64, at which [Value.Max] finds its result.
func (v Value) ArgMax(axis int) Value { return apply(symbolic.ArgMax(axis), v) }

// Softmax is [ndarray.Softmax] along an axis. The function [Softmax] goes over a graph's edges instead.
func (v Value) Softmax(axis int) Value { return apply(symbolic.AxisSoftmax(axis, false), v) }

// LogSoftmax is [ndarray.LogSoftmax].
func (v Value) LogSoftmax(axis int) Value { return apply(symbolic.AxisSoftmax(axis, true), v) }

// StopGradient returns v as a constant, through which no derivative flows in any mode.
func (v Value) StopGradient() Value { return apply(symbolic.StopGradient, v) }

// Where is x where the condition is true or not zero, and y elsewhere. All three broadcast.
// If both x and y are a [Scalar], they take the condition's dtype.
func Where(condition, x, y Value) Value { return apply(symbolic.Where, x, y, condition) }

// MatMul is the matrix product v·w, in f32 or f64. Any axes before the last two are a batch, and broadcast.
// A [Value.Permute] of either costs nothing.
func (v Value) MatMul(w Value) Value { return apply(symbolic.MatMul, v, w) }

// Dropout zeroes each element with the given chance, and scales up the others.
// [Session.SetSeed] varies the mask from run to run.
func (v Value) Dropout(rate float64, seed uint64) Value {
	return apply(symbolic.Dropout(rate, seed), v)
}
