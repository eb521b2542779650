package papers_test

import (
	"testing"

	messages "github.com/edgewise/edgewise/examples/messages/kernels"
	"github.com/edgewise/edgewise/examples/papers/kernels"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
)

// BenchmarkEveryKernel times the result and the gradients of each marked function of the two examples, in f32.
func BenchmarkEveryKernel(b *testing.B) {
	const width, heads, relations, centres, cutoff = 64, 4, 8, 32, 5
	spec := synthetic.Small
	src, dst := spec.Sorted()
	g := expect.Must(kernels.NewGraph(spec.Nodes, src, dst))
	simple := expect.Must(messages.NewGraph(spec.Nodes, src, dst))
	types := make([]int32, spec.Edges)
	for edge := range types {
		types[edge] = int32(edge % relations)
	}

	// x holds operands of nodes and d their gradients. The other operands are parts of the same arrays.
	var x, d [5][]float32
	for i := range x {
		x[i] = features(uint64(i), spec.Nodes, width)
		d[i] = make([]float32, len(x[i]))
		for j := range x[i] {
			x[i][j] /= width // Poincare needs points within the unit ball.
		}
	}
	e, de := features(5, spec.Edges, width), features(6, spec.Edges, width)
	scores := e[:spec.Edges]
	dScores := de[:spec.Edges]
	seed := x[4]
	out := d[4]
	points := 3 * spec.Nodes
	const table, matrices, filter = relations * width, relations * width * width, centres * width
	byHead := kernels.Heads(heads)

	for _, c := range []struct {
		name              string
		forward, gradient func() error
	}{
		{"GINE",
			func() error { return messages.GINE(simple, out, x[0], e, width) },
			func() error { return messages.GINEGrad(simple, d[0], de, seed, x[0], e, width) }},
		{"GatedGCN",
			func() error { return messages.GatedGCN(simple, out, x[0], x[1], e, x[2], width) },
			func() error {
				return messages.GatedGCNGrad(simple, d[0], d[1], de, d[2], seed, x[0], x[1], e, x[2], width)
			}},
		{"EdgeConv",
			func() error { return messages.EdgeConv(simple, out, x[0], x[1], width) },
			func() error { return messages.EdgeConvGrad(simple, d[0], d[1], seed, x[0], x[1], width) }},
		{"Force2Vec",
			func() error { return messages.Force2Vec(simple, out, x[0], x[1], width) },
			func() error { return messages.Force2VecGrad(simple, d[0], d[1], seed, x[0], x[1], width) }},
		{"TransE",
			func() error { return messages.TransE(simple, dScores, x[0], e, x[1], width) },
			func() error { return messages.TransEGrad(simple, d[0], de, d[1], scores, x[0], e, x[1], width) }},
		{"Weighted",
			func() error { return messages.Weighted(simple, out, x[0], scores, width) },
			func() error { return messages.WeightedGrad(simple, d[0], dScores, seed, x[0], scores, width) }},
		{"GATv2",
			func() error { return kernels.GATv2(g, out, x[0], x[1], x[2][:width], width/heads, byHead) },
			func() error {
				return kernels.GATv2Grad(g, d[0], d[1], d[2][:width], seed, x[0], x[1], x[2][:width], width/heads,
					byHead)
			}},
		{"Transformer",
			func() error { return kernels.Transformer(g, out, x[0], x[1], x[2], e, width/heads, byHead) },
			func() error {
				return kernels.TransformerGrad(g, d[0], d[1], d[2], de, seed, x[0], x[1], x[2], e, width/heads, byHead)
			}},
		{"Crystal",
			func() error { return kernels.Crystal(g, out, x[0], x[1], x[2], x[3], width) },
			func() error {
				return kernels.CrystalGrad(g, d[0], d[1], d[2], d[3], seed, x[0], x[1], x[2], x[3], width)
			}},
		{"SchNet",
			func() error {
				return kernels.SchNet(g, out, x[0], x[1][:points], x[2][:points], x[3][:centres], x[3][:filter],
					cutoff, width, centres)
			},
			func() error {
				return kernels.SchNetGrad(g, d[0], d[1][:points], d[2][:points], d[3][:centres], d[4][:filter], seed,
					x[0], x[1][:points], x[2][:points], x[3][:centres], x[3][:filter], cutoff, width, centres)
			}},
		{"RGCN",
			func() error { return kernels.RGCN(g, out, x[0], x[1][:matrices], types, width, width) },
			func() error {
				return kernels.RGCNGrad(g, d[0], d[1][:matrices], seed, x[0], x[1][:matrices], types, width, width)
			}},
		{"DistMult",
			func() error { return kernels.DistMult(g, dScores, x[0], x[2][:table], types, x[1], width) },
			func() error {
				return kernels.DistMultGrad(g, d[0], d[2][:table], d[1], scores, x[0], x[2][:table], types, x[1], width)
			}},
		{"RotatE",
			func() error { return kernels.RotatE(g, dScores, x[0], x[1], x[4][:table], types, x[2], x[3], width) },
			func() error {
				return kernels.RotatEGrad(g, d[0], d[1], d[4][:table], d[2], d[3], scores, x[0], x[1], x[4][:table],
					types, x[2], x[3], width)
			}},
		{"Poincare",
			func() error { return kernels.Poincare(g, dScores, x[0], x[1], width) },
			func() error { return kernels.PoincareGrad(g, d[0], d[1], scores, x[0], x[1], width) }},
		{"PowerMean",
			func() error { return kernels.PowerMean(g, out, x[0], e, []float32{1.5}, width) },
			func() error {
				return kernels.PowerMeanGrad(g, d[0], de, d[1][:1], seed, x[0], e, []float32{1.5}, width)
			}},
		{"PNA",
			func() error { return kernels.PNA(g, d[0], d[1], d[2], x[0], x[1], width) },
			func() error { return kernels.PNAGrad(g, d[0], d[1], x[2], x[3], seed, x[0], x[1], width) }},
		{"LennardJones",
			func() error { return kernels.LennardJones(g, out[:points], x[0][:points], x[1][:points], 0.01, 1) },
			func() error {
				return kernels.LennardJonesGrad(g, d[0][:points], d[1][:points], seed[:points], x[0][:points],
					x[1][:points], 0.01, 1)
			}},
	} {
		b.Run(c.name, repeating(c.forward))
		b.Run(c.name+"Grad", repeating(c.gradient))
	}
}

func repeating(call func() error) func(*testing.B) {
	return func(b *testing.B) {
		for b.Loop() {
			expect.NoError(b, call())
		}
	}
}
