package user

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"testing"

	"example.com/user/direct"
	"example.com/user/kernels"
)

var functions = []direct.Case{
	direct.Of("sum oa ua e p", branches, kernels.Branches[float64], kernels.BranchesGrad[float64]),
	direct.Of("max ua va ra", normalised, kernels.Normalised[float64], kernels.NormalisedGrad[float64]),
	direct.Of("min ua va ea r", hinge, kernels.Hinge[float64], kernels.HingeGrad[float64]),
	direct.Of("prod u v e r", scalars, kernels.Scalars[float64], kernels.ScalarsGrad[float64]),
	direct.Of("none oa ea v", constantRows, kernels.Spread[float64], kernels.SpreadGrad[float64]),
	direct.Of("sum oa ua", steep, kernels.Steep[float64], kernels.SteepGrad[float64]),
	direct.Of("none ua ua ea r", turned, kernels.Turned[float64], kernels.TurnedGrad[float64]),
	direct.Of("mean oa ua e", stepped, kernels.Stepped[float64], kernels.SteppedGrad[float64]),
	direct.Of("sum oa ua", rebased, kernels.Rebased[float64], kernels.RebasedGrad[float64]),
	direct.Of("sum oa ua e", timed, kernels.Timed[float64], kernels.TimedGrad[float64]),
	direct.Of("sum oa ua", soft, kernels.Soft[float64], kernels.SoftGrad[float64]),
	direct.Of("sum oa ua va", peaked, kernels.Peaked[float64], kernels.PeakedGrad[float64]),
	direct.Of("max oa ub vb scb sc sca", layers, kernels.Layers[float64], kernels.LayersGrad[float64]),
	direct.Of("none ua vb sba lbc sc l r", bilinear, kernels.Bilinear[float64, int], kernels.BilinearGrad[float64, int]),
	direct.Of("sum oa ua va e laa", reused, kernels.Reused[float64, int], kernels.ReusedGrad[float64, int]),
	direct.Of("sum,max oa ua eaa", ownMatrix, kernels.OwnMatrix[float64], kernels.OwnMatrixGrad[float64]),
	direct.Of("mean oab ua vb", outer, kernels.Outer[float64], kernels.OuterGrad[float64]),
	direct.Of("sum u3 v3 l33 r3", torque, kernels.Torque[float64, int], kernels.TorqueGrad[float64, int]),
	direct.Of("sum oa ub e s", encoded, kernels.Encoded[float64], kernels.EncodedGrad[float64]),
	direct.Of("softmax u e r", masked, kernels.Masked[float64], kernels.MaskedGrad[float64]),
}

func TestKernelsMeanWhatTheirFunctionsDo(t *testing.T) {
	p := direct.Package[*kernels.Graph, kernels.Option]{NewBipartite: kernels.NewBipartite[int], Heads: kernels.Heads, Threads: kernels.Threads}
	for number, c := range functions {
		t.Run(strconv.Itoa(number), func(t *testing.T) { p.Check(t, c) })
	}
}

func TestNoNaNFromWhatIsNotTaken(t *testing.T) {
	g, _ := kernels.NewGraph(1, []int{0}, []int{0})
	grad := make([]float64, 3)
	if err := kernels.SteepGrad(g, grad, []float64{1, 1, 1}, []float64{-2, 0, 1}, 3); err != nil || !slices.Equal(grad, []float64{0, 250, 0}) {
		t.Errorf("got %v and error %v", grad, err)
	}
}

func TestSoftplusCannotOverflow(t *testing.T) {
	g, _ := kernels.NewGraph(1, []int{0}, []int{0})
	x, out, grad := []float64{1000, -1000}, make([]float64, 2), make([]float64, 2)
	err := errors.Join(kernels.Soft(g, out, x, 2), kernels.SoftGrad(g, grad, []float64{1, 1}, x, 2))
	if err != nil || !slices.Equal(out, []float64{3000, 0}) || !slices.Equal(grad, []float64{3, 0}) {
		t.Errorf("got %v, the gradient %v and the error %v", out, grad, err)
	}
}

func TestADistanceOfZeroHasNoSlope(t *testing.T) {
	g, _ := kernels.NewGraph(1, []int{0}, []int{0})
	grad, one, zero := []float64{7}, []float64{1}, []float64{0}
	if err := kernels.TurnedGrad(g, grad, nil, nil, one, zero, one, zero, 1); err != nil || grad[0] != 0 {
		t.Errorf("got %v and the error %v", grad, err)
	}
}

// Each width has tiles of its own, in which only some lanes have a large angle.
func TestLargeAnglesInEveryTile(t *testing.T) {
	g, _ := kernels.NewGraph(1, []int{0}, []int{0})
	for _, time := range []float64{0.75, 1.7e18} {
		for width := 1; width <= 70; width++ {
			rate, got, want := make([]float64, width), make([]float64, width), make([]float64, width)
			for i := range rate {
				rate[i] = math.Pow(-1.7, float64((i+width)%7*(i%3)*20-70))
			}
			timed(want, rate, time)
			err := kernels.Timed(g, got, rate, []float64{time}, width)
			if err != nil || !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-14 }) {
				t.Fatalf("time %v, width %d: got %v and the error %v, want %v", time, width, got, err, want)
			}
		}
	}
}

func TestAPowerOfZeroHasNoSlopeByItsExponent(t *testing.T) {
	g, _ := kernels.NewGraph(1, []int{0}, []int{0})
	base, exponent, grad := []float64{0, 0, 0, 2}, []float64{0, 2, -1, 0}, make([]float64, 4)
	err := kernels.RaisedGrad(g, nil, grad, []float64{1, 1, 1, 1}, base, exponent, 4)
	if err != nil || !slices.Equal(grad, []float64{0, 0, math.Inf(-1), math.Ln2}) {
		t.Errorf("got %v and the error %v", grad, err)
	}
}
