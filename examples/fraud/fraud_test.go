package main

import (
	"strings"
	"testing"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

func TestMatchesPyG(t *testing.T) {
	file := expect.Must(formats.Open("testdata/pyg.safetensors", formats.Options{}))
	defer func() { expect.NoError(t, file.Close()) }()
	array := func(name string) *ndarray.Array { return expect.Must(file.Array(name)) }
	payments, logins := expect.Must(file.Edges(formats.EdgeOptions{Member: "pays"})), expect.Must(file.Edges(formats.EdgeOptions{Member: "logs_in"}))
	b := &bank{expect.Must(graph.New(12, payments.Src, payments.Dst)), expect.Must(graph.NewBipartite(5, 12, logins.Src, logins.Dst)),
		array("accounts"), array("devices"), array("payments"), expect.Must(ndarray.Data[int64](array("labels")))}
	store := nn.NewStore(ndarray.F32, 0).Sub("before")
	m := newModel(store)
	expect.NoError(t, store.LoadFrom(file))

	session, args, err := start(m.loss, autodiff.Reverse, b)
	expect.NoError(t, err)
	expect.Close(t, "loss", expect.Must(session.Gradient(t.Context(), args...)), array("loss"), 1e-6)
	gradients := 0
	for _, member := range file.Members() {
		if name, isGradient := strings.CutPrefix(member, "grad."); isGradient {
			expect.Close(t, member, session.Grad(store.Tensor(name)), array(member), 1e-6)
			gradients++
		}
	}
	if gradients != 13 {
		t.Errorf("compared %d gradients, want 13", gradients)
	}
	// These need the running statistics that the step above has left.
	session, args, err = start(m.predict, autodiff.Primal, b)
	expect.NoError(t, err)
	expect.Close(t, "logits", expect.Must(session.Run(t.Context(), args...)), array("logits"), 1e-5)
}

func TestLearnsFromTheRelations(t *testing.T) {
	if accuracy := expect.Must(run(t.Context())); accuracy < 0.85 {
		t.Errorf("the accuracy is %v, want well above the 0.8 of a constant answer", accuracy)
	}
}
