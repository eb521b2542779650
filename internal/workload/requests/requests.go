// Package requests times a model as a service calls it, with another small graph in every call.
// It is Edgewise's side of those cases of tests/compare, which builds [Serve] into a program with generated packages.
package requests

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// Count is the number of requests that take turns.
const Count = 8

// A Request has a value for each of the model's inputs, in their order.
type Request []Input

// An Input is an edge list or an array.
type Input struct {
	Name  string
	Edges *EdgeList
	// Array holds the Floats or the Integers, or else the edges in the shape [2, edges].
	Array    *ndarray.Array
	Floats   []float32
	Integers []int64
}

// An EdgeList is a graph that is still to be built.
type EdgeList struct {
	NumSrc, NumDst int
	Src, Dst       []int64
}

// IsEdgeList reports whether an input of the zoo's models is a graph.
func IsEdgeList(port model.Port) bool { return port.Name == "edge_index" || port.Name == "buys" }

// Draw returns the seeded requests for a model of the zoo. They have from 0.6 to 1.4 times the given nodes.
func Draw(m *model.Model, name string, nodes int) ([]Request, error) {
	percents := [Count]int{95, 60, 130, 80, 140, 70, 120, 105}
	var all []Request
	for i, percent := range percents {
		d := drawing{random: rand.New(rand.NewPCG(uint64(nodes), uint64(i))), nodes: nodes * percent / 100}
		if strings.HasPrefix(name, "molecule") {
			d.drawMolecules(m.Outputs()[0].Dims[0])
		} else {
			d.edges = d.drawEdges(d.nodes, d.nodes, edgesPerNode*d.nodes)
		}
		var request Request
		for _, port := range m.Inputs() {
			input, err := d.input(port)
			if err != nil {
				return nil, err
			}
			request = append(request, input)
		}
		all = append(all, request)
	}
	return all, nil
}

const edgesPerNode, kindsOfAtom = 5, 50

// A drawing holds what the inputs of one request share.
type drawing struct {
	random *rand.Rand
	nodes  int
	edges  *EdgeList
	// molecules holds each node's molecule.
	molecules []int64
}

// drawEdges draws both ends uniformly, so the edges come in no order.
func (d *drawing) drawEdges(numSrc, numDst, count int) *EdgeList {
	edges := &EdgeList{NumSrc: numSrc, NumDst: numDst}
	for range count {
		edges.Src = append(edges.Src, d.random.Int64N(int64(numSrc)))
		edges.Dst = append(edges.Dst, d.random.Int64N(int64(numDst)))
	}
	return edges
}

// drawMolecules splits the nodes into branched chains with a few rings. Each bond is an edge in both directions.
func (d *drawing) drawMolecules(count int) {
	const longestBranch, atomsPerRing, ringLength = 3, 8, 6
	d.edges = &EdgeList{NumSrc: d.nodes, NumDst: d.nodes}
	bond := func(u, v int) {
		d.edges.Src = append(d.edges.Src, int64(u), int64(v))
		d.edges.Dst = append(d.edges.Dst, int64(v), int64(u))
	}
	for molecule := range count {
		first := molecule * d.nodes / count
		for atom := range (molecule+1)*d.nodes/count - first {
			d.molecules = append(d.molecules, int64(molecule))
			if atom > 0 {
				bond(first+atom, first+atom-1-d.random.IntN(min(atom, longestBranch)))
			}
			if atom%atomsPerRing == ringLength-1 {
				bond(first+atom, first+atom-(ringLength-1))
			}
		}
	}
}

func (d *drawing) input(port model.Port) (Input, error) {
	items := d.nodes * 2 / 3
	switch port.Name {
	case "edge_index":
		return edgeInput(port, d.edges)
	case "buys":
		return edgeInput(port, d.drawEdges(d.nodes, items, edgesPerNode*d.nodes/2))
	case "batch":
		return integerInput(port, d.molecules)
	case "z":
		atoms := make([]int64, d.nodes)
		for i := range atoms {
			atoms[i] = d.random.Int64N(kindsOfAtom)
		}
		return integerInput(port, atoms)
	case "x", "pos":
		return d.floatInput(port, d.nodes)
	case "items":
		return d.floatInput(port, items)
	case "edge_attr":
		return d.floatInput(port, len(d.edges.Src))
	}
	return Input{}, fmt.Errorf("no request has an input called %s", port.Name)
}

func edgeInput(port model.Port, edges *EdgeList) (Input, error) {
	array, err := ndarray.From(slices.Concat(edges.Src, edges.Dst), 2, len(edges.Src))
	return Input{Name: port.Name, Edges: edges, Array: array}, err
}

func integerInput(port model.Port, values []int64) (Input, error) {
	array, err := ndarray.From(values)
	return Input{Name: port.Name, Array: array, Integers: values}, err
}

func (d *drawing) floatInput(port model.Port, rows int) (Input, error) {
	array, err := synthetic.Features(ndarray.F32, d.random.Uint64(), rows, port.Dims[1])
	if err != nil {
		return Input{}, err
	}
	values, err := ndarray.Data[float32](array)
	return Input{Name: port.Name, Array: array, Floats: values}, err
}
