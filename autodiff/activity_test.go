package autodiff_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

type args = []autodiff.Arg

var of = autodiff.ArrayArg

func expectValues(t *testing.T, what, want string, arrays ...array) {
	t.Helper()
	if got := fmt.Sprint(joined(arrays)); got != want {
		t.Errorf("%s: got %s, want %s", what, got, want)
	}
}

func product(s scope) value { return s.Arg(0).Mul(s.Arg(1)) }

func TestBatchesAccumulateAndRepeat(t *testing.T) {
	first, second := vector(100, 100), vector(0, 0)
	given := args{of(vector(2, 3)).Duplicated(first, second), of(vector(5, 7)).Constant()}
	s := newSession(t, product, autodiff.Reverse, given)
	expectValues(t, "value", "[10 21]", must(s.Run(t.Context(), given...)))
	for range 2 {
		check(t, s.Pullback(t.Context(), vector(1, 0), vector(1, -1)))
	}
	expectValues(t, "shadows", "[110 100 10 -14]", first, second)

	s = newSession(t, product, autodiff.Forward, given, autodiff.WithoutPrimal())
	tangents := []array{vector(0, 0), vector(0, 0)}
	if y := must(s.Run(t.Context(), given...)); y != nil {
		t.Errorf("the value is %v without the primal", y)
	}
	check(t, s.Pushforward(t.Context(), tangents...))
	expectValues(t, "tangents", "[550 700 50 -98]", tangents...)
}

func TestActiveScalarsAndGuesses(t *testing.T) {
	given := args{of(vector(2, 3)), autodiff.Active(ndarray.F64, 10), of(must(ndarray.From([]int32{1, 2})))}
	s := newSession(t, func(s scope) value { return product(s).Mul(s.Arg(2).Convert(ndarray.F64)) }, autodiff.Reverse, given)
	for range 2 { // The session's own shadows start from zero in each run.
		must(s.Gradient(t.Context(), given...))
		expectValues(t, "gradients", "[10 20 8]", s.Shadow(0), s.Shadow(1))
	}
	if s.Shadow(2) != nil {
		t.Error("the integers have a shadow")
	}
}

func TestActivityPrunesWork(t *testing.T) {
	f := func(s scope) value {
		return autodiff.Reduce(s.Graph(2), edgewise.Sum, autodiff.Mul(autodiff.Src(s.Arg(0)), autodiff.Edge(s.Arg(1))))
	}
	x, w, g := of(random(1, nodes, 2)), of(random(2, edges)), autodiff.GraphArg(testGraph)
	// The value and the gradient of x are folds, and that of w is a dot product.
	for want, program := range map[string]*autodiff.Program{
		"[2 1]": must(autodiff.Prepare(f, autodiff.Reverse, args{x, w, g})),
		"[2 0]": must(autodiff.Prepare(f, autodiff.Reverse, args{x, w.Constant(), g})),
		"[0 1]": must(autodiff.Prepare(f, autodiff.Reverse, args{x.Constant(), w, g}, autodiff.WithoutPrimal())),
	} {
		count := func(part string) int { return strings.Count(program.String(), part) }
		if got := fmt.Sprint([]int{count("= sum of"), count("= sum(")}); got != want {
			t.Errorf("folds and dot products: got %s, want %s in\n%v", got, want, program)
		}
	}
}

func TestWrites(t *testing.T) {
	// This sets y to x*y by way of a cache, and returns x + y.
	f := func(s scope) value {
		x, y, scratch := s.Arg(0), s.Arg(1), s.Arg(2)
		scratch.Set(x.Mul(y))
		y.Set(scratch)
		return x.Add(y)
	}
	for mode, want := range map[autodiff.Mode]string{autodiff.Forward: "[6 6 1 23 24]", autodiff.Reverse: "[6 6 35 22 0]"} {
		y, scratch, dx, dy, tangent := vector(3), vector(-1), vector(1), vector(10), vector(0)
		given := args{of(vector(2)).Duplicated(dx), of(y).Duplicated(dy), of(scratch).Cache()}
		s := newSession(t, f, mode, given)
		expectValues(t, "value", "[8]", must(s.Run(t.Context(), given...)))
		if mode == autodiff.Forward {
			check(t, s.Pushforward(t.Context(), tangent))
		} else {
			check(t, s.Pullback(t.Context()))
		}
		expectValues(t, mode.String(), want, y, scratch, dx, dy, tangent)
	}
	y, dy := vector(3), vector(10)
	given := args{of(vector(2)), of(y).DuplicatedNoNeed(dy), of(vector(0)).Cache()}
	must(newSession(t, f, autodiff.Reverse, given).Gradient(t.Context(), given...))
	expectValues(t, "without need", "[3 22]", y, dy)
}

