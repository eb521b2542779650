package ndarray

import (
	"cmp"
	"fmt"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/compute/dense"
	"github.com/edgewise/edgewise/internal/compute/strided"
)

// AddN sets dst to the sum of the terms, in order. Any of them may be dst itself.
// It allocates if one after the second is, or if it adds more than two 16-bit floats.
func AddN(dst *Array, terms []*Array, options ...Option) error {
	return compute("AddN", options, func(r *dense.Run) error {
		if err := checkOutput(dst); err != nil {
			return err
		}
		if !dense.Supports(&generated.ArrayAdd, dst.raw().Type()) {
			return fmt.Errorf("the dtype %v is not supported", dst.DType())
		}
		// The sum builds up elsewhere if dst is still to be read, or would round it more than once.
		apart := len(terms) > 2 && dst.raw().Type().IsFloat() && dst.DType().Size() == 2
		for i, term := range terms {
			if err := cmp.Or(checkInput("it", dst, term), checkElementwise("it", dst, term)); err != nil {
				return fmt.Errorf("term %d: %w", i, err)
			}
			apart = apart || i > 1 && strided.Overlap(dst.raw(), term.raw())
		}
		if apart {
			return addApart(r, dst.raw(), terms)
		}
		return addInOrder(r, dst.raw(), terms)
	})
}

func addInOrder(r *dense.Run, sum *strided.Array, terms []*Array) error {
	switch len(terms) {
	case 0:
		return r.Copy(sum, dense.Input{})
	case 1:
		return r.Copy(sum, resolve(terms[0]))
	}
	soFar := resolve(terms[0])
	for _, term := range terms[1:] {
		if err := r.Map(&generated.ArrayAdd, sum, [2]float64{}, soFar, resolve(term)); err != nil {
			return err
		}
		soFar.Array = sum
	}
	return nil
}

func addApart(r *dense.Run, dst *strided.Array, terms []*Array) error {
	t := dst.Type()
	if t.IsFloat() {
		t = t.Wide()
	}
	sum, sumErr := strided.New(t, dst.Dims())
	term, termErr := strided.New(t, dst.Dims())
	err := cmp.Or(sumErr, termErr)
	for i := 0; i < len(terms) && err == nil; i++ {
		if i == 0 {
			err = r.Copy(sum, resolve(terms[i]))
		} else if err = r.Copy(term, resolve(terms[i])); err == nil {
			err = r.Map(&generated.ArrayAdd, sum, [2]float64{}, dense.Input{Array: sum}, dense.Input{Array: term})
		}
	}
	if err != nil {
		return err
	}
	return r.Copy(dst, dense.Input{Array: sum})
}
