package main

import (
	"cmp"

	"github.com/edgewise/edgewise/examples/messages/kernels"
	papers "github.com/edgewise/edgewise/examples/papers/kernels"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
)

// graphs has the graph and the threads for each of the examples' packages.
type graphs struct {
	g *kernels.Graph
	o kernels.Option
	h *papers.Graph
	p papers.Option
}

func newGraphs(src, dst []int32, threads int) (graphs, error) {
	g, gErr := kernels.NewGraph(synthetic.Citation.Nodes, src, dst)
	h, hErr := papers.NewGraph(synthetic.Citation.Nodes, src, dst)
	return graphs{g, kernels.Threads(threads), h, papers.Threads(threads)}, cmp.Or(gErr, hErr)
}

func add(sum, term []float32) error {
	a, aErr := ndarray.From(sum)
	b, bErr := ndarray.From(term)
	return cmp.Or(aErr, bErr, ndarray.Add(a, a, b, ndarray.Threads(1)))
}

// messages.py has the same constants.
const centres, cutoff, sigma, epsilon = 50, 4, 1, 0.5

var (
	node, point = blockOf(synthetic.Citation.Nodes, messageWidth), blockOf(synthetic.Citation.Nodes, 3)
	edge, score = blockOf(synthetic.Citation.Edges, messageWidth), blockOf(synthetic.Citation.Edges, 1)
	table       = blockOf(relations, messageWidth)
)

