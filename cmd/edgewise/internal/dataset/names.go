package dataset

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// This file knows what the parts of a data set are usually called.

// Normal returns a name in lower case, with one underscore between its words.
func Normal(written string) string {
	isGap := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return strings.Join(strings.FieldsFunc(strings.ToLower(written), isGap), "_")
}

// The usual names of items and columns, with the likeliest first.
var (
	EdgeNames    = []string{"edges", "edge_index"}
	PairNames    = []string{"edge_label_index", "pairs", "links"}
	FeatureNames = []string{"features", "x", "feat"}
	LabelNames   = []string{"labels", "label", "y", "targets", "target", "class"}
	SplitNames   = []string{"split", "splits", "masks"}
	TimeNames    = []string{"time", "timestamp", "edge_time"}

	ownerNames  = []string{"batch", "graph_ids", "graph_id", "graph_index", "graph_indicator", "graph"}
	edgeIDNames = []string{"id", "edge_id", "eid"}
)

const (
	// offsetsName is PyG's for where each graph's nodes start.
	offsetsName = "ptr"
	countName   = "num_nodes"
	// ReversePrefix is the prefix that PyG's ToUndirected gives the reverse of a relation.
	ReversePrefix = "rev_"
)

// Listed joins some of a file's names for a message. It quotes the names that would upset a terminal or the list.
func Listed(names []string) string {
	shown := make([]string, len(names))
	for i, name := range names {
		shown[i] = name
		if strings.ContainsFunc(name, func(r rune) bool { return r == ',' || !unicode.IsPrint(r) }) {
			shown[i] = strconv.Quote(name)
		}
	}
	return fmt.Sprintf("%.200s", strings.Join(shown, ", "))
}

// A Part is the training, validation or test set of a split.
type Part int

// The parts.
const (
	Training Part = iota
	Validation
	Test
	NumParts
)

func (p Part) String() string { return [...]string{"train", "val", "test"}[p] }

var partWords = [NumParts]string{"train(ing)?", "(val|valid|validation|dev)", "test(ing)?"}

// PartPatterns has a pattern for each part.
type PartPatterns [NumParts]*regexp.Regexp

// NewPartPatterns puts each part's words in the place of the %s.
func NewPartPatterns(pattern string) (all PartPatterns) {
	for part, word := range partWords {
		all[part] = regexp.MustCompile("^" + fmt.Sprintf(pattern, word) + "$")
	}
	return all
}

// Find returns the part that a name in normal form belongs to.
func (p PartPatterns) Find(name string) (part Part, isFound bool) {
	i := slices.IndexFunc(p[:], func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) })
	return Part(i), i >= 0
}

const selectionWords = `(masks?|idx|index|indices|ids?|nids?|nodes|graphs|set)`

// PartNames match the parts as PyG, DGL and OGB call them: train_mask, idx_val, valid and the like.
var PartNames = NewPartPatterns(`(` + selectionWords + `_?|is_)?%s(_?` + selectionWords + `)?`)

func isPartName(name string) bool {
	_, isPart := PartNames.Find(name)
	return isPart
}

// idNames returns what a column with the ids of a kind may be called, in normal form.
func idNames(kind string) (names []string) {
	kind = Normal(kind)
	for _, suffix := range []string{"_id", "id", ""} {
		names = append(names, kind+suffix, strings.TrimSuffix(kind, "s")+suffix)
	}
	return names
}

var numberedColumn = regexp.MustCompile(`^(.+?)_?(\d+)$`)

// columnsCalled returns a header's column with the first of the names, or else NAME_0, NAME_1 and so on.
func columnsCalled(header, names []string) []string {
	for _, name := range names {
		var numbered []string
		for _, column := range header {
			if Normal(column) == name {
				return []string{column}
			}
			stem := numberedColumn.FindStringSubmatch(Normal(column))
			if stem != nil && stem[1] == name {
				numbered = append(numbered, column)
			}
		}
		if numbered != nil {
			slices.SortStableFunc(numbered, func(a, b string) int { return cmp.Compare(numberOf(a), numberOf(b)) })
			return numbered
		}
	}
	return nil
}

func numberOf(column string) int {
	n, _ := strconv.Atoi(numberedColumn.FindStringSubmatch(Normal(column))[2]) // A number that is too large sorts last.
	return n
}

// exactColumn returns a header's column with the first of the names, or "".
func exactColumn(header, names []string) string {
	for _, name := range names {
		i := slices.IndexFunc(header, func(column string) bool { return Normal(column) == name })
		if i >= 0 {
			return header[i]
		}
	}
	return ""
}

// withoutCoordinate returns the names that a request has in a header. Between x and z, the column y is no label.
func withoutCoordinate(header []string, wanted ColumnRequest) []string {
	hasCoordinates := exactColumn(header, []string{"x"}) != "" && exactColumn(header, []string{"z"}) != ""
	return slices.DeleteFunc(wanted.allNames(), func(name string) bool {
		return name == "y" && hasCoordinates && wanted.IsPartial
	})
}

// Labels returns the names that labels go by.
func (c *Catalog) Labels() []string {
	if c.options.LabelColumn != "" {
		return []string{Normal(c.options.LabelColumn)}
	}
	return LabelNames
}

// CheckLabelColumn makes sure that some file that has been read has the column that the user has named.
func (c *Catalog) CheckLabelColumn() error {
	if name := c.options.LabelColumn; name != "" && name != "none" && !c.hasLabelColumn {
		return fmt.Errorf("--label-col is %s, and no table has such a column", name)
	}
	return nil
}

// reservedColumns returns the columns of a header that are never features: labels, splits, and the graphs of nodes.
func (c *Catalog) reservedColumns(header, labelFileColumns []string) (reserved []string) {
	labels := withoutCoordinate(header, ColumnRequest{Names: c.Labels(), IsPartial: true})
	reserved = columnsCalled(header, labels)
	for _, column := range header {
		name := Normal(column)
		isLabel := name == "label" || name == "labels" || name == "edge_label" ||
			slices.Contains(labelFileColumns, name)
		isOther := isPartName(name) || slices.Contains(SplitNames, name) || slices.Contains(ownerNames, name)
		if (isLabel || isOther) && !slices.Contains(reserved, column) {
			reserved = append(reserved, column)
		}
	}
	return reserved
}

// isSurelyReserved reports whether no feature could be called so. One called class or test might.
func isSurelyReserved(column string) bool {
	name := Normal(column)
	return slices.Contains([]string{"label", "labels", "split", "graph_id"}, name) || strings.HasSuffix(name, "_mask")
}
