package papers_test

import (
	"fmt"
	"testing"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/examples/papers/kernels"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
)

type value = autodiff.Value

const nodes, edges, heads, width = 5, 9, 2, 6

// layer is an op whose operands have the given shapes.
type layer struct {
	shapes [][]int
	apply  func(g autodiff.Graph, x []value, types value) value
}

var (
	node, edge, point, table = []int{nodes, heads, width}, []int{edges, heads, width}, []int{nodes, 3}, []int{
		3, heads, width,
	}

	layers = map[string]layer{
		"GATv2": {[][]int{node, node, {heads, width}}, func(g autodiff.Graph, x []value, _ value) value {
			return kernels.GATv2Op(g, x[0], x[1], x[2])
		}},
		"Transformer": {[][]int{node, node, node, edge}, func(g autodiff.Graph, x []value, _ value) value {
			return kernels.TransformerOp(g, x[0], x[1], x[2], x[3])
		}},
		"Crystal": {[][]int{node, node, node, node}, func(g autodiff.Graph, x []value, _ value) value {
			return kernels.CrystalOp(g, x[0], x[1], x[2], x[3])
		}},
		"SchNet": {[][]int{{nodes, width}, point, point, {4}, {width, 4}},
			func(g autodiff.Graph, x []value, _ value) value {
				return kernels.SchNetOp(g, x[0], x[1], x[2], x[3], x[4], 0.5)
			}},
		"RGCN": {[][]int{{nodes, width}, {3, 4, width}}, func(g autodiff.Graph, x []value, types value) value {
			return kernels.RGCNOp(g, x[0], x[1], types)
		}},
		"DistMult": {[][]int{node, table}, func(g autodiff.Graph, x []value, types value) value {
			return kernels.DistMultOp(g, x[0], x[1], types, x[0])
		}},
		"RotatE": {[][]int{node, node, table, node, node}, func(g autodiff.Graph, x []value, types value) value {
			return kernels.RotatEOp(g, x[0], x[1], x[2], types.Convert(ndarray.I64), x[3], x[4])
		}},
		"Poincare": {[][]int{node, node}, func(g autodiff.Graph, x []value, _ value) value {
			return kernels.PoincareOp(g, x[0], x[1])
		}},
		"PowerMean": {[][]int{node, edge, {}}, func(g autodiff.Graph, x []value, _ value) value {
			return kernels.PowerMeanOp(g, x[0], x[1], x[2].Exp())
		}},
		"PNA": {[][]int{node, node}, func(g autodiff.Graph, x []value, _ value) value {
			mean, least, greatest := kernels.PNAOp(g, x[0], x[1])
			return mean.Mul(least).Sub(greatest)
		}},
		"LennardJones": {[][]int{point, point}, func(g autodiff.Graph, x []value, _ value) value {
			return kernels.LennardJonesOp(g, x[0], x[1].Add(autodiff.Scalar(1)), 0.7, 1)
		}},
	}
)

func uniform(seed int, dims []int) *ndarray.Array {
	a := expect.Must(ndarray.Zeros(ndarray.F64, dims...))
	return expect.Must(a, a.FillUniform(uint64(seed), -0.4, 0.4))
}

func (l layer) prepare(mode autodiff.Mode, args []autodiff.Arg) (*autodiff.Program, error) {
	types := expect.Must(ndarray.From([]int32{0, 2, 1, 1, 0, 2, 2, 2, 0}))
	return autodiff.Prepare(func(s *autodiff.Scope) value {
		var x []value
		for i := range l.shapes {
			x = append(x, s.Arg(i))
		}
		return l.apply(s.Graph(len(x)), x, s.Param(types)).Sin() // The op's own gradient then varies too.
	}, mode, args, autodiff.ConstantParameters())
}

func direction(operand int, dims []int) *ndarray.Array { return uniform(10+operand, dims) }

