package autodiff

import (
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/dense"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// leafState is what a session was last given for an argument or a parameter.
type leafState struct {
	Arg
	// dims is the shape that the binding is for, and version that of the graph.
	dims    shape.Shape
	version uint64
	// own holds the shadows that the session provides where the caller gives none.
	own [MaxBatch]buffer
}

func (s *Session) acceptAll(args []Arg) error {
	if len(args) != s.program.numArgs {
		return fmt.Errorf("got %d arguments, want %d", len(args), s.program.numArgs)
	}
	for i := range s.leaves {
		arg := &s.leaves[i].Arg
		if i < len(args) {
			arg = &args[i]
		}
		if err := s.accept(i, arg); err != nil {
			return err
		}
	}
	for i := range s.leaves {
		if err := s.checkWrites(i); err != nil {
			return fmt.Errorf("%s: %w", s.program.compiled.Leaves[i].Name, err)
		}
	}
	return nil
}

func (s *Session) accept(i int, arg *Arg) error {
	l, state := s.program.compiled.Leaves[i], &s.leaves[i]
	var room [strided.MaxRank]int
	dims, err := checkArg(l, arg, s.program.batch, room[:0])
	if err != nil {
		return fmt.Errorf("%s: %w", l.Name, err)
	}
	if !slices.Equal(dims, state.dims) || arg.graph != state.graph || versionOf(arg.graph) != state.version {
		state.dims = append(state.dims[:0], dims...)
		state.version = versionOf(arg.graph)
		s.bound = false
	}
	state.Arg = *arg
	return nil
}

// checkArg appends the argument's shape to dims.
func checkArg(l *symbolic.Leaf, arg *Arg, batch int, dims []int) ([]int, error) {
	array := raw(arg.array)
	switch {
	case arg.activity != l.Activity && (arg.activity != symbolic.Guessed || l.Activity == symbolic.Active):
		return nil, fmt.Errorf("it is %v, but was prepared as %v", arg.activity, l.Activity)
	case arg.batch != 0 && arg.batch != batch:
		return nil, fmt.Errorf("it has %d shadows, want %d", arg.batch, batch)
	case l.Activity == symbolic.Active:
		return dims, nil
	case l.IsGraph && arg.graph == nil:
		return nil, errors.New("want a graph")
	case l.IsGraph:
		dims = append(dims, arg.graph.NumSrc(), arg.graph.NumDst(), arg.graph.NumEdges())
	case !array.Valid():
		return nil, errors.New("want an array")
	case array.Type() != l.DType:
		return nil, fmt.Errorf("it has dtype %v, want %v", array.Type(), l.DType)
	case l.IsWritten() && !l.NoNeed && array.ReadOnly():
		return nil, errors.New("it is read-only, but the function writes to it")
	default:
		dims = append(dims, array.Dims()...)
		if len(dims) == 0 && len(l.Bounds) == 1 {
			dims = append(dims, 1)
		}
	}
	if !l.Bounds.Contains(dims) {
		what := "its shape is"
		if l.IsGraph {
			what = "its sources, destinations and edges are"
		}
		return nil, fmt.Errorf("%s %v, outside the bounds %v", what, shape.Shape(slices.Clone(dims)), l.Bounds)
	}
	for k, shadow := range arg.shadows[:arg.batch] {
		if err := checkLike(shadow, array.Type(), array.Dims()); err != nil {
			return nil, fmt.Errorf("shadow %d: %w", k, err)
		}
	}
	return dims, nil
}

func checkLike(a *ndarray.Array, t dtype.Type, dims shape.Shape) error {
	if !raw(a).Valid() {
		return errors.New("it is nil")
	}
	if raw(a).Type() != t || !slices.Equal(raw(a).Dims(), dims) {
		return fmt.Errorf("it is %v%v, want %v%v", a.DType(), a.Shape(), t, slices.Clone(dims))
	}
	return nil
}

// checkWrites makes sure that nothing a leaf has written can corrupt a primal value.
func (s *Session) checkWrites(i int) error {
	l, state := s.program.compiled.Leaves[i], &s.leaves[i]
	if l.IsWritten() && !l.NoNeed {
		if err := s.checkApart(state.array, i); err != nil {
			return fmt.Errorf("the function writes to it, but %w", err)
		}
	}
	for k, shadow := range state.shadows[:state.batch] {
		if s.shadow(i, k) == nil {
			continue
		}
		err := s.checkApart(shadow, -1)
		isWritten := s.program.mode == Reverse || s.program.mode == Forward && l.IsWritten()
		if err == nil && isWritten && shadow.IsReadOnly() {
			err = errors.New("it is read-only")
		}
		if err != nil {
			return fmt.Errorf("shadow %d: %w", k, err)
		}
	}
	return nil
}

func (s *Session) checkApart(a *ndarray.Array, except int) error {
	if raw(a).Valid() && s.owns(raw(a)) {
		return errors.New("it is the session's own memory; Clone it")
	}
	for i := range s.leaves {
		if other := s.leaves[i].array; i != except && other != nil && strided.Overlap(raw(a), raw(other)) {
			return fmt.Errorf("it shares memory with %s", s.program.compiled.Leaves[i].Name)
		}
	}
	return nil
}

// shadow returns one of a leaf's shadows, or nil if it has none in this run.
func (s *Session) shadow(i, k int) *ndarray.Array {
	state := &s.leaves[i]
	switch given := state.shadows[k]; {
	case state.batch == 0:
		return (*ndarray.Array)(state.own[k].array)
	case s.program.runtimeActivity && strided.Same(raw(given), raw(state.array)):
		return nil
	default:
		return given
	}
}

// resetOwnShadows provides zeros for gradients to be added to. Elsewhere a missing shadow is a zero tangent.
func (s *Session) resetOwnShadows(i int) error {
	l, state := s.program.compiled.Leaves[i], &s.leaves[i]
	if s.program.mode != Reverse || state.batch > 0 || !l.Activity.HasDerivative() {
		return nil
	}
	for k := range s.program.batch {
		zeros, err := state.own[k].reserve(l.DType, state.dims)
		if err != nil {
			return err
		}
		if err := s.dense.Copy(zeros, dense.Input{}); err != nil {
			return err
		}
	}
	return nil
}

func versionOf(g *graph.Graph) uint64 {
	if g == nil {
		return 0
	}
	return topologyOf(g).Version()
}

// arguments implements symbolic.Arguments.
type arguments []leafState

func (a arguments) Dims(leaf int) []int            { return a[leaf].dims }
func (a arguments) Graph(leaf int) *topology.Graph { return topologyOf(a[leaf].graph) }