func TestAnArrayAsItsOwnShadow(t *testing.T) {
	x, y, dy, tangent := vector(2), vector(5), vector(1), vector(0)
	given := args{of(x).Duplicated(x), of(y).Duplicated(dy)}
	if _, err := newSession(t, product, autodiff.Reverse, given).Gradient(t.Context(), given...); err == nil || !strings.Contains(err.Error(), "shares memory with argument 0") {
		t.Errorf("got error %v", err)
	}
	forward := newSession(t, product, autodiff.Forward, given, autodiff.RuntimeActivity())
	must(forward.Run(t.Context(), given...))
	check(t, forward.Pushforward(t.Context(), tangent))
	must(newSession(t, product, autodiff.Reverse, given, autodiff.RuntimeActivity()).Gradient(t.Context(), given...))
	expectValues(t, "x, dy and the tangent", "[2 3 2]", x, dy, tangent)
}

func TestParametersCanBeSwapped(t *testing.T) {
	w, own, given := vector(2), vector(100), args{of(vector(5))}
	f := func(s scope) value { return s.Arg(0).Mul(s.Param(w)).Mul(s.Param(w)) }
	s := newSession(t, f, autodiff.Reverse, given)
	check(t, w.Fill(3))
	expectValues(t, "changed in place", "[45 30]", must(s.Gradient(t.Context(), given...)), s.Grad(w))
	check(t, s.Swap(w, of(vector(1)).Duplicated(own)))
	expectValues(t, "swapped", "[5 110 3]", must(s.Gradient(t.Context(), given...)), own, w)

	frozen := newSession(t, f, autodiff.Reverse, given, autodiff.ConstantParameters())
	if must(frozen.Gradient(t.Context(), given...)); frozen.Grad(w) != nil {
		t.Error("a constant parameter has a gradient")
	}
}

func TestResultsCanBeFedBack(t *testing.T) {
	x := vector(1, 2)
	s := newSession(t, func(s scope) value { return s.Arg(0).Add(autodiff.Scalar(1)).Mul(s.Arg(0)) }, autodiff.Reverse, args{of(x)}, autodiff.WithoutInPlace())
	for range 2 {
		x = must(s.Gradient(t.Context(), of(x)))
	}
	expectValues(t, "value and gradient", "[6 42 5 13]", x, s.Shadow(0))
	expectValues(t, "value of the gradient", "[30 182]", must(s.Run(t.Context(), of(s.Shadow(0)))))
}

func TestHalvesAndStridedArguments(t *testing.T) {
	for _, data := range []ndarray.DType{ndarray.F16, ndarray.BF16} {
		x, dx := must(must(ndarray.Full(data, 2, 2, nodes)).Permute()), must(must(ndarray.Zeros(data, 2, nodes)).Permute())
		given := argsOf([]array{x}, []array{dx})
		s := newSession(t, func(s scope) value {
			return autodiff.Reduce(s.Graph(1), edgewise.Sum, autodiff.Src(s.Arg(0).Mul(s.Arg(0)))).Mean(1).Convert(ndarray.F32)
		}, autodiff.Reverse, given)
		expectValues(t, data.String(), "[8 12 8 0 4 4 4 4 2 2 4 4]", must(s.Gradient(t.Context(), given...)), dx)
	}
}

func TestJacobianAndHessianOfGroupSums(t *testing.T) {
	given := args{of(vector(1, 2, 3)), autodiff.GraphArg(must(graph.FromGroups(2, []int{0, 0, 1})))}
	squares := func(s scope) value {
		sums := autodiff.Reduce(s.Graph(1), edgewise.Sum, autodiff.Edge(s.Arg(0)))
		return sums.Mul(sums)
	}
	for _, mode := range []autodiff.Mode{autodiff.Forward, autodiff.Reverse} {
		s, jacobian := newSession(t, squares, mode, given), random(1, 2, 3)
		must(s.Run(t.Context(), given...))
		check(t, s.Jacobian(t.Context(), jacobian, 0))
		expectValues(t, "Jacobian", "[6 6 0 0 0 6]", jacobian)
	}
	s := newSession(t, squares, autodiff.HessianVector, given)
	for want, unit := range map[string][]array{"[2 2 0]": {vector(1, 0, 0), vector(0, 1, 0)}, "[0 0 2]": {vector(0, 0, 1)}} {
		for _, v := range unit {
			must(s.Run(t.Context(), given[0].Duplicated(v), given[1]))
			expectValues(t, "Hessian", want, must(s.HessianVector(t.Context()))[0])
		}
	}
}

