package formats

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/ndarray"
)

func (f *File) readSparse() (e *Edges, err error) {
	if f.format == MatrixMarket {
		e, err = f.readMatrixMarket()
	} else {
		e, err = f.readSciPy()
	}
	if err != nil {
		return nil, err
	}
	e.Sized = true
	if zeros := count(e.weights, func(x float64) bool { return x == 0 }); zeros > 0 {
		e.note("%d entries are stored zeros, which are edges of weight 0", zeros)
	}
	return e, nil
}

// sciPy reads the members that save_npz writes.
type sciPy struct {
	*File
	Edges
	data *ndarray.Array
}

func (f *File) readSciPy() (*Edges, error) {
	layout, err := f.members.(*npzFile).text("format")
	dims, dimsErr := f.memberCounts("shape")
	data, dataErr := f.member("data")
	if err := cmp.Or(err, dimsErr, dataErr); err != nil {
		return nil, err
	}
	if len(dims) != 2 {
		return nil, fmt.Errorf("the sparse array has %d axes, want 2", len(dims))
	}
	if err := f.checkExpansion(data.Size(), 8); err != nil {
		return nil, err
	}
	m := &sciPy{File: f, Edges: Edges{NumSrc: dims[0], NumDst: dims[1]}, data: data}
	if m.weights, err = floats(data); err != nil {
		return nil, err
	}
	if err := cmp.Or(m.readPlaces(layout), m.checkPlaces()); err != nil {
		return nil, err
	}
	if layout == "bsr" || layout == "dia" || data.DType() == ndarray.Bool {
		m.dropZeros()
	}
	if data.DType() == ndarray.Bool {
		err = m.mergeRepeats()
	}
	edges := m.Edges
	return &edges, err
}

func (m *sciPy) readPlaces(layout string) (err error) {
	switch layout {
	case "csr":
		m.Src, m.Dst, err = m.readCompressed(m.NumSrc)
	case "csc":
		m.Dst, m.Src, err = m.readCompressed(m.NumDst)
	case "coo":
		err = m.readCoordinates()
	case "bsr":
		err = m.readBlocks()
	case "dia":
		err = m.readDiagonals()
	default:
		err = fmt.Errorf("the matrix is in SciPy's %.20q format, want csr, csc, coo, bsr or dia", layout)
	}
	return err
}

func (m *sciPy) checkPlaces() error {
	if len(m.Src) != len(m.Dst) || len(m.Src) != len(m.weights) {
		return fmt.Errorf("the matrix has %d row numbers, %d column numbers and %d values", len(m.Src), len(m.Dst), len(m.weights))
	}
	for i, row := range m.Src {
		if row >= m.NumSrc || m.Dst[i] >= m.NumDst {
			return fmt.Errorf("entry %d is at (%d, %d), outside the shape (%d, %d)", i, row, m.Dst[i], m.NumSrc, m.NumDst)
		}
	}
	return nil
}

func (f *File) memberCounts(name string) ([]int, error) {
	if !f.members.has(name) {
		return nil, fmt.Errorf("it has no member %q", name)
	}
	a, err := f.member(name)
	if err != nil {
		return nil, err
	}
	return f.counts(name, a)
}

func (m *sciPy) readCompressed(lines int) (owners, others []int, err error) {
	offsets, err := m.memberCounts("indptr")
	others, othersErr := m.memberCounts("indices")
	if err := cmp.Or(err, othersErr); err != nil {
		return nil, nil, err
	}
	if err := cmp.Or(index.CheckOffsets(offsets, lines, len(others)), memory.Check(len(others), 8)); err != nil {
		return nil, nil, err
	}
	owners = make([]int, len(others))
	for line := range lines {
		for i := offsets[line]; i < offsets[line+1]; i++ {
			owners[i] = line
		}
	}
	return owners, others, nil
}

