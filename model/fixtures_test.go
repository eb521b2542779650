package model_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
)

func arraysOf(r conformance.Recorded) (inputs []model.Input) {
	for name, a := range r.Inputs {
		inputs = append(inputs, model.Array(name, a))
	}
	return inputs
}

func eachExported(t *testing.T, test func(t *testing.T, m *model.Model, path string)) {
	for _, path := range conformance.Exported(t, "testdata/torch*") {
		name := filepath.Base(filepath.Dir(path)) + "/" + strings.TrimSuffix(filepath.Base(path), ".pt2")
		t.Run(name, func(t *testing.T) {
			m, err := model.Load(path)
			if err != nil {
				t.Fatal(err)
			}
			test(t, m, path)
		})
	}
}

func TestModelsMatchPyTorch(t *testing.T) {
	eachExported(t, func(t *testing.T, m *model.Model, path string) {
		s := m.NewSession()
		// The session goes to a graph without edges, and back.
		for _, prefix := range []string{"graph.", "bare.", "graph."} {
			r := conformance.Record(path, prefix)
			if r.Out == nil {
				continue
			}
			outs, err := s.Run(t.Context(), arraysOf(r)...)
			if err != nil {
				t.Fatal(prefix, err)
			}
			conformance.Near(t, prefix+"out", outs[0], r.Out, 1)
			if len(r.Grads) == 0 {
				continue
			}
			grads, err := s.Gradient(t.Context(), []*ndarray.Array{r.Out}, arraysOf(r)...)
			if err != nil {
				t.Fatal(prefix, err)
			}
			for name, want := range r.Grads {
				if name != "x" {
					conformance.Near(t, prefix+name, grads[name], want, r.GradientScale())
				}
			}
		}
	})
}
