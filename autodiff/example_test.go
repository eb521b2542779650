package autodiff_test

import (
	"context"
	"fmt"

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
	args := []autodiff.Arg{autodiff.GraphArg(must(graph.New(3, []int{0}, []int{1}))), autodiff.ArrayArg(must(ndarray.Zeros(ndarray.F32, 3, 8)))}
	fmt.Println(must(autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
		return autodiff.Reduce(s.Graph(0), edgewise.Sum, autodiff.Src(s.Arg(1))).ReLU()
	}, autodiff.Reverse, args)))
	// Output:
	// v1 = copy_u_sum(argument 1)  f32(3, 8) in buffer 0
	// v2 = ReLU(v1)                f32(3, 8) in buffer 0, in place on v1
	// derivative:
	// v4 = Where(v2, seed)                    f32(3, 8) in buffer 1
	// v5 = gradient of lhs of copy_u_sum(v4)  f32(3, 8) in buffer 2
	// 3 buffers, at most 288 bytes
}
