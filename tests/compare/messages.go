package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/edgewise/edgewise/examples/messages/kernels"
	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/synthetic"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/ndarray"
)

// message is one of the examples' custom kernels. x holds its operands, and d their gradients.
type message struct {
	name string
	// byEdge says which operands have a row for each edge.
	byEdge   []bool
	forward  func(g *kernels.Graph, out []float32, x [][]float32, o kernels.Option) error
	backward func(g *kernels.Graph, d [][]float32, seed []float32, x [][]float32, o kernels.Option) error
}

const messageWidth = 64

var messages = []message{
	{"GINE", []bool{false, true},
		func(g *kernels.Graph, out []float32, x [][]float32, o kernels.Option) error {
			return kernels.GINE(g, out, x[0], x[1], messageWidth, o)
		},
		func(g *kernels.Graph, d [][]float32, seed []float32, x [][]float32, o kernels.Option) error {
			return kernels.GINEGrad(g, d[0], d[1], seed, x[0], x[1], messageWidth, o)
		}},
	{"GatedGCN", []bool{false, false, true, false},
		func(g *kernels.Graph, out []float32, x [][]float32, o kernels.Option) error {
			return kernels.GatedGCN(g, out, x[0], x[1], x[2], x[3], messageWidth, o)
		},
		func(g *kernels.Graph, d [][]float32, seed []float32, x [][]float32, o kernels.Option) error {
			return kernels.GatedGCNGrad(g, d[0], d[1], d[2], d[3], seed, x[0], x[1], x[2], x[3], messageWidth, o)
		}},
	{"EdgeConv", []bool{false, false},
		func(g *kernels.Graph, out []float32, x [][]float32, o kernels.Option) error {
			return kernels.EdgeConv(g, out, x[0], x[1], messageWidth, o)
		},
		func(g *kernels.Graph, d [][]float32, seed []float32, x [][]float32, o kernels.Option) error {
			return kernels.EdgeConvGrad(g, d[0], d[1], seed, x[0], x[1], messageWidth, o)
		}},
	// In these two, one array is at both ends, so the second end's gradient goes to a spare array and is added to the first's.
	{"Force2Vec", []bool{false},
		func(g *kernels.Graph, out []float32, x [][]float32, o kernels.Option) error {
			return kernels.Force2Vec(g, out, x[0], x[0], messageWidth, o)
		},
		func(g *kernels.Graph, d [][]float32, seed []float32, x [][]float32, o kernels.Option) error {
			return cmp.Or(kernels.Force2VecGrad(g, d[0], d[1], seed, x[0], x[0], messageWidth, o), add(d[0], d[1]))
		}},
	{"TransE", []bool{false, true},
		func(g *kernels.Graph, out []float32, x [][]float32, o kernels.Option) error {
			return kernels.TransE(g, out, x[0], x[1], x[0], messageWidth, o)
		},
		func(g *kernels.Graph, d [][]float32, seed []float32, x [][]float32, o kernels.Option) error {
			return cmp.Or(kernels.TransEGrad(g, d[0], d[1], d[2], seed, x[0], x[1], x[0], messageWidth, o), add(d[0], d[2]))
		}},
}

func add(sum, term []float32) error {
	a, aErr := ndarray.From(sum)
	b, bErr := ndarray.From(term)
	return cmp.Or(aErr, bErr, ndarray.Add(a, a, b, ndarray.Threads(1)))
}

func messageGroup(pass abi.Pass, word string) group {
	g := group{title: "Custom messages on citation at width 64, " + word, script: "messages", meanTarget: 5}
	for _, m := range messages {
		g.cases = append(g.cases, benchCase{name: m.name + ", " + word, Case: workload.Case{Kernel: m.name, Pass: pass}, peers: []peer{dgl, pyg}, prepare: m.prepare})
	}
	return g
}

func (m message) prepare(_ context.Context, a *arena, c benchCase, folder string) (call func() error, nodes int, err error) {
	spec, files := synthetic.Citation, map[string]*ndarray.Array{}
	src, dst := spec.Sorted()
	g, err := kernels.NewGraph(spec.Nodes, src, dst)
	draw := func(name string, rows, width int) []float32 {
		array, failure := synthetic.Features(ndarray.F32, uint64(len(files)), rows, width)
		values, _ := ndarray.Data[float32](array) // It fails only if the array is missing.
		files[name], err = array, cmp.Or(err, failure)
		return values
	}
	var x, d [][]float32
	rows, width := spec.Nodes, messageWidth
	if m.name == "TransE" {
		rows, width = spec.Edges, 1
	}
	for i, byEdge := range m.byEdge {
		height := map[bool]int{false: spec.Nodes, true: spec.Edges}[byEdge]
		if x = append(x, draw(fmt.Sprint("operand", i), height, messageWidth)); c.Pass != abi.Forward {
			d = append(d, draw(fmt.Sprint("result", i), height, messageWidth))
		}
	}
	if threads := kernels.Threads(a.threads); c.Pass == abi.Forward {
		out := draw("result0", rows, width)
		call = func() error { return m.forward(g, out, x, threads) }
	} else {
		seed := draw("grad_out", rows, width)
		d = append(d, draw("spare", spec.Nodes, messageWidth))
		call = func() error { return m.backward(g, d, seed, x, threads) }
	}
	if err != nil {
		return nil, 0, err
	}
	return call, spec.Nodes, cmp.Or(call(), saveEdges(folder, src, dst), save(folder, files))
}
