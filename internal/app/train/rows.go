package train

import (
	"cmp"
	"math"
	"slices"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/ndarray"
)

// A room holds a batch's rows of one array, in memory that the next batch uses again.
type room struct{ memory *ndarray.Array }

// takeRows takes a contiguous array. Without a list it returns the whole.
func takeRows[I graph.Index](r *room, whole *ndarray.Array, rows []I) (taken *ndarray.Array, err error) {
	if rows == nil {
		return whole, nil
	}
	dims := whole.Shape()
	if r.memory == nil || r.memory.Shape()[0] < len(rows) {
		dims[0] = len(rows) + len(rows)/4
		if r.memory, err = ndarray.Zeros(whole.DType(), dims...); err != nil {
			return nil, err
		}
	}
	from, to := (*strided.Array)(whole).Bytes(), (*strided.Array)(r.memory).Bytes()
	size := strided.Product(dims[1:]) * whole.DType().Size()
	for i, row := range rows {
		copy(to[i*size:][:size], from[int(row)*size:])
	}
	return r.memory.Slice(0, 0, len(rows))
}

// sparseMatrix holds the nonzero entries of the features, row by row.
type sparseMatrix struct {
	offsets []int
	columns []int32
	values  []float32
}

// sparseOf returns nil unless the entries are few enough to pay.
func sparseOf(features *ndarray.Array) *sparseMatrix {
	const oneIn = 8
	const bytesPerEntry = 48 // Its place and value, in lists that grow.
	all, err := ndarray.Data[float32](features)
	most, dims := min(len(all)/oneIn, math.MaxInt32-1), features.Shape()
	if cmp.Or(err, memory.Check(most, bytesPerEntry)) != nil || len(dims) != 2 {
		return nil // The dense features serve as well.
	}
	m := &sparseMatrix{offsets: []int{0}}
	for row := range slices.Chunk(all, dims[1]) {
		for column, x := range row {
			if x != 0 {
				m.columns, m.values = append(m.columns, int32(column)), append(m.values, x)
			}
		}
		if len(m.values) > most {
			return nil
		}
		m.offsets = append(m.offsets, len(m.values))
	}
	return m
}

// entries returns those of some rows, or of all without a list. Rows are counted within the list.
func (m *sparseMatrix) entries(list []int) (rows, columns []int32, values []float32) {
	if list == nil {
		list = upTo[int](len(m.offsets) - 1)
	}
	count := 0
	for _, row := range list {
		count += m.offsets[row+1] - m.offsets[row]
	}
	rows, columns, values = make([]int32, 0, 2*count), make([]int32, 0, count), make([]float32, 0, count)
	for place, row := range list {
		first, end := m.offsets[row], m.offsets[row+1]
		columns, values = append(columns, m.columns[first:end]...), append(values, m.values[first:end]...)
		for range end - first {
			rows = append(rows, int32(place))
		}
	}
	return rows, columns, values
}
