package formats

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/ndarray"
)

// A Table is an array whose rows and columns may have names.
type Table struct {
	Values *ndarray.Array
	// IDs names the rows, and IDColumn is the heading above them. Without ids, IDs is nil.
	IDs      []string
	IDColumn string
	// Columns is nil without a header.
	Columns []string
	// Notes says what was skipped or guessed.
	Notes []string
}

// TableOptions says how to read a table. The zero value suits most files.
type TableOptions struct {
	TextOptions
	// IDColumn chooses the column of ids, by name or by number from 1. By default
	// it is one called id or node, or the nameless index that pandas writes.
	IDColumn string
	// Columns chooses the columns of values. The default is all others.
	Columns []string
	// Fill, if set, stands for a cell that is blank or NaN.
	Fill *float64
	// DType is the float type that text becomes. Arrays keep their own.
	DType ndarray.DType
	// Member is the name for [File.Array].
	Member string
}

var idKeys = []string{"id", "nodeid", "node"}

func (o TableOptions) isHeader(keys []string) bool {
	named := func(name string) bool { return hasKey(keys, name) }
	return isPandasHeader(keys) || named(o.IDColumn) || slices.ContainsFunc(o.Columns, named) || slices.ContainsFunc(idKeys, named)
}

// Table reads a text table. Any other file gives its [File.Array], without names.
func (f *File) Table(o TableOptions) (*Table, error) {
	switch {
	case f.Format() == 0:
		return nil, errNotOpen
	case f.format == Text:
		t, err := f.readTable(o)
		return t, f.fail(err)
	case o.IDColumn != "" || o.Columns != nil:
		return nil, f.fail(fmt.Errorf("it is a %v file, which has no columns for TableOptions.IDColumn or TableOptions.Columns", f.format))
	}
	values, err := f.Array(o.Member)
	if err != nil {
		return nil, err
	}
	return &Table{Values: values}, nil
}

// tableReader reads a text file's table.
type tableReader struct {
	*sheet
	options TableOptions
	// id is a column, or -1.
	id      int
	columns []int
	ids     nameTable
	rows    int
	values  []byte
	// sums holds each column's sum, and isTotal says that the last row repeats those above it.
	sums    []float64
	isTotal bool
}

func (f *File) readTable(o TableOptions) (*Table, error) {
	if !dtype.Type(o.DType).IsFloat() {
		return nil, fmt.Errorf("TableOptions.DType is %v, want a float type", o.DType)
	}
	s, err := f.openSheet(o.TextOptions, o.isHeader)
	if err != nil {
		return nil, err
	}
	t := &tableReader{sheet: s, options: o}
	if err := cmp.Or(t.checkHeaderGuess(), t.chooseColumns()); err != nil {
		return nil, err
	}
	t.learnDecimal(t.columns...)
	t.sums, t.textFirst = make([]float64, len(t.columns)), t.id == 0 && !t.numeric[0]
	for r := (row{}); t.next(&r); {
		if err := t.add(&r); err != nil {
			return nil, err
		}
	}
	if t.err != nil {
		return nil, t.err
	}
	return t.finish()
}

// checkHeaderGuess catches the names that pandas gives to columns without any.
func (t *tableReader) checkHeaderGuess() error {
	if !t.guessed || t.names != nil || len(t.ahead) < 2 || !t.fits(t.ahead[0].cells) || !countsUp(t.namesIn(t.ahead[0])) {
		return nil
	}
	if t.width > 2 || slices.ContainsFunc(t.ahead[1].cells, func(cell []byte) bool { return bytes.IndexByte(cell, '.') >= 0 }) {
		return fmt.Errorf("line %d counts up from 0, so it may be column names or values; say which with TableOptions.Header", t.ahead[0].line)
	}
	return nil
}

