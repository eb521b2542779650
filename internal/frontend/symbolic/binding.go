package symbolic

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/shape"
)

// Arguments is what a session has for a program's leaves.
type Arguments interface {
	// Dims returns the shape of a leaf that is an array.
	Dims(leaf int) []int
	// Graph returns a leaf that is a graph.
	Graph(leaf int) *topology.Graph
}

// Binding is what follows from the shapes and graphs of a program's arguments.
type Binding struct {
	// Integers holds the elements of each input whose role is Integers.
	Integers [][]int64
	// Dims holds the shape of each input that is no seed.
	Dims [][]int
	// ValueDims is the shape of the function's value, unless the data decide it.
	ValueDims []int
}

// Bind checks each traced operation on the exact shapes, so that an error names the user's line.
func (p *Program) Bind(a Arguments) (*Binding, error) {
	m := measurer{scope: p.scope, arguments: a, values: map[*tensor.Node]int{}}
	for _, c := range p.scope.traced {
		if err := m.check(c); err != nil {
			return nil, c.fail(err)
		}
	}

	b := &Binding{Integers: make([][]int64, len(p.Sources)), Dims: make([][]int, len(p.Sources))}
	for i, source := range p.Sources {
		if !p.Inputs[i].IsSeed {
			b.Dims[i] = m.shape(source.traced.Dims)
		}
		if source.Role != Integers {
			continue
		}
		var err error
		if b.Integers[i], err = source.compute(a); err != nil {
			return nil, fmt.Errorf("%s: %w", source.where, err)
		}
	}
	if !slices.ContainsFunc(p.valueDims, dependsOnData) {
		b.ValueDims = m.shape(p.valueDims)
	}
	return b, nil
}

// dependsOnData reports whether only a run knows a size.
func dependsOnData(size tensor.Size) bool {
	return slices.ContainsFunc(size.Atoms(), func(atom *tensor.Node) bool {
		if atom.Op != tensor.OpCompute {
			return !atom.IsSymbol()
		}
		return dependsOnData(atom.Args[0].AsSize()) || dependsOnData(atom.Args[1].AsSize())
	})
}

// measurer works out the sizes that do not depend on data.
type measurer struct {
	scope     *Scope
	arguments Arguments
	values    map[*tensor.Node]int
}

func (m measurer) size(size tensor.Size) (sum int) {
	for _, t := range size {
		product := t.Factor
		for _, atom := range t.Of {
			product *= m.atom(atom)
		}
		sum += product
	}
	return sum
}

func (m measurer) atom(n *tensor.Node) int {
	value, isKnown := m.values[n]
	switch {
	case isKnown:
	case n.IsSymbol():
		measured, _ := m.scope.sources[n].compute(m.arguments) // Measuring a symbol cannot fail.
		value = int(measured[0])
	default:
		value = int(n.Function.Apply(int64(m.size(n.Args[0].AsSize())), int64(m.size(n.Args[1].AsSize()))))
	}
	m.values[n] = value
	return value
}

func (m measurer) shape(dims []tensor.Size) shape.Shape {
	lengths := make(shape.Shape, len(dims))
	for axis, size := range dims {
		lengths[axis] = m.size(size)
	}
	return lengths
}

// check keeps the traced bounds of an axis that depends on data. The run itself checks such an axis.
func (m measurer) check(c *Context) error {
	var graph shape.Bounds
	if c.Graph != nil {
		if err := c.Graph.key.checkRoom(m.arguments); err != nil {
			return err
		}
		graph = CountsOf(c.Graph.key.Of(m.arguments)).Bounds()
	}
	for _, condition := range c.conditions {
		if err := condition(m.arguments); err != nil {
			return err
		}
	}

	types := slices.Clone(c.Types)
	isSettled := c.Graph == nil
	for i, t := range c.Types {
		for axis, size := range c.dims[i] {
			if size.IsOpen() && !dependsOnData(size) {
				types[i] = types[i].withAxis(axis, shape.Fixed(m.size(size)))
				isSettled = isSettled && types[i].Bounds[axis] == t.Bounds[axis]
			}
		}
	}
	if !isSettled {
		if _, err := c.op.Infer(types, graph); err != nil {
			return err
		}
	}

	for _, pair := range c.equalities {
		if !slices.ContainsFunc(pair[:], dependsOnData) && m.size(pair[0]) != m.size(pair[1]) {
			return fmt.Errorf("the operands %v have the lengths %d and %d on an axis whose length is not fixed "+
				"and so cannot broadcast", list(types...), m.size(pair[0]), m.size(pair[1]))
		}
	}
	return nil
}
