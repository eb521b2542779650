package formats

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// layout is a sheet's columns.
type layout struct {
	width int
	// names is nil without a header.
	names []string
	// numeric marks the columns in which most cells are numbers.
	numeric []bool
	// guessed is set if nothing but the cells' kinds says whether there is a header.
	guessed bool
}

// fits allows empty cells beyond the last column.
func (l *layout) fits(cells [][]byte) bool {
	return len(cells) == l.width || len(cells) > l.width && !slices.ContainsFunc(cells[l.width:], isFilled)
}

func (l *layout) describe(column int) string {
	if l.names != nil && l.names[column] != "" {
		return strconv.Quote(l.names[column])
	}
	return strconv.Itoa(column + 1)
}

// findLayout finds the columns in the rows read ahead, and drops the rows above the data.
func (s *sheet) findLayout(header Header, isHeader func([]string) bool) error {
	rows := slices.DeleteFunc(slices.Clone(s.ahead), func(r row) bool { return r.comment })
	if len(rows) == 0 {
		return errors.New("the file has no rows")
	}
	s.measure(rows)
	named := func(r row) bool { return header != WithoutHeader && s.fits(r.cells) && isHeader(keys(s.namesIn(r))) }

	// The last of the rows above the data is the header, if it fits.
	above := s.countAbove(rows)
	if i := slices.IndexFunc(rows[:min(len(rows), s.mostAbove(above))], named); i >= 0 {
		above = i + 1
	} else if s.guessed = header == DetectHeader; header == WithHeader && (above == 0 || !s.fits(rows[above-1].cells)) {
		above++
	}
	titles := rows[:above]
	if above > 0 && s.fits(rows[above-1].cells) {
		if header == WithoutHeader {
			above--
		} else {
			s.names = s.namesIn(rows[above-1])
		}
		titles = titles[:len(titles)-1]
	}
	for _, r := range titles {
		s.notes = append(s.notes, fmt.Sprintf("line %d was skipped as a title: %.40q", r.line, bytes.Join(r.cells, []byte{s.separator})))
	}
	if above > 0 {
		s.ahead = slices.DeleteFunc(s.ahead, func(r row) bool { return r.line <= rows[above-1].line })
	}
	// NumPy and SNAP write the names in a comment.
	if first := slices.IndexFunc(s.ahead, func(r row) bool { return !r.comment }); s.names == nil && first > 0 {
		if r := uncommented(s.ahead[first-1]); named(r) {
			s.names, s.ahead, s.guessed = s.namesIn(r), s.ahead[first:], false
		}
	}
	return nil
}

// countAbove returns how many rows are not data. One with both numbers and words
// counts only if names follow, since it may be damaged data, which must be reported.
func (l *layout) countAbove(rows []row) (above int) {
	if !slices.Contains(l.numeric, true) {
		return 0
	}
	for i, r := range rows[:len(rows)-1] {
		numbers, words := l.tally(r)
		fits := l.fits(r.cells)
		switch {
		case fits && words == 0 && (numbers > 0 || slices.ContainsFunc(r.cells[1:], isFilled)): // A padded title has only its first cell.
			return above
		case fits && numbers == 0, !fits && above == i && (numbers == 0 || words > 0 && !isNumber(r.cells[0])):
			above = i + 1
		}
	}
	return above
}

// mostAbove is how far down known names are looked for. Without numbers, nothing else shows where the data starts.
func (l *layout) mostAbove(notData int) int {
	if slices.Contains(l.numeric, true) {
		return notData + 1
	}
	return 10
}

func (l *layout) measure(rows []row) {
	var widths []int
	for _, r := range rows {
		widths = append(widths, len(r.cells))
	}
	l.width, _ = commonest(widths)
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !l.fits(r.cells) })
	for l.width > 1 && !slices.ContainsFunc(rows, func(r row) bool { return isFilled(r.cells[l.width-1]) }) {
		l.width--
	}
	// Titles and names come first, so the later half speaks for the data.
	l.numeric = make([]bool, l.width)
	for column := range l.numeric {
		numbers, others := 0, 0
		for _, r := range rows[len(rows)/2:] {
			if cell := r.cells[column]; isNumber(cell) {
				numbers++
			} else if !isMissing(cell) {
				others++
			}
		}
		l.numeric[column] = numbers > 0 && numbers >= others
	}
}

// tally counts what a row has in the columns of numbers.
func (l *layout) tally(r row) (numbers, words int) {
	for column, cell := range r.cells[:min(len(r.cells), l.width)] {
		switch {
		case !l.numeric[column] || isMissing(cell):
		case isNumber(cell):
			numbers++
		default:
			words++
		}
	}
	return numbers, words
}

func uncommented(r row) row {
	r.cells = slices.Clone(r.cells)
	if r.cells[0] = bytes.TrimLeft(r.cells[0], "#% "); len(r.cells[0]) == 0 {
		r.cells = r.cells[1:]
	}
	return r
}

func (l *layout) namesIn(r row) []string {
	names := make([]string, l.width)
	for i := range names {
		names[i] = string(readName(r.cells[i]))
	}
	return names
}

var punctuation = strings.NewReplacer("_", "", " ", "", "-", "", ".", "")

// key is a column's name without its case and punctuation.
func key(name string) string { return punctuation.Replace(strings.ToLower(name)) }

func keys(names []string) []string {
	all := make([]string, len(names))
	for i, name := range names {
		all[i] = key(name)
	}
	return all
}

// column finds the column that an option names, by its name or its number from 1.
func (l *layout) column(option, name string) (int, error) {
	for _, same := range []func(string) bool{
		func(other string) bool { return other == name },
		func(other string) bool { return key(other) == key(name) },
	} {
		if i := slices.IndexFunc(l.names, same); i >= 0 {
			if slices.ContainsFunc(l.names[i+1:], same) {
				return 0, fmt.Errorf("%s is %q, which names two columns; give a number", option, name)
			}
			return i, nil
		}
	}
	if n, err := strconv.Atoi(name); err == nil && n >= 1 && n <= l.width {
		return n - 1, nil
	}
	if l.names == nil {
		return 0, fmt.Errorf("%s is %q, but no row has the names asked for; the file has %d columns", option, name, l.width)
	}
	return 0, fmt.Errorf("%s is %q, but the columns are %.200s", option, name, strings.Join(l.names, ", "))
}

// known returns the column with the earliest of the keys, or -1.
func (l *layout) known(candidates []string) int {
	own := keys(l.names)
	for _, candidate := range candidates {
		if i := slices.Index(own, candidate); i >= 0 {
			return i
		}
	}
	return -1
}

// hasIndex reports whether the first column is the nameless one that pandas adds.
func (l *layout) hasIndex() bool { return len(l.names) > 1 && isIndex(key(l.names[0])) }

func isIndex(key string) bool { return key == "" || key == "unnamed:0" }

// isPandasHeader recognises the names of a frame that has none: nothing, 0, 1, ....
func isPandasHeader(keys []string) bool { return len(keys) > 1 && keys[0] == "" && countsUp(keys[1:]) }

func countsUp(names []string) bool {
	for i, name := range names {
		if name != strconv.Itoa(i) {
			return false
		}
	}
	return true
}

// hasKey reports whether an option names one of the keys. A number does not count.
func hasKey(keys []string, name string) bool {
	return name != "" && !isNumber([]byte(name)) && slices.Contains(keys, key(name))
}
