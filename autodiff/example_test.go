package autodiff_test

import (
	"context"
	"fmt"
	"regexp"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
)

func Example() {
	g := must(graph.New(3, []int{0, 1}, []int{2, 2}))
	x, w := must(ndarray.From([]float32{1, 2, 3, 4, 5, 6}, 3, 2)), must(ndarray.From([]float32{1, 1}, 2, 1))
	loss := func(s *autodiff.Scope) autodiff.Value {
		h := s.Arg(1).MatMul(s.Param(w))
		return autodiff.Reduce(s.Graph(0), edgewise.Mean, autodiff.Src(h)).ReLU().Reshape(-1).Sum(0)
	}

	args := []autodiff.Arg{autodiff.GraphArg(g), autodiff.ArrayArg(x)}
	session := must(autodiff.Prepare(loss, autodiff.Reverse, args)).NewSession()
	value := must(session.Gradient(context.Background(), args...))

	fmt.Println(value, session.Grad(w))
	// Output:
	// f32() 5 f32(2, 1)
	// [[2]
	//  [3]]
}

func ExampleProgram_String() {
	args := []autodiff.Arg{
		autodiff.GraphArg(must(graph.New(3, []int{0}, []int{1}))),
		autodiff.ArrayArg(must(ndarray.Zeros(ndarray.F32, 3, 8))),
	}
	program := must(autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
		return autodiff.Reduce(s.Graph(0), edgewise.Sum, autodiff.Src(s.Arg(1))).ReLU()
	}, autodiff.Reverse, args))

	// Each sweep also names the file and the line that it comes from.
	fmt.Println(regexp.MustCompile(", in .*").ReplaceAllString(program.String(), ""))
	// Output:
	// sweep over E0 rows
	//     a5[i0] = sum of argument 1[i1]
	//     hands on a5 [S0, 8]
	// sweep over S0 rows
	//     a6 = max(a5, 0)
	//     stores a6 [S0, 8]
	// derivative:
	// sweep over S0 rows
	//     a8 = leaky(a6, the seed, 0)
	//     stores a8 [S0, 8]
	// sweep over E0 rows
	//     a9[i1] = sum of a8[i0]
	//     stores a9 [S0, 8]
	// 2 more steps work out constants and indices, and run again only if the graph changes
	// memory beyond weights, inputs and sorted edges: 12 + 96*S0 bytes
	// 5 buffers, at most 300 bytes
}
