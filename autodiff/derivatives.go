package autodiff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"unsafe"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/compute/dense"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/trace"
	"github.com/edgewise/edgewise/ndarray"
)

// Gradient is [Session.Run] and then [Session.Pullback] without seeds.
func (s *Session) Gradient(ctx context.Context, args ...Arg) (*ndarray.Array, error) {
	return s.evaluate(ctx, func() error {
		if err := s.run(args); err != nil {
			return err
		}
		return s.pullback(nil)
	})
}

// Pullback adds to each shadow the gradient of seed·value at the last run. It
// takes a seed for each shadow of the batch, or none for all ones, and may be
// called any number of times.
func (s *Session) Pullback(ctx context.Context, seeds ...*ndarray.Array) error {
	return s.call(ctx, func() error { return s.pullback(seeds) })
}

func (s *Session) pullback(seeds []*ndarray.Array) error {
	if err := s.require(Reverse); err != nil {
		return err
	}
	if len(seeds) > 0 {
		if err := s.checkBatch("seed", seeds, s.checkApartFromShadows); err != nil {
			return err
		}
	}
	for k := range s.program.batch {
		var seed *strided.Array
		if len(seeds) > 0 {
			seed = raw(seeds[k])
		}
		if err := s.feed(s.program.seed, seed, 1, false); err != nil {
			return err
		}
		if err := s.derive(k); err != nil {
			return err
		}
	}
	s.pulledBack = true
	return nil
}

// Pushforward writes the change of the last run's value for the change that the
// shadows hold. It takes an array for each shadow of the batch.
func (s *Session) Pushforward(ctx context.Context, tangents ...*ndarray.Array) error {
	return s.call(ctx, func() error {
		if err := s.require(Forward); err != nil {
			return err
		}
		if err := s.checkBatch("tangent", tangents, s.checkOutput); err != nil {
			return err
		}
		for k, tangent := range tangents {
			if err := s.derive(k); err != nil {
				return err
			}
			if err := s.dense.Copy(raw(tangent), s.valueOf(s.program.tangent)); err != nil {
				return err
			}
		}
		return nil
	})
}

// HessianVector returns the Hessian of the last run's value, summed over its
// elements, times the vector that the shadows hold. The result has a part for
// each argument and then for each parameter, in the order of their first use.
// That of a constant is nil.
func (s *Session) HessianVector(ctx context.Context) ([]*ndarray.Array, error) {
	err := s.call(ctx, func() error {
		if err := s.require(HessianVector); err != nil {
			return err
		}
		for i, l := range s.program.leaves {
			if l.shadowOut != nil {
				s.products[i] = (*ndarray.Array)(s.arrays[l.shadowOut.ID])
			}
		}
		return s.derive(0)
	})
	if err != nil {
		return nil, err
	}
	return s.products, nil
}

func (s *Session) checkBatch(name string, arrays []*ndarray.Array, check func(*ndarray.Array) error) error {
	if len(arrays) != s.program.batch {
		return fmt.Errorf("got %d %ss, want %d", len(arrays), name, s.program.batch)
	}
	for k, a := range arrays {
		if err := cmp.Or(checkLike(a, s.arrays[s.program.value.ID]), check(a)); err != nil {
			return fmt.Errorf("%s %d: %w", name, k, err)
		}
	}
	return nil
}

func (s *Session) checkOutput(a *ndarray.Array) error {
	if a.IsReadOnly() {
		return errors.New("it is read-only")
	}
	return cmp.Or(s.checkApartFromShadows(a), s.checkApart(a, -1))
}

func (s *Session) checkApartFromShadows(a *ndarray.Array) error {
	for i := range s.leaves {
		for k := range s.program.batch {
			if shadow := s.shadow(i, k); shadow != nil && strided.Overlap(raw(a), raw(shadow)) {
				return fmt.Errorf("it shares memory with a shadow of %s", s.program.leaves[i].name)
			}
		}
	}
	return nil
}

// derive runs the derivative on shadow k of each leaf.
func (s *Session) derive(k int) error {
	p := s.program
	for i, l := range p.leaves {
		if err := s.feed(l.shadowIn, raw(s.shadow(i, k)), 0, l.written()); err != nil {
			return err
		}
	}
	err := s.execute(p.schedule.FirstDerived, len(p.schedule.Steps))
	for i, l := range p.leaves {
		switch shadow := raw(s.shadow(i, k)); {
		case err != nil || l.shadowOut == nil || shadow == nil || p.mode == HessianVector:
		case l.written():
			err = s.dense.Copy(shadow, s.valueOf(l.shadowOut))
		default:
			err = s.dense.Map(&generated.ArrayAdd, shadow, [2]float64{}, dense.Input{Array: shadow}, s.valueOf(l.shadowOut))
		}
	}
	return err
}

// Jacobian writes the derivative of the last run's value by an argument, as a
// contiguous matrix with a row for each element of the value. Forward mode takes
// a sweep for each column, and reverse mode one for each row. Shadows play no part.
func (s *Session) Jacobian(ctx context.Context, jacobian *ndarray.Array, argument int) error {
	return s.call(ctx, func() error {
		p := s.program
		if err := s.require(Forward, Reverse); err != nil {
			return err
		}
		if argument < 0 || argument >= p.numArgs || p.leaves[argument].activity != duplicated && p.leaves[argument].activity != active {
			return fmt.Errorf("argument %d is not duplicated or active", argument)
		}
		l := p.leaves[argument]
		rows, columns := s.arrays[p.value.ID].Size(), s.arrays[l.initial.ID].Size()
		want := strided.Wrap(nowhere, l.value.Type, []int{rows, columns})
		if err := cmp.Or(checkLike(jacobian, want), s.checkOutput(jacobian)); err != nil || !jacobian.IsContiguous() {
			return fmt.Errorf("the Jacobian: %w", cmp.Or(err, errors.New("it is not contiguous")))
		}
		if p.mode == Forward {
			return s.sweepUnits(raw(jacobian), l.shadowIn, p.tangent, 1, columns)
		}
		return s.sweepUnits(raw(jacobian), p.seed, l.shadowOut, columns, 1)
	})
}

// sweepUnits feeds each unit vector to the node in, with zeros for all other
// shadows, and copies the node out to a line of the Jacobian.
func (s *Session) sweepUnits(jacobian *strided.Array, in, out *trace.Node, lineStride, elementStride int) error {
	p := s.program
	if out == nil || !p.schedule.Live[in.ID] || jacobian.Size() == 0 {
		return s.dense.Copy(jacobian, dense.Input{})
	}
	err := s.feed(p.seed, nil, 0, true)
	for i := 0; i < len(p.leaves) && err == nil; i++ {
		err = s.feed(p.leaves[i].shadowIn, nil, 0, true)
	}
	unit, dims := s.arrays[in.ID], s.arrays[out.ID].Dims()
	strides := strided.Wrap(nowhere, jacobian.Type(), dims).Strides()
	for axis := range strides {
		strides[axis] *= elementStride
	}
	line := jacobian.View(0, dims, strides)
	for i := 0; i < unit.Size() && err == nil; i++ {
		strided.StoreFloat(unit.Element(i), unit.Type(), 1)
		line.MoveTo(unsafe.Add(jacobian.Base(), i*lineStride*jacobian.Type().Size()))
		if err = s.execute(p.schedule.FirstDerived, len(p.schedule.Steps)); err == nil {
			err = s.dense.Copy(line, s.valueOf(out))
		}
		strided.StoreFloat(unit.Element(i), unit.Type(), 0)
	}
	return err
}
