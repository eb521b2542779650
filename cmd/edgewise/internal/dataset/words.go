package dataset

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/ndarray"
)

// readWords reads labels or parts that are words, alone or after ids, from text whose header cannot be told by types.
// It returns nil if the file is of another form.
func (l *loader) readWords(t *tableFile, o formats.TableOptions) *formats.Table {
	isHeaderOpen := t.heading.Names == nil && t.item.textOptions(o.TextOptions).Header == formats.DetectHeader
	if !t.hasColumns || !isHeaderOpen || t.isComplete {
		return nil
	}
	o.Header = formats.WithHeader
	o.SkipValues = true
	o.Fill = nil
	o.Separate = &formats.ColumnSet{All: true}
	table, err := l.table(t.item, o)
	if err == nil && len(table.Separate) == 2 && table.IDs == nil {
		o.IDColumn = "1"
		table, err = l.table(t.item, o)
	}
	if err != nil || len(table.Separate) != 1 || table.Separate[0].Words == nil {
		return nil
	}

	// A class that only the first row has is taken for a heading. Without ids, the count of the rows then shows that.
	words := &table.Separate[0]
	if !slices.Contains(words.Words, words.Name) && !isPartName(Normal(words.Name)) {
		table.Notes = append(table.Notes, fmt.Sprintf("%.60q is taken for a heading", words.Name))
		return table
	}
	if err := prependName(words); err != nil {
		return nil
	}
	if table.IDs != nil {
		table.IDs = slices.Insert(table.IDs, 0, table.IDColumn)
		table.IDColumn = ""
	}
	return table
}

// prependName makes a column's name its first row.
func prependName(c *formats.Column) error {
	words := slices.Compact(slices.Sorted(slices.Values(append([]string{c.Name}, c.Words...))))
	values, err := (&Column{Column: *c}).inWords(words)
	if err != nil {
		return err
	}
	places, err := Integers(values)
	if err != nil {
		return err
	}
	for i := range c.Blank {
		c.Blank[i]++
	}
	places = slices.Insert(places, 0, int64(slices.Index(words, c.Name)))
	c.Name, c.Words = "", words
	c.Values, err = ndarray.From(places)
	return err
}
