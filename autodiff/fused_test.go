package autodiff_test

import (
	"fmt"
	"testing"

	gonum "gonum.org/v1/gonum/floats"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// messageCases pass each message through the given function on its way.
func messageCases(through func(value) value) (cases []opCase) {
	type of = []value
	for name, op := range map[string]func(l, r autodiff.Operand) autodiff.Message{
		"add": autodiff.Add, "sub": autodiff.Sub, "mul": autodiff.Mul, "div": autodiff.Div, "dot": autodiff.Dot,
	} {
		for reducer := edgewise.Sum; reducer <= edgewise.Prod; reducer++ {
			cases = append(cases, opCase{
				name: fmt.Sprint(name, " ", reducer), shapes: [][]int{{nodes, 2, 3}, {nodes, 3}, {nodes, 1, 1}},
				firstOrder: reducer == edgewise.Prod,
				f: func(g autodiff.Graph, x of) value {
					messages := through(autodiff.Apply(g, op(autodiff.Src(x[0]), autodiff.Dst(x[1])))).Sin()
					if name == "dot" {
						return autodiff.Reduce(g, reducer, autodiff.Edge(messages), autodiff.Fill(2))
					}
					return autodiff.Reduce(g, reducer, op(autodiff.Edge(messages), autodiff.Src(x[2])))
				},
			})
		}
	}
	return append(cases, opCase{
		name: "a network on each edge", shapes: [][]int{{nodes, 3}, {edges, 2}, {8, 4}, {4}},
		f: func(g autodiff.Graph, x of) value {
			ends := autodiff.Concat(1, through(autodiff.Apply(g, autodiff.Src(x[0]))), through(autodiff.Apply(g, autodiff.Dst(x[0]))), x[1])
			hidden := ends.MatMul(x[2]).Add(x[3]).Tanh()
			gate := hidden.Slice(1, 1, 3).Mean(1).ExpandDims(1).Sigmoid()
			return autodiff.Reduce(g.Reverse(), edgewise.Mean, autodiff.Edge(hidden.Mul(gate).Reshape(edges, 2, 2).Permute(0, 2, 1)))
		},
	}, opCase{
		name: "plain indexing", shapes: [][]int{{nodes, 3}, {3, 3}},
		f: func(_ autodiff.Graph, x of) value {
			return x[0].Gather(x[0].ArgMax(1)).MatMul(x[1]).Cos().Scatter(through(x[0]).Cos().ArgMax(1), 5)
		},
	})
}

func TestFusedMessages(t *testing.T) {
	// A conversion is not fused, so what it reads is stored.
	stored := messageCases(func(v value) value { return v.Convert(ndarray.F32).Convert(ndarray.F64) })
	for _, c := range messageCases(func(v value) value { return v }) {
		c.verify(t)
		var x []array
		for i, dims := range c.shapes {
			x = append(x, random(i, dims...))
		}
		program := must(autodiff.Prepare(c.program, autodiff.Primal, argsOf(x, nil)))
		if stored := program.Schedule().StoredMessages(); len(stored) > 0 {
			t.Errorf("%s stores %d messages:\n%v", c.name, len(stored), program)
		}
		for _, twin := range stored {
			if twin.name == c.name {
				want := must(newSession(t, twin.program, autodiff.Primal, argsOf(x, nil)).Run(t.Context(), argsOf(x, nil)...))
				expectNear(t, c.name, floats(must(program.NewSession().Run(t.Context(), argsOf(x, nil)...))), floats(want), 1e-5)
			}
		}
	}
}

func TestAFusedProgramHasNoBufferForItsEdges(t *testing.T) {
	const width = 16
	weights := random(1, width, width)
	f := func(s scope) value {
		differences := autodiff.Apply(s.Graph(1), autodiff.Sub(autodiff.Src(s.Arg(0)), autodiff.Dst(s.Arg(0))))
		return autodiff.Reduce(s.Graph(1), edgewise.Sum, autodiff.Edge(differences.MatMul(s.Param(weights)).ReLU())).Reshape(-1).Sum(0)
	}
	program := must(autodiff.Prepare(f, autodiff.Reverse, []autodiff.Arg{
		autodiff.BoundedArray(ndarray.F64, shape.UpTo(100), shape.Fixed(width)),
		autodiff.BoundedGraph(shape.UpTo(100), shape.UpTo(100), shape.UpTo(1e6)),
	}))
	if _, bytes := program.Memory(); bytes > 1e6 {
		t.Errorf("the program takes %d bytes:\n%v", bytes, program)
	}
	// One session meets graphs whose sizes are equal to each other, to the width, and to 0 or 1.
	reused := program.NewSession()
	for _, size := range [][2]int{{5, 9}, {7, 30}, {9, 9}, {width, width}, {3, width}, {4, 0}, {1, 1}, {6, 8}} {
		src, dst := make([]int, size[1]), make([]int, size[1])
		for i := range src {
			src[i], dst[i] = i%size[0], i*i%size[0]
		}
		x, g := random(2, size[0], width), must(graph.New(size[0], src, dst))
		differences := must(edgewise.Apply(g, edgewise.Sub(edgewise.Src(x), edgewise.Dst(x))))
		want := 0.0
		for _, y := range floats(must(differences.MatMul(weights))) {
			want += max(y, 0)
		}
		got := must(reused.Gradient(t.Context(), autodiff.ArrayArg(x), autodiff.GraphArg(g)))
		expectNear(t, fmt.Sprint("the value on ", size), floats(got), []float64{want}, 1e-12)
		// The function is homogeneous in the weights, so this is its value too.
		dot := gonum.Dot(floats(reused.Grad(weights)), floats(weights))
		expectNear(t, fmt.Sprint("the gradient on ", size), []float64{dot}, []float64{want}, 1e-12)
	}
}
