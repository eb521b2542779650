package autodiff_test

import (
	"fmt"
	"testing"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

func TestLongAndWideArraysAreSummedWhole(t *testing.T) {
	// The rest after whole blocks is empty for some, and the longest rows exceed any scratch.
	for _, dims := range [][]int{{4096}, {5000}, {5000, 1}, {100, 50}, {2, 5 << 20}, {1, 5 << 20}} {
		x := must(ndarray.Full(ndarray.F32, 0.5, dims...))
		given := args{of(x)}
		s := newSession(t, func(s scope) value {
			squares := s.Arg(0).Mul(s.Arg(0)).Add(s.Arg(0).Mul(autodiff.Scalar(1.5)))
			return squares.Reshape(-1).Sum(0)
		}, autodiff.Reverse, given)
		sum := must(s.Gradient(t.Context(), given...))
		expectNear(t, fmt.Sprint("the sum of ", dims), floats(sum), []float64{float64(x.Size())}, 0)
		slopes := must(ndarray.Full(ndarray.F32, 2.5, dims...))
		expect.Close(t, fmt.Sprint("the gradient of ", dims), s.Shadow(0), slopes, 0)
	}
}

func TestAListOfAnyLengthWithinItsBoundsIsSummed(t *testing.T) {
	bounds := args{autodiff.BoundedArray(ndarray.F64, shape.UpTo(10_000))}
	s := newSession(t, func(s scope) value { return s.Arg(0).Sum(0) }, autodiff.Primal, bounds)
	for _, n := range []int{0, 1, 127, 128, 129, 9999} {
		got := must(s.Run(t.Context(), of(must(ndarray.Ones(ndarray.F64, n)))))
		expectNear(t, fmt.Sprint("the sum of ", n), floats(got), []float64{float64(n)}, 0)
	}
}

func TestTheMeanOfNoRowsAddsNothingToAGradient(t *testing.T) {
	bias := of(must(ndarray.From([]float64{3})))
	bounds := args{autodiff.BoundedArray(ndarray.F64, shape.UpTo(10)), bias}
	s := newSession(t, func(s scope) value { return s.Arg(0).Add(s.Arg(1)).Mean(0) }, autodiff.Reverse, bounds)
	for rows, want := range []float64{0, 1, 1} {
		must(s.Gradient(t.Context(), of(must(ndarray.Ones(ndarray.F64, rows))), bias))
		expectNear(t, fmt.Sprint("the gradient with ", rows, " rows"), floats(s.Shadow(1)), []float64{want}, 0)
	}
}

// twice puts two copies of a vector side by side.
var twice = autodiff.Op{
	Name: "twice",
	Shape: func(in []shape.Bounds, _ shape.Bounds) (shape.Bounds, error) {
		return shape.Bounds{{Min: 2 * in[0][0].Min, Max: 2 * in[0][0].Max}}, nil
	},
	Forward: func(c *autodiff.Call) error {
		if c.Inputs[1].DType() != ndarray.I32 || c.Inputs[0].DType() != c.Output.DType() {
			return fmt.Errorf("got %v and %v for %v", c.Inputs[0].DType(), c.Inputs[1].DType(), c.Output.DType())
		}
		return ndarray.Copy(must(c.Output.Reshape(2, c.Inputs[0].Size())), c.Inputs[0])
	},
	Backward: func(c *autodiff.Call) error {
		halves := must(c.GradOutput.Reshape(2, c.Inputs[0].Size()))
		return ndarray.Add(c.Grads[0], must(halves.Index(0, 0)), must(halves.Index(0, 1)))
	},
}

func TestAnOpSeesItsOwnTypesAndDecidesItsShape(t *testing.T) {
	for _, dtype := range []ndarray.DType{ndarray.F32, ndarray.BF16} {
		flag := of(must(ndarray.From([]int32{1})))
		bounds := args{autodiff.BoundedArray(dtype, shape.UpTo(5)), flag}
		s := newSession(t, func(s scope) value {
			y := twice.Apply(s.Arg(0), s.Arg(1))
			return y.Mul(y)
		}, autodiff.Reverse, bounds)
		for want, x := range map[string]array{"[1 4 1 4 4 8]": vector(1, 2), "[9 9 12]": vector(3)} {
			y := must(s.Gradient(t.Context(), of(must(x.Convert(dtype))), flag))
			expectValues(t, dtype.String(), want, y, s.Shadow(0))
			if y.DType() != dtype {
				t.Errorf("the value is %v, want %v", y.DType(), dtype)
			}
		}
	}
}

func TestAConstantValueSurvivesTheUsersWrites(t *testing.T) {
	given := args{of(must(ndarray.From([]int64{1, 2})))}
	roots := func(s scope) value { return s.Arg(0).Convert(ndarray.F64).Sqrt().Floor() }
	s := newSession(t, roots, autodiff.Primal, given)
	for range 2 {
		y := must(s.Run(t.Context(), given...))
		expectValues(t, "the value", "[1 1]", y)
		check(t, y.Fill(7))
	}
}

func TestAMappingIsCheckedWithItsLine(t *testing.T) {
	given := args{of(vector(1, 2)), autodiff.GraphArg(must(graph.New(2, []int{0, 1}, []int{1, 0})))}
	apply := func(mapping []int, options ...autodiff.KernelOption) error {
		_, err := autodiff.Prepare(func(s scope) value {
			return autodiff.Apply(s.Graph(1), autodiff.Mapped(autodiff.Src(s.Arg(0)), mapping), options...)
		}, autodiff.Primal, given)
		return err
	}
	expect.Error(t, apply([]int{0}), "shapes_test.go:", "mapping has 1 entries")
	expect.Error(t, apply([]int{0, 2}), "operand mapping")
	expect.Error(t, apply([]int{0, 1}, autodiff.OutputMapping(3, []int{2, 2})), "may not share a row")
}
