package aten

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/passes"
)

// heldConstant has a graph for each rule that detaches a value or takes its gradient from a proxy.
// Each reads x: f64[4, 3] and gives y. The index folds the rows of x into 2 rows.
var heldConstant = map[string]string{
	"batch norm":    "y: f64[4, 3] = batch_norm(input=x, training=True)",
	"layer norm":    "y: f64[4, 3] = layer_norm(input=x, normalized_shape=[3])",
	"deviation":     "y: f64[3] = std(self=x, dim=[0])",
	"softmax":       "y: f64[4, 3] = softmax(self=x, dim=1)",
	"log softmax":   "y: f64[4, 3] = log_softmax(self=x, dim=0)",
	"logsumexp":     "y: f64[4] = logsumexp(self=x, dim=[1])",
	"amax":          "y: f64[4] = amax(self=x, dim=[1])",
	"max":           "y: f64[3], places: i64[3] = max(self=x, dim=0)",
	"median":        "y: f64[] = median(self=x)",
	"clamp":         "y: f64[4, 3] = clamp(self=x, min=0.3, max=0.7)",
	"cosine":        "z: f64[4, 3] = exp(self=x)\ny: f64[4] = cosine_similarity(x1=x, x2=z)",
	"cross entropy": "z: f64[4, 3] = cos(self=x)\ny: f64[] = binary_cross_entropy(self=x, target=z)",
	"product":       "y: f64[4] = prod(self=x, dim=1)",
	"instance norm": "z: f64[1, 4, 3] = unsqueeze(self=x, dim=0)\n" +
		"y: f64[1, 4, 3] = instance_norm(input=z, use_input_stats=True)",
	"folded product": twoRows +
		"y: f64[2, 3] = index_reduce(self=rows, dim=0, index=index, source=x, reduce='prod')",
	"folded maximum": twoRows +
		"y: f64[2, 3] = index_reduce(self=rows, dim=0, index=index, source=x, reduce='amax', include_self=False)",
}

const twoRows = `places: i64[4] = arange(end=4)
	index: i64[4] = remainder(self=places, other=2)
	rows: f64[2, 3] = slice(self=x, dim=0, start=1, end=3)
	`

// function compiles a node, and returns the function that computes it from the elements of x and of a direction.
func function(t *testing.T, out *node) func(inputs ...[]float64) []float64 {
	compiled, err := passes.Compile(out.Builder, []*node{out}, passes.Options{})
	if err != nil {
		t.Fatal(err)
	}
	runner, err := engine.NewRunner(compiled.Program)
	if err != nil {
		t.Fatal(err)
	}
	return func(inputs ...[]float64) []float64 {
		for position, elements := range inputs {
			runner.SetFloats(position, unsafe.Pointer(&elements[0]), []int{4, 3})
		}
		if err := runner.Run(t.Context(), 1); err != nil {
			t.Fatal(err)
		}
		return flow.AppendOutput[float64](nil, runner, 0)
	}
}

// checkDerivatives compares the tangents of y, and of a loss's gradient, with central differences.
func checkDerivatives(t *testing.T, ops string, point []float64) {
	m := lowered(t, asExported, "x: f64[4, 3]\ndirection: f64[4, 3]\n"+ops+"\nreturn y")
	leaves, changes := Nodes(m.Arguments[:1]), Nodes(m.Arguments[1:])
	gradient := func(y *node) *node {
		// The loss is no sum of squares, which a norm would keep constant.
		loss := tensor.Map(expr.Sin(expr.Add(x, one)), y)
		return tensor.Gradient([]*node{loss}, []*node{loss.Filled(1, loss.Dims...)}, leaves)[0]
	}
	tangent := func(n *node) *node { return tensor.Tangent([]*node{n}, leaves, changes)[0] }

	const step = 1e-6
	direction, ahead, behind := slices.Clone(point), slices.Clone(point), slices.Clone(point)
	for i := range direction {
		direction[i] = math.Sin(float64(i*i + 1))
		ahead[i] += step * direction[i]
		behind[i] -= step * direction[i]
	}
	compare := func(what string, value, derivative *node) {
		f := function(t, value)
		after, before := f(ahead, direction), f(behind, direction)
		for i, got := range function(t, derivative)(point, direction) {
			want := (after[i] - before[i]) / (2 * step)
			if isNear := math.Abs(got-want) < 1e-7*(1+math.Abs(want)); !isNear {
				t.Fatalf("element %d of the %s is %v, want %v", i, what, got, want)
			}
		}
	}
	y := m.Results[0].Node
	compare("tangent", y, tangent(y))
	compare("second derivative", gradient(y), tangent(gradient(tensor.ForHigherOrder([]*node{y})[0])))
}

func randomPoint() []float64 {
	random := rand.New(rand.NewPCG(1, 2))
	point := make([]float64, 12)
	for i := range point {
		point[i] = 0.1 + 0.8*random.Float64()
	}
	return point
}

func TestProxiesHaveTheSecondDerivative(t *testing.T) {
	for name, ops := range heldConstant {
		t.Run(name, func(t *testing.T) { checkDerivatives(t, ops, randomPoint()) })
	}
}

func TestProductsWithZerosHaveTheSecondDerivative(t *testing.T) {
	// Row i has i zeros.
	point := randomPoint()
	for _, i := range []int{4, 6, 8, 9, 10, 11} {
		point[i] = 0
	}
	checkDerivatives(t, heldConstant["product"], point)
}