// arguments moves the operands so far in their directions, which are also their shadows.
func (l layer) arguments(distance float64) (args []autodiff.Arg) {
	for i, dims := range l.shapes {
		x := expect.Must(uniform(i, dims).Add(expect.Must(direction(i, dims).Mul(ndarray.Scalar(distance)))))
		args = append(args, autodiff.ArrayArg(x).Duplicated(direction(i, dims)))
	}
	g := expect.Must(graph.New(nodes, []int{3, 0, 1, 2, 0, 1, 3, 4, 4}, []int{2, 1, 1, 0, 2, 0, 1, 2, 0}))
	return append(args, autodiff.GraphArg(g))
}

func (l layer) start(t *testing.T, mode autodiff.Mode, distance float64) (*autodiff.Session, *ndarray.Array) {
	args := l.arguments(distance)
	session := expect.Must(l.prepare(mode, args)).NewSession()
	return session, expect.Must(session.Run(t.Context(), args...))
}

func total(a *ndarray.Array) *ndarray.Array { return expect.Must(expect.Must(a.Reshape(-1)).Sum(0)) }

func TestEveryOpAgreesWithFiniteDifferencesInEveryMode(t *testing.T) {
	const step = 1e-6
	slope := func(below, above *ndarray.Array) *ndarray.Array {
		return expect.Must(expect.Must(above.Sub(below)).Div(ndarray.Scalar(2 * step)))
	}
	for name, l := range layers {
		var sessions [2]*autodiff.Session
		var results [2]*ndarray.Array
		for side, distance := range []float64{-step, step} {
			sessions[side], results[side] = l.start(t, autodiff.Reverse, distance)
			results[side] = expect.Must(results[side].Add(ndarray.Scalar(0)))
			expect.NoError(t, sessions[side].Pullback(t.Context(),
				expect.Must(ndarray.Full(ndarray.F64, 1, results[side].Shape()...))))
		}
		forward, result := l.start(t, autodiff.Forward, 0)
		tangent := expect.Must(ndarray.ZerosLike(result))
		expect.NoError(t, forward.Pushforward(t.Context(), tangent))
		expect.Close(t, name+"'s tangent", tangent, slope(results[0], results[1]), 1e-6)

		second, _ := l.start(t, autodiff.HessianVector, 0)
		products := expect.Must(second.HessianVector(t.Context()))
		along := uniform(0, nil)
		expect.NoError(t, ndarray.Mul(along, along, ndarray.Scalar(0)))
		for i, dims := range l.shapes {
			expect.Close(t, fmt.Sprint(name, "'s second derivative ", i), products[i],
				slope(sessions[0].Shadow(i), sessions[1].Shadow(i)), 1e-6)
			// A shadow has the gradient added to it.
			gradient := expect.Must(sessions[0].Shadow(i).Sub(direction(i, dims)))
			along = expect.Must(along.Add(total(expect.Must(gradient.Mul(direction(i, dims))))))
		}
		expect.Close(t, name+"'s gradient", along, total(tangent), 1e-4)
	}
}

func TestOpsCheckTheirShapes(t *testing.T) {
	for want, l := range map[string]layer{
		"a has shape (3, 6), want (2, 6)":       {[][]int{node, node, {3, width}}, layers["GATv2"].apply},
		"w has shape (3, 4, 5), want (3, 4, 6)": {[][]int{{nodes, width}, {3, 4, 5}}, layers["RGCN"].apply},
		"from has shape (5, 2), want (5, 3)":    {[][]int{{nodes, 2}, point}, layers["LennardJones"].apply},
		"wIndex has shape (4), want (9)": {[][]int{{nodes, width}, {3, 4, width}},
			func(g autodiff.Graph, x []value, types value) value {
				return kernels.RGCNOp(g, x[0], x[1], types.Slice(0, 0, 4))
			}},
	} {
		_, err := l.prepare(autodiff.Reverse, l.arguments(0))
		expect.Error(t, err, "autodiff_test.go:", want)
	}
}
