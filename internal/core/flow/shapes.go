package flow

import (
	"errors"
	"math"
	"slices"
	"strconv"
)

// This file checks shapes, for the runner and for a generated model.

// mostElements keeps products of sizes, and their bytes, from overflowing.
const mostElements = min(1<<44, math.MaxInt/16)

var errTooLarge = errors.New("an array would be too large")

// Times multiplies two lengths. It returns 0 and an error if the product is too large for an array.
func Times(a, b int) (int, error) {
	if math.Abs(float64(a)*float64(b)) > mostElements {
		return 0, errTooLarge
	}
	return a * b, nil
}

// RunOffsets returns where each run of a stage starts in an operand's row, and how many elements the runs reach.
// The shape has the runs, and last their length.
func RunOffsets(first int, shape, strides []int) (offsets []int, reach int, err error) {
	const mostRuns = 1 << 20
	if min(first, slices.Min(shape), slices.Min(strides)) < 0 {
		return nil, 0, ErrSizes
	}
	reach = first + 1
	for axis, length := range shape {
		span, err := Times(max(length-1, 0), strides[axis])
		if err != nil {
			return nil, 0, err
		}
		reach += span
	}
	if slices.Contains(shape, 0) {
		reach = 0
	}

	offsets = []int{first}
	for axis, length := range shape[:len(shape)-1] {
		if float64(len(offsets))*float64(length) > mostRuns {
			return nil, 0, errors.New("a row has more than 2^20 parts")
		}
		var inner []int
		for _, offset := range offsets {
			for k := range length {
				inner = append(inner, offset+k*strides[axis])
			}
		}
		offsets = inner
	}
	return offsets, reach, nil
}

// Shape has an asterisk for each open axis.
func (in *Input) Shape() string { return formatShape(in.Dims) }

// FlatShape fills an empty slice with the given shape for so many elements.
// Without one, it works out the input's only open axis.
func (in *Input) FlatShape(dims []int, count int, given []int) ([]int, error) {
	fixed := 1
	for _, n := range in.Dims {
		if n >= 0 {
			fixed *= n
		}
	}
	dims = append(dims, given...)
	for axis := len(given); axis < len(in.Dims); axis++ {
		dims = append(dims, in.Dims[axis])
		if dims[axis] < 0 {
			dims[axis] = count / max(fixed, 1)
		}
	}
	total := 1.0
	for _, n := range dims {
		total *= float64(n)
	}
	if total != float64(count) || len(dims) > 0 && slices.Min(dims) < 0 {
		return nil, errors.New(in.Name + " has " + strconv.Itoa(count) + " elements, which do not fill the shape " +
			in.Shape())
	}
	return dims, nil
}

// Missing returns the error for an input that has not been set.
func (in *Input) Missing() error { return errors.New("the input " + in.Name + " is missing") }

// CheckShape compares the fixed axes.
func (in *Input) CheckShape(dims []int) error {
	if slices.EqualFunc(dims, in.Dims, func(got, want int) bool { return want < 0 || got == want }) {
		return nil
	}
	return errors.New(in.Name + " has the shape " + formatShape(dims) + ", want " + in.Shape() +
		"; only the axes that were exported as dynamic may vary")
}

// Disagreement returns the error for two axes that have one symbol and different lengths.
func Disagreement(in *Input, dims []int, axis int, other *Input, otherDims []int, otherAxis int) error {
	return errors.New(in.Name + " has the shape " + formatShape(dims) + ", but axis " + strconv.Itoa(axis) +
		" must be as long as axis " + strconv.Itoa(otherAxis) + " of " + other.Name + ", which has " +
		formatShape(otherDims))
}
