package sweep

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// symbol is a length that the arguments decide.
type symbol struct {
	// length is that of the present run, and previous that of the run before.
	length, previous int
	// argument is the first that has given the length in this run, along an axis of its shape.
	argument *flow.Input
	shape    []int
	axis     int
}

// Measure checks that so many elements fill an argument's shape, and notes the lengths of its open axes.
// The shape may be nil if only one axis is open.
func (s *State) Measure(argument *flow.Input, count int, given []int) {
	var room [flow.MostAxes]int
	shape, err := argument.FlatShape(room[:0], count, given)
	s.Check(err)
	if s.err == nil {
		s.Check(argument.CheckShape(shape))
	}
	for axis := 0; axis < len(shape) && s.err == nil; axis++ {
		if number := ^argument.Dims[axis]; number >= 0 {
			s.setSymbol(number, argument, shape, axis)
		}
	}
}

func (s *State) setSymbol(number int, argument *flow.Input, shape []int, axis int) {
	for len(s.symbols) <= number {
		s.symbols = append(s.symbols, symbol{})
	}
	known := &s.symbols[number]
	if known.argument == nil {
		known.length = shape[axis]
		known.argument = argument
		known.shape = append(known.shape[:0], shape...)
		known.axis = axis
	} else if known.length != shape[axis] {
		s.Check(flow.Disagreement(argument, shape, axis, known.argument, known.shape, known.axis))
	}
}

// Symbol returns a length that the arguments have decided, and notes whether it has changed.
func (s *State) Symbol(number int, change flow.Changes) int {
	if s.err != nil {
		return 0
	}
	known := &s.symbols[number]
	if known.length != known.previous {
		known.previous = known.length
		s.done &^= change
	}
	return known.length
}

// Keep copies an argument of integers, unless they are those of the run before.
func (s *State) Keep(array *[]int64, argument *flow.Input, integers []int64, change flow.Changes) {
	if s.err != nil || slices.Equal(*array, integers) {
		return
	}
	s.Check(flow.CheckType(argument.Name, integers, argument.Type))
	if s.err == nil {
		*array = append((*array)[:0], integers...)
		s.done &^= change
	}
}

// Edges is an argument that is a graph.
type Edges struct {
	graph *topology.Graph
	// seen and version tell whether the graph is still that of the run before.
	seen    topology.Graph
	version uint64
}

// KeepGraph sets an edge list. The graph may be nil, and is then missing.
func (s *State) KeepGraph(e *Edges, argument *flow.Input, g *topology.Graph, change flow.Changes) {
	if g == nil {
		s.Check(argument.Missing())
		return
	}
	edges := g.Count(abi.Edge)
	s.Measure(argument, 2*edges, []int{2, edges})
	if e.graph == nil {
		s.graphs = append(s.graphs, e)
	}
	e.graph = g
	if e.seen != *g || e.version != g.Version() {
		e.seen = *g
		e.version = g.Version()
		s.done &^= change
	}
}

// Holds reports whether the state has a graph ready.
func (s *State) Holds(g *topology.Graph) bool {
	return slices.ContainsFunc(s.graphs, func(e *Edges) bool { return e.graph == g })
}

// CopyEdges writes a graph's sources and then its destinations, for the steps on integers.
func (s *State) CopyEdges(array []int64, e *Edges) {
	if s.err != nil || !s.demand(len(array) == 2*e.graph.Count(abi.Edge)) {
		return
	}
	flow.Widen(array[:len(array)/2], e.graph.Rows(abi.Src))
	flow.Widen(array[len(array)/2:], e.graph.Rows(abi.Dst))
}
