// Package requests makes random requests for the zoo's models: a graph with its features, as a service would get them.
package requests

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// Kind describes the graph of a request. With edges, it must have at least two nodes.
type Kind struct {
	Nodes, Edges int
	// IsSorted orders the edges by destination.
	IsSorted bool
	// HasLoops makes every fourth edge a self-loop, and HasHub leads every other edge to one node.
	HasLoops, HasHub bool
}

// Smaller returns graphs of every form that have fewer nodes than given, and fewer than three times as many edges.
func Smaller(nodes int) []Kind {
	return []Kind{
		{Nodes: nodes / 2, Edges: nodes},
		{Nodes: nodes - 1, Edges: 2 * nodes, IsSorted: true},
		{Nodes: nodes / 3, Edges: 0},
		{Nodes: nodes / 2, Edges: 2 * nodes, HasLoops: true},
		{Nodes: 7, Edges: 3*nodes - 1},
		{Nodes: nodes - 2, Edges: 3*nodes - 2, HasHub: true},
		{Nodes: 2, Edges: 1},
		{Nodes: nodes - 1, Edges: 3*nodes - 1},
	}
}

// Request has a value for each of a model's inputs.
type Request struct {
	Arrays []Array
	Lists  []EdgeList
}

// Array is an input of f32 or int64.
type Array struct {
	Name   string
	Values *ndarray.Array
}

// EdgeList is an input that is a graph.
type EdgeList struct {
	Name           string
	NumSrc, NumDst int
	Src, Dst       []int32
}

// New goes by the names that the zoo gives its inputs.
func New(inputs []model.Port, kind Kind, seed uint64) *Request {
	random := rand.New(rand.NewPCG(seed, 1))
	r := new(Request)
	items := kind.Nodes + kind.Nodes/4
	for _, port := range inputs {
		switch port.Name {
		case "edge_index", "pairs":
			r.Lists = append(r.Lists, randomList(random, port.Name, kind, kind.Nodes))
		case "buys":
			r.Lists = append(r.Lists, randomList(random, port.Name, kind, items))
		case "edge_attr", "edge_weight", "edge_type":
			r.Arrays = append(r.Arrays, randomArray(random, port, kind.Edges))
		case "items":
			r.Arrays = append(r.Arrays, randomArray(random, port, items))
		default:
			r.Arrays = append(r.Arrays, randomArray(random, port, kind.Nodes))
		}
	}
	return r
}

func randomList(random *rand.Rand, name string, kind Kind, numDst int) EdgeList {
	pairs := make([][2]int32, kind.Edges)
	for edge := range pairs {
		u := random.IntN(kind.Nodes)
		v := (u + 1 + random.IntN(numDst-1)) % numDst
		switch {
		case kind.HasLoops && edge%4 == 0:
			v = u
		case kind.HasHub && edge%2 == 1:
			v = 0
		}
		pairs[edge] = [2]int32{int32(u), int32(v)}
	}
	if kind.IsSorted {
		slices.SortStableFunc(pairs, func(a, b [2]int32) int { return cmp.Compare(a[1], b[1]) })
	}
	list := EdgeList{Name: name, NumSrc: kind.Nodes, NumDst: numDst}
	for _, pair := range pairs {
		list.Src = append(list.Src, pair[0])
		list.Dst = append(list.Dst, pair[1])
	}
	return list
}

func randomArray(random *rand.Rand, port model.Port, rows int) Array {
	if port.DType == ndarray.I64 {
		return Array{port.Name, expect.Must(ndarray.From(randomIntegers(random, port.Name, rows), rows))}
	}
	dims := slices.Concat([]int{rows}, port.Dims[1:])
	count := 1
	for _, n := range dims {
		count *= n
	}
	values := make([]float32, count)
	for i := range values {
		if port.Name == "edge_weight" {
			values[i] = 0.1 + random.Float32()
		} else {
			values[i] = float32(random.NormFloat64())
		}
	}
	return Array{port.Name, expect.Must(ndarray.From(values, dims...))}
}

func randomIntegers(random *rand.Rand, name string, count int) []int64 {
	// These are the least that any export of the zoo takes.
	const graphs, kindsOfAtom, kindsOfEdge = 5, 50, 3
	values := make([]int64, count)
	for i := range values {
		switch name {
		case "batch":
			values[i] = int64(i * graphs / count)
		case "edge_type":
			values[i] = random.Int64N(kindsOfEdge)
		default:
			values[i] = random.Int64N(kindsOfAtom)
		}
	}
	return values
}

// A Client turns one request after another into a model's inputs, which last until its next call.
type Client struct {
	graphs [2]graph.Graph
	inputs []model.Input
}

// Reset builds the request's graphs in the client's memory.
func (c *Client) Reset(r *Request) []model.Input {
	c.setArrays(r)
	for i, list := range r.Lists {
		if err := graph.ResetBipartite(&c.graphs[i], list.NumSrc, list.NumDst, list.Src, list.Dst); err != nil {
			panic(err)
		}
		c.inputs = append(c.inputs, model.Graph(list.Name, &c.graphs[i]))
	}
	return c.inputs
}

// Build is Reset with new graphs.
func (c *Client) Build(r *Request) []model.Input {
	c.setArrays(r)
	for _, list := range r.Lists {
		g := expect.Must(graph.NewBipartite(list.NumSrc, list.NumDst, list.Src, list.Dst))
		c.inputs = append(c.inputs, model.Graph(list.Name, g))
	}
	return c.inputs
}

func (c *Client) setArrays(r *Request) {
	c.inputs = c.inputs[:0]
	for _, a := range r.Arrays {
		c.inputs = append(c.inputs, model.Array(a.Name, a.Values))
	}
}
