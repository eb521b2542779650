package dataset

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

// This file lets a layout regroup the rows of CSV files. The cells stay text, so that package formats reads their
// values as it does for any other table.

// Headers with these roles leave no doubt about which columns hold ids.
const (
	idRole          = ":ID"
	sourceRole      = ":START_ID"
	destinationRole = ":END_ID"
)

func newRecordReader(text io.Reader, separator rune) *csv.Reader {
	r := csv.NewReader(text)
	r.Comma = separator
	r.TrimLeadingSpace = separator > ' '
	r.FieldsPerRecord = -1
	r.ReuseRecord = true
	return r
}

// readRecords is readAllRecords without the rows that have no value, which spreadsheets leave below a table.
func (c *Catalog) readRecords(path string, separator rune, visit func(cells []string) error) error {
	return c.readAllRecords(path, separator, func(cells []string) error {
		if !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
			return nil
		}
		return visit(cells)
	})
}

// readAllRecords visits each row of a CSV file, the header too. The cells last only for the visit.
func (c *Catalog) readAllRecords(path string, separator rune, visit func(cells []string) error) error {
	file, err := c.open(path)
	if err != nil {
		return err
	}
	if file.Format() != formats.Text {
		return fmt.Errorf("%s is a %v file, want CSV", path, file.Format())
	}
	r := newRecordReader(file.Text(), separator)
	for {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			trimCells(cells)
			err = atLine(r, visit(cells))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
}

func trimCells(cells []string) {
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
}

func atLine(r *csv.Reader, err error) error {
	if err == nil {
		return nil
	}
	line, _ := r.FieldPos(0)
	return fmt.Errorf("line %d %w", line, err)
}

func checkWidth(cells, header []string) error {
	if len(cells) != len(header) {
		return fmt.Errorf("has %d columns, want %d as in the header", len(cells), len(header))
	}
	return nil
}

// appendRecord adds a row to CSV text. It also quotes a cell that could be taken for a comment.
func appendRecord(text []byte, cells []string) ([]byte, error) {
	most := 0
	for _, cell := range cells {
		most += 2*len(cell) + len(`"",`)
	}
	text, err := memory.Grow(text, most)
	if err != nil {
		return nil, fmt.Errorf("finds no room: %w", err)
	}
	for _, cell := range cells {
		if strings.ContainsAny(cell, ",\"\r\n#%/") {
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
		text = append(text, cell...)
		text = append(text, ',')
	}
	text[len(text)-1] = '\n'
	return text, nil
}

// A textReader reads CSV text with a header, which a layout writes once it is needed.
type textReader func() (*formats.File, error)

// newTextReader takes the name that errors give the text.
func newTextReader(name string, write func() ([]byte, error)) textReader {
	return sync.OnceValues(func() (*formats.File, error) {
		text, err := write()
		if err != nil {
			return nil, err
		}
		return formats.FromBytes(name, text, formats.Options{})
	})
}

var writtenText = formats.TextOptions{Header: formats.WithHeader, Separator: ',', Decimal: '.'}

// Format implements [Reader].
func (textReader) Format() formats.Format { return formats.Text }

// Heading implements [Reader].
func (r textReader) Heading(formats.TextOptions) (formats.Heading, error) {
	file, err := r()
	if err != nil {
		return formats.Heading{}, err
	}
	return file.Heading(writtenText)
}

// Table implements [Reader].
func (r textReader) Table(o formats.TableOptions) (*formats.Table, error) {
	file, err := r()
	if err != nil {
		return nil, err
	}
	o.TextOptions = writtenText
	return file.Table(o)
}

// Edges implements [Reader].
func (r textReader) Edges(o formats.EdgeOptions) (*formats.Edges, error) {
	file, err := r()
	if err != nil {
		return nil, err
	}
	o.TextOptions = writtenText
	return file.Edges(o)
}
