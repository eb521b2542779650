package formats

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/internal/sys/columnar"
)

// This file reads the shards of a graph a row at a time. It guesses less than Table and Edges, since shards must agree.

type recordReader struct {
	*sheet
	wanted columnar.Schema
	ids    []int
	// hasPoints marks the ids that are whole numbers written as floats.
	hasPoints []bool
	// fields holds the columns of each.
	fields [][]int
	record columnar.Record
}

func (f *File) readRecords(wanted columnar.Schema, each func(*columnar.Record) error) error {
	if !f.format.HasColumns() {
		return fmt.Errorf("it is a %v file, want Parquet or CSV", f.format)
	}
	rule := TableOptions{}.headerRule()
	if wanted.AreEdges {
		rule = EdgeOptions{}.headerRule()
	}
	var o TextOptions
	if f.format == Text {
		o.Separator = f.findSeparator(func(lines [][]byte) byte { return headerSeparator(lines, rule) })
	}
	s, err := f.openSheet(o, rule)
	if err != nil {
		return err
	}
	r := &recordReader{sheet: s, wanted: wanted}
	if err := r.chooseColumns(); err != nil {
		return err
	}

	for current := (row{}); r.next(&current); {
		if err := r.fill(&current); err != nil {
			return err
		}
		if err := each(&r.record); err != nil {
			return fmt.Errorf("%s: %w", r.place(&current), err)
		}
	}
	return r.err
}

// headerSeparator trusts a header over the lines below it, which may be parts of the lists that NumPy prints.
func headerSeparator(lines [][]byte, rule headerRule) byte {
	for i := 0; i < len(usualSeparators) && len(lines) > 0; i++ {
		names := strings.Split(strings.ReplaceAll(string(lines[0]), `"`, ""), usualSeparators[i:i+1])
		if len(names) > 1 && rule.recognises(names) {
			return usualSeparators[i]
		}
	}
	return sniff(lines)
}

const usualSeparators = "\t;,|"

func (r *recordReader) chooseColumns() error {
	if err := r.chooseIDs(); err != nil {
		return err
	}
	for _, field := range r.wanted.Fields {
		columns := r.columnsOf(field)
		if columns == nil {
			return r.missing(field.Name)
		}
		r.fields = append(r.fields, columns)
	}
	for _, column := range slices.Concat(r.ids, slices.Concat(r.fields...)) {
		if r.names != nil && slices.Contains(r.names[column+1:], r.names[column]) {
			return fmt.Errorf("two columns have the name %s", r.describe(column))
		}
	}

	if len(r.ahead) == 0 {
		return nil // Without rows, pandas knows no type for a column of lists.
	}

	for _, column := range r.ids {
		cells := r.sample().column(column)
		r.hasPoints = append(r.hasPoints, r.typed == nil && len(cells) > 0 && every(cells, floatID.Match))
	}
	r.learnDecimal(slices.Concat(r.fields...)...)
	r.textFirst = slices.Contains(r.ids, 0) && !r.numeric[0]
	r.record.IDs, r.record.Fields = make([][]byte, len(r.ids)), make([][]float64, len(r.fields))
	return r.use(slices.Clone(r.ids), slices.Concat(r.fields...), nil)
}

func (r *recordReader) chooseIDs() error {
	if !r.wanted.AreEdges {
		id := slices.Index(r.names, "id")
		if id < 0 {
			id = r.findID(nil)
		}
		if r.ids = []int{id}; id < 0 {
			return r.missing("id")
		}
		return nil
	}

	r.ids = []int{slices.Index(r.names, "src"), slices.Index(r.names, "dst")}
	if slices.Min(r.ids) < 0 {
		ends := r.findEnds()
		r.ids = []int{ends[source], ends[destination]}
	}
	// A skipped title might have been a damaged edge.
	if r.names == nil && r.width == 2 && r.notes == nil {
		r.ids = []int{0, 1}
	}
	if slices.Min(r.ids) < 0 {
		return r.missing("src and dst")
	}
	return nil
}

func (r *recordReader) missing(name string) error {
	if r.names == nil {
		return fmt.Errorf("it has no header that names %s", name)
	}
	return fmt.Errorf("it lacks %s among its columns, which are %.200s", name, strings.Join(r.names, ", "))
}

func (r *recordReader) columnsOf(field columnar.Field) (columns []int) {
	if column := slices.Index(r.names, field.Name); column >= 0 {
		return []int{column}
	}
	if column := slices.Index(r.names, "weight"); column >= 0 && field.Name == "edge_weight" {
		return []int{column}
	}
	for _, separator := range []string{"_", ""} {
		for {
			column := slices.Index(r.names, field.Name+separator+strconv.Itoa(len(columns)))
			if column < 0 {
				break
			}
			columns = append(columns, column)
		}
		if columns != nil {
			return columns
		}
	}
	if r.wanted.AreEdges || len(r.wanted.Fields) > 1 {
		return nil
	}

	var names []string
	for column, name := range r.names {
		if column != r.ids[0] && column != r.index && !r.declared(column).holdsNoValues() {
			columns, names = append(columns, column), append(names, name)
		}
	}
	if field.Width > 0 && len(columns) != field.Width && len(columns) != 1 {
		return nil
	}
	r.record.Unnamed = strings.Join(names, "\x00")
	return columns
}

func (r *recordReader) fill(current *row) (err error) {
	if err := r.checkWidth(current); err != nil {
		return err
	}
	r.record.Number = current.line

	for i, column := range r.ids {
		id, typed := current.cells[column], current.typedNumbers(column)
		switch {
		case len(id) == 0 || r.typed == nil && startsWithErrorValue(id):
			return r.cellError(current, column, errBlank)
		case len(typed) > 0 && len(bytes.TrimLeft(id, "-0123456789")) > 0:
			return r.cellError(current, column, fmt.Errorf("is %.40s, want an integer or a string", id))
		case r.hasPoints[i] && floatID.Match(id):
			if n, isWhole := whole(id); isWhole {
				id = strconv.AppendInt(nil, int64(n), 10)
			}
		case r.typed == nil:
			id = readName(id)
		}
		r.record.IDs[i], r.record.AreStrings = id, r.typed != nil && len(typed) == 0
	}

	for i, columns := range r.fields {
		values := r.record.Fields[i][:0]
		for _, column := range columns {
			if values, err = r.appendCell(values, current, column); err != nil {
				return r.cellError(current, column, err)
			}
		}
		if field := r.wanted.Fields[i]; field.Width > 0 && len(values) != field.Width {
			return fmt.Errorf("%s: %s has %d numbers, want %d", r.place(current), field.Name, len(values), field.Width)
		}
		r.record.Fields[i] = values
	}
	return nil
}

func (r *recordReader) appendCell(values []float64, current *row, column int) ([]float64, error) {
	if typed := current.typedNumbers(column); len(typed) > 0 {
		return append(values, typed...), nil
	}
	cell := current.cells[column]
	x, err := r.numbers.read(cell)
	if !errors.Is(err, errNotNumber) {
		return append(values, x), err
	}

	elements, isVector := vectorIn(cell)
	if !isVector {
		return nil, err
	}
	for _, element := range elements {
		if x, err = (&numbers{mark: '.'}).read(element); err != nil {
			return nil, err
		}
		values = append(values, x)
	}
	return values, nil
}
