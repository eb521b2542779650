package autodiff_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	gonum "gonum.org/v1/gonum/floats"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/ndarray"
)

type opCase struct {
	name   string
	shapes [][]int
	f      func(g autodiff.Graph, x []value) value
	// firstOrder marks an operation without a second derivative.
	firstOrder bool
}

func (c opCase) program(s scope) value {
	var x []value
	for i := range c.shapes {
		x = append(x, s.Arg(i))
	}
	return c.f(s.Graph(len(x)), x)
}

// square is an op of the user's.
var square = autodiff.Op{
	Name:    "square",
	Forward: func(c *autodiff.Call) error { return ndarray.Mul(c.Output, c.Inputs[0], c.Inputs[0]) },
	Backward: func(c *autodiff.Call) error {
		return ndarray.Mul(c.Grads[0], must(c.Inputs[0].Mul(ndarray.Scalar(2))), c.GradOutput)
	},
	Tangent: func(c *autodiff.Call) error {
		return ndarray.Mul(c.Output, must(c.Inputs[0].Mul(ndarray.Scalar(2))), c.Tangents[0])
	},
}

func arrayCases() (cases []opCase) {
	for name, f := range map[string]func(value) value{
		"ReLU": value.ReLU, "Sigmoid": value.Sigmoid, "Tanh": value.Tanh, "Exp": value.Exp,
		"Abs": value.Abs, "Sin": value.Sin, "Cos": value.Cos, "Expm1": value.Expm1, "Erf": value.Erf,
		"Softplus": value.Softplus, "GELU": value.GELU,
		"Log1p":         func(x value) value { return x.Abs().Log1p() },
		"Acosh":         func(x value) value { return x.Abs().Exp().Acosh() },
		"Floor":         func(x value) value { return x.Floor().Mul(x) },
		"Round":         func(x value) value { return x.Round().Add(x) },
		"powers":        func(x value) value { return x.Pow(autodiff.Scalar(3)).Add(autodiff.Scalar(2).Pow(x)) },
		"LeakyReLU":     func(x value) value { return x.LeakyReLU(0.2) },
		"ELU":           func(x value) value { return x.ELU(0.7) },
		"Log":           func(x value) value { return x.Mul(x).Log() },
		"Sqrt":          func(x value) value { return x.Exp().Sqrt() },
		"scalars":       func(x value) value { return autodiff.Scalar(3).Div(x).Sub(autodiff.Scalar(1)) },
		"identity":      func(x value) value { return x },
		"Reshape":       func(x value) value { return x.Permute(1, -1, 0).Reshape(-1, 4).Exp() },
		"Slice":         func(x value) value { return x.Slice(-1, 1, 3).Index(0, 1).Mul(x.Index(0, 0).Slice(1, 0, 2)) },
		"ExpandDims":    func(x value) value { return x.Permute().ExpandDims(1).BroadcastTo(2, 4, 3, 3, 2).Exp() },
		"BroadcastLike": func(x value) value { return x.Index(0, 1).BroadcastLike(x) },
		"Sum":           func(x value) value { return x.Sum(1) },
		"Mean":          func(x value) value { return x.Mean(-1).Mean(0) },
		"Max":           func(x value) value { return x.Max(1).Max(-1) },
		"Softmax":       func(x value) value { return x.Softmax(1).Mul(x.Permute(0, 2, 1).Softmax(-1).Permute(0, 2, 1)) },
		"LogSoftmax":    func(x value) value { return x.LogSoftmax(0).Mul(x.Exp().LogSoftmax(-1)) },
		"Where":         func(x value) value { return autodiff.Where(x.ReLU(), x.Exp(), x.Index(0, 0).Sin()) },
		"Where by ints": func(x value) value { return autodiff.Where(x.ArgMax(0), autodiff.Scalar(2), x.Slice(1, 0, 1)).Exp() },
		"Sincos":        func(x value) value { return value.Div(x.Sigmoid().Sincos()) },
		"Concat":        func(x value) value { return autodiff.Concat(-2, x.Exp(), x.Slice(1, 0, 1), x).Tanh() },
		"Gather":        func(x value) value { return x.Permute().Gather(x.Index(0, 0).ArgMax(1)).Exp() },
		"Scatter":       func(x value) value { return x.Index(0, 1).Scatter(x.Index(0, 0).ArgMax(1), 5).Exp() },
		"ScatterLike":   func(x value) value { return x.ScatterLike(x.Max(1).ArgMax(1), x.Permute()).Exp() },
		"Convert":       func(x value) value { return x.Convert(ndarray.F64).Mul(x.ArgMax(0).Convert(ndarray.F64)) },
	} {
		cases = append(cases, opCase{name: name, shapes: [][]int{{2, 3, 4}}, f: func(_ autodiff.Graph, x []value) value { return f(x[0]) }})
	}
	for name, f := range map[string]func(a, b value) value{
		"Add": value.Add, "Sub": value.Sub, "Mul": value.Mul, "Div": value.Div, "Mod": value.Mod,
		"Atan2": value.Atan2, "Pow": func(a, b value) value { return a.Abs().Pow(b) },
		"Hypot": value.Hypot, "Minimum": value.Minimum, "Maximum": value.Maximum,
	} {
		for _, shapes := range [][][]int{{{2, 3}, {2, 3}}, {{2, 1, 3}, {4, 1}}, {{}, {3}}} {
			cases = append(cases, opCase{name: name, shapes: shapes, f: func(_ autodiff.Graph, x []value) value { return f(x[0], x[1]) }})
		}
	}
	return append(cases,
		opCase{name: "MatMul", shapes: [][]int{{3, 4}, {5, 4}}, f: func(_ autodiff.Graph, x []value) value { return x[0].MatMul(x[1].Permute()) }},
		opCase{name: "batched MatMul", shapes: [][]int{{2, 1, 3, 4}, {3, 4, 1}}, f: func(_ autodiff.Graph, x []value) value { return x[0].MatMul(x[1]) }},
		opCase{name: "MatMul of a batch", shapes: [][]int{{2, 1, 4}, {4, 5}}, f: func(_ autodiff.Graph, x []value) value { return x[0].MatMul(x[1]) }},
		opCase{name: "ScaledAdd", shapes: [][]int{{1, 1}, {2, 3}, {3}}, f: func(_ autodiff.Graph, x []value) value {
			return autodiff.ScaledAdd(x[0], x[1], autodiff.Scalar(-2), autodiff.ScaledAdd(autodiff.Scalar(3), x[2], x[0], x[1]))
		}},
		opCase{name: "custom", shapes: [][]int{{2, 3}}, firstOrder: true, f: func(_ autodiff.Graph, x []value) value { return square.Apply(x[0].Permute()) }})
}

