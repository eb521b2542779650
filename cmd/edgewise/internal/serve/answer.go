package serve

import (
	"strconv"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/serving"
)

// This file writes results as JSON, with the fewest digits that keep each number.

func newRows(row serving.Row, count int) (*strided.Array, error) {
	return strided.New(row.Type, append([]int{count}, row.Dims...))
}

func appendList(to []byte, length int, item func(to []byte, i int) []byte) []byte {
	to = append(to, '[')
	for i := range length {
		if i > 0 {
			to = append(to, ',')
		}
		to = item(to, i)
	}
	return append(to, ']')
}

// appendArray writes the part of a contiguous array that starts at an element and has the axes from the given one on.
func appendArray(to []byte, a *strided.Array, axis, first int) []byte {
	switch {
	case axis < len(a.Dims()):
		return appendList(to, a.Dims()[axis], func(to []byte, i int) []byte {
			return appendArray(to, a, axis+1, first+i*a.Strides()[axis])
		})
	case a.Type().IsFloat():
		return strconv.AppendFloat(to, strided.LoadFloat(a.Element(first), a.Type()), 'g', -1, 8*a.Type().Size())
	}
	return strconv.AppendInt(to, *(*int64)(a.Element(first)), 10)
}
