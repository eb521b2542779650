package autodiff

import (
	"errors"
	"fmt"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/trace/abstract"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// MaxBatch is the most shadows that an argument can have.
const MaxBatch = 16

// activity says whether derivatives flow through an argument, and where they are kept.
type activity uint8

const (
	guessed activity = iota
	constant
	duplicated
	active
	cache
)

func (a activity) String() string {
	return [...]string{"unmarked", "constant", "duplicated", "active", "a cache"}[a]
}

// An Arg is an argument of a program: an example of one for [Prepare], and the
// real one for a run.
//
// Unless it is marked, a float array is duplicated with a shadow that the
// session owns, and anything else is constant. A run need not repeat the marks,
// except to give shadows.
type Arg struct {
	activity activity
	isGraph  bool
	noNeed   bool

	array  *ndarray.Array
	graph  *graph.Graph
	number float64
	// bounds and dtype describe an argument of which there is no example.
	bounds shape.Bounds
	dtype  ndarray.DType

	shadows [MaxBatch]*ndarray.Array
	batch   int
}

// ArrayArg is an array.
func ArrayArg(x *ndarray.Array) Arg { return Arg{array: x} }

// GraphArg is a graph.
func GraphArg(g *graph.Graph) Arg { return Arg{isGraph: true, graph: g} }

// Active is a number, passed by value, whose gradient [Session.Shadow] returns. It is for reverse mode.
func Active(t ndarray.DType, x float64) Arg {
	return Arg{activity: active, dtype: t, number: x, bounds: shape.Bounds{}}
}

// BoundedArray describes, for [Prepare], all arrays within the bounds.
func BoundedArray(t ndarray.DType, bounds ...shape.Dim) Arg {
	return Arg{dtype: t, bounds: append(shape.Bounds{}, bounds...)}
}

// BoundedGraph describes, for [Prepare], all graphs within the bounds.
func BoundedGraph(sources, destinations, edges shape.Dim) Arg {
	return Arg{isGraph: true, bounds: shape.Bounds{sources, destinations, edges}}
}

// Constant marks an array that has no derivative, and that cannot be written to.
func (a Arg) Constant() Arg {
	a.activity = constant
	return a
}

// Cache marks scratch that the function writes. Derivatives flow through what
// is written, in memory of the session's, and not through what it held before.
func (a Arg) Cache() Arg {
	a.activity = cache
	return a
}

// Duplicated gives an array its shadows: tangents in forward mode, and arrays
// to add gradients to in reverse mode. With several, the derivative runs once
// for each. For [Prepare] only their number counts, so they may be nil.
//
// If the function writes to the array, then afterwards a shadow holds the
// tangent of what was written. In reverse mode it starts with the gradient of
// what was written, and ends with that of what came in.
func (a Arg) Duplicated(shadows ...*ndarray.Array) Arg {
	a.activity, a.batch = duplicated, len(shadows)
	copy(a.shadows[:], shadows)
	return a
}

// DuplicatedNoNeed is [Arg.Duplicated] for a caller who does not need what the function writes to the array.
func (a Arg) DuplicatedNoNeed(shadows ...*ndarray.Array) Arg {
	a.noNeed = true
	return a.Duplicated(shadows...)
}

// declaration is what a program knows of an argument.
type declaration struct {
	activity        activity
	isGraph, noNeed bool
	// value has a graph's sources, destinations and edges for bounds.
	value abstract.Value
}

func (a Arg) declare() (declaration, error) {
	d := declaration{activity: a.activity, isGraph: a.isGraph, noNeed: a.noNeed, value: abstract.Tensor(dtype.Type(a.dtype), a.bounds)}
	switch {
	case a.graph != nil:
		d.value.Bounds = graphShape(a.graph).Bounds()
	case raw(a.array).Valid():
		d.value = describe(a.array)
	case a.bounds == nil:
		return d, errors.New("it is nil")
	}
	switch _, err := shape.Join(d.value.Bounds, d.value.Bounds); {
	case err != nil:
		return d, err
	case !d.value.Type.Valid():
		return d, fmt.Errorf("unknown %v", d.value.Type)
	case a.batch > MaxBatch:
		return d, fmt.Errorf("it has %d shadows, want at most %d", a.batch, MaxBatch)
	case a.activity > constant && (a.isGraph || !d.value.Type.IsFloat()):
		return d, fmt.Errorf("it is %v, which only a float array can be", a.activity)
	}
	return d, nil
}

func graphShape(g *graph.Graph) shape.Shape { return shape.Shape{g.NumSrc(), g.NumDst(), g.NumEdges()} }