func kernelCases() (cases []opCase) {
	targets := []func(value) autodiff.Operand{autodiff.Src, autodiff.Dst, autodiff.Edge}
	rows := []int{nodes, nodes, edges}
	for name, op := range map[string]func(l, r autodiff.Operand) autodiff.Message{
		"copy": func(l, _ autodiff.Operand) autodiff.Message { return l },
		"add":  autodiff.Add, "sub": autodiff.Sub, "mul": autodiff.Mul, "div": autodiff.Div, "dot": autodiff.Dot,
	} {
		// One past the reducers stands for Apply.
		for reducer := edgewise.Sum; reducer <= edgewise.Prod+1; reducer++ {
			for pair := range 9 {
				for i, row := range [][2][]int{{{3}, {3}}, {{2, 3}, {2, 1}}, {{2, 1, 1}, {2, 3}}, {{}, {}}} {
					l, r, mapped := pair/3, pair%3, (pair+i)%3 == 0
					cases = append(cases, opCase{
						name: fmt.Sprint(name, " ", reducer, " targets ", l, r, " mapped ", mapped), firstOrder: reducer == edgewise.Prod,
						shapes: [][]int{append([]int{rows[l]}, row[0]...), append([]int{rows[r]}, row[1]...)},
						f: func(g autodiff.Graph, x []value) value {
							lhs, options := targets[l](x[0]), []autodiff.KernelOption{autodiff.Fill(2)}
							if mapped {
								lhs = autodiff.Mapped(lhs, []int{1, 0, 1, 3, 2, 2, 0}[:rows[l]])
							}
							if reducer > edgewise.Prod {
								return autodiff.Apply(g, op(lhs, targets[r](x[1])))
							}
							if mapped {
								options = append(options, autodiff.OutputMapping(3, []int{2, 2, -1, 0}))
							}
							return autodiff.Reduce(g, reducer, op(lhs, targets[r](x[1])), options...)
						},
					})
				}
			}
		}
	}
	return cases
}

