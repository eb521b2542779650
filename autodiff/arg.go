package autodiff

import (
	"errors"
	"fmt"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// MaxBatch is the most shadows that an argument can have.
const MaxBatch = 16

// An Arg is an argument of a program: an example of one for [Prepare], and the
// real one for a run.
//
// Unless it is marked, a float array is duplicated with a shadow that the
// session owns, and anything else is constant. A run need not repeat the marks,
// except to give shadows.
type Arg struct {
	activity symbolic.Activity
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
	return Arg{activity: symbolic.Active, dtype: t, number: x, bounds: shape.Bounds{}}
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
	a.activity = symbolic.Constant
	return a
}

// Cache marks scratch that the function writes. Derivatives flow through what
// is written, in memory of the session's, and not through what it held before.
func (a Arg) Cache() Arg {
	a.activity = symbolic.Cache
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
	a.activity = symbolic.Duplicated
	a.batch = len(shadows)
	copy(a.shadows[:], shadows)
	return a
}

// DuplicatedNoNeed is [Arg.Duplicated] for a caller who does not need what the function writes to the array.
func (a Arg) DuplicatedNoNeed(shadows ...*ndarray.Array) Arg {
	a.noNeed = true
	return a.Duplicated(shadows...)
}

func (a Arg) declare() (symbolic.Declaration, error) {
	d := symbolic.Declaration{Activity: a.activity, IsGraph: a.isGraph, NoNeed: a.noNeed}
	switch {
	case a.graph != nil:
		d.Bounds = symbolic.CountsOf(topologyOf(a.graph)).Bounds()
	case raw(a.array).Valid():
		d.Type = symbolic.TypeOf(raw(a.array))
	case a.bounds == nil:
		return d, errors.New("it is nil")
	default:
		d.Type = symbolic.Type{DType: dtype.Type(a.dtype), Bounds: a.bounds}
	}

	isMarked := a.activity != symbolic.Guessed && a.activity != symbolic.Constant
	switch _, err := shape.Join(d.Bounds, d.Bounds); {
	case err != nil:
		return d, err
	case !d.DType.Valid():
		return d, fmt.Errorf("unknown %v", d.DType)
	case d.DType.IsComplex():
		return d, fmt.Errorf("it is %v, want real numbers", d.DType)
	case a.batch > MaxBatch:
		return d, fmt.Errorf("it has %d shadows, want at most %d", a.batch, MaxBatch)
	case isMarked && (a.isGraph || !d.DType.IsFloat()):
		return d, fmt.Errorf("it is %v, which only a float array can be", a.activity)
	}
	return d, nil
}

func topologyOf(g *graph.Graph) *topology.Graph { return (*topology.Graph)(g).OrEmpty() }