func (t *tableReader) chooseColumns() (err error) {
	if t.id = t.known(idKeys); t.options.IDColumn != "" {
		t.id, err = t.column("TableOptions.IDColumn", t.options.IDColumn)
	} else if t.id < 0 && t.hasIndex() {
		t.id = 0
	}
	for _, name := range t.options.Columns {
		column, unknown := t.column("TableOptions.Columns", name)
		t.columns, err = append(t.columns, column), cmp.Or(err, unknown)
	}
	for column := 0; column < t.width && len(t.options.Columns) == 0; column++ {
		switch {
		case column == t.id || column == 0 && t.hasIndex():
		case t.id >= 0 && t.isWords(column):
			t.notes = append(t.notes, fmt.Sprintf("column %s was skipped, since it holds words", t.describe(column)))
		default:
			t.columns = append(t.columns, column)
		}
	}
	if err == nil && len(t.columns) == 0 {
		return errors.New("the table has no column of numbers")
	}
	return err
}

// isWords is false for a column of amounts that fail to parse, which must be reported.
func (t *tableReader) isWords(column int) (words bool) {
	for _, r := range t.ahead {
		if r.comment || !t.fits(r.cells) || isMissing(r.cells[column]) {
			continue
		}
		if cell := r.cells[column]; isNumber(cell) || bytes.ContainsAny(cell, "0123456789") {
			return false
		}
		words = true
	}
	return words
}

func (t *tableReader) add(r *row) error {
	owner := ""
	if t.id >= 0 {
		name := readName(r.cells[t.id])
		if len(name) == 0 {
			return t.cellError(r, t.id, errBlank)
		}
		if t.ids.number(name) != t.rows {
			return t.cellError(r, t.id, fmt.Errorf("has the id %.40q a second time", name))
		}
		owner = t.ids.names[t.rows]
	}
	t.isTotal = t.rows > 1 && slices.Contains([]string{"total", "totals", "sum", "grandtotal"}, key(owner))
	var element uint64
	stored, kind := unsafe.Pointer(&element), dtype.Type(t.options.DType)
	for i, column := range t.columns {
		x, err := readFilled(&t.numbers, r.cells[column], t.options.Fill, "TableOptions.Fill")
		if strided.StoreFloat(stored, kind, x); err == nil && !math.IsInf(x, 0) && math.IsInf(strided.LoadFloat(stored, kind), 0) {
			err = fmt.Errorf("is %v, too large for %v; choose a wider TableOptions.DType", x, kind)
		}
		if err != nil {
			return t.cellError(r, column, t.explain(err, column, owner))
		}
		t.values = grow(t.values, unsafe.Slice((*byte)(stored), kind.Size())...)
		t.isTotal = t.isTotal && math.Abs(x-t.sums[i]) <= 1e-6*math.Abs(x)
		t.sums[i] += x
	}
	t.rows++
	return nil
}

func (t *tableReader) explain(err error, column int, owner string) error {
	switch {
	case !errors.Is(err, errNotNumber):
	case !t.numeric[column]:
		err = fmt.Errorf("%w; name it in TableOptions.IDColumn, or leave it out of TableOptions.Columns", err)
	case t.rows == 0 && t.names == nil:
		err = fmt.Errorf("%w; if the row holds names, set TableOptions.Header", err)
	}
	if owner != "" {
		return fmt.Errorf("of %.40q %w", owner, err)
	}
	return err
}

func (t *tableReader) finish() (*Table, error) {
	if t.isTotal {
		t.rows--
		t.notes = append(t.notes, fmt.Sprintf("the last row, %q, was skipped, since it adds up the others", t.ids.names[t.rows]))
	}
	values, err := ndarray.Zeros(t.options.DType, t.rows, len(t.columns))
	if err != nil {
		return nil, err
	}
	copy((*strided.Array)(values).Bytes(), t.values)
	table := &Table{Values: values, Notes: t.notes}
	if t.id >= 0 {
		table.IDs = append([]string{}, t.ids.names[:t.rows]...)
	}
	if t.names != nil {
		for _, column := range t.columns {
			table.Columns = append(table.Columns, t.names[column])
		}
		if t.id >= 0 {
			table.IDColumn = strings.Clone(t.names[t.id])
		}
	}
	return table, nil
}
