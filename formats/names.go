package formats

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/memory"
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
	// err is set once there is no room for more.
	err error
}

func (t *nameTable) number(name []byte) int {
	n, known := t.numbers[string(name)]
	if !known {
		if t.numbers == nil {
			t.numbers = map[string]int{}
		}
		t.checkRoom(len(name))
		n, t.names = len(t.names), append(t.names, string(name))
		t.numbers[t.names[n]] = n
	}
	return n
}

// floatID is a whole number as pandas and NumPy write it once its column has become float.
var floatID = regexp.MustCompile(`^((0|[1-9]\d*)\.0+|\d\.\d{15,}e\+\d+)$`)

// withoutPoints writes ids such as 2.0 as 2, if all of them are whole numbers. Otherwise they are text, and stay.
func withoutPoints(ids []string) []string {
	if !slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(id, ".") }) {
		return ids
	}
	numbers, plain := wholes(ids), slices.Clone(ids)
	for i, n := range numbers {
		if floatID.MatchString(ids[i]) {
			plain[i] = strconv.Itoa(n)
		}
	}
	return plain
}

// checkRoom asks, each time the names have doubled, for as many again and for sorting them.
func (t *nameTable) checkRoom(length int) {
	const bytesPerName = 192
	if n := len(t.names); n&(n-1) == 0 && memory.Check(n, bytesPerName+length) != nil {
		t.err = fmt.Errorf("more than %d ids are %w", n, fault.ErrTooLarge)
	}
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
	names := withoutPoints(t.names)
	sorted := slices.SortedFunc(slices.Values(names), func(a, b string) int {
		if min(length(a), length(b)) >= 1<<30 {
			return strings.Compare(a, b)
		}
		return cmp.Or(cmp.Compare(length(a), length(b)), strings.Compare(strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")), strings.Compare(a, b))
	})
	sorted = slices.Compact(sorted)
	for n, name := range sorted {
		t.numbers[name] = n
	}
	renumbered := make([]int, len(names))
	for old, name := range names {
		renumbered[old] = t.numbers[name]
	}
	for _, list := range lists {
		for i, old := range list {
			list[i] = renumbered[old]
		}
	}
	return sorted
}

// lookAlikes finds two ids that differ only in case, width, spaces or a final point. known has all of them.
func lookAlikes(ids []string, known map[string]int) (first, second string) {
	const mostKept = 1 << 20
	byFolded := map[string]string{}
	for _, id := range ids {
		folded := strings.Trim(strings.TrimSuffix(strings.ToLower(norm.NFKC.String(id)), ".0"), " .")
		if _, isID := known[folded]; folded != id && isID {
			return folded, id
		}
		if other, seen := byFolded[folded]; seen {
			return other, id
		}
		if folded != id && len(byFolded) < mostKept {
			byFolded[folded] = id
		}
	}
	return "", ""
}