func TestSeveralGraphsAndDropoutSeeds(t *testing.T) {
	given := args{of(random(1, nodes, 3)), autodiff.GraphArg(testGraph), autodiff.GraphArg(must(graph.FromLengths([]int{nodes})))}
	s := newSession(t, func(s scope) value {
		x := s.Arg(0)
		return autodiff.Reduce(s.Graph(2), edgewise.Sum, autodiff.Src(autodiff.Attend(s.Graph(1), autodiff.ScaledDot(x, x).WithDropout(0.5, 1), x)))
	}, autodiff.Primal, given)
	results := map[string]bool{}
	for _, seed := range []uint64{0, 1, 2, 0, 1} {
		s.SetSeed(seed)
		results[must(s.Run(t.Context(), given...)).String()] = true
	}
	if len(results) != 3 {
		t.Errorf("three seeds give %v", results)
	}
}

func TestShapeErrorsNameTheOpTheShapesAndTheLine(t *testing.T) {
	_, file, line, _ := runtime.Caller(0)
	_, err := autodiff.Prepare(func(s scope) value { return s.Arg(0).ReLU().MatMul(s.Arg(1)).Exp() }, autodiff.Reverse,
		args{autodiff.BoundedArray(ndarray.F32, shape.UpTo(9), shape.Fixed(3)), autodiff.BoundedArray(ndarray.F32, shape.Fixed(4), shape.Fixed(2))})
	if want := fmt.Sprintf("autodiff: %s:%d: MatMul: the shapes are (0..9, 3) and (4, 2), want (m, k) and (k, n)", file, line+1); err == nil || err.Error() != want {
		t.Errorf("got error %v, want %s", err, want)
	}
}

