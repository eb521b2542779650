package model

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/exported"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/ndarray"
)

// An Input is an argument of the model under its name, whether that was exported by position or by keyword.
type Input struct {
	name  string
	array *ndarray.Array
	graph *graph.Graph
	// live is for NewPredictor.
	live *graph.Live
	// These are for Apply.
	value      *autodiff.Value
	scopeGraph *autodiff.Graph
}

// Array is a tensor. It is copied in each run unless it is contiguous, and has the DType of its [Port], or i32 for i64.
func Array(name string, a *ndarray.Array) Input { return Input{name: name, array: a} }

// Graph is an edge list of the shape [2, edges], such as edge_index. A run that meets
// the graph again reuses all that depends on it, without comparing the edges.
func Graph(name string, g *graph.Graph) Input { return Input{name: name, graph: g} }

// Live stands for all edge lists and features, which it has under their names. It is for [Model.NewPredictor].
func Live(g *graph.Live) Input { return Input{name: "the live graph", live: g} }

// Value is a tensor of a program, for [Model.Apply].
func Value(name string, v autodiff.Value) Input { return Input{name: name, value: &v} }

// GraphValue is an edge list of a program likewise.
func GraphValue(name string, g autodiff.Graph) Input { return Input{name: name, scopeGraph: &g} }

// argument returns the one that the last of some inputs is for.
func (c *compiled) argument(inputs []Input) (aten.Port, error) {
	name := inputs[len(inputs)-1].name
	if slices.ContainsFunc(inputs[:len(inputs)-1], func(in Input) bool { return in.name == name }) {
		return aten.Port{}, fmt.Errorf("the input %s is given twice", name)
	}
	return exported.Argument(c.graph, name)
}
