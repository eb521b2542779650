package binding

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// Fit returns a column's values as a port takes them: contiguous, in its type, and with its axes.
func Fit(c *dataset.Column, p model.Port) (*ndarray.Array, error) {
	values, err := reshape(c, p.Dims)
	if err == nil {
		err = checkWidth(c, values, p)
	}
	if err == nil {
		values, err = convert(values, p)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Source, err)
	}
	return values, nil
}

// reshape turns a table's one column into a vector or the reverse, and its rows into the port's further axes.
func reshape(c *dataset.Column, want []int) (*ndarray.Array, error) {
	values := c.Values
	switch dims, size := values.Shape(), values.Size(); {
	case len(want) < 2 && len(dims) > len(want) && (slices.Max(dims) == size || size == 0):
		if len(want) == 0 && size != 1 {
			return values, nil
		}
		return values.Reshape([]int{size}[:len(want)]...)
	case len(want) == 2 && len(dims) == 1 && want[1] <= 1:
		return values.Reshape(dims[0], 1)
	case len(want) > 2 && len(dims) == 2 && c.Format.HasColumns() && dims[1] == widthOf(want):
		return values.Reshape(append([]int{dims[0]}, want[1:]...)...)
	}
	return values, nil
}

// checkWidth leaves the number of rows alone, since a batch has other rows than the file.
func checkWidth(c *dataset.Column, values *ndarray.Array, p model.Port) error {
	agrees := func(got, want int) bool { return want < 0 || got == want }
	dims := values.Shape()
	if len(dims) == len(p.Dims) && (len(dims) == 0 || slices.EqualFunc(dims[1:], p.Dims[1:], agrees)) {
		return nil
	}
	want := strings.ReplaceAll(fmt.Sprint(p.Dims), "-1", "*")
	err := fmt.Errorf("%s has the shape %v, want %s", p.Name, []int(dims), want)
	if c.Names != nil {
		err = fmt.Errorf("%w; it has the columns %s, and --columns chooses others", err, dataset.Listed(c.Names))
	}
	return err
}

func convert(values *ndarray.Array, p model.Port) (*ndarray.Array, error) {
	switch t := dtype.Type(values.DType()); {
	case values.DType() == p.DType && values.IsContiguous():
		return values, nil
	case t.IsComplex():
		return nil, fmt.Errorf("%s has the type %v, want %v", p.Name, t, p.DType)
	case p.DType == ndarray.I64:
		integers, err := dataset.Integers(values)
		if err != nil {
			return nil, fmt.Errorf("%s takes integers, but %w", p.Name, err)
		}
		flat, err := ndarray.From(integers, len(integers))
		if err != nil {
			return nil, err
		}
		return flat.Reshape(values.Shape()...)
	}
	converted, err := values.Convert(p.DType)
	if err != nil {
		return nil, err
	}
	return converted, strided.CheckConverted((*strided.Array)(converted), (*strided.Array)(values))
}
