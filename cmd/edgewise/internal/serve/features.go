package serve

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/live"
)

// features are the rows that a request gives for some columns.
type features struct {
	columns []*column
	values  []live.Values
	// rows counts the rows of the first column.
	rows int
}

// features reads {"name": [row, ...], ...}, or only the rows if there is one column. The owner is for messages.
func (b *body) features(columns []*column, owner string) (f features, err error) {
	var given map[string]jsontext.Value
	switch field := b.fields["features"]; {
	case field == nil:
		return f, nil
	case len(columns) == 0:
		return f, badRequest("the model takes no features for %s", owner)
	case field[0] == '[' && len(columns) == 1:
		given = map[string]jsontext.Value{columns[0].exact: field}
	default:
		given, err = b.split(field, shownNames(columns), func(name string) (string, bool) {
			if c, isFound := find(columns, name); isFound {
				return c.exact, true
			}
			return "", false
		})
		if err != nil {
			return f, fmt.Errorf("features: %w", err)
		}
	}

	for _, c := range columns {
		if given[c.exact] == nil {
			continue
		}
		values, rows, err := b.readColumn(c, given[c.exact])
		if err != nil {
			return f, err
		}
		if f.columns == nil {
			f.rows = rows
		}
		f.columns = append(f.columns, c)
		f.values = append(f.values, values)
	}
	return f, nil
}

// valuesFor returns the features that a set has tables for, under the names of its tables.
func (f features) valuesFor(s *live.Set) (values []live.Values) {
	for i, c := range f.columns {
		for _, t := range c.tables {
			if t.Of == s {
				values = append(values, f.values[i].Renamed(t.Name))
			}
		}
	}
	return values
}

func (b *body) readColumn(c *column, list jsontext.Value) (_ live.Values, rows int, _ error) {
	switch c.tables[0].Type {
	case dtype.F32:
		return readRows(b, c, list, func(text []byte) (float32, error) {
			x, err := parseFloat(text, 32)
			return float32(x), err
		})
	case dtype.F64:
		return readRows(b, c, list, func(text []byte) (float64, error) { return parseFloat(text, 64) })
	default:
		return readRows(b, c, list, parseInteger)
	}
}

func parseFloat(text []byte, bits int) (float64, error) {
	x, err := strconv.ParseFloat(string(text), bits)
	if err != nil {
		return 0, fmt.Errorf("%.40s is too large for f%d", text, bits)
	}
	return x, nil
}

func parseInteger(text []byte) (int64, error) {
	x, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%.40s is no integer of 64 bits", text)
	}
	return x, nil
}

// rowReader reads nested lists of numbers.
type rowReader[T live.Element] struct {
	*jsontext.Decoder
	parse  func([]byte) (T, error)
	values []T
}

func readRows[T live.Element](
	b *body, c *column, list jsontext.Value, parse func([]byte) (T, error),
) (_ live.Values, rows int, _ error) {
	r := rowReader[T]{Decoder: b.read(list), parse: parse}
	r.values = make([]T, 0, min(c.tables[0].RowBytes/c.tables[0].Type.Size(), len(list)))
	if !readKind(r.Decoder, '[') {
		return live.Values{}, 0, badRequest("%s must be a list of rows", c.shown())
	}
	dims := c.tables[0].Dims
	for ; r.PeekKind() != ']'; rows++ {
		if rows == b.maxBatch {
			return live.Values{}, 0, b.errLongBatch(c.shown())
		}
		switch err := r.read(dims); {
		case errors.Is(err, errShape) && len(dims) == 0:
			return live.Values{}, 0, badRequest("%s[%d] must be one number", c.shown(), rows)
		case errors.Is(err, errShape):
			return live.Values{}, 0, badRequest("%s[%d] must be numbers in the shape %v", c.shown(), rows, dims)
		case err != nil:
			return live.Values{}, 0, badRequest("%s[%d]: %v", c.shown(), rows, err)
		}
	}
	return live.ValuesOf(c.exact, r.values, nil), rows, nil
}

var errShape = errors.New("the shape is wrong")

func (r *rowReader[T]) read(dims []int) error {
	if len(dims) == 0 {
		return r.readNumber()
	}
	if !readKind(r.Decoder, '[') {
		return errShape
	}
	for range dims[0] {
		if err := r.read(dims[1:]); err != nil {
			return err
		}
	}
	if !readKind(r.Decoder, ']') {
		return errShape
	}
	return nil
}

func (r *rowReader[T]) readNumber() (err error) {
	var number T
	text, _ := r.ReadValue() // At the end of a list it has no kind.
	switch text.Kind() {
	case '0':
		number, err = r.parse(text)
	case 't':
		number = 1
	case 'f':
	default:
		return errShape
	}
	r.values = append(r.values, number)
	return err
}
