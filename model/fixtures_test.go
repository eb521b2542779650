package model_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	_ "github.com/edgewise/edgewise/internal/testutil/checked"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// recorded is what PyTorch computed with a model on one graph.
type recorded struct {
	inputs map[string]*ndarray.Array
	out    *ndarray.Array
	grads  map[string]*ndarray.Array
}

// record reads the arrays whose names start with "graph." or "bare.".
func record(path, prefix string) recorded {
	file := expect.Must(formats.Open(strings.TrimSuffix(path, ".pt2")+".safetensors", formats.Options{}))
	r := recorded{inputs: map[string]*ndarray.Array{}, grads: map[string]*ndarray.Array{}}
	for _, member := range file.Members() {
		name, isWanted := strings.CutPrefix(member, prefix)
		kind, name, _ := strings.Cut(name, ".")
		switch a := expect.Must(file.Array(member)); {
		case !isWanted:
		case kind == "in":
			r.inputs[name] = a
		case kind == "grad":
			r.grads[name] = a
		default:
			r.out = a
		}
	}
	return expect.Must(r, file.Close())
}

func (r recorded) arrays() (inputs []model.Input) {
	for name, a := range r.inputs {
		inputs = append(inputs, model.Array(name, a))
	}
	return inputs
}

func largest(values []float64) (most float64) {
	for _, x := range values {
		if math.Abs(x) > most && !math.IsInf(x, 0) {
			most = math.Abs(x)
		}
	}
	return most
}

// near allows 1e-4 of an element, or of the given scale if that is larger. PyTorch's gradients have NaN where a
// branch that was not taken has an infinite slope, and ours need not.
func near(t *testing.T, name string, got, want *ndarray.Array, scale float64) {
	t.Helper()
	if got == nil || got.Shape().String() != want.Shape().String() {
		t.Errorf("%s is %v, want the shape %v", name, got, want.Shape())
		return
	}
	wanted := expect.Floats(want)
	for i, x := range expect.Floats(got) {
		y := wanted[i]
		isNear := x == y || math.Abs(x-y) <= 1e-4*max(scale, math.Abs(y))
		isExcused := math.IsNaN(y) && (math.IsNaN(x) || !strings.HasSuffix(name, "out"))
		if !isNear && !isExcused {
			t.Errorf("%s has %g at %d, want %g", name, x, i, y)
			return
		}
	}
}

// gradientScale is the largest of all, since some gradients are sums that cancel to zero.
func (r recorded) gradientScale() (scale float64) {
	for _, grad := range r.grads {
		scale = max(scale, largest(expect.Floats(grad)))
	}
	return max(scale/10, 1e-3)
}

// exported lists the fixtures, or the models in the folders that EDGEWISE_EXPORTED matches.
func exported(t *testing.T) []string {
	pattern := "testdata/torch*"
	if others := os.Getenv("EDGEWISE_EXPORTED"); others != "" {
		pattern = others
	}
	paths := expect.Must(filepath.Glob(filepath.Join(pattern, "*.pt2")))
	if len(paths) == 0 {
		t.Fatalf("%s has no models", pattern)
	}
	return paths
}

func eachExported(t *testing.T, test func(t *testing.T, m *model.Model, path string)) {
	for _, path := range exported(t) {
		t.Run(filepath.Base(filepath.Dir(path))+"/"+strings.TrimSuffix(filepath.Base(path), ".pt2"), func(t *testing.T) {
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
			r := record(path, prefix)
			if r.out == nil {
				continue
			}
			outs, err := s.Run(t.Context(), r.arrays()...)
			if err != nil {
				t.Fatal(prefix, err)
			}
			near(t, prefix+"out", outs[0], r.out, 1)
			if len(r.grads) == 0 {
				continue
			}
			grads, err := s.Gradient(t.Context(), []*ndarray.Array{r.out}, r.arrays()...)
			if err != nil {
				t.Fatal(prefix, err)
			}
			for name, want := range r.grads {
				if name != "x" {
					near(t, prefix+name, grads[name], want, r.gradientScale())
				}
			}
		}
	})
}
