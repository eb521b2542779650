package messages_test

import (
	"fmt"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/examples/messages/kernels"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
)

const nodes, edges, width = 5, 9, 11

var (
	sources      = []int32{3, 0, 1, 2, 0, 1, 3, 4, 4}
	destinations = []int32{2, 1, 1, 0, 2, 0, 1, 2, 0}
)

// spelledOut is a layer in the operations of package autodiff. Its operands have so many rows.
type spelledOut struct {
	rows    []int
	reducer edgewise.Reducer
	// message gets functions that gather the rows of each edge's ends.
	message func(u, v func(autodiff.Value) autodiff.Value, x []autodiff.Value) autodiff.Value
}

type (
	value  = autodiff.Value
	gather = func(value) value
)

var twins = map[string]spelledOut{
	"GINE": {[]int{nodes, edges}, edgewise.Sum, func(u, _ gather, x []value) value { return u(x[0]).Add(x[1]).ReLU() }},
	"GatedGCN": {[]int{nodes, nodes, edges, nodes}, edgewise.Sum, func(u, v gather, x []value) value {
		return v(x[0]).Add(u(x[1])).Add(x[2]).Sigmoid().Mul(u(x[3]))
	}},
	"EdgeConv": {[]int{nodes, nodes}, edgewise.Max, func(u, v gather, x []value) value {
		return u(x[0]).Sub(v(x[1])).ReLU()
	}},
	"Force2Vec": {[]int{nodes}, edgewise.Sum, func(u, v gather, x []value) value {
		return u(x[0]).Mul(v(x[0])).Sum(1).ExpandDims(1).Sigmoid().Mul(u(x[0]))
	}},
}

func (o spelledOut) layer(s *autodiff.Scope) layer {
	at := func(ends []int32) gather {
		return func(x value) value { return x.Gather(s.Param(expect.Must(ndarray.From(ends)))) }
	}
	return func(g autodiff.Graph, x []value) value {
		return autodiff.Reduce(g, o.reducer, autodiff.Edge(o.message(at(sources), at(destinations), x)))
	}
}

func uniform(seed int, rows int) *ndarray.Array {
	a := expect.Must(ndarray.Zeros(ndarray.F32, rows, width))
	return expect.Must(a, a.FillUniform(uint64(seed), -1, 1))
}

// start runs the square of a layer, whose own gradient then varies too.
func start(t *testing.T, f func(*autodiff.Scope) layer, mode autodiff.Mode, args []autodiff.Arg) *autodiff.Session {
	session := expect.Must(autodiff.Prepare(func(s *autodiff.Scope) value {
		var operands []value
		for i := range args[1:] {
			operands = append(operands, s.Arg(1+i))
		}
		y := f(s)(s.Graph(0), operands)
		return y.Mul(y)
	}, mode, args, autodiff.ConstantParameters())).NewSession()
	expect.Must(session.Run(t.Context(), args...))
	return session
}

func argumentsOf(rows []int, options ...graph.Option) []autodiff.Arg {
	args := []autodiff.Arg{autodiff.GraphArg(expect.Must(graph.New(nodes, sources, destinations, options...)))}
	for i, count := range rows {
		args = append(args, autodiff.ArrayArg(uniform(i, count)).Duplicated(uniform(10+i, count)))
	}
	return args
}

func TestGeneratedOpsWorkInEveryMode(t *testing.T) {
	for name, twin := range twins {
		// The package has no kernels for int64 indices, so it copies those.
		for _, args := range [][]autodiff.Arg{argumentsOf(twin.rows), argumentsOf(twin.rows, graph.Int64Indices())} {
			var results [2][]*ndarray.Array
			for i, f := range []func(*autodiff.Scope) layer{func(*autodiff.Scope) layer {
				return layers[name]
			}, twin.layer} {
				tangent := uniform(0, nodes)
				expect.NoError(t, start(t, f, autodiff.Forward, args).Pushforward(t.Context(), tangent))
				products := expect.Must(start(t, f, autodiff.HessianVector, args).HessianVector(t.Context()))
				results[i] = append([]*ndarray.Array{tangent}, products[1:len(args)]...)
			}
			for i, want := range results[1] {
				expect.Close(t, fmt.Sprint(name, " derivative ", i), results[0][i], want, 2e-5)
			}
		}
	}
}

func TestRepeatedCallsAllocateNothing(t *testing.T) {
	args := argumentsOf(twins["EdgeConv"].rows)
	session := start(t, func(*autodiff.Scope) layer { return layers["EdgeConv"] }, autodiff.Reverse, args)
	g := expect.Must(kernels.NewGraph(nodes, sources, destinations))
	x := make([]float32, nodes*width)
	out := make([]float32, nodes*width)
	w := make([]float32, edges)
	gradW := make([]float32, edges)
	for name, call := range map[string]func() error{
		"an op":      func() error { _, err := session.Gradient(t.Context(), args...); return err },
		"a function": func() error { return kernels.UMulESum(g, out, x, w, width, kernels.Threads(2)) },
		"a gradient": func() error { return kernels.UMulESumGrad(g, out, gradW, x, x, w, width) },
	} {
		if allocations := testing.AllocsPerRun(10, func() { expect.NoError(t, call()) }); allocations > 0 {
			t.Errorf("%s allocates %v times", name, allocations)
		}
	}
}
