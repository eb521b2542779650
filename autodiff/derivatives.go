package autodiff

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/edgewise/edgewise/internal/compute/dense"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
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
		seed := dense.Input{Number: 1}
		if len(seeds) > 0 {
			seed.Array = raw(seeds[k])
		}
		if err := s.derive(k, seed); err != nil {
			return err
		}
	}
	if err := s.handOutRowGrads(); err != nil {
		return err
	}
	s.pulledBack = true
	return nil
}

func (s *Session) handOutRowGrads() error {
	c := s.program.compiled
	for i, results := range c.OfLeaves {
		for _, use := range results.Lookups {
			_, indexErr := s.result(use.Index, use.IndexType.DType)
			_, err := s.result(use.Gradient, c.Leaves[i].DType)
			if err := cmp.Or(indexErr, err); err != nil {
				return err
			}
		}
	}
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
			if err := s.derive(k, dense.Input{}); err != nil {
				return err
			}
			if err := s.copyOutput(raw(tangent), s.program.compiled.Tangent); err != nil {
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
		if err := s.derive(0, dense.Input{}); err != nil {
			return err
		}
		return s.handOutProducts()
	})
	if err != nil {
		return nil, err
	}
	return s.products, nil
}

func (s *Session) handOutProducts() (err error) {
	c := s.program.compiled
	s.products = s.products[:0]
	for i, l := range c.Leaves {
		var product *ndarray.Array
		if out := c.OfLeaves[i].Shadow; out != symbolic.None {
			if product, err = s.result(out, l.DType); err != nil {
				return err
			}
		}
		if !l.IsHidden {
			s.products = append(s.products, product)
		}
	}
	return nil
}

func (s *Session) checkBatch(name string, arrays []*ndarray.Array, check func(*ndarray.Array) error) error {
	if len(arrays) != s.program.batch {
		return fmt.Errorf("got %d %ss, want %d", len(arrays), name, s.program.batch)
	}
	for k, a := range arrays {
		if err := cmp.Or(checkLike(a, s.program.compiled.ValueType.DType, s.valueDims()), check(a)); err != nil {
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
				return fmt.Errorf("it shares memory with a shadow of %s", s.program.compiled.Leaves[i].Name)
			}
		}
	}
	return nil
}

// derive runs the derivative on shadow k of each leaf. The seed is for reverse mode.
func (s *Session) derive(k int, seed dense.Input) error {
	err := s.runDerivative(func(source symbolic.Source) dense.Input {
		if source.Role == symbolic.Seed {
			return seed
		}
		return dense.Input{Array: raw(s.shadow(source.Leaf, k))}
	})
	if err != nil || s.program.mode == HessianVector {
		return err
	}

	c := s.program.compiled
	for i, results := range c.OfLeaves {
		switch shadow := raw(s.shadow(i, k)); {
		case results.Shadow == symbolic.None || shadow == nil:
		case c.Leaves[i].IsWritten():
			err = s.copyOutput(shadow, results.Shadow)
		default:
			err = s.addOutput(shadow, results.Shadow)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Jacobian writes the derivative of the last run's value by an argument, as a
// contiguous matrix with a row for each element of the value. Forward mode takes
// a sweep for each column, and reverse mode one for each row. Shadows play no part.
func (s *Session) Jacobian(ctx context.Context, jacobian *ndarray.Array, argument int) error {
	return s.call(ctx, func() error {
		if err := s.require(Forward, Reverse); err != nil {
			return err
		}
		c := s.program.compiled
		if argument < 0 || argument >= s.program.numArgs || !c.Leaves[argument].Activity.HasDerivative() {
			return fmt.Errorf("argument %d is not duplicated or active", argument)
		}
		rows, columns := strided.Product(s.valueDims()), strided.Product(s.leaves[argument].dims)
		err := cmp.Or(checkLike(jacobian, c.Leaves[argument].DType, []int{rows, columns}), s.checkOutput(jacobian))
		if err != nil || !jacobian.IsContiguous() {
			return fmt.Errorf("the Jacobian: %w", cmp.Or(err, errors.New("it is not contiguous")))
		}

		if s.program.mode == Forward {
			byColumn := raw(jacobian).View(0, []int{columns, rows}, []int{1, columns})
			return s.deriveUnits(byColumn, symbolic.LeafShadow, argument, c.Tangent)
		}
		return s.deriveUnits(raw(jacobian), symbolic.Seed, 0, c.OfLeaves[argument].Shadow)
	})
}

// deriveUnits gives one seed each unit vector in turn, with zeros for all other seeds.
// It copies an output of each to a row of the matrix.
func (s *Session) deriveUnits(matrix *strided.Array, role symbolic.Role, leaf int, out symbolic.Output) error {
	if out == symbolic.None || matrix.Size() == 0 {
		return s.dense.Copy(matrix, dense.Input{})
	}
	units, length := matrix.Dims()[0], matrix.Dims()[1]
	unit, err := strided.New(dtype.F64, []int{units})
	if err != nil {
		return err
	}
	seeds := func(source symbolic.Source) dense.Input {
		if source.Role == role && source.Leaf == leaf {
			return dense.Input{Array: unit}
		}
		return dense.Input{}
	}

	for i := range units {
		strided.StoreFloat(unit.Element(i), unit.Type(), 1)
		if err := s.runDerivative(seeds); err != nil {
			return err
		}
		strided.StoreFloat(unit.Element(i), unit.Type(), 0)

		result := s.view(out)
		row := matrix.View(i*matrix.Strides()[0], []int{length}, matrix.Strides()[1:])
		if err := s.dense.Copy(row, dense.Input{Array: result.View(0, []int{length}, []int{1})}); err != nil {
			return err
		}
	}
	return nil
}