func TestBadProgramsAndRuns(t *testing.T) {
	ctx, x, g := t.Context(), of(random(1, nodes, 2)), autodiff.GraphArg(testGraph)
	prepare := func(mode autodiff.Mode, f func(s scope, x value) value, given ...autodiff.Arg) error {
		_, err := autodiff.Prepare(func(s scope) value { return f(s, s.Arg(0)) }, mode, append(given, x, g))
		return err
	}
	reverse := func(f func(s scope, x value) value) error { return prepare(autodiff.Reverse, f) }
	same := func(_ scope, x value) value { return x }
	write := func(_ scope, x value) value { x.Set(x.Exp()); return x }
	var foreign value
	check(t, reverse(func(_ scope, x value) value { foreign = x; return x }))
	plain := autodiff.Op{Name: "plain", Forward: square.Forward}

	loose := autodiff.BoundedArray(ndarray.F64, shape.Dim{Min: 1, Max: 3})
	s, idle := newSession(t, product, autodiff.Reverse, args{loose, loose}), newSession(t, product, autodiff.Reverse, args{loose, loose})
	run := func(given ...autodiff.Arg) error { _, err := s.Run(ctx, given...); return err }
	pair := vector(1, 2)
	_, mixed := autodiff.Prepare(product, autodiff.Primal, args{x, x}, autodiff.Sample(x, of(must(ndarray.Zeros(ndarray.F32, 1, 2)))))

	for _, c := range []struct {
		err  error
		want string
	}{
		{reverse(func(s scope, _ value) value { return s.Arg(1) }), "argument 1 of 2 is not an array"},
		{reverse(func(s scope, x value) value { return autodiff.Softmax(s.Graph(0), x) }), "is not a graph"},
		{reverse(func(s scope, x value) value { return autodiff.Softmax(s.Graph(1), x) }), "edge_softmax: shape (4, 2) does not have a row for each of the graph's 7 edges"},
		{reverse(func(_ scope, x value) value { return autodiff.Softmax(autodiff.Graph{}, x) }), "the graph is zero"},
		{reverse(func(s scope, _ value) value { return autodiff.Apply(s.Graph(1), nil) }), "the value is zero"},
		{reverse(func(s scope, x value) value { return autodiff.Reduce(s.Graph(1), 9, autodiff.Src(x)) }), "unknown Reducer(9)"},
		{reverse(func(s scope, x value) value {
			return autodiff.Apply(s.Graph(1), autodiff.Add(autodiff.Src(x), autodiff.Dst(autodiff.Concat(1, x, x))))
		}), "u_add_v: the rows of shapes (4, 2) and (4, 4) do not broadcast"},
		{reverse(func(s scope, x value) value { return autodiff.Attend(s.Graph(1), autodiff.Additive(x, x, 0), x) }), "do not agree in heads"},
		{reverse(func(_ scope, x value) value { return x.Add(foreign) }), "from another function"},
		{reverse(func(_ scope, _ value) value { return autodiff.Scalar(1) }), "a Scalar on its own"},
		{reverse(func(s scope, _ value) value { return s.Param(nil) }), "the parameter is nil"},
		{reverse(func(_ scope, x value) value { return x.Add(x.Permute()) }), "Add: shapes (4, 2) and (2, 4) do not broadcast"},
		{reverse(func(_ scope, x value) value { return x.Add(x.Convert(ndarray.F32)) }), "want one float type"},
		{reverse(func(_ scope, x value) value { return x.Reshape(3, -1) }), "cannot become (3, -1)"},
		{reverse(func(_ scope, x value) value { return x.Permute(1, 1) }), "each axis of shape (4, 2) once"},
		{reverse(func(_ scope, x value) value { return x.Index(1, 2) }), "out of range"},
		{reverse(func(_ scope, x value) value { return x.Sum(2) }), "axis 2 is out of range"},
		{reverse(func(_ scope, x value) value { return x.BroadcastTo(-1, 4, 2) }), "Broadcast"},
		{reverse(func(_ scope, x value) value { return autodiff.Concat(0, x, x.Permute()) }), "differ in more than axis 0"},
		{reverse(func(_ scope, x value) value { return x.ArgMax(0) }), "not a float"},
		{reverse(func(_ scope, x value) value { x.Exp().Set(x); return x }), "only an argument or a parameter"},
		{reverse(func(_ scope, x value) value { x.Set(x.Permute()); return x }), "like its target"},
		{reverse(func(_ scope, x value) value { return plain.Apply(x) }), "plain: it has no gradient"},
		{prepare(autodiff.Forward, func(_ scope, x value) value { return plain.Apply(x) }), "plain: it has no tangent"},
		{prepare(autodiff.Reverse, write, x.Constant()), "argument 0 cannot be written to"},
		{prepare(autodiff.Forward, same, autodiff.Active(ndarray.F32, 1)), "needs a tangent"},
		{prepare(autodiff.Reverse, same, x.Duplicated(nil), x.Duplicated(nil, nil)), "has 2 shadows, want 1"},
		{prepare(autodiff.Reverse, same, x.Duplicated(make([]array, 17)...)), "at most 16"},
		{prepare(autodiff.Reverse, same, g.Cache()), "only a float array"},
		{prepare(autodiff.Reverse, same, of(nil)), "argument 0: it is nil"},
		{prepare(7, same), "Mode(7)"},
		{mixed, "want one dtype"},

		{run(of(pair)), "got 1 arguments, want 2"},
		{run(of(pair), g), "argument 1: want an array"},
		{run(of(pair), of(vector(1, 2, 3, 4))), "its shape is (4), outside the bounds (1..3)"},
		{run(of(pair), of(vector(1, 2, 3))), "Mul: shapes (2) and (3) do not broadcast"},
		{run(of(pair), of(vector(1))), "not fixed and so cannot broadcast"},
		{run(of(pair), of(must(pair.Convert(ndarray.F32)))), "dtype f32, want f64"},
		{run(of(pair).Constant(), of(pair)), "it is constant, but was prepared as duplicated"},
		{run(of(pair).Duplicated(vector(1)), of(pair)), "shadow 0: it is f64(1), want f64(2)"},
		{run(of(pair).Duplicated(vector(0, 0).ReadOnly()), of(pair)), "read-only"},
		{idle.Pullback(ctx), "needs a successful Run"},
		{errors.Join(run(of(pair), of(pair)), s.Pullback(ctx, vector(1))), "seed 0: it is f64(1), want f64(2)"},
		{s.Pullback(ctx, s.Shadow(1)), "shares memory with a shadow of argument 1"},
		{run(of(pair).Duplicated(s.Shadow(0)), of(pair)), "the session's own memory"},
		{s.Pushforward(ctx, pair), "has the mode Reverse, want Forward"},
		{errors.Join(run(of(pair), of(pair)), s.Jacobian(ctx, pair, 0)), "want f64(2, 2)"},
		{s.Jacobian(ctx, nil, 0), "it is nil"},
		{s.Swap(pair, of(pair)), "not a parameter"},
		{new(autodiff.Program).NewSession().Pullback(ctx), "has no program"},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("got error %v, want one with %q", c.err, c.want)
		}
	}

	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	if _, err := s.Gradient(cancelled, of(pair), of(pair)); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled run returned %v", err)
	}
	expectValues(t, "a run after failures", "[1 4]", must(s.Run(ctx, of(pair), of(pair))))
}
