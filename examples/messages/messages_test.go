package messages_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/examples/messages/kernels"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
)

type layer = func(g autodiff.Graph, x []autodiff.Value) autodiff.Value

var layers = map[string]layer{
	"GINE": func(g autodiff.Graph, x []autodiff.Value) autodiff.Value { return kernels.GINEOp(g, x[0], x[1]) },
	"GatedGCN": func(g autodiff.Graph, x []autodiff.Value) autodiff.Value {
		return kernels.GatedGCNOp(g, x[0], x[1], x[2], x[3])
	},
	"EdgeConv": func(g autodiff.Graph, x []autodiff.Value) autodiff.Value { return kernels.EdgeConvOp(g, x[0], x[1]) },
	"Force2Vec": func(g autodiff.Graph, x []autodiff.Value) autodiff.Value {
		return kernels.Force2VecOp(g, x[0], x[0])
	},
	"TransE": func(g autodiff.Graph, x []autodiff.Value) autodiff.Value {
		return kernels.TransEOp(g, x[0], x[1], x[0])
	},
}

func prepare(f layer, args []autodiff.Arg) (*autodiff.Session, error) {
	program, err := autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
		var operands []autodiff.Value
		for i := range args[1:] {
			operands = append(operands, s.Arg(1+i))
		}
		return f(s.Graph(0), operands)
	}, autodiff.Reverse, args)
	return program.NewSession(), err
}

func TestValuesAndGradientsArePyTorchs(t *testing.T) {
	file := expect.Must(formats.Open("testdata/pytorch.safetensors", formats.Options{}))
	defer func() { expect.NoError(t, file.Close()) }()
	edges := expect.Must(file.Edges(formats.EdgeOptions{}))
	for name, f := range layers {
		array := func(what string) *ndarray.Array { return expect.Must(file.Array(name + "." + what)) }
		args := []autodiff.Arg{autodiff.GraphArg(expect.Must(graph.New(7, edges.Src, edges.Dst)))}
		for i := 0; slices.Contains(file.Members(), fmt.Sprint(name, ".in", i)); i++ {
			args = append(args, autodiff.ArrayArg(array(fmt.Sprint("in", i))))
		}
		session := expect.Must(prepare(f, args))
		expect.Close(t, name, expect.Must(session.Run(t.Context(), args...)), array("out"), 5e-6)
		expect.NoError(t, session.Pullback(t.Context(), array("seed")))
		for i := range args[1:] {
			expect.Close(t, fmt.Sprint(name, " gradient ", i), session.Shadow(1+i), array(fmt.Sprint("grad", i)), 5e-6)
		}
	}
}

func TestOpsTakeHeadsAndCheckTheirOperands(t *testing.T) {
	run := func(dtype ndarray.DType, x, w []int) (*ndarray.Array, error) {
		args := []autodiff.Arg{autodiff.GraphArg(expect.Must(graph.New(2, []int{0, 1, 1}, []int{1, 1, 0}))),
			autodiff.ArrayArg(expect.Must(ndarray.Full(dtype, 2, x...))),
			autodiff.ArrayArg(expect.Must(ndarray.Full(dtype, 3, w...)))}
		session, err := prepare(func(g autodiff.Graph, x []autodiff.Value) autodiff.Value {
			return kernels.WeightedOp(g, x[0], x[1])
		}, args)
		if err != nil {
			return nil, err
		}
		return session.Gradient(t.Context(), args...)
	}
	want := expect.Must(ndarray.From([]float32{6, 6, 6, 6, 12, 12, 12, 12}, 2, 2, 2))
	expect.Close(t, "the result", expect.Must(run(ndarray.F32, []int{2, 2, 2}, []int{3, 2})), want, 0)
	_, err := run(ndarray.F32, []int{2, 4}, []int{3, 4})
	expect.Error(t, err, "messages_test.go:", "w has shape (3, 4), want (3, 1)")
	_, err = run(ndarray.F64, []int{2, 4}, []int{3})
	expect.Error(t, err, "messages_test.go:", "f64, for which no kernel was generated")
}

func Example() {
	g, _ := kernels.NewGraph(3, []int{0, 1}, []int{2, 2})
	h := []float32{1, 2, 3, 4, 0, 0}
	e := []float32{1, -5, 1, -1}
	out, gradH := make([]float32, 6), make([]float32, 6)
	if err := kernels.GINE(g, out, h, e, 2); err != nil {
		panic(err)
	}
	if err := kernels.GINEGrad(g, gradH, nil, []float32{1, 1, 1, 1, 1, 1}, h, e, 2); err != nil {
		panic(err)
	}
	fmt.Println(out, gradH)
	// Output: [0 0 0 0 6 3] [1 0 1 1 0 0]
}
