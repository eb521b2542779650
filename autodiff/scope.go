package autodiff

import (
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
	"github.com/edgewise/edgewise/ndarray"
)

// A Func is a program. It is called once, by [Prepare].
type Func func(*Scope) Value

// A Scope gives a [Func] its arguments and parameters.
type Scope symbolic.Scope

// A Value stands for an array while a [Func] is traced.
type Value symbolic.Value

func (s *Scope) inner() *symbolic.Scope { return (*symbolic.Scope)(s) }

// Scalar returns a number, for arithmetic with another Value.
func Scalar(x float64) Value { return Value(symbolic.Scalar(x)) }

// Arg returns argument i, which must be an array or a number.
func (s *Scope) Arg(i int) Value { return Value(s.inner().Arg(i)) }

// Graph returns argument i, which must be a graph.
func (s *Scope) Graph(i int) Graph { return Graph(s.inner().Graph(i)) }

// Param returns an array that the function has captured, such as a layer's
// weights. Each run reads its elements anew. See also [Session.Swap].
func (s *Scope) Param(array *ndarray.Array) Value { return Value(s.inner().Param(raw(array))) }

// State is [Scope.Param] for an array that has no gradient, and that the function
// may write to with [Value.Set], such as a running mean.
func (s *Scope) State(array *ndarray.Array) Value { return Value(s.inner().State(raw(array))) }

// Lookup is [Scope.Param] and then [Value.Gather], for a table of which a run reads few rows. In reverse
// mode its gradient is kept for those rows alone, in [Session.RowGrads], so no step takes time for the others.
//
// A table that the function also takes as a Param has the usual gradient in [Session.Grad] instead.
func (s *Scope) Lookup(table *ndarray.Array, index Value) Value {
	return Value(s.inner().Lookup(raw(table), symbolic.Value(index)))
}

// Fail makes [Prepare] return the error, with the caller's file and line, unless there is an earlier one.
func (s *Scope) Fail(err error) { s.inner().Fail(err) }

// Set writes x, which must have v's shape and dtype, to the argument or
// parameter v. Later uses of v see x, and a run leaves it in the caller's array.
func (v Value) Set(x Value) { symbolic.Set(symbolic.Value(v), symbolic.Value(x)) }

func apply(op symbolic.Op, values ...Value) Value { return Value(op.Apply(innerValues(values)...)) }

func applyOn(g Graph, op symbolic.Op, values ...Value) Value {
	return Value(op.ApplyOn(symbolic.Graph(g), innerValues(values)...))
}

func innerValues(values []Value) []symbolic.Value {
	inner := make([]symbolic.Value, len(values))
	for i, v := range values {
		inner[i] = symbolic.Value(v)
	}
	return inner
}

func raw(a *ndarray.Array) *strided.Array { return (*strided.Array)(a) }
