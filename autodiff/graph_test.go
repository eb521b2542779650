package autodiff_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

func TestASessionFollowsARebuiltBlock(t *testing.T) {
	some, binds := shape.Dim{Max: 9}, 0
	negate := func(c *autodiff.Call) error { return ndarray.Mul(c.Output, c.Inputs[0], ndarray.Scalar(-1)) }
	zeroOnceBound := autodiff.Op{Name: "Negate", Constant: true, Forward: negate, Bind: func(*graph.Graph) (autodiff.Op, error) {
		binds++
		return autodiff.Op{Forward: func(c *autodiff.Call) error { return c.Output.Fill(0) }}, nil
	}}
	session := must(autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
		g, x := s.Graph(0), s.Arg(1)
		return autodiff.Reduce(g.WithSelfLoops(), edgewise.Sum, autodiff.Src(x)).Add(g.DstRows(x.Add(zeroOnceBound.ApplyOn(g, x))))
	}, autodiff.Reverse, []autodiff.Arg{autodiff.BoundedGraph(some, some, some), autodiff.BoundedArray(ndarray.F32, some)})).NewSession()

	var b graph.Builder
	x := autodiff.ArrayArg(must(ndarray.From([]float32{1, 10, 100})))
	// Both blocks have the same address and the same sizes.
	for source, want := range []string{"[102] [2 0 1]", "[112] [2 1 1]"} {
		b.Reset()
		for id := range 3 {
			b.AddNode(id)
		}
		b.AddEdge(source, 0, 0)
		b.AddEdge(2, 0, 1)
		args := []autodiff.Arg{autodiff.GraphArg(must(b.Block(1)).Graph), x}
		must(session.Run(t.Context(), args...))
		if got := fmt.Sprint(expect.Floats(must(session.Gradient(t.Context(), args...))), expect.Floats(session.Shadow(1))); got != want || binds != source+1 {
			t.Errorf("got %s after %d binds, want %s", got, binds, want)
		}
	}
	b.Reset()
	expect.Error(t, session.Pullback(t.Context()), "builder was reset")
}

func TestDropout(t *testing.T) {
	for _, dtype := range []ndarray.DType{ndarray.F32, ndarray.F64, ndarray.BF16} {
		args := []autodiff.Arg{autodiff.ArrayArg(must(ndarray.Ones(dtype, 800, 5)))}
		session := must(autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value { return s.Arg(0).Dropout(0.75, 1) }, autodiff.Reverse, args)).NewSession()
		first := expect.Floats(must(session.Gradient(t.Context(), args...)))
		kept := slices.DeleteFunc(slices.Clone(first), func(x float64) bool { return x == 0 })
		// The mean is 1000, and the deviation 27.
		if len(kept) < 900 || len(kept) > 1100 || slices.Min(kept) != 4 || slices.Max(kept) != 4 || !slices.Equal(expect.Floats(session.Shadow(0)), first) {
			t.Errorf("%v: %d elements were kept, or the gradient has another mask", dtype, len(kept))
		}
		if session.SetSeed(1); slices.Equal(expect.Floats(must(session.Run(t.Context(), args...))), first) {
			t.Errorf("%v: a new seed left the mask as it was", dtype)
		}
	}
}
