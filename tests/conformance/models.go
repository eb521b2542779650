package conformance

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/race"
	"github.com/edgewise/edgewise/ndarray"
)

// Recorded is what PyTorch computed with a model on one graph.
type Recorded struct {
	Inputs map[string]*ndarray.Array
	Out    *ndarray.Array
	Grads  map[string]*ndarray.Array
}

// Record reads the arrays whose names start with "graph." or "bare.".
func Record(path, prefix string) Recorded {
	file := expect.Must(formats.Open(strings.TrimSuffix(path, ".pt2")+".safetensors", formats.Options{}))
	r := Recorded{Inputs: map[string]*ndarray.Array{}, Grads: map[string]*ndarray.Array{}}
	for _, member := range file.Members() {
		name, isWanted := strings.CutPrefix(member, prefix)
		kind, name, _ := strings.Cut(name, ".")
		switch a := expect.Must(file.Array(member)); {
		case !isWanted:
		case kind == "in":
			r.Inputs[name] = a
		case kind == "grad":
			r.Grads[name] = a
		default:
			r.Out = a
		}
	}
	return expect.Must(r, file.Close())
}

// Largest returns the greatest finite magnitude.
func Largest(values []float64) (most float64) {
	for _, x := range values {
		if math.Abs(x) > most && !math.IsInf(x, 0) {
			most = math.Abs(x)
		}
	}
	return most
}

// Near allows 1e-4 of an element, or of the given scale if that is larger. PyTorch's gradients have NaN where a
// branch that was not taken has an infinite slope, and ours need not.
func Near(t *testing.T, name string, got, want *ndarray.Array, scale float64) {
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

// GradientScale is the largest of all, since some gradients are sums that cancel to zero.
func (r Recorded) GradientScale() (scale float64) {
	for _, grad := range r.Grads {
		scale = max(scale, Largest(expect.Floats(grad)))
	}
	return max(scale/10, 1e-3)
}

// Exported lists the models in the folders that the pattern matches. EDGEWISE_EXPORTED replaces the pattern.
// Under the race detector, which is slow, the list has every eighth model.
func Exported(t testing.TB, pattern string) []string {
	if others := os.Getenv("EDGEWISE_EXPORTED"); others != "" {
		pattern = others
	}
	paths := expect.Must(filepath.Glob(filepath.Join(pattern, "*.pt2")))
	if len(paths) == 0 {
		t.Fatalf("%s has no models", pattern)
	}
	if !race.Enabled {
		return paths
	}
	var sample []string
	for i := 0; i < len(paths); i += 8 {
		sample = append(sample, paths[i])
	}
	return sample
}
