package engine

import (
	"context"
	"fmt"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/shape"
)

// slot is a place in a plan for arrays of one shape and dtype.
type slot struct {
	*program.Value
	name   string
	dims   shape.Shape
	array  *strided.Array
	buffer *exec.Buffer
	// packed is a copy of a strided array whose rows are read many times.
	packed *strided.Array
}

func newSlot(name string, t dtype.Type, dims shape.Shape, axis abi.Target) *slot {
	value := &program.Value{Name: name, Axis: axis, Type: t, Width: strided.Product(dims[1:]), Rows: dims[0]}
	return &slot{Value: value, name: name, dims: slices.Clone(dims)}
}

// fitRows gives the slot a row for each node or edge of a graph.
func (s *slot) fitRows(g *topology.Graph) {
	s.Rows = g.Count(s.Axis)
	s.dims[0] = s.Rows
}

// newInput returns a slot with the array, which must have passed checkOperand.
func newInput(name string, a *strided.Array, axis abi.Target) *slot {
	s := newSlot(name, a.Type(), a.Dims(), axis)
	s.array = a
	return s
}

func (s *slot) hold(a *strided.Array) {
	s.array = a
	if a != nil {
		s.bind(a)
	}
}

func (s *slot) bind(a *strided.Array) {
	if a.ContiguousFrom(1) {
		s.buffer.Bind(a.Base(), a.Strides()[0]*s.Type.Size())
	} else {
		s.buffer.BindStrided(a)
	}
}

// checkOperand checks what every input must satisfy. like is the first operand.
func checkOperand(name string, a *strided.Array, likeName string, like *strided.Array) error {
	switch {
	case !a.Valid():
		return fmt.Errorf("%s is nil, want an array", name)
	case !a.Type().IsFloat():
		return fmt.Errorf("%s has dtype %v, want f32, f64, f16 or bf16", name, a.Type())
	case a.Type() != like.Type():
		return fmt.Errorf("%s has dtype %v, want %v like %s", name, a.Type(), like.Type(), likeName)
	case len(a.Dims()) == 0:
		return fmt.Errorf("%s has no axes, want at least one", name)
	}
	return nil
}

func (s *slot) check(a *strided.Array) error {
	switch {
	case !a.Valid():
		return fmt.Errorf("%s is nil, want an array of shape %v", s.name, s.dims)
	case a.Type() != s.Type:
		return fmt.Errorf("%s has dtype %v, want %v", s.name, a.Type(), s.Type)
	case !slices.Equal(a.Dims(), s.dims):
		return fmt.Errorf("%s has shape %v, want %v", s.name, a.Dims(), s.dims)
	}
	return nil
}

func (s *slot) checkWritable(a *strided.Array) error {
	if err := s.check(a); err != nil {
		return err
	}
	if a.ReadOnly() {
		return fmt.Errorf("%s is read-only", s.name)
	}
	return nil
}

func (s *slot) checkApart(a *strided.Array, other *slot, b *strided.Array) error {
	if b != nil && strided.Overlap(a, b) {
		return fmt.Errorf("%s overlaps %s", s.name, other.name)
	}
	return nil
}

// pack copies a strided input of nodes, so that each of its rows is picked apart once, not once for every edge.
func (s *slot) pack(ctx context.Context) (err error) {
	if s.Axis == abi.Edge || s.array.ContiguousFrom(1) {
		return nil
	}
	if s.packed == nil {
		if s.packed, err = strided.New(s.Type, s.dims); err != nil {
			return fmt.Errorf("copy of %s: %w", s.name, err)
		}
	}
	s.bind(s.packed)
	rowsPerCheck := 1 + sched.TaskBytes/(s.Width*s.Type.Size())
	for row := range s.dims[0] {
		if row%rowsPerCheck == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		s.array.ReadRow(row, unsafe.Add(s.packed.Base(), row*s.Width*s.Type.Size()))
	}
	return nil
}