var attentionCases = []opCase{
	{"Softmax", [][]int{{edges, 3}}, func(g autodiff.Graph, x []value) value { return autodiff.Softmax(g, x[0]) }, false},
	{"Softmax by source", [][]int{{edges}}, func(g autodiff.Graph, x []value) value { return autodiff.Softmax(g.Reverse(), x[0]) }, false},
	{"additive, one head", [][]int{{nodes}, {nodes, 1}, {nodes, 3}}, func(g autodiff.Graph, x []value) value {
		return autodiff.Attend(g, autodiff.Additive(x[0], x[1], 0), x[2])
	}, false},
	{"additive", [][]int{{nodes, 2}, {nodes, 2, 1}, {nodes, 2, 3}, {edges, 2}}, func(g autodiff.Graph, x []value) value {
		return autodiff.Attend(g, autodiff.Additive(x[0], x[1], 0.2).WithBias(x[3]).WithDropout(0.3, 5), x[2])
	}, false},
	{"dot", [][]int{{nodes, 3, 5}, {nodes, 3, 5}, {nodes, 3, 2}, {edges, 3, 1}}, func(g autodiff.Graph, x []value) value {
		return autodiff.Attend(g, autodiff.ScaledDot(x[0], x[1]).WithBias(x[3]).WithDropout(0.5, 1), x[2])
	}, false},
	{"dot with itself", [][]int{{nodes, 5}}, func(g autodiff.Graph, x []value) value {
		return autodiff.Attend(g, autodiff.ScaledDot(x[0], x[0]), x[0])
	}, false},
}

// centralDifference returns the derivative of f along v.
func centralDifference(x, v []array, f func([]array) []float64) []float64 {
	const step = 1e-6
	at := func(distance float64) []float64 {
		var moved []array
		for i := range x {
			moved = append(moved, must(x[i].Add(must(v[i].Mul(ndarray.Scalar(distance))))))
		}
		return f(moved)
	}
	difference := at(step)
	gonum.Sub(difference, at(-step))
	gonum.Scale(1/(2*step), difference)
	return difference
}

func joined(arrays []array) (all []float64) {
	for _, a := range arrays {
		all = append(all, floats(a)...)
	}
	return all
}

func gradientsOf(t *testing.T, s *autodiff.Session, x []array, seeds ...array) []float64 {
	must(s.Run(t.Context(), argsOf(x, nil)...))
	check(t, s.Pullback(t.Context(), seeds...))
	var shadows []array
	for i := range x {
		shadows = append(shadows, s.Shadow(i))
	}
	return joined(shadows)
}

