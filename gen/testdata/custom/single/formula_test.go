package single

import (
	"errors"
	"math"
	"slices"
	"testing"
)

// loops returns a graph of one node with so many edges.
func loops(t *testing.T, count int) *Graph {
	g, err := NewGraph(1, make([]int, count), make([]int, count))
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// isNear allows for the one rounding that even an exact function has, and for results that underflow.
func isNear(got float32, want float64) bool {
	const rounding, leastNormal = 0x1p-24, 0x1p-126
	return math.Abs(float64(got)-want) <= allowance*max(rounding*math.Abs(want), leastNormal)
}

func TestAccuracyOfRecognisedFormulas(t *testing.T) {
	sigmoid := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	gated := func(x float64) (float64, float64) { return 1.7e9 * sigmoid(x), 1.7e9 * sigmoid(x) * sigmoid(-x) }
	soft := func(x float64) (float64, float64) { return math.Log1p(math.Exp(x)), sigmoid(x) }
	power := func(n float64) func(float64) (float64, float64) {
		return func(x float64) (float64, float64) { return math.Pow(x, n), n * math.Pow(x, n-1) }
	}
	logits := []float32{-88, -80, -20, -3, 0, 0.5, 3, 6, 10, 20, 80, 200}
	distances := []float32{0.003, 0.37, 1.1, 9.7, 130, 5e5, 4.2e6, 1.7e9}
	for _, c := range []struct {
		name     string
		kernel   func(g *Graph, out, x []float32, width int, options ...Option) error
		gradient func(g *Graph, gradX, gradOut, x []float32, width int, options ...Option) error
		exact    func(x float64) (value, slope float64)
		x        []float32
	}{
		{"gate", Gate[float32], GateGrad[float32], gated, logits},
		{"softplus", Softplus[float32], SoftplusGrad[float32], soft, logits},
		{"highPower", HighPower[float32], HighPowerGrad[float32], power(15.5), []float32{0, 0.01, 0.37, 1.1, 9.7, 130}},
		{"inverseCube", InverseCube[float32], InverseCubeGrad[float32], power(-3), append(distances, 1e-8, -2)},
		{"repulsion", Repulsion[float32], RepulsionGrad[float32], power(-12), distances},
	} {
		g, out, grad := loops(t, len(c.x)), slices.Clone(c.x), slices.Clone(c.x)
		ones := make([]float32, len(c.x))
		for i := range ones {
			ones[i] = 1
		}
		if err := errors.Join(c.kernel(g, out, c.x, 1), c.gradient(g, grad, ones, c.x, 1)); err != nil {
			t.Fatal(err)
		}
		for i, x := range c.x {
			value, slope := c.exact(float64(x))
			if !isNear(out[i], value) || !isNear(grad[i], slope) {
				t.Errorf("%s(%v) is %v with the slope %v, want %v and %v", c.name, x, out[i], grad[i], value, slope)
			}
		}
	}
}

func TestAccuracyOfAShortSumThatCancelsItsStart(t *testing.T) {
	point, normal, offset := [3]float32{4.2e6, 0.3, 0.7}, [3]float32{1, 0.1, 0.1}, float32(4.2e6)
	out := make([]float32, 1)
	if err := AbovePlane(loops(t, 1), out, point[:], normal[:], []float32{offset}); err != nil {
		t.Fatal(err)
	}
	if want := abovePlane(point, normal, offset); !isNear(out[0], float64(want)) {
		t.Errorf("got %v, want %v", out[0], want)
	}
}

func TestAccuracyOfAnAngleOfZeros(t *testing.T) {
	place, north, out := [2]float32{5e5, 4.2e6}, [2]float32{-0.6, -0.8}, make([]float32, 1)
	if err := Bearing(loops(t, 1), out, place[:], place[:], north[:]); err != nil {
		t.Fatal(err)
	}
	if want := bearing(place, place, north); out[0] != want {
		t.Errorf("got %v, want %v", out[0], want)
	}
}

func TestAccuracyBesideRowsThatOnlyAnUntakenBranchReads(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	g, err := NewGraph(2, []int{0, 0, 1}, []int{0, 0, 0})
	if err != nil {
		t.Fatal(err)
	}
	x, weight, w, relations := []float32{2, nan}, []float32{1, 0, 0}, []float32{3, inf}, []int{0, 1, 0}
	out, gradX, gradWeight, gradW := make([]float32, 2), make([]float32, 2), make([]float32, 3), make([]float32, 2)
	err = errors.Join(
		Skipping(g, out, x, weight, w, relations, 1, 1),
		SkippingGrad(g, gradX, gradWeight, gradW, []float32{1, nan}, x, weight, w, relations, 1, 1))
	got, want := slices.Concat(out, gradX, gradWeight, gradW), []float32{6, 0, 3, 0, 6, 0, 0, 2, 0}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and the error %v, want %v", got, err, want)
	}
}
