package ndarray

import (
	"errors"
	"math"
	"slices"
	"testing"
)

func TestSoftmaxAlongEachAxis(t *testing.T) {
	onEveryPath(t, func(t *testing.T) {
		for i, data := range floatTypes {
			x := must(must(must(random(data, 1, 3, 21, 4).Mul(Scalar(4))).Add(Scalar(100))).Permute(2, 0, 1))
			dims, values := x.Shape(), floats(x)
			for axis, step := range []int{dims[1] * dims[2], dims[2], 1} {
				weights, logs := floats(must(x.Softmax(axis))), floats(must(x.LogSoftmax(axis-3)))
				for at, own := range values {
					first, total := at-at/step%dims[axis]*step, 0.0
					for k := range dims[axis] {
						total += math.Exp(values[first+k*step] - own)
					}
					tolerance := []float64{1e-6, 1e-14, 1e-3, 8e-3}[i]
					if math.Abs(weights[at]-1/total) > tolerance || math.Abs(logs[at]+math.Log(total)) > tolerance*max(1, math.Log(total)) {
						t.Fatalf("%v, axis %d: element %d is %v and %v, want %v and its logarithm", data, axis, at, weights[at], logs[at], 1/total)
					}
				}
			}
		}
	})
}

func TestSoftmaxInPlaceAndAtItsEnds(t *testing.T) {
	x := must(From([]float32{1e4, 1e4, float32(math.Inf(-1)), 0, -1e4, -2e4}, 2, 3))
	if got := floats(must(x.LogSoftmax(1)))[3:]; !slices.Equal(got, []float64{0, -1e4, -2e4}) {
		t.Errorf("the logarithms are %v", got)
	}
	if check(t, Softmax(x, x, 1)); !slices.Equal(floats(x), []float64{0.5, 0.5, 0, 1, 0, 0}) {
		t.Errorf("the weights are %v", x)
	}
	must(must(Zeros(F32, 2, 0)).Softmax(1))
	for i, err := range []error{
		Softmax(x, nil, 0), Softmax(nil, x, 0), Softmax(x, x, 2), Softmax(x, must(Zeros(F32, 3)), 0),
		Softmax(must(Zeros(I32, 2)), must(Zeros(I32, 2)), 0),
	} {
		if err == nil {
			t.Errorf("case %d is no error", i)
		}
	}
}

func TestWhere(t *testing.T) {
	x, nan := must(From([]float64{1, 2, math.Inf(1)})), math.NaN()
	for _, condition := range []*Array{
		must(From([]bool{true, false}, 2, 1)), must(From([]int64{1 << 40, 0}, 2, 1)), must(From([]float64{nan, math.Copysign(0, -1)}, 2, 1)),
	} {
		if got := floats(must(x.Where(condition, Scalar(7)))); !slices.Equal(got, []float64{1, 2, math.Inf(1), 7, 7, 7}) {
			t.Errorf("by %v it gives %v", condition, got)
		}
	}
	counts := must(From([]int16{0, 5, 0}))
	if check(t, Where(counts, counts, counts, Scalar(1))); !slices.Equal(floats(counts), []float64{1, 5, 1}) {
		t.Errorf("in place it gives %v", counts)
	}
	for i, err := range []error{
		Where(x, nil, x, x), Where(x, x, counts, x), Where(counts, x, counts, Scalar(0.5)), Where(x, must(Zeros(Bool, 2)), x, x), Where(x, x, nil, x),
	} {
		if err == nil {
			t.Errorf("case %d is no error", i)
		}
	}
}

func TestSincosMayOverwriteItsInput(t *testing.T) {
	for own := range 2 {
		x := random(F64, 1, 9)
		sin, cos, err := x.Sincos()
		results := []*Array{must(ZerosLike(x)), must(ZerosLike(x))}
		results[own] = x
		check(t, errors.Join(err, Sincos(results[0], results[1], x)))
		if !slices.Equal(floats(results[0]), floats(sin)) || !slices.Equal(floats(results[1]), floats(cos)) || Sincos(x, x, x) == nil {
			t.Errorf("got %v, want %v and %v", results, sin, cos)
		}
	}
}
