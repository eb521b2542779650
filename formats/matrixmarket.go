package formats

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// banner returns the words after "%%MatrixMarket", in lower case, or nil if the leading comments have none.
func banner(l *lines) []string {
	for line, ok := l.next(); ok && (isComment(line) || len(trim(line)) == 0); line, ok = l.next() {
		words := strings.Fields(strings.ToLower(string(bytes.TrimLeft(line, " \t%"))))
		if len(words) > 0 && words[0] == "matrixmarket" {
			return words[1:]
		}
	}
	return nil
}

// market reads a Matrix Market file.
type market struct {
	*lines
	splitter
	Edges
	dense, pattern bool
	// image is the factor of an entry's mirror image, or 0 if there is none.
	image float64
}

func (f *File) readMatrixMarket() (*Edges, error) {
	m := &market{lines: f.lines(), splitter: splitter{separator: blanks}}
	if err := m.readBanner(); err != nil {
		return nil, fmt.Errorf("line %d: %w", m.number, err)
	}
	entries, err := m.readSize()
	for i := 0; err == nil; i++ {
		switch cells := m.nextCells(); {
		case cells == nil && i < entries:
			return nil, cmp.Or(m.err, fmt.Errorf("the file ends after %d of the %d entries that it declares", i, entries))
		case cells == nil:
			err := cmp.Or(m.err, m.finish())
			edges := m.Edges
			return &edges, err
		case i == entries:
			err = fmt.Errorf("there are more than the %d entries that the file declares", entries)
		default:
			err = m.addEntry(cells)
		}
	}
	return nil, fmt.Errorf("line %d: %w", m.number, err)
}

func (m *market) readBanner() error {
	words := banner(m.lines)
	if len(words) == 3 {
		words = append(words, "general")
	}
	if len(words) != 4 || words[0] != "matrix" {
		return errors.New(`want a banner like "%%MatrixMarket matrix coordinate real general"`)
	}
	for i, known := range [][]string{{"coordinate", "array"}, {"real", "double", "integer", "unsigned-integer", "pattern"}, {"general", "symmetric", "skew-symmetric", "hermitian"}} {
		if !slices.Contains(known, words[i+1]) {
			return fmt.Errorf("the banner says %.40q, want %s", words[i+1], strings.Join(known, " or "))
		}
	}
	m.dense, m.image = words[1] == "array", map[string]float64{"symmetric": 1, "hermitian": 1, "skew-symmetric": -1}[words[3]]
	m.pattern = words[2] == "pattern" && !m.dense
	// The entries of a pattern are 1, so their images under skew symmetry need weights.
	if !m.pattern || m.image < 0 {
		m.weights = []float64{}
	}
	return nil
}

func (m *market) nextCells() [][]byte {
	for line, ok := m.next(); ok; line, ok = m.next() {
		if cells, _ := m.split(line); len(cells) > 0 && !isComment(line) {
			return cells
		}
	}
	return nil
}

func (m *market) readSize() (entries int, err error) {
	cells, want := m.nextCells(), map[bool]int{true: 2, false: 3}[m.dense]
	var sizes [3]int
	for i, cell := range cells {
		x, isNumber := plainNumber(cell)
		if n, isWhole := wholeNumber(x); isNumber && isWhole && i < want {
			sizes[i] = n
		} else {
			cells = nil
		}
	}
	m.NumSrc, m.NumDst = sizes[0], sizes[1]
	elements := float64(m.NumSrc) * float64(m.NumDst)
	switch {
	case len(cells) != want:
		return 0, fmt.Errorf("want the matrix's size, as %d whole numbers", want)
	case m.image != 0 && m.NumSrc != m.NumDst:
		return 0, fmt.Errorf("the matrix is %d × %d, and so cannot be symmetric", m.NumSrc, m.NumDst)
	case !m.dense:
		return sizes[2], nil
	case m.image != 0:
		elements = (elements + m.image*float64(m.NumSrc)) / 2
	}
	if entries, ok := wholeNumber(elements); ok {
		return entries, nil
	}
	return 0, fmt.Errorf("a dense matrix of %d × %d is too large", m.NumSrc, m.NumDst)
}

func (m *market) addEntry(cells [][]byte) error {
	want := 3
	if m.dense {
		want = 1
	} else if m.pattern {
		want = 2
	}
	if len(cells) != want {
		return fmt.Errorf("the entry has %d numbers, want %d", len(cells), want)
	}
	var at [2]int
	if m.dense {
		at = m.nextPlace()
	}
	for i := 0; i < len(at) && !m.dense; i++ {
		x, isNumber := plainNumber(cells[i])
		n, isWhole := wholeNumber(x)
		if limit := [...]int{m.NumSrc, m.NumDst}[i]; !isNumber || !isWhole || n < 1 || n > limit {
			return fmt.Errorf("the %s is %.40q, want from 1 to %d", [...]string{"row", "column"}[i], cells[i], limit)
		}
		at[i] = n - 1
	}
	x, ok := 1.0, true
	if !m.pattern {
		x, ok = plainNumber(cells[want-1])
	}
	if !ok {
		return fmt.Errorf("the value %w: %.40q", errNotNumber, cells[want-1])
	}
	return m.add(at[0], at[1], x)
}

// nextPlace goes down the columns of a dense matrix, or of its lower triangle.
func (m *market) nextPlace() [2]int {
	row, column := m.NumSrc, -1
	if n := len(m.Src); n > 0 {
		row, column = m.Src[n-1]+1, m.Dst[n-1]
	}
	if row == m.NumSrc {
		column++
		row = map[float64]int{1: column, -1: column + 1}[m.image]
	}
	return [2]int{row, column}
}

// finish puts the other triangle after the stored one, as SciPy does.
func (m *market) finish() error {
	if m.dense {
		m.dropZeros()
	}
	if m.image == 0 {
		return nil
	}
	return m.mirror(m.image, anyEdge)
}
