package model_test

import (
	"cmp"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
)

// This file makes requests for the zoo's models: a small graph with its features, as a service would get them.

// servedModels lists the models of the zoo that the tests of requests take.
var servedModels = []string{"molecule", "equivariant", "gcn", "sage", "gat", "gin", "shop"}

// servedPaths returns their files. A name may go on with an underscore and a width.
func servedPaths(t testing.TB) []string {
	return slices.DeleteFunc(conformance.Exported(t, "testdata/torch2.13"), func(path string) bool {
		return !slices.Contains(servedModels, strings.TrimRight(nameOf(path), "_0123456789"))
	})
}

func nameOf(path string) string { return strings.TrimSuffix(filepath.Base(path), ".pt2") }

func eachOfZoo(t *testing.T, test func(t *testing.T, m *model.Model, path string)) {
	for _, path := range servedPaths(t) {
		t.Run(nameOf(path), func(t *testing.T) { test(t, expect.Must(model.Load(path)), path) })
	}
}

// graphKind describes the graph of a request.
type graphKind struct {
	nodes, edges int
	// isSorted orders the edges by destination.
	isSorted bool
	// hasLoops makes every fourth edge a self-loop, and hasHub leads every other edge to one node.
	hasLoops, hasHub bool
}

type edgeList struct {
	name           string
	numSrc, numDst int
	src, dst       []int32
}

type request struct {
	arrays []model.Input
	lists  []edgeList
}

func newRequest(m *model.Model, kind graphKind, seed uint64) *request {
	random := rand.New(rand.NewPCG(seed, 1))
	r := new(request)
	items := kind.nodes + kind.nodes/4
	for _, port := range m.Inputs() {
		rows := kind.nodes
		switch port.Name {
		case "edge_index":
			r.lists = append(r.lists, randomList(random, port.Name, kind, kind.nodes))
			continue
		case "buys":
			r.lists = append(r.lists, randomList(random, port.Name, kind, items))
			continue
		case "edge_attr":
			rows = kind.edges
		case "items":
			rows = items
		}
		r.arrays = append(r.arrays, model.Array(port.Name, randomArray(random, port, rows)))
	}
	return r
}

func randomList(random *rand.Rand, name string, kind graphKind, numDst int) edgeList {
	list := edgeList{name: name, numSrc: kind.nodes, numDst: numDst}
	pairs := make([][2]int32, kind.edges)
	for edge := range pairs {
		u := random.IntN(kind.nodes)
		v := (u + 1 + random.IntN(numDst-1)) % numDst
		switch {
		case kind.hasLoops && edge%4 == 0:
			v = u
		case kind.hasHub && edge%2 == 1:
			v = 0
		}
		pairs[edge] = [2]int32{int32(u), int32(v)}
	}
	if kind.isSorted {
		slices.SortStableFunc(pairs, func(a, b [2]int32) int { return cmp.Compare(a[1], b[1]) })
	}
	for _, pair := range pairs {
		list.src = append(list.src, pair[0])
		list.dst = append(list.dst, pair[1])
	}
	return list
}

func randomArray(random *rand.Rand, port model.Port, rows int) *ndarray.Array {
	const graphs, kindsOfAtom = 5, 50
	if port.DType == ndarray.I64 {
		values := make([]int64, rows)
		for i := range values {
			values[i] = int64(i * graphs / rows)
			if port.Name != "batch" {
				values[i] = random.Int64N(kindsOfAtom)
			}
		}
		return expect.Must(ndarray.From(values, rows))
	}
	values := make([]float32, rows*port.Dims[1])
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return expect.Must(ndarray.From(values, rows, port.Dims[1]))
}

// A client builds the graphs of one request after another in the same memory.
type client struct {
	graphs [2]graph.Graph
	inputs []model.Input
}

func (c *client) reset(r *request) []model.Input {
	c.inputs = append(c.inputs[:0], r.arrays...)
	for i, list := range r.lists {
		var err error
		if list.numSrc == list.numDst {
			err = graph.Reset(&c.graphs[i], list.numSrc, list.src, list.dst)
		} else {
			err = graph.ResetBipartite(&c.graphs[i], list.numSrc, list.numDst, list.src, list.dst)
		}
		if err != nil {
			panic(err)
		}
		c.inputs = append(c.inputs, model.Graph(list.name, &c.graphs[i]))
	}
	return c.inputs
}

// build is reset with new graphs.
func (c *client) build(r *request) []model.Input {
	c.inputs = append(c.inputs[:0], r.arrays...)
	for _, list := range r.lists {
		g := expect.Must(graph.NewBipartite(list.numSrc, list.numDst, list.src, list.dst))
		c.inputs = append(c.inputs, model.Graph(list.name, g))
	}
	return c.inputs
}
