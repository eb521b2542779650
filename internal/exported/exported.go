// Package exported has what the back ends share of a model that package model has loaded.
package exported

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/tensor/passes"
)

// Model is a model's graph with its weights.
type Model struct {
	Graph *aten.Model
	// Weights has an array for each of the graph's weights.
	Weights []*strided.Array
	// Forward holds the options of the forward program, but for its target.
	Forward passes.Options
	// Lock guards the graph's builder, to which compiling adds nodes.
	Lock *sync.Mutex
}

// Handle holds a Model. A public type can embed it without showing users a field or a method.
type Handle struct{ model Model }

// NewHandle returns the one for m.
func NewHandle(m Model) Handle { return Handle{m} }

func (h Handle) open() Model { return h.model }

// Open returns the Model of a type that embeds a Handle.
func Open(holder interface{ open() Model }) Model { return holder.open() }

// Argument returns the graph's argument of the given name.
func Argument(graph *aten.Model, name string) (aten.Port, error) {
	for _, p := range graph.Arguments {
		if p.Name == name {
			return p, nil
		}
	}
	var names []string
	for _, p := range graph.Arguments {
		names = append(names, p.Node.Name)
	}
	return aten.Port{}, fmt.Errorf("there is no input %q; the model has %s", name, strings.Join(names, ", "))
}

// Parameters returns the distinct nodes of the weights that are trained.
func Parameters(graph *aten.Model) (nodes []*tensor.Node) {
	for _, w := range graph.Weights {
		if w.IsParameter && !slices.Contains(nodes, w.Node) {
			nodes = append(nodes, w.Node)
		}
	}
	return nodes
}

// Gradient is a program with an output for each leaf.
type Gradient struct {
	Program *lower.Compiled
	Leaves  []*tensor.Node
	// Seeds holds the program's input for the gradient of each of the model's outputs.
	Seeds []int
}

// Differentiate compiles the gradient for the outputs that are seeded. The caller must hold the model's lock.
func Differentiate(
	graph *aten.Model, isSeeded []bool, leaves []*tensor.Node, target lower.Target,
) (g *Gradient, err error) {
	defer tensor.Catch(&err)
	b := graph.Builder
	defer b.Branch()()
	options := passes.Options{Target: target}
	outputs := passes.BeforeGradient(aten.Nodes(graph.Results), options)
	g = &Gradient{Leaves: leaves, Seeds: make([]int, len(isSeeded))}
	seeds := make([]*tensor.Node, len(isSeeded))
	for i, result := range graph.Results {
		switch {
		case !isSeeded[i]:
		case result.Node.IsInteger():
			return nil, fmt.Errorf("the output %s holds integers, and has no gradient", aten.Printable(result.Name))
		case result.CheckGradient() != nil:
			return nil, result.CheckGradient()
		default:
			seeds[i] = b.InputLike("the gradient of "+aten.Printable(result.Name), outputs[i])
			g.Seeds[i] = len(b.Inputs) - 1
		}
	}
	g.Program, err = passes.Compile(b, tensor.Gradient(outputs, seeds, leaves), options)
	return g, err
}
