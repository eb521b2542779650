package edgewise_test

import (
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
)

// BenchmarkTinyGraph shows what a plain call costs beyond a plan's, where the arithmetic is next to nothing.
func BenchmarkTinyGraph(b *testing.B) {
	const nodes, heads, width = 25, 4, 12
	src, dst := synthetic.Spec{Nodes: nodes, Edges: 60}.Unsorted()
	g := expect.Must(graph.New(nodes, src, dst))
	x := expect.Must(synthetic.Features(ndarray.F32, 1, nodes, heads, width))
	scores := expect.Must(synthetic.Features(ndarray.F32, 2, nodes, heads))
	dot := edgewise.Dot(edgewise.Src(x), edgewise.Dst(x))
	score := edgewise.Additive(scores, scores, 0.2)

	measure := func(name string, plan *edgewise.Plan, call func(*graph.Graph, edgewise.Option) *ndarray.Array) {
		out := expect.Must(plan.NewOutput())
		b.Run(name+"/plan", func(b *testing.B) {
			for b.Loop() {
				if err := plan.Forward(b.Context(), out); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(name+"/plain", func(b *testing.B) {
			for b.Loop() {
				call(g, edgewise.Into(out))
			}
		})
		b.Run(name+"/new graph", func(b *testing.B) {
			for b.Loop() {
				call(expect.Must(graph.New(nodes, src, dst)), edgewise.Into(out))
			}
		})
	}
	measure("sum", expect.Must(edgewise.PlanReduce(g, edgewise.Sum, edgewise.Src(x))),
		func(g *graph.Graph, into edgewise.Option) *ndarray.Array {
			return expect.Must(edgewise.Reduce(g, edgewise.Sum, edgewise.Src(x), into))
		})
	measure("dot", expect.Must(edgewise.PlanApply(g, dot)),
		func(g *graph.Graph, into edgewise.Option) *ndarray.Array {
			return expect.Must(edgewise.Apply(g, dot, into))
		})
	measure("attention", expect.Must(edgewise.PlanAttend(g, score, x)),
		func(g *graph.Graph, into edgewise.Option) *ndarray.Array {
			return expect.Must(edgewise.Attend(g, score, x, into))
		})
}
