package formats

import (
	"cmp"
	"fmt"

	"github.com/edgewise/edgewise/internal/index"
	"github.com/edgewise/edgewise/ndarray"
)

func (f *File) readSparse() (*Edges, error) {
	if f.format == MatrixMarket {
		return f.readMatrixMarket()
	}
	layout, err := f.members.(*npzFile).text("format")
	dims, dimsErr := f.memberCounts("shape")
	if err := cmp.Or(err, dimsErr); err != nil {
		return nil, err
	}
	if len(dims) != 2 {
		return nil, fmt.Errorf("the sparse array has %d axes, want 2", len(dims))
	}
	e := &Edges{NumSrc: dims[0], NumDst: dims[1]}
	switch layout {
	case "csr":
		e.Src, e.Dst, err = f.readCompressed(e.NumSrc)
	case "csc":
		e.Dst, e.Src, err = f.readCompressed(e.NumDst)
	case "coo":
		if e.Src, err = f.memberCounts("row"); err == nil {
			e.Dst, err = f.memberCounts("col")
		}
	default:
		err = fmt.Errorf("the matrix is in SciPy's %.20q format, want csr, csc or coo", layout)
	}
	if err == nil {
		e.weights, err = f.readWeights("data", len(e.Src))
	}
	if err != nil {
		return nil, err
	}
	if len(e.Src) != len(e.Dst) {
		return nil, fmt.Errorf("the matrix has %d row numbers and %d column numbers", len(e.Src), len(e.Dst))
	}
	for i, row := range e.Src {
		if row >= e.NumSrc || e.Dst[i] >= e.NumDst {
			return nil, fmt.Errorf("entry %d is at (%d, %d), outside the shape (%d, %d)", i, row, e.Dst[i], e.NumSrc, e.NumDst)
		}
	}
	return e, nil
}

func (f *File) memberCounts(name string) ([]int, error) {
	if f.firstMember(name) == "" {
		return nil, fmt.Errorf("the sparse matrix has no member %q", name)
	}
	a, err := f.member(name)
	if err != nil {
		return nil, err
	}
	return counts(name, a)
}

func (f *File) readCompressed(lines int) (owners, others []int, err error) {
	offsets, err := f.memberCounts("indptr")
	others, othersErr := f.memberCounts("indices")
	if err := cmp.Or(err, othersErr); err != nil {
		return nil, nil, err
	}
	list, err := index.Owners(offsets, lines, len(others), true)
	return list.Ints(), others, err
}

// densify adds up entries in the same place, as SciPy does.
func (f *File) densify() (*ndarray.Array, error) {
	e, err := f.readSparse()
	if err != nil {
		return nil, err
	}
	if err := f.options.checkBytes(8*float64(e.NumSrc)*float64(e.NumDst), f.size); err != nil {
		return nil, fmt.Errorf("as a dense %d × %d matrix, %w", e.NumSrc, e.NumDst, err)
	}
	a, err := ndarray.Zeros(ndarray.F64, e.NumSrc, e.NumDst)
	if err != nil {
		return nil, err
	}
	values, err := ndarray.Data[float64](a)
	for i, row := range e.Src {
		if e.weights == nil {
			values[row*e.NumDst+e.Dst[i]]++
		} else {
			values[row*e.NumDst+e.Dst[i]] += e.weights[i]
		}
	}
	return a, err
}
