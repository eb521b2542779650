package model_test

import (
	"testing"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
	"github.com/edgewise/edgewise/shape"
	"github.com/edgewise/edgewise/tests/conformance"
)

func TestAModelInAProgramHasPyTorchsGradients(t *testing.T) {
	eachExported(t, func(t *testing.T, m *model.Model, path string) {
		r := conformance.Record(path, "graph.")
		if r.Grads["x"] == nil {
			return
		}
		x, gradX := r.Inputs["x"], expect.Must(ndarray.ZerosLike(r.Inputs["x"]))
		delete(r.Inputs, "x")
		args := []autodiff.Arg{autodiff.ArrayArg(x).Duplicated(gradX)}
		p, err := autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
			return m.Apply(s, append(arraysOf(r), model.Value("x", s.Arg(0)))...)
		}, autodiff.Reverse, args)
		s := expect.Must(p, err).NewSession()
		conformance.Near(t, "out", expect.Must(s.Run(t.Context(), args...)), r.Out, 1)
		expect.NoError(t, s.Pullback(t.Context(), r.Out))
		for name, want := range r.Grads {
			got := gradX
			if name != "x" {
				got = s.Grad(m.Store().Tensor(name))
			}
			conformance.Near(t, name, got, want, r.GradientScale())
		}
	})
}

func TestAnOptimiserTrainsAModelOnGraphsOfAnySize(t *testing.T) {
	m := load("cases/ranker")
	loss := func(s *autodiff.Scope) autodiff.Value {
		out := m.Apply(s, model.Value("x", s.Arg(0)), model.GraphValue("edge_index", s.Graph(1)))
		return out.Mul(out).Mean(0).Mean(0)
	}
	bounds := []autodiff.Arg{
		autodiff.BoundedArray(ndarray.F32, shape.UpTo(9), shape.Fixed(8)), autodiff.BoundedGraph(shape.UpTo(9), shape.UpTo(9), shape.UpTo(5)),
	}
	s := expect.Must(autodiff.Prepare(loss, autodiff.Reverse, bounds)).NewSession()
	optimiser := expect.Must(nn.NewSGD(m.Store(), nn.SGDConfig{Rate: 0.05}))
	var value *ndarray.Array
	for step := range 60 {
		nodes := 2 + step%5
		g := expect.Must(graph.New(nodes, []int{0, 1}, []int{1, 0}))
		value = expect.Must(s.Gradient(t.Context(), autodiff.ArrayArg(ones(nodes, 8)), autodiff.GraphArg(g)))
		expect.NoError(t, optimiser.Step(s))
	}
	wantValues(t, value, 0)
	wantValues(t, expect.Must(m.Run(t.Context(), model.Array("x", ones(1, 8)), model.Graph("edge_index", new(graph.Graph)))), 0, 0)
}
