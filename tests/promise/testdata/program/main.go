// A user's program, written against the manuals of the releases. Add to it, but change nothing.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"example.com/user/kernels"
	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

//edgewise:kernel sum src=x edge=w
func Hinge(out, x []float32, w, margin float32) {
	for i := range out {
		out[i] = w * max(x[i]-margin, 0)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func show(what string, a *ndarray.Array) {
	fmt.Printf("%s %v %.4g\n", what, a.Shape(), must(ndarray.Data[float64](must(a.Convert(ndarray.F64)))))
}

var (
	ctx      = context.Background()
	src, dst = []int{0, 1, 2, 1}, []int{2, 2, 0, 0}
	xs, ws   = []float32{1, 2, 3, 4, 5, 6}, []float32{1, 2, 3, 4}

	g = must(graph.New(3, src, dst))
	x = must(ndarray.From(xs, 3, 2))
	w = must(ndarray.From(ws))
)

func main() {
	library()
	differentiate()
	vendored()
	stack()
	exported()
}

func library() {
	plan := must(edgewise.PlanReduce(g, edgewise.Max, edgewise.Mul(edgewise.Src(x), edgewise.Edge(w)),
		edgewise.ForTraining(), edgewise.Fill(-1), edgewise.Threads(2)))
	out, gradX := must(plan.NewOutput()), must(ndarray.Zeros(ndarray.F32, 3, 2))
	check(plan.Forward(ctx, out))
	check(plan.Backward(ctx, x, gradX, nil))
	show("max", out)
	show("its gradient", gradX)
	show("dot", must(edgewise.Apply(g, edgewise.Dot(edgewise.Src(x), edgewise.Dst(x)))))
	show("softmax", must(edgewise.Softmax(g, w)))
	show("attention", must(edgewise.Attend(g, edgewise.ScaledDot(x, x).WithBias(w), x, edgewise.Dropout(0.25, 7))))
}

func differentiate() {
	square := autodiff.Op{Name: "square", Constant: true, Forward: func(c *autodiff.Call) error {
		return ndarray.Mul(c.Output, c.Inputs[0], c.Inputs[0])
	}}
	args := []autodiff.Arg{autodiff.GraphArg(g), autodiff.ArrayArg(x)}
	program := must(autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
		h := kernels.HingeOp(s.Graph(0), s.Arg(1), s.Param(w), 2)
		h = autodiff.Reduce(s.Graph(0), edgewise.Mean, autodiff.Src(h)).Add(square.Apply(s.Arg(1)))
		return h.Sqrt().Maximum(s.Arg(1)).Reshape(-1).Sum(0)
	}, autodiff.Reverse, args))
	session := program.NewSession()
	show("loss", must(session.Gradient(ctx, args...)))
	show("by x", session.Shadow(1))
	show("by w", session.Grad(w))
}

func vendored() {
	own := must(kernels.NewGraph(3, src, dst))
	out, gradW := make([]float32, 6), make([]float32, 4)
	check(kernels.CopyUSum(own.Reverse(), out, xs, 1, kernels.Heads(2), kernels.Context(ctx)))
	check(kernels.Hinge(own, out, xs, ws, 2, 2, kernels.Accumulate(), kernels.Fill(9), kernels.Strides(2, 2, 0)))
	check(kernels.HingeGrad(own, nil, gradW, out, xs, ws, 2, 2, kernels.Threads(0)))
	fmt.Println("vendored", out, gradW)
}

func stack() {
	folder := must(os.MkdirTemp("", "user"))
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "gat.safetensors")
	settings := nn.Settings{Kind: nn.KindGAT, In: 2, Layers: []nn.LayerSize{{Out: 2, Heads: 2}, {Out: 2}}, Activation: nn.ELU}
	check(must(nn.NewModel(settings, 3)).Save(path))

	file := must(formats.Open(path, formats.Options{}))
	defer file.Close()
	predictor := must(nn.NewPredictor(must(nn.LoadModel(file, nn.Settings{})), g, x, nn.PredictorConfig{}))
	show("logits", must(predictor.Predict(ctx, []int{0, 2})))

	edges := must(must(formats.FromBytes("edges.csv", []byte("src,dst\n0,1\n1,2\n"), formats.Options{})).Edges(formats.EdgeOptions{}))
	fmt.Println("edges", edges.Src, edges.Dst)
}

func exported() {
	m := must(model.Load("sage.pt2"))
	features := must(ndarray.From([]float32{0.5, -1, 2, 0.25, 1.5, 0, -2, 1, -0.5, 3, 1, 0.75}, 3, 4))
	inputs := []model.Input{model.Array("x", features), model.Graph("edge_index", g)}
	show("exported", must(m.Run(ctx, inputs...)))

	p := must(m.NewPredictor(nn.PredictorConfig{MaxEdges: 1000, Threads: 1}, inputs...))
	check(p.Graph().AddEdges("edge_index", []int{0}, []int{1}))
	check(p.Graph().SetFeatures("x", []int{2}, graph.FeaturesOf("x", []float32{1, 2, 3, 4})))
	show("predicted", must(p.Predict(ctx, []int{1, 0})))
}