var customKernels = []customKernel{
	message[float32]{
		name: "GINE", operands: []block{node, edge}, results: []block{node},
		forward: func(a *arguments[float32]) error {
			return kernels.GINE(a.g, a.y[0], a.x[0], a.x[1], messageWidth, a.o)
		},
		backward: func(a *arguments[float32]) error {
			return kernels.GINEGrad(a.g, a.d[0], a.d[1], a.y[0], a.x[0], a.x[1], messageWidth, a.o)
		},
	},
	message[float32]{
		name: "GatedGCN", operands: []block{node, node, edge, node}, results: []block{node},
		forward: func(a *arguments[float32]) error {
			return kernels.GatedGCN(a.g, a.y[0], a.x[0], a.x[1], a.x[2], a.x[3], messageWidth, a.o)
		},
		backward: func(a *arguments[float32]) error {
			return kernels.GatedGCNGrad(a.g, a.d[0], a.d[1], a.d[2], a.d[3], a.y[0], a.x[0], a.x[1], a.x[2], a.x[3], messageWidth, a.o)
		},
	},
	message[float32]{
		name: "EdgeConv", operands: []block{node, node}, results: []block{node},
		forward: func(a *arguments[float32]) error {
			return kernels.EdgeConv(a.g, a.y[0], a.x[0], a.x[1], messageWidth, a.o)
		},
		backward: func(a *arguments[float32]) error {
			return kernels.EdgeConvGrad(a.g, a.d[0], a.d[1], a.y[0], a.x[0], a.x[1], messageWidth, a.o)
		},
	},
	message[float32]{
		name: "Force2Vec", operands: []block{node}, results: []block{node}, spare: []block{node},
		forward: func(a *arguments[float32]) error {
			return kernels.Force2Vec(a.g, a.y[0], a.x[0], a.x[0], messageWidth, a.o)
		},
		backward: func(a *arguments[float32]) error {
			return cmp.Or(kernels.Force2VecGrad(a.g, a.d[0], a.d[1], a.y[0], a.x[0], a.x[0], messageWidth, a.o), add(a.d[0], a.d[1]))
		},
	},
	message[float32]{
		name: "TransE", operands: []block{node, edge}, results: []block{score}, spare: []block{node},
		forward: func(a *arguments[float32]) error {
			return kernels.TransE(a.g, a.y[0], a.x[0], a.x[1], a.x[0], messageWidth, a.o)
		},
		backward: func(a *arguments[float32]) error {
			return cmp.Or(kernels.TransEGrad(a.g, a.d[0], a.d[1], a.d[2], a.y[0], a.x[0], a.x[1], a.x[0], messageWidth, a.o), add(a.d[0], a.d[2]))
		},
	},
	message[float32]{
		name: "GATv2", operands: []block{node, node, blockOf(messageWidth).times(0.25)}, results: []block{node},
		forward: func(a *arguments[float32]) error {
			return papers.GATv2(a.h, a.y[0], a.x[0], a.x[1], a.x[2], messageWidth, a.p)
		},
		backward: func(a *arguments[float32]) error {
			return papers.GATv2Grad(a.h, a.d[0], a.d[1], a.d[2], a.y[0], a.x[0], a.x[1], a.x[2], messageWidth, a.p)
		},
	},
	message[float32]{
		name: "Transformer", operands: []block{node, node, node, edge}, results: []block{node},
		forward: func(a *arguments[float32]) error {
			return papers.Transformer(a.h, a.y[0], a.x[0], a.x[1], a.x[2], a.x[3], messageWidth, a.p)
		},
		backward: func(a *arguments[float32]) error {
			return papers.TransformerGrad(a.h, a.d[0], a.d[1], a.d[2], a.d[3], a.y[0], a.x[0], a.x[1], a.x[2], a.x[3], messageWidth, a.p)
		},
	},
	message[float32]{
		name: "Crystal", operands: []block{node, node, node, node}, results: []block{node},
		forward: func(a *arguments[float32]) error {
			return papers.Crystal(a.h, a.y[0], a.x[0], a.x[1], a.x[2], a.x[3], messageWidth, a.p)
		},
		backward: func(a *arguments[float32]) error {
			return papers.CrystalGrad(a.h, a.d[0], a.d[1], a.d[2], a.d[3], a.y[0], a.x[0], a.x[1], a.x[2], a.x[3], messageWidth, a.p)
		},
	},
	message[float32]{
		name: "SchNet", operands: []block{node, point, point, blockOf(centres).times(2), blockOf(messageWidth, centres)}, results: []block{node},
		forward: func(a *arguments[float32]) error {
			return papers.SchNet(a.h, a.y[0], a.x[0], a.x[1], a.x[2], a.x[3], a.x[4], cutoff, messageWidth, centres, a.p)
		},
		backward: func(a *arguments[float32]) error {
			return papers.SchNetGrad(a.h, a.d[0], a.d[1], a.d[2], a.d[3], a.d[4], a.y[0], a.x[0], a.x[1], a.x[2], a.x[3], a.x[4], cutoff, messageWidth, centres, a.p)
		},
	},
	message[float32]{
		name: "RGCN", operands: []block{node, blockOf(relations, messageWidth, messageWidth)}, results: []block{node},
		forward: func(a *arguments[float32]) error {
			return papers.RGCN(a.h, a.y[0], a.x[0], a.x[1], a.types, messageWidth, messageWidth, a.p)
		},
		backward: func(a *arguments[float32]) error {
			return papers.RGCNGrad(a.h, a.d[0], a.d[1], a.y[0], a.x[0], a.x[1], a.types, messageWidth, messageWidth, a.p)
		},
	},
	message[float32]{
		name: "DistMult", operands: []block{node, table, node}, results: []block{score},
		forward: func(a *arguments[float32]) error {
			return papers.DistMult(a.h, a.y[0], a.x[0], a.x[1], a.types, a.x[2], messageWidth, a.p)
		},
		backward: func(a *arguments[float32]) error {
			return papers.DistMultGrad(a.h, a.d[0], a.d[1], a.d[2], a.y[0], a.x[0], a.x[1], a.types, a.x[2], messageWidth, a.p)
		},
	},
	message[float64]{
		name: "RotatE", operands: []block{node, node, table, node, node}, results: []block{score},
		forward: func(a *arguments[float64]) error {
			return papers.RotatE(a.h, a.y[0], a.x[0], a.x[1], a.x[2], a.types, a.x[3], a.x[4], messageWidth, a.p)
		},
		backward: func(a *arguments[float64]) error {
			return papers.RotatEGrad(a.h, a.d[0], a.d[1], a.d[2], a.d[3], a.d[4], a.y[0], a.x[0], a.x[1], a.x[2], a.types, a.x[3], a.x[4], messageWidth, a.p)
		},
	},
	message[float64]{
		name: "Poincare", operands: []block{node.times(1.0 / 12), node.times(1.0 / 12)}, results: []block{score},
		forward: func(a *arguments[float64]) error {
			return papers.Poincare(a.h, a.y[0], a.x[0], a.x[1], messageWidth, a.p)
		},
		backward: func(a *arguments[float64]) error {
			return papers.PoincareGrad(a.h, a.d[0], a.d[1], a.y[0], a.x[0], a.x[1], messageWidth, a.p)
		},
	},
	message[float64]{
		name: "PowerMean", operands: []block{node, edge, blockOf(1)}, results: []block{node},
		forward: func(a *arguments[float64]) error {
			return papers.PowerMean(a.h, a.y[0], a.x[0], a.x[1], a.x[2], messageWidth, a.p)
		},
		backward: func(a *arguments[float64]) error {
			return papers.PowerMeanGrad(a.h, a.d[0], a.d[1], a.d[2], a.y[0], a.x[0], a.x[1], a.x[2], messageWidth, a.p)
		},
	},
	message[float32]{
		name: "PNA", operands: []block{node, node}, results: []block{node, node, node},
		forward: func(a *arguments[float32]) error {
			return papers.PNA(a.h, a.y[0], a.y[1], a.y[2], a.x[0], a.x[1], messageWidth, a.p)
		},
		backward: func(a *arguments[float32]) error {
			return papers.PNAGrad(a.h, a.d[0], a.d[1], a.y[0], a.y[1], a.y[2], a.x[0], a.x[1], messageWidth, a.p)
		},
	},
	message[float32]{
		name: "LennardJones", operands: []block{point, point.times(4)}, results: []block{point},
		forward: func(a *arguments[float32]) error {
			return papers.LennardJones(a.h, a.y[0], a.x[0], a.x[1], sigma, epsilon, a.p)
		},
		backward: func(a *arguments[float32]) error {
			return papers.LennardJonesGrad(a.h, a.d[0], a.d[1], a.y[0], a.x[0], a.x[1], sigma, epsilon, a.p)
		},
	},
}
