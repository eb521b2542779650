package autodiff

import (
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/dense"
	"github.com/edgewise/edgewise/internal/compute/strided"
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
	own [MaxBatch]struct {
		storage
		array *strided.Array
	}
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
			return fmt.Errorf("%s: %w", s.program.leaves[i].name, err)
		}
	}
	return nil
}

func (s *Session) accept(i int, arg *Arg) error {
	l, state := s.program.leaves[i], &s.leaves[i]
	var room [strided.MaxRank]int
	dims, err := l.check(arg, s.program.batch, room[:0])
	if err != nil {
		return fmt.Errorf("%s: %w", l.name, err)
	}
	if !slices.Equal(dims, state.dims) || arg.graph != state.graph || versionOf(arg.graph) != state.version {
		state.dims, state.version, s.bound = append(state.dims[:0], dims...), versionOf(arg.graph), false
	}
	state.Arg = *arg
	return nil
}

// check appends the argument's shape to dims.
func (l *leaf) check(arg *Arg, batch int, dims []int) ([]int, error) {
	array := raw(arg.array)
	switch {
	case arg.activity != guessed && arg.activity != l.activity || l.activity == active && arg.activity != active:
		return nil, fmt.Errorf("it is %v, but was prepared as %v", arg.activity, l.activity)
	case arg.batch != 0 && arg.batch != batch:
		return nil, fmt.Errorf("it has %d shadows, want %d", arg.batch, batch)
	case l.activity == active:
		return dims, nil
	case l.isGraph && arg.graph == nil:
		return nil, errors.New("want a graph")
	case l.isGraph:
		dims = append(dims, arg.graph.NumSrc(), arg.graph.NumDst(), arg.graph.NumEdges())
	case !array.Valid():
		return nil, errors.New("want an array")
	case array.Type() != l.value.Type:
		return nil, fmt.Errorf("it has dtype %v, want %v", array.Type(), l.value.Type)
	case l.written() && !l.noNeed && array.ReadOnly():
		return nil, errors.New("it is read-only, but the function writes to it")
	default:
		if dims = append(dims, array.Dims()...); len(dims) == 0 && len(l.value.Bounds) == 1 {
			dims = append(dims, 1)
		}
	}
	if !l.value.Bounds.Contains(dims) {
		what := map[bool]string{false: "its shape is", true: "its sources, destinations and edges are"}[l.isGraph]
		return nil, fmt.Errorf("%s %v, outside the bounds %v", what, shape.Shape(slices.Clone(dims)), l.value.Bounds)
	}
	for k, shadow := range arg.shadows[:arg.batch] {
		if err := checkLike(shadow, array); err != nil {
			return nil, fmt.Errorf("shadow %d: %w", k, err)
		}
	}
	return dims, nil
}

func checkLike(a *ndarray.Array, like *strided.Array) error {
	if !raw(a).Valid() {
		return errors.New("it is nil")
	}
	if raw(a).Type() != like.Type() || !slices.Equal(raw(a).Dims(), like.Dims()) {
		return fmt.Errorf("it is %v%v, want %v%v", a.DType(), a.Shape(), like.Type(), like.Dims())
	}
	return nil
}

// checkWrites makes sure that nothing a leaf has written can corrupt a primal value.
func (s *Session) checkWrites(i int) error {
	l, state := s.program.leaves[i], &s.leaves[i]
	if l.written() && !l.noNeed {
		if err := s.checkApart(state.array, i); err != nil {
			return fmt.Errorf("the function writes to it, but %w", err)
		}
	}
	for k, shadow := range state.shadows[:state.batch] {
		if s.shadow(i, k) == nil {
			continue
		}
		err := s.checkApart(shadow, -1)
		if err == nil && shadow.IsReadOnly() && (s.program.mode == Reverse || s.program.mode == Forward && l.written()) {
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
			return fmt.Errorf("it shares memory with %s", s.program.leaves[i].name)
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
	l, state := s.program.leaves[i], &s.leaves[i]
	if s.program.mode != Reverse || state.batch > 0 || l.activity != duplicated && l.activity != active {
		return nil
	}
	for k := range s.program.batch {
		own, like := &state.own[k], s.arrays[l.initial.ID]
		base, err := own.reserve(like.Size() * like.Type().Size())
		if err != nil {
			return err
		}
		if own.array == nil || own.array.Base() != base || !slices.Equal(own.array.Dims(), like.Dims()) {
			own.array = strided.Wrap(base, like.Type(), like.Dims())
		}
		if err := s.dense.Copy(own.array, dense.Input{}); err != nil {
			return err
		}
	}
	return nil
}