func expectNear(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	allowed := tolerance * max(1, gonum.Norm(want, math.Inf(1)))
	isNear := func(a, b float64) bool { return a == b || math.Abs(a-b) <= allowed || math.IsNaN(a) && math.IsNaN(b) }
	if !slices.EqualFunc(got, want, isNear) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func (c opCase) verify(t *testing.T) {
	name := fmt.Sprint(c.name, c.shapes)
	var x, v []array
	for i, dims := range c.shapes {
		x, v = append(x, random(i, dims...)), append(v, random(10+i, dims...))
	}
	forward := newSession(t, c.program, autodiff.Forward, argsOf(x, v))
	y := must(forward.Run(t.Context(), argsOf(x, v)...))
	tangent, w := zerosLike(y), random(20, y.Shape()...)
	check(t, forward.Pushforward(t.Context(), tangent))
	expectNear(t, name+": Jv", floats(tangent), centralDifference(x, v, func(x []array) []float64 {
		return floats(must(forward.Run(t.Context(), argsOf(x, nil)...)))
	}), 1e-6)

	grads := gradientsOf(t, newSession(t, c.program, autodiff.Reverse, argsOf(x, nil)), x, w)
	expectNear(t, name+": ⟨v, Jᵀw⟩", []float64{gonum.Dot(joined(v), grads)}, []float64{gonum.Dot(floats(tangent), floats(w))}, 1e-12)

	// The square and the weights make the output's gradient vary too.
	loss := func(s scope) value { y := c.program(s); return y.Mul(y).Mul(s.Param(w)) }
	second, err := autodiff.Prepare(loss, autodiff.HessianVector, argsOf(x, v), autodiff.ConstantParameters())
	if c.firstOrder {
		if err == nil || !strings.Contains(err.Error(), "it has no tangent") {
			t.Fatalf("%s: a second derivative gives the error %v", name, err)
		}
		return
	}
	check(t, err)
	session, reverse := second.NewSession(), newSession(t, loss, autodiff.Reverse, argsOf(x, nil))
	must(session.Run(t.Context(), argsOf(x, v)...))
	expectNear(t, name+": Hv", joined(must(session.HessianVector(t.Context()))[:len(x)]),
		centralDifference(x, v, func(x []array) []float64 { return gradientsOf(t, reverse, x) }), 1e-6)
}

func TestDerivativesOfEveryOp(t *testing.T) {
	for group, cases := range map[string][]opCase{"arrays": arrayCases(), "kernels": kernelCases(), "attention": attentionCases} {
		t.Run(group, func(t *testing.T) {
			t.Parallel()
			for _, c := range cases {
				c.verify(t)
			}
		})
	}
}

func TestNoDerivativeFlowsThroughStopGradient(t *testing.T) {
	f := func(s scope) value { return s.Arg(0).Mul(s.Arg(0).Exp().Log().StopGradient()) }
	x, change := vector(2, 3), vector(1, 1)
	args := argsOf([]array{x}, []array{change})
	forward, tangent := newSession(t, f, autodiff.Forward, args), zerosLike(x)
	must(forward.Run(t.Context(), args...))
	check(t, forward.Pushforward(t.Context(), tangent))
	args = argsOf([]array{x}, nil)
	reverse := newSession(t, f, autodiff.Reverse, args)
	must(reverse.Gradient(t.Context(), args...))
	for _, got := range []array{tangent, reverse.Shadow(0)} {
		if !gonum.EqualApprox(floats(got), floats(x), 1e-12) {
			t.Errorf("the derivative is %v, want %v", got, x)
		}
	}
}

func TestAPowerOfZeroHasNoSlopeByItsExponent(t *testing.T) {
	f := func(s scope) value { return s.Arg(0).Pow(s.Arg(1)) }
	args := argsOf([]array{vector(0, 0, 0, 2), vector(0, 2, -1, 0)}, nil)
	reverse := newSession(t, f, autodiff.Reverse, args)
	must(reverse.Gradient(t.Context(), args...))
	got, want := floats(reverse.Shadow(1)), []float64{0, 0, math.Inf(-1), math.Ln2}
	if !gonum.EqualApprox(got, want, 1e-12) {
		t.Errorf("the derivative is %v, want %v", got, want)
	}
}
