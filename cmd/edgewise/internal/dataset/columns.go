package dataset

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/ndarray"
)

// This file makes the request's columns out of the files that have been read.

// readColumns takes each column out of its file, still in the order of that file's rows.
func (l *loader) readColumns() error {
	l.set.Columns = make([]*Column, len(l.Columns))
	for i, s := range l.sources {
		if s == nil {
			continue
		}
		wanted := l.Columns[i]
		c, err := l.columnOf(s, wanted)
		switch {
		case err != nil:
			return err
		case c == nil && wanted.IsOptional:
			l.sources[i] = nil
		case c == nil:
			return l.missingColumn(i)
		case !wanted.IsPartial:
			if err := l.complete(c); err != nil {
				return err
			}
		}
		l.set.Columns[i] = c
	}
	return nil
}

// columnOf returns nil if the file turns out to have nothing for the request.
func (l *loader) columnOf(s *source, wanted ColumnRequest) (c *Column, err error) {
	if s.list != nil {
		return l.listColumn(s, wanted)
	}
	t := s.table
	switch {
	case s.takes == allColumns, s.takes == otherColumns && t.keepsAll && t.heading.Names == nil:
		c, err = joinColumns(t.item, t.Separate)
	case s.takes == otherColumns:
		if t.isOwn && t.hasColumns && t.Values.Size() == 0 && len(t.IDs) > 0 {
			return nil, nil
		}
		c = &Column{Source: t.item.String(), Names: t.Columns, IsWholeFile: t.isWholeFile}
		c.Values = t.Values
		if wanted.IsPartial {
			c.Blank = blankRows(c.Values)
		}
	default:
		c, err = joinColumns(t.item, namedIn(t.Separate, s.fields))
	}
	if c == nil || err != nil {
		return nil, err
	}
	r, err := l.reader(t.item)
	if err != nil {
		return nil, err
	}
	c.Format = r.Format()
	c.ids = t.IDs
	return c, nil
}

// blankRows lists the rows of floats that are all NaN.
func blankRows(a *ndarray.Array) (rows []int) {
	if !dtype.Type(a.DType()).IsFloat() || a.Size() == 0 {
		return nil
	}
	values, _ := Floats(a) // Without them, the NaNs are still seen as values.
	isNumber := func(x float64) bool { return !math.IsNaN(x) }
	width := a.Size() / rowsOf(a)
	for row := range len(values) / width {
		if !slices.ContainsFunc(values[row*width:][:width], isNumber) {
			rows = append(rows, row)
		}
	}
	return rows
}

// namedIn returns the columns in the order of the names.
func namedIn(columns []formats.Column, names []string) (named []formats.Column) {
	for _, name := range names {
		if i := slices.IndexFunc(columns, func(c formats.Column) bool { return c.Name == name }); i >= 0 {
			named = append(named, columns[i])
		}
	}
	return named
}

// joinColumns puts several side by side, with NaN for their blanks. It returns nil for none.
func joinColumns(it *Item, columns []formats.Column) (*Column, error) {
	if len(columns) == 0 {
		return nil, nil
	}
	joined := &Column{Column: columns[0], Source: it.String()}
	for _, c := range columns {
		joined.Names = append(joined.Names, c.Name)
	}
	if len(columns) == 1 {
		if joined.Name != "" {
			joined.Source = fmt.Sprintf("the column %s of %v", joined.Name, it)
		}
		return joined, nil
	}

	var matrices []*ndarray.Array
	joined.Blank = nil
	for _, c := range columns {
		if c.Words != nil {
			return nil, fmt.Errorf("%v has the columns %s, of which %q holds words such as %.40q; "+
				"call the ids id, and the labels label", it, Listed(joined.Names), c.Name, c.Words[0])
		}
		matrix, err := withBlanks(c, math.NaN())
		if err != nil {
			return nil, err
		}
		matrices = append(matrices, matrix)
		joined.Blank = append(joined.Blank, c.Blank...)
	}
	slices.Sort(joined.Blank)
	joined.Blank = slices.Compact(joined.Blank)

	var err error
	joined.Values, err = ndarray.Concat(1, matrices...)
	return joined, err
}

// withBlanks returns a column as a matrix of floats, with the given value for its blanks.
func withBlanks(c formats.Column, blank float64) (*ndarray.Array, error) {
	values, err := Floats(c.Values)
	if err != nil {
		return nil, err
	}
	rows, width := rowsOf(c.Values), (&Column{Column: c}).Width()
	for _, row := range c.Blank {
		for i := row * width; i < (row+1)*width; i++ {
			if c.Values.DType() == ndarray.I64 || math.IsNaN(values[i]) {
				values[i] = blank
			}
		}
	}
	return ndarray.From(values, rows, width)
}

// complete makes sure that a column has a number in each cell.
func (l *loader) complete(c *Column) error {
	switch {
	case c.Words != nil:
		word := c.Words[max(slices.IndexFunc(c.Words, isNoNumber), 0)]
		return fmt.Errorf("%s holds words such as %.40q, want numbers", c.Source, word)
	case len(c.Blank) == 0:
		return nil
	case l.options.Table.Fill == nil:
		return fmt.Errorf("%s is blank in row %d (%d such rows in all); --fill gives such cells a value",
			c.Source, c.Blank[0]+1, len(c.Blank))
	}

	blank := c.Blank
	c.Blank = nil
	if c.Values.DType() == ndarray.I64 { // Floats would round the others.
		rows := UpTo(c.NumRows())
		for _, row := range blank {
			rows[row] = NoRow
		}
		return c.take(rows, false, l.fill())
	}
	filled, err := withBlanks(formats.Column{Values: c.Values, Blank: blank}, l.fill())
	if err != nil {
		return err
	}
	c.Values, err = filled.Reshape(c.Values.Shape()...)
	return err
}

func isNoNumber(word string) bool {
	_, err := strconv.ParseFloat(word, 64)
	return err != nil
}
