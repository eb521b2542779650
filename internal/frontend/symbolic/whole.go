package symbolic

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/shape"
)

// Whole traces a function into the builder of a predictor or a trainer, for whole graphs of any size.
type Whole struct {
	Builder   *tensor.Builder
	Arguments []WholeArgument
	// Capture returns the input for an array that the function has captured.
	Capture func(*strided.Array) *tensor.Node
	// Seed is the integer that decides the dropout masks. Without it, dropout is refused.
	Seed *tensor.Node
}

// WholeArgument is a graph, or else an input with the dtype that the function is to see.
type WholeArgument struct {
	Graph *Edges
	Node  *tensor.Node
	DType dtype.Type
}

// Trace returns the node of the function's value.
func (w *Whole) Trace(f func(*Scope) Value) (*tensor.Node, error) {
	s := newScope(w.Builder)
	s.whole = w
	s.numArgs = len(w.Arguments)
	// The bounds only have to tell open lengths from fixed ones.
	open := shape.UpTo(1 << 12)
	for i, arg := range w.Arguments {
		d := Declaration{Type: Type{arg.DType, shape.Bounds{open, open, open}}, IsGraph: arg.Graph != nil}
		if !d.IsGraph {
			d.Bounds = make(shape.Bounds, arg.Node.Rank())
			for axis, size := range arg.Node.Dims {
				d.Bounds[axis] = open
				if length, isFixed := size.Constant(); isFixed {
					d.Bounds[axis] = shape.Fixed(length)
				}
			}
		}
		s.declare(&Leaf{Declaration: d, Name: fmt.Sprint("argument ", i)})
	}

	value, err := s.trace(f)
	if err != nil {
		return nil, err
	}
	return value.node, nil
}

func (w *Whole) input(l *Leaf) *tensor.Node {
	if l.Array != nil {
		return w.Capture(l.Array)
	}
	return w.Arguments[l.number].Node
}

func (w *Whole) graph(l *Leaf) *Edges {
	if l.Graph != nil {
		tensor.Fail("a predictor takes its graphs as arguments")
	}
	return w.Arguments[l.number].Graph
}

// mask draws a factor for each element of a node. The number tells the mask from the function's others.
func (w *Whole) mask(like *tensor.Node, rate float64, number uint64) *tensor.Node {
	if w.Seed == nil {
		tensor.Fail("a predictor has no dropout")
	}
	return tensor.Mask(w.Seed.Plus(like.Integer(int(number))), like.Storage, rate, like.Dims...)
}

// Stored returns the types of an input that holds an array's elements, widened.
func Stored(t dtype.Type) tensor.Types { return tensor.TypesOf(inIR(t).Storage) }
