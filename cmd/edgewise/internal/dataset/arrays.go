package dataset

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/ndarray"
)

// Floats returns a copy of an array's elements, in row-major order.
func Floats(a *ndarray.Array) ([]float64, error) {
	wide, err := a.Convert(ndarray.F64)
	if err != nil {
		return nil, err
	}
	return ndarray.Data[float64](wide)
}

// Integers is [Floats] for whole numbers. A float must be small enough to be exact.
func Integers(a *ndarray.Array) ([]int64, error) {
	if dtype.Type(a.DType()).IsFloat() {
		const mostExact = 1 << 53
		values, err := Floats(a)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(values, func(x float64) bool { return x != math.Trunc(x) || math.Abs(x) > mostExact })
		if i >= 0 {
			return nil, fmt.Errorf("element %d is %v, want a whole number", i, values[i])
		}
	}
	wide, err := a.Convert(ndarray.I64)
	if err != nil {
		return nil, err
	}
	return ndarray.Data[int64](wide)
}

// Pick returns the elements at some places.
func Pick[T any](from []T, places []int) []T {
	picked := make([]T, len(places))
	for i, place := range places {
		picked[i] = from[place]
	}
	return picked
}

// Recast returns the same numbers in another type.
func Recast[To, From graph.Index](numbers []From) []To {
	cast := make([]To, len(numbers))
	for i, n := range numbers {
		cast[i] = To(n)
	}
	return cast
}

// UpTo returns 0, 1 and so on, without n.
func UpTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// NoRow is the row number for which [TakeOrFill] fills.
const NoRow = -1

// TakeOrFill returns some rows of an array.
func TakeOrFill(a *ndarray.Array, rows []int, fill float64) (*ndarray.Array, error) {
	if !slices.Contains(rows, NoRow) {
		return ndarray.Take(a, rows)
	}
	isInteger := !dtype.Type(a.DType()).IsFloat()
	if isInteger && fill != math.Trunc(fill) {
		wide, err := a.Convert(ndarray.F64)
		if err != nil {
			return nil, err
		}
		a = wide
	}

	filler, err := ndarray.Full(a.DType(), fill, append([]int{1}, a.Shape()[1:]...)...)
	if err != nil {
		return nil, err
	}
	isFinite := !math.IsNaN(fill) && !math.IsInf(fill, 0)
	if isFinite && (*strided.Array)(filler).NextNonFinite(0) >= 0 {
		return nil, fmt.Errorf("--fill is %v, which is too large for %v", fill, a.DType())
	}
	a, err = ndarray.Concat(0, filler, a)
	if err := cmp.Or(err, memory.Check(len(rows), 8)); err != nil {
		return nil, err
	}
	shifted := make([]int, len(rows))
	for i, row := range rows {
		shifted[i] = row - NoRow
	}
	return ndarray.Take(a, shifted)
}

// take gives a column other rows. A partial column is blank at [NoRow], and any other has the fill.
func (c *Column) take(rows []int, isPartial bool, fill float64) (err error) {
	if isIdentity(rows) && len(rows) == c.NumRows() {
		return nil
	}
	if isPartial {
		fill = c.blankValue()
		c.Blank = c.blankAmong(rows)
	}
	c.Values, err = TakeOrFill(c.Values, rows, fill)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Source, err)
	}
	return nil
}

func (c *Column) blankValue() float64 {
	switch {
	case c.Words != nil:
		return -1
	case dtype.Type(c.Values.DType()).IsFloat():
		return math.NaN()
	}
	return 0
}

func (c *Column) blankAmong(rows []int) (blank []int) {
	isBlank := c.BlankMask()
	for i, row := range rows {
		if row == NoRow || isBlank[row] {
			blank = append(blank, i)
		}
	}
	return blank
}

// BlankMask marks the rows that have no value.
func (c *Column) BlankMask() []bool {
	isBlank := make([]bool, c.NumRows())
	for _, row := range c.Blank {
		isBlank[row] = true
	}
	return isBlank
}

func isIdentity(rows []int) bool {
	for i, row := range rows {
		if row != i {
			return false
		}
	}
	return true
}

// texts returns each row of a column of ids as it is written.
func (c *Column) texts() ([]string, error) {
	values, err := Integers(c.Values)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", c.Source, err)
	case len(values) != c.NumRows():
		return nil, fmt.Errorf("%s has the shape %v, want one id in each row", c.Source, c.Values.Shape())
	case len(c.Blank) > 0:
		return nil, fmt.Errorf("%s is blank in row %d", c.Source, c.Blank[0]+1)
	}
	texts := make([]string, len(values))
	for row, value := range values {
		if c.Words != nil {
			texts[row] = c.Words[value]
		} else {
			texts[row] = fmt.Sprint(value)
		}
	}
	return texts, nil
}
