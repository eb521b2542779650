package formats

import (
	"cmp"
	"slices"
)

// A sample is the first rows of data, on which a file's shape is judged.
type sample [][][]byte

// sample returns the rows read ahead that fit the columns.
func (s *sheet) sample() (rows sample) {
	for _, r := range s.ahead {
		if !r.comment && s.fits(r.cells) {
			rows = append(rows, r.cells[:s.width])
		}
	}
	return rows
}

func (s sample) column(i int) [][]byte {
	cells := make([][]byte, len(s))
	for r, row := range s {
		cells[r] = row[i]
	}
	return cells
}

type text interface{ string | []byte }

// whole reads a cell that is a whole number from 0 up, however it is written.
func whole[T text](cell T) (int, bool) {
	x, isNumber := plainNumber(trim([]byte(cell)))
	n, isWhole := wholeNumber(x)
	return n, isNumber && isWhole
}

// wholes returns nil unless all the cells are whole numbers.
func wholes[T text](cells []T) []int {
	all := make([]int, len(cells))
	for i, cell := range cells {
		var ok bool
		if all[i], ok = whole(cell); !ok {
			return nil
		}
	}
	return all
}

// countsFrom reports whether the cells are first, first + 1, and so on.
func countsFrom[T text](first int, cells []T) bool {
	for i, cell := range cells {
		if n, ok := whole(cell); !ok || n != first+i {
			return false
		}
	}
	return true
}

// numbersRows reports whether at least so many cells count up from 0 or 1.
func numbersRows(cells [][]byte, least int) bool {
	return len(cells) >= least && (countsFrom(0, cells) || countsFrom(1, cells))
}

func distinct[T cmp.Ordered](items []T) int {
	return len(slices.Compact(slices.Sorted(slices.Values(items))))
}

func every[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

func count[T any](items []T, holds func(T) bool) (n int) {
	for _, item := range items {
		if holds(item) {
			n++
		}
	}
	return n
}
