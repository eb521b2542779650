package gpu

import (
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/cuda"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
)

func exportedModels(t testing.TB) []string {
	return conformance.Exported(t, inRepository("model/testdata/torch2.8"))
}

func nameOf(path string) string { return strings.TrimSuffix(filepath.Base(path), ".pt2") }

// refused names the fixtures with a step that a GPU cannot run, and that step.
var refused = map[string]string{
	"indexing": "conversion to integers", "logic": "conversion to integers", "reductions": "conversion to integers",
	"rarities": "sort", "scatters": "sort",
}

// uploadInputs gives each array the type of its port.
func uploadInputs(d *cuda.Device, m *model.Model, arrays map[string]*ndarray.Array) (inputs []cuda.Input) {
	for _, port := range m.Inputs() {
		a := expect.Must(arrays[port.Name].Convert(port.DType))
		inputs = append(inputs, cuda.ArrayInput(port.Name, expect.Must(d.Upload(a))))
	}
	return inputs
}

// compute returns the first output, and the gradients if the record has any.
func compute(
	t testing.TB, d *cuda.Device, m *model.Model, s *cuda.Session, r conformance.Recorded,
) conformance.Recorded {
	t.Helper()
	inputs := uploadInputs(d, m, r.Inputs)
	outs, err := s.Run(t.Context(), inputs...)
	if err != nil {
		t.Fatal(err)
	}
	got := conformance.Recorded{Out: download(outs[0]), Grads: map[string]*ndarray.Array{}}
	if len(r.Grads) == 0 {
		return got
	}
	seed := expect.Must(d.Upload(expect.Must(r.Out.Convert(outs[0].DType()))))
	grads, err := s.Gradient(t.Context(), []*cuda.Array{seed}, inputs...)
	if err != nil {
		t.Fatal(err)
	}
	for name, grad := range grads {
		got.Grads[name] = download(grad)
	}
	return got
}

func TestModelsMatchPyTorch(t *testing.T) {
	for number, path := range exportedModels(t) {
		t.Run(nameOf(path), func(t *testing.T) {
			t.Parallel()
			host := expect.Must(model.Load(path))
			for _, tuning := range []int{0, 1 + number%(len(tunings)-1)} {
				d := openWith(t, tunings[tuning])
				m, err := d.UploadModel(host)
				if step := refused[nameOf(path)]; step != "" {
					expect.Error(t, err, "a GPU cannot run its "+step)
					return
				}
				expect.NoError(t, err)
				matchRecords(t, d, host, m.NewSession(), path)
			}
		})
	}
}

// matchRecords takes a session to a graph without edges, and back.
func matchRecords(t *testing.T, d *cuda.Device, host *model.Model, s *cuda.Session, path string) {
	for _, prefix := range []string{"graph.", "bare.", "graph."} {
		want := conformance.Record(path, prefix)
		if want.Out == nil {
			continue
		}
		got := compute(t, d, host, s, want)
		conformance.Near(t, prefix+"out", got.Out, want.Out, 1)
		for name, grad := range want.Grads {
			if name != "x" {
				conformance.Near(t, prefix+name, got.Grads[name], grad, want.GradientScale())
			}
		}
	}
}

// distance accumulates the squares of a result's errors and of its right values.
type distance struct{ errors, values float64 }

func (d *distance) add(got, want *ndarray.Array) {
	wanted := expect.Floats(want)
	for i, x := range expect.Floats(got) {
		d.errors += (x - wanted[i]) * (x - wanted[i])
		d.values += wanted[i] * wanted[i]
	}
}

func (d distance) relative() float64 {
	return math.Sqrt(d.errors / max(d.values, math.SmallestNonzeroFloat64))
}

// On a large graph, rounding flips some ReLUs and maxima, so peers.py compares norms, with these limits for everyone.
func TestLargeModelsAreNearPyTorch(t *testing.T) {
	const outputLimit, gradientLimit = 1e-3, 1e-2
	if !*onDevice {
		t.Skip("this is for the large graphs of peers.py")
	}
	for _, path := range exportedModels(t) {
		if refused[nameOf(path)] != "" {
			continue
		}
		t.Run(nameOf(path), func(t *testing.T) {
			d, host, want := open(t), expect.Must(model.Load(path)), conformance.Record(path, "graph.")
			got := compute(t, d, host, expect.Must(d.UploadModel(host)).NewSession(), want)
			var output, gradients distance
			output.add(got.Out, want.Out)
			for name, grad := range got.Grads {
				if want.Grads[name] != nil {
					gradients.add(grad, want.Grads[name])
				}
			}
			t.Logf("relative errors: %.1e in the output, %.1e in the gradients", output.relative(),
				gradients.relative())
			if isNear := output.relative() <= outputLimit && gradients.relative() <= gradientLimit; !isNear {
				t.Fail()
			}
		})
	}
}
