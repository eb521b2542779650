// Package irtest builds small graph neural networks in the IR, for the tests of what analyses or rewrites them.
package irtest

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// Graph is a builder with one kind of nodes and one edge list, called "edges".
type Graph struct {
	*tensor.Builder
	Nodes, Edges tensor.Size
	List         *tensor.Node
	Src, Dst     tensor.Index
}

// NewGraph returns a graph of N nodes and E edges.
func NewGraph() *Graph {
	g := &Graph{Builder: tensor.NewBuilder()}
	g.Nodes = g.Symbol("N")
	g.Edges = g.Symbol("E")
	g.List, g.Src, g.Dst = g.NewList("edges", g.Edges)
	return g
}

// NewList adds an input with two rows of integers, and also returns those rows.
func (g *Graph) NewList(name string, length tensor.Size) (list *tensor.Node, src, dst tensor.Index) {
	list = g.Input(name, tensor.TypesOf(dtype.I64), tensor.Fixed(2), length)
	return list, tensor.Index{Entries: list.Select(0, nil)}, tensor.Index{Entries: list.Select(0, tensor.One)}
}

// Floats adds an input of f32 with so many rows and columns.
func (g *Graph) Floats(name string, rows tensor.Size, columns int) *tensor.Node {
	return g.Input(name, tensor.TypesOf(dtype.F32), rows, tensor.Fixed(columns))
}

// Integers adds a vector of int64.
func (g *Graph) Integers(name string, length tensor.Size) tensor.Index {
	return tensor.Index{Entries: g.Input(name, tensor.TypesOf(dtype.I64), length)}
}

// Linear multiplies by a new matrix with the given name.
func (g *Graph) Linear(x *tensor.Node, name string, columns int) *tensor.Node {
	return x.MatMul(g.Floats(name, x.Dims[1], columns))
}

// Sum adds up the messages of each node's incoming edges.
func (g *Graph) Sum(messages *tensor.Node) *tensor.Node {
	return messages.Fold(flow.Add, g.Dst, g.Nodes, 0)
}

// Aggregate adds up the rows of each node's sources.
func (g *Graph) Aggregate(x *tensor.Node) *tensor.Node { return g.Sum(x.Take(g.Src)) }

// Degrees counts each node's incoming edges, in a column.
func (g *Graph) Degrees() *tensor.Node {
	return g.Sum(g.Float(dtype.F32, 1).Broadcast(g.Edges)).Unsqueeze(1)
}

// ReLU is max(x, 0).
func ReLU(x *tensor.Node) *tensor.Node { return tensor.Map(expr.Max(tensor.Arg(0), expr.Const(0)), x) }
