package flow

import (
	"errors"
	"strconv"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

// This file has the steps on integers, as functions over slices. The runner calls them, and so does a generated model.
// Each checks the lengths of its slices, and returns [ErrSizes] if they do not agree.

// CopyStrided copies a strided view, given as a length and a stride for each axis.
func CopyStrided(out, from []int64, axes ...int) error {
	if len(out) == 0 {
		return nil
	}
	length, stride := axes[0], axes[1]
	if length <= 0 || stride < 0 || len(out)%length != 0 || float64(length-1)*float64(stride) >= float64(len(from)) {
		return ErrSizes
	}
	inner := len(out) / length
	if inner == 1 {
		for i := range out {
			out[i] = from[i*stride]
		}
		return nil
	}
	if len(axes) == 2 {
		return ErrSizes
	}
	for i := range length {
		if err := CopyStrided(out[i*inner:][:inner], from[i*stride:], axes[2:]...); err != nil {
			return err
		}
	}
	return nil
}

// Enumerate writes 0, 1, 2 and so on.
func Enumerate(numbers []int64) {
	for i := range numbers {
		numbers[i] = int64(i)
	}
}

// Combine applies a function to each pair of integers. It repeats an operand of one element.
func Combine(f Function, out, a, b []int64) error {
	if len(out) == 0 {
		return nil
	}
	if len(a) != 1 && len(a) != len(out) || len(b) != 1 && len(b) != len(out) {
		return ErrSizes
	}
	for i := 0; f.Divides() && i < len(b); i++ {
		if b[i] == 0 {
			return errors.New("an integer is divided by zero")
		}
	}
	// Masks of self-loops are made of Equal and Sub, and each sample's indices are cut by Less.
	switch {
	case f == Less && len(a) == len(out) && len(b) == 1:
		limit := b[0]
		for i, x := range a {
			out[i] = truth(x < limit)
		}
	case f == Equal && len(a) == len(out) && len(b) == len(out):
		for i, x := range a {
			out[i] = truth(x == b[i])
		}
	case f == Sub && len(a) == 1 && len(b) == len(out):
		minuend := a[0]
		for i, x := range b {
			out[i] = minuend - x
		}
	default:
		stepA, stepB := min(len(a)-1, 1), min(len(b)-1, 1)
		for i := range out {
			out[i] = f.Apply(a[i*stepA], b[i*stepB])
		}
	}
	return nil
}

// truth compiles to no branch.
func truth(holds bool) (bit int64) {
	if holds {
		bit = 1
	}
	return bit
}

// Bounds says which entries an index may have.
type Bounds struct {
	// Rows counts the rows that there are, and Wraps lets a negative entry count from their end.
	Rows  int
	Wraps bool
	// Origin names the inputs that the index comes from.
	Origin string
}

// row returns the row that an entry leads to, or -1.
func (b *Bounds) row(entry int64) int {
	if entry < 0 && b.Wraps {
		entry += int64(b.Rows)
	}
	if entry < 0 || entry >= int64(b.Rows) {
		return -1
	}
	return int(entry)
}

// Check returns an error unless all entries from least to greatest lead to rows.
func (b *Bounds) Check(least, greatest int64) error {
	switch {
	case greatest >= int64(b.Rows):
		return outOfRange(b.Origin, greatest, b.Rows)
	case least < 0 && b.row(least) < 0:
		return outOfRange(b.Origin, least, b.Rows)
	}
	return nil
}

func outOfRange(origin string, entry int64, rows int) error {
	if origin != "" {
		origin = " from " + origin
	}
	return errors.New("the index " + strconv.FormatInt(entry, 10) + origin + " is out of range for " +
		strconv.Itoa(rows) + " rows")
}

// TakeIntegers copies the table's row for each entry.
func TakeIntegers(out, table, entries []int64, b Bounds) error {
	width := len(out) / max(len(entries), 1)
	if len(table) != b.Rows*width && len(entries) > 0 {
		return ErrSizes
	}
	if width == 1 && takeSingles(out, table, entries) {
		return nil
	}
	for i, entry := range entries {
		row := b.row(entry)
		if row < 0 {
			return outOfRange(b.Origin, entry, b.Rows)
		}
		for column := range width {
			out[i*width+column] = table[row*width+column]
		}
	}
	return nil
}

// takeSingles is TakeIntegers for rows of one integer. It gives up at an entry that is negative or too great.
func takeSingles(out, table, entries []int64) bool {
	out = out[:len(entries)]
	for i, entry := range entries {
		if uint64(entry) >= uint64(len(table)) {
			return false
		}
		out[i] = table[entry]
	}
	return true
}

// FoldIntegers combines the rows of x that the entries send to the same place.
// It leaves the function's identity in a row that no entry leads to.
func FoldIntegers(f Function, out, x, entries []int64, b Bounds) error {
	width := len(x) / max(len(entries), 1)
	abi.Set(out, f.Identity())
	if len(out) != b.Rows*width && len(entries) > 0 && b.Rows > 0 {
		return ErrSizes
	}
	for i, entry := range entries {
		row := b.row(entry)
		if row < 0 {
			return outOfRange(b.Origin, entry, b.Rows)
		}
		for column := range width {
			out[row*width+column] = f.Apply(out[row*width+column], x[i*width+column])
		}
	}
	return nil
}

// ReduceIntegers combines x along an axis of the given length, each place on which has inner elements.
func ReduceIntegers(f Function, out, x []int64, length, inner int) error {
	if len(x) != len(out)*length || len(out) > 0 && (inner <= 0 || len(out)%inner != 0) {
		return ErrSizes
	}
	if len(out) == 1 && (f == Add || f == Max) {
		out[0] = reduceAll(f, x)
		return nil
	}
	for i := range out {
		first := i/inner*length*inner + i%inner
		out[i] = f.Identity()
		for k := range length {
			out[i] = f.Apply(out[i], x[first+k*inner])
		}
	}
	return nil
}

// reduceAll is for Add and Max, which each sample's indices go through.
func reduceAll(f Function, x []int64) int64 {
	result := f.Identity()
	if f == Add {
		for _, value := range x {
			result += value
		}
		return result
	}
	for _, value := range x {
		result = max(result, value)
	}
	return result
}

// FindNonzero lists the places at which the mask is not 0.
func FindNonzero(places, mask []int64) error {
	found := 0
	for i, x := range mask {
		if x == 0 {
			continue
		}
		if found == len(places) {
			return ErrSizes
		}
		places[found] = int64(i)
		found++
	}
	if found != len(places) {
		return ErrSizes
	}
	return nil
}

// WrapAll gives each integer the value that a narrower type has for its low bits.
func WrapAll(integers []int64, t dtype.Type) {
	for i, x := range integers {
		integers[i] = Wrap(x, t)
	}
}

// CheckType refuses the integers of an input that its own type does not hold.
func CheckType(name string, integers []int64, t dtype.Type) error {
	for i := 0; i < len(integers) && t != dtype.I64; i++ {
		if x := integers[i]; x != Wrap(x, t) || t == dtype.Bool && x > 1 || t.IsUnsigned() && x < 0 {
			value := strconv.FormatInt(x, 10)
			return errors.New(name + " has " + value + ", which is no value of its type " + t.String())
		}
	}
	return nil
}
