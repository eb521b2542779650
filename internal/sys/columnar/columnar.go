// Package columnar joins package formats to the Parquet reader, which only the programs that import it link.
package columnar

import (
	"io"
	"time"
)

// Open is set by package formats/parquet. It calls check with what the pages claim to expand to, before it reads them.
var Open func(file io.ReaderAt, size int64, check func(bytes float64) error) (Reader, error)

// A Reader gives the rows of a file whose columns have types.
type Reader interface {
	Names() []string
	// Index returns the column of the rows' labels, or -1.
	Index() int
	// Rows returns the number of rows that the file claims.
	Rows() int64
	Type(column int) Type
	// Select limits the later rows to some forms of each column. At first they have every form.
	Select(forms []Forms) error
	// Next returns from one to most rows, as a vector for each column, or io.EOF. They last until the next call.
	Next(most int) (rows int, vectors []Vector, err error)
}

// Type is what a column's type says about its cells.
type Type struct {
	// Unit is the time that 1 stands for in dates and timestamps, and otherwise 0.
	Unit time.Duration
	// IsFloat says that the form Numbers is exact.
	IsFloat bool
	IsList  bool
}

// Forms is a set of the forms of a cell. A cell that lacks the form that is asked for has its text instead.
type Forms uint8

// The forms. A null has none of them.
const (
	Text Forms = 1 << iota
	// Numbers has the contents of a cell that holds a number or a list of numbers, rounded if they must be.
	Numbers
	// Whole is a signed integer, a date or a timestamp that is in no list.
	Whole
)

// A Vector is the cells of a column in several rows.
type Vector struct {
	Text    List[byte]
	Numbers List[float64]
	Whole   List[int64]
}

// A List has any number of items for each row. Without any items it needs no ends.
type List[T any] struct {
	Items []T
	// Ends has, for each row, where its items end.
	Ends []int
}

// Row returns the items of a row.
func (l *List[T]) Row(i int) []T {
	switch {
	case len(l.Ends) == 0:
		return nil
	case i == 0:
		return l.Items[:l.Ends[0]]
	}
	return l.Items[l.Ends[i-1]:l.Ends[i]]
}

// EndRow makes the items since the last row those of row i.
func (l *List[T]) EndRow(i int) {
	if len(l.Items) == 0 {
		return
	}
	for len(l.Ends) < i {
		l.Ends = append(l.Ends, 0)
	}
	l.Ends = append(l.Ends, len(l.Items))
}

// Drop removes the first rows.
func (l *List[T]) Drop(rows int) {
	if rows == 0 || len(l.Ends) == 0 {
		return
	}
	end := l.Ends[rows-1]
	l.Items = l.Items[:copy(l.Items, l.Items[end:])]
	l.Ends = l.Ends[:copy(l.Ends, l.Ends[rows:])]
	for i := range l.Ends {
		l.Ends[i] -= end
	}
	if len(l.Items) == 0 {
		l.Ends = l.Ends[:0]
	}
}