func (m *sciPy) readCoordinates() error {
	if !m.members.has("coords") {
		var rowsErr, columnsErr error
		m.Src, rowsErr = m.memberCounts("row")
		m.Dst, columnsErr = m.memberCounts("col")
		return cmp.Or(rowsErr, columnsErr)
	}
	coordinates, err := m.member("coords")
	for axis, list := range []*[]int{&m.Src, &m.Dst} {
		var places *ndarray.Array
		if err == nil {
			places, err = coordinates.Index(0, axis)
		}
		if err == nil {
			*list, err = m.counts("coords", places)
		}
	}
	return err
}

// readBlocks takes data of the shape (blocks, height, width).
func (m *sciPy) readBlocks() error {
	dims := m.data.Shape()
	if len(dims) != 3 || slices.Contains(dims[1:], 0) || m.NumSrc%dims[1] != 0 || m.NumDst%dims[2] != 0 {
		return fmt.Errorf("the blocks have shape %v, which does not tile the matrix", dims)
	}
	height, width := dims[1], dims[2]
	rows, columns, err := m.readCompressed(m.NumSrc / height)
	if err != nil {
		return err
	}
	if len(rows) != dims[0] || slices.ContainsFunc(columns, func(column int) bool { return column >= m.NumDst/width }) {
		return errors.New("the places of the blocks do not fit their values or the shape")
	}
	values := m.weights
	m.weights = []float64{}
	for i := 0; i < len(values) && err == nil; i++ {
		block, within := i/(height*width), i%(height*width)
		if values[i] != 0 {
			err = m.add(rows[block]*height+within/width, columns[block]*width+within%width, values[i])
		}
	}
	return err
}

// readDiagonals takes data with a row for each diagonal, and an entry for each column of the matrix.
func (m *sciPy) readDiagonals() error {
	if !m.members.has("offsets") {
		return errors.New(`it has no member "offsets"`)
	}
	stored, err := m.member("offsets")
	if err != nil {
		return err
	}
	offsets, err := floats(stored)
	if dims := m.data.Shape(); err == nil && (len(dims) != 2 || dims[0] != len(offsets)) {
		err = fmt.Errorf("the diagonals have shape %v, want a row for each of the %d offsets", dims, len(offsets))
	}
	values := m.weights
	m.weights = []float64{}
	for i := 0; i < len(values) && err == nil; i++ {
		length := len(values) / len(offsets)
		column := i % length
		if row, ok := wholeNumber(float64(column) - offsets[i/length]); ok && row < m.NumSrc && column < m.NumDst && values[i] != 0 {
			err = m.add(row, column, values[i])
		}
	}
	return err
}

// mergeRepeats keeps the first entry in each place, since in SciPy true plus true is true.
func (m *sciPy) mergeRepeats() error {
	order, err := memory.Make[int](len(m.Src))
	if err != nil {
		return err
	}
	for i := range order {
		order[i] = i
	}
	byPlace := func(a, b int) int { return cmp.Or(cmp.Compare(m.Src[a], m.Src[b]), cmp.Compare(m.Dst[a], m.Dst[b])) }
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(byPlace(a, b), cmp.Compare(a, b)) })
	for i := 1; i < len(order); i++ {
		if byPlace(order[i-1], order[i]) == 0 {
			m.weights[order[i]] = 0
		}
	}
	m.dropZeros()
	return nil
}

// densify adds up entries in the same place, as SciPy does.
func (f *File) densify() (*ndarray.Array, error) {
	e, err := f.readSparse()
	if err != nil {
		return nil, err
	}
	if err := f.options.checkBytes(max(8*float64(e.NumDst), 1)*float64(e.NumSrc), f.size); err != nil {
		return nil, fmt.Errorf("as a dense %d × %d matrix, %w", e.NumSrc, e.NumDst, err)
	}
	a, err := ndarray.Zeros(ndarray.F64, e.NumSrc, e.NumDst)
	if err != nil {
		return nil, err
	}
	values, err := ndarray.Data[float64](a)
	for i, row := range e.Src {
		values[row*e.NumDst+e.Dst[i]] += e.weight(i)
	}
	return a, err
}
