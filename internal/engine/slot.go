package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/sched"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/shape"
)

// slot is a place in a plan for arrays of one shape and dtype.
type slot struct {
	buffer
	name  string
	dims  shape.Shape
	array *strided.Array
	// perEdge is true if each row is read about once.
	perEdge bool
	// contiguous is a copy of a ragged array whose rows are read many times.
	contiguous *buffer
}

func newSlot(name string, t dtype.Type, dims shape.Shape, perEdge bool) *slot {
	return &slot{buffer: buffer{dtype: t, height: dims[0], width: strided.Product(dims[1:])}, name: name, dims: dims, perEdge: perEdge}
}

// newInput returns a slot that holds the array, which must have passed checkOperand.
func newInput(name string, a *strided.Array, perEdge bool) *slot {
	s := newSlot(name, a.Type(), a.Dims(), perEdge)
	s.hold(a)
	return s
}

func (s *slot) hold(a *strided.Array) {
	if s.array = a; a != nil {
		s.bind(a)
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
	case a.Type() != s.dtype:
		return fmt.Errorf("%s has dtype %v, want %v", s.name, a.Type(), s.dtype)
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

// straighten copies a ragged input of nodes, so that each of its rows is
// picked apart once, not once for every edge.
func (s *slot) straighten(ctx context.Context) (err error) {
	if s.perEdge || s.array.ContiguousFrom(1) {
		return nil
	}
	if s.contiguous == nil {
		if s.contiguous, err = newBuffer(s.dtype, s.dims[0], s.width); err != nil {
			return fmt.Errorf("copy of %s: %w", s.name, err)
		}
	}
	s.base, s.stride, s.ragged = s.contiguous.base, s.contiguous.stride, nil
	rowsPerCheck := 1 + sched.TaskBytes/s.rowBytes()
	for row := range s.dims[0] {
		if row%rowsPerCheck == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		s.array.ReadRow(row, s.row(nil, nil, row))
	}
	return nil
}
