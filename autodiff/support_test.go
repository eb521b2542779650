package autodiff_test

import (
	"testing"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
)

type (
	array = *ndarray.Array
	scope = *autodiff.Scope
	value = autodiff.Value
)

// The last node of testGraph has no incoming edge, and its edges are not sorted.
const nodes, edges = 4, 7

var testGraph = must(graph.New(nodes, []int{3, 0, 1, 2, 0, 1, 3}, []int{2, 1, 1, 0, 2, 0, 1}))

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func floats(a array) []float64 { return must(ndarray.Data[float64](must(a.Convert(ndarray.F64)))) }

func vector(values ...float64) array { return must(ndarray.From(values)) }

func zerosLike(a array) array { return must(ndarray.ZerosLike(a)) }

// random keeps clear of zero, where several operations have a kink or a pole.
func random(seed int, dims ...int) array {
	a := must(ndarray.Zeros(ndarray.F64, dims...))
	values := must(ndarray.Data[float64](a))
	must(a, a.FillUniform(uint64(seed), -1, 1))
	for i, x := range values {
		if values[i] = x + 0.5; x < 0 {
			values[i] = x - 0.5
		}
	}
	return a
}

// argsOf puts the arrays first and testGraph last. Shadows, if given, has one for each array.
func argsOf(arrays, shadows []array) []autodiff.Arg {
	var args []autodiff.Arg
	for i, a := range arrays {
		if args = append(args, autodiff.ArrayArg(a)); shadows != nil {
			args[i] = args[i].Duplicated(shadows[i])
		}
	}
	return append(args, autodiff.GraphArg(testGraph))
}

func newSession(tb testing.TB, f autodiff.Func, mode autodiff.Mode, args []autodiff.Arg, options ...autodiff.Option) *autodiff.Session {
	tb.Helper()
	program, err := autodiff.Prepare(f, mode, args, options...)
	check(tb, err)
	return program.NewSession()
}
