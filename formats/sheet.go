package formats

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// TextOptions settles what a text file's content may leave open.
type TextOptions struct {
	Header Header
	// Separator is a comma, a semicolon, a tab, a bar, or a space for any run of blanks. By default it is detected.
	Separator byte
	// Decimal is a point or a comma. By default it is detected.
	Decimal byte
}

// Header says whether a text file has a row of column names.
type Header uint8

// The choices. Titles above the names are skipped either way.
const (
	DetectHeader Header = iota
	WithHeader
	WithoutHeader
)

// sampleRows is how many rows decide a file's layout.
const sampleRows = 200

// row is a line of cells, or several lines if a quoted cell spans them.
type row struct {
	line    int
	cells   [][]byte
	comment bool
}

// sheet reads the rows of an edge list or a table.
type sheet struct {
	*lines
	splitter
	numbers numbers
	// ahead holds the rows that were read to find the layout, and not yet returned.
	ahead  []row
	joined []byte
	layout
	// textFirst is set if a row may start with a name, which could look like a comment.
	textFirst bool
	notes     []string
}

// openSheet finds the layout. isHeader recognises a row by its names, which are in lower case.
func (f *File) openSheet(o TextOptions, isHeader func(names []string) bool) (*sheet, error) {
	if o.Header > WithoutHeader || strings.IndexByte("\x00,;\t| ", o.Separator) < 0 || strings.IndexByte("\x00.,", o.Decimal) < 0 {
		return nil, fmt.Errorf("TextOptions.Header is %d, TextOptions.Separator %q and TextOptions.Decimal %q, of which one is unknown", o.Header, o.Separator, o.Decimal)
	}
	s := &sheet{lines: f.lines(), splitter: splitter{separator: o.Separator}}
	if s.separator == 0 {
		s.separator = f.findSeparator()
	}
	s.numbers = numbers{mark: o.Decimal, european: s.separator == ';'}
	var r row
	for data := 0; data < sampleRows && s.read(&r); {
		kept := row{r.line, make([][]byte, len(r.cells)), r.comment}
		for i, cell := range r.cells {
			kept.cells[i] = bytes.Clone(cell)
		}
		switch last := len(s.ahead) - 1; {
		case !r.comment:
			data++
		case last >= sampleRows && s.ahead[last].comment: // Of many comments, only the last may matter.
			s.ahead = s.ahead[:last]
		}
		s.ahead = append(s.ahead, kept)
	}
	if s.err != nil {
		return nil, s.err
	}
	return s, s.findLayout(o.Header, isHeader)
}

// declaredSeparator reads the line by which Excel is told the separator.
func declaredSeparator(line []byte) (byte, bool) {
	rest, declared := bytes.CutPrefix(bytes.Trim(line, `"`), []byte("sep="))
	if !declared || len(rest) == 0 {
		return 0, false
	}
	return rest[0], true
}

func (f *File) findSeparator() byte {
	var sample [][]byte
	for l := f.lines(); len(sample) < sampleRows; {
		line, ok := l.next()
		if !ok {
			break
		}
		if separator, declared := declaredSeparator(line); declared && l.number == 1 {
			return separator
		}
		if len(trim(line)) > 0 && !isComment(line) {
			sample = append(sample, bytes.Clone(line))
		}
	}
	return sniff(sample)
}

// read returns the next row that has anything in it.
func (s *sheet) read(r *row) bool {
	for s.err == nil {
		line, ok := s.lines.next()
		if !ok {
			return false
		}
		if s.number == 1 {
			if _, declared := declaredSeparator(line); declared {
				continue
			}
		}
		r.line, r.comment = s.number, isComment(line)
		if r.cells, ok = s.split(line); !ok && !r.comment {
			r.cells = s.readQuoted(line)
		}
		if slices.ContainsFunc(r.cells, isFilled) {
			return true
		}
	}
	return false
}

func isFilled(cell []byte) bool { return len(cell) > 0 }

// readQuoted adds lines to one whose quote is still open.
func (s *sheet) readQuoted(first []byte) [][]byte {
	const mostLines = 1000
	start := s.number
	s.joined = append(s.joined[:0], first...)
	for line, ok := s.lines.next(); ok && s.number < start+mostLines; line, ok = s.lines.next() {
		if s.joined = append(append(s.joined, '\n'), line...); bytes.Count(line, []byte{'"'})%2 == 1 {
			if cells, closed := s.split(s.joined); closed {
				return cells
			}
		}
	}
	s.err = fmt.Errorf("line %d: a quote is never closed", start)
	return nil
}

// next returns a row of data, with as many cells as the sheet has columns. At the end, or on an error, it returns false.
func (s *sheet) next(r *row) bool {
	for {
		if len(s.ahead) > 0 {
			*r, s.ahead = s.ahead[0], s.ahead[1:]
		} else if !s.read(r) {
			return false
		}
		switch fits := s.fits(r.cells); {
		case r.comment && fits && s.textFirst && len(r.cells[0]) > 1 && !isBlank(r.cells[0][1]):
			s.err = fmt.Errorf("line %d starts with %.40q, which may be a comment or a name; put it in quotes, or a space after the %c", r.line, r.cells[0], r.cells[0][0])
			return false
		case r.comment:
		case fits:
			r.cells = r.cells[:s.width]
			return true
		default:
			s.err = fmt.Errorf("line %d has %d columns, want %d like the others: %.60q", r.line, len(r.cells), s.width, bytes.Join(r.cells, []byte{s.separator}))
			return false
		}
	}
}

// learnDecimal looks ahead in the columns that hold numbers.
func (s *sheet) learnDecimal(columns ...int) {
	for _, r := range s.ahead {
		for i := 0; i < len(columns) && !r.comment && s.fits(r.cells); i++ {
			s.numbers.learn(r.cells[columns[i]])
		}
	}
}

// cellError takes a reason that reads on from the cell's name.
func (s *sheet) cellError(r *row, column int, reason error) error {
	return fmt.Errorf("line %d: column %s %w", r.line, s.describe(column), reason)
}
