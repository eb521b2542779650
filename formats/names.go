package formats

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// startsFormula reports whether a spreadsheet would compute the text, or it is such text already escaped.
func startsFormula(text []byte) bool {
	text = bytes.TrimLeft(text, "'")
	return len(text) > 0 && strings.IndexByte("=+-@\t\r", text[0]) >= 0
}

// readName undoes [WriteCSV]'s escape, and composes the accents that macOS stores apart.
func readName(cell []byte) []byte {
	if len(cell) > 0 && cell[0] == '\'' && startsFormula(cell) {
		cell = cell[1:]
	}
	return norm.NFC.Bytes(cell)
}

// nameTable numbers names as they come.
type nameTable struct {
	names   []string
	numbers map[string]int
}

func (t *nameTable) number(name []byte) int {
	n, known := t.numbers[string(name)]
	if !known {
		if t.numbers == nil {
			t.numbers = map[string]int{}
		}
		n, t.names = len(t.names), append(t.names, string(name))
		t.numbers[t.names[n]] = n
	}
	return n
}

// sort renumbers the names, and the lists that refer to them, so that the order
// of the edges does not matter. Whole numbers come first, by value.
func (t *nameTable) sort(lists ...[]int) []string {
	length := func(name string) int {
		if strings.Trim(name, "0123456789") != "" {
			return len(name) + 1<<30
		}
		return len(strings.TrimLeft(name, "0"))
	}
	sorted := slices.SortedFunc(slices.Values(t.names), func(a, b string) int {
		if min(length(a), length(b)) >= 1<<30 {
			return strings.Compare(a, b)
		}
		return cmp.Or(cmp.Compare(length(a), length(b)), strings.Compare(strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")), strings.Compare(a, b))
	})
	renumbered := make([]int, len(sorted))
	for n, name := range sorted {
		renumbered[t.numbers[name]] = n
	}
	for _, list := range lists {
		for i, old := range list {
			list[i] = renumbered[old]
		}
	}
	return sorted
}
