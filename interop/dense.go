// Package interop converts between Edgewise's types and gonum's.
package interop

import (
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/ndarray"
)

// FromDense returns an f64 array that shares the matrix's memory.
func FromDense(m *mat.Dense) (*ndarray.Array, error) {
	if m == nil {
		return nil, fault.New("interop: the matrix is nil")
	}
	if m.IsEmpty() {
		return ndarray.Zeros(ndarray.F64, 0, 0)
	}
	g := m.RawMatrix()
	if g.Rows < 1 || g.Cols < 1 || g.Stride < g.Cols || len(g.Data) < g.Cols || (len(g.Data)-g.Cols)/g.Stride < g.Rows-1 {
		return nil, fault.Errorf("interop: %d values do not hold a %d × %d matrix with stride %d", len(g.Data), g.Rows, g.Cols, g.Stride)
	}
	flat, err := ndarray.From(g.Data)
	if err != nil {
		return nil, err
	}
	return (*ndarray.Array)((*strided.Array)(flat).View(0, []int{g.Rows, g.Cols}, []int{g.Stride, 1})), nil
}

// ToDense returns a matrix that shares the array's memory. The array must be a
// writable f64 matrix with contiguous rows, and gonum allows it no empty axis.
func ToDense(a *ndarray.Array) (*mat.Dense, error) {
	raw, dims := (*strided.Array)(a), a.Shape()
	switch {
	case a.DType() != ndarray.F64 || len(dims) != 2 || a.Size() == 0:
		return nil, fault.Errorf("interop: the array is %v%v, want f64 with two axes that are not empty", a.DType(), dims)
	case a.IsReadOnly():
		return nil, fault.New("interop: the array is read-only, which a mat.Dense cannot be; Clone it first")
	case !raw.ContiguousFrom(1):
		return nil, fault.New("interop: the array's rows are not contiguous; Clone it first")
	}
	stride := max(raw.Strides()[0], dims[1]) // That of a single row can be anything.
	var m mat.Dense
	m.SetRawMatrix(blas64.General{Rows: dims[0], Cols: dims[1], Stride: stride,
		Data: unsafe.Slice((*float64)(raw.Base()), (dims[0]-1)*stride+dims[1])})
	return &m, nil
}
