package dataset

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/ndarray"
)

// A Split lists the rows of each part, in order. No row is in two. A part that the data do not have is nil.
type Split struct {
	Parts  [NumParts][]int
	Source string
}

// splitColumns holds the places of the columns that a split may be in: one that names the parts, or a mask for each.
type splitColumns struct {
	named int
	masks map[Part]int
}

func (l *loader) requestSplits() error {
	for _, wanted := range l.Splits {
		column := ColumnRequest{Rows: wanted.Rows, DType: ndarray.I64, IsPartial: true, IsOptional: true}
		if wanted.MayBeOfOthers {
			column.FieldNames = SplitNames
		} else {
			column.Names = SplitNames
		}
		l.splits = append(l.splits, splitColumns{l.AddColumn(column), map[Part]int{}})
	}
	return nil
}

// findMasks asks for the columns such as train_mask, in the tables that the rows have.
func (l *loader) findMasks() error {
	for i, wanted := range l.Splits {
		var files []source
		for _, t := range l.tablesOn(wanted.Rows) {
			files = append(files, source{table: t, fields: t.valueNames()})
		}
		if wanted.Rows.Place == Edges && l.uses[wanted.Rows.Of] != nil {
			f := l.uses[wanted.Rows.Of].file
			files = append(files, source{list: f, fields: f.valueNames()})
		}
		for _, file := range files {
			l.addMasks(l.splits[i], wanted.Rows, file)
		}
	}
	return nil
}

func (l *loader) addMasks(split splitColumns, rows Rows, file source) {
	for _, name := range file.fields {
		part, isMask := PartNames.Find(Normal(name))
		if _, isKnown := split.masks[part]; !isMask || isKnown {
			continue
		}
		place := l.AddColumn(ColumnRequest{Rows: rows, IsPartial: true, IsOptional: true})
		s := &source{table: file.table, list: file.list, fields: []string{name}}
		s.announce(&l.Columns[place])
		l.sources = append(l.sources, s)
		split.masks[part] = place
	}
}

func (l *loader) readSplits() error {
	l.set.Splits = make([]*Split, len(l.Splits))
	for i, wanted := range l.Splits {
		if wanted.Rows.Place == Edges && l.set.Lists[wanted.Rows.Of] == nil {
			continue
		}
		kind := l.membersOf(wanted.Rows)
		split, err := l.readSplit(wanted, l.splits[i], kind)
		if err == nil && split != nil {
			err = split.check(kind)
		}
		if err != nil {
			return fmt.Errorf("reading the split: %w", err)
		}
		l.set.Splits[i] = split
	}
	return nil
}

func (l *loader) membersOf(rows Rows) *Kind {
	switch rows.Place {
	case Nodes:
		return l.set.Kinds[rows.Of]
	case Graphs:
		return l.set.Graphs
	default:
		return &Kind{Name: "link", Count: l.set.Count(rows)}
	}
}

// readSplit prefers files for the parts, since a file can be given in the place of a table's columns.
func (l *loader) readSplit(wanted SplitRequest, columns splitColumns, kind *Kind) (*Split, error) {
	split, err := l.splitInItems(wanted, kind)
	named := l.set.Columns[columns.named]
	switch {
	case split != nil || err != nil:
		return split, err
	case len(columns.masks) > 0 && (named == nil || named.Width() > 1):
		return l.splitInMasks(columns.masks)
	case named != nil:
		return l.splitInColumn(named, kind)
	}
	return nil, nil
}

func (l *loader) splitInMasks(masks map[Part]int) (*Split, error) {
	split := new(Split)
	for part := range NumParts {
		place, hasMask := masks[part]
		if !hasMask {
			continue
		}
		c := l.set.Columns[place]
		values, err := Floats(c.Values)
		if err != nil {
			return nil, err
		}
		isOther := func(x float64) bool { return x > 1 || x < 0 || x > 0 && x < 1 }
		if c.Words != nil || c.Width() != 1 || slices.ContainsFunc(values, isOther) {
			return nil, fmt.Errorf("%s is no mask, want zeros and ones, or True and False", c.Source)
		}
		split.Parts[part] = rowsWith(values, 1)
		split.Source = c.Source
	}
	return split, nil
}

func rowsWith[T int64 | float64](values []T, wanted T) []int {
	rows := []int{}
	for row, value := range values {
		if value == wanted {
			rows = append(rows, row)
		}
	}
	return rows
}

// splitInColumn takes the parts' names, or 0, 1 and 2 for them. A blank row is in no part.
func (l *loader) splitInColumn(c *Column, kind *Kind) (*Split, error) {
	if c.Width() != 1 {
		return nil, fmt.Errorf(
			"%s has %d columns, want one with train, val and test, or a mask under each of those names",
			c.Source, c.Width())
	}
	values, err := Floats(c.Values)
	if err != nil {
		return nil, err
	}
	if c.Words == nil {
		l.Note(c.Source, "0 is taken for train, 1 for val and 2 for test")
	}

	partOfWord := make([]Part, len(c.Words))
	for i, word := range c.Words {
		partOfWord[i], _ = PartNames.Find(Normal(word))
	}
	split, isBlank := &Split{Source: c.Source}, c.BlankMask()
	for row, value := range values {
		if isBlank[row] || c.Words == nil && value == -1 {
			continue
		}
		part := Part(value)
		if c.Words != nil {
			part = partOfWord[int(value)]
		}
		if part < 0 || part >= NumParts || c.Words == nil && float64(part) != value {
			return nil, fmt.Errorf("%s has %.60q for the %s %.60q, want train, val, test or a blank",
				c.Source, c.Text(value), kind.noun(), kind.ID(row))
		}
		split.Parts[part] = append(split.Parts[part], row)
	}
	return split, nil
}

// PartItem returns the file or the member for one part of a split, or nil.
func (c *Catalog) PartItem(owner Owner, part Part) (*Item, error) {
	found := c.Matching(owner, PartNames[part].MatchString)
	for _, isBetter := range []func(*Item) bool{
		func(it *Item) bool { return it.Owner == owner },
		func(it *Item) bool { return it.Member != "" },
		func(it *Item) bool { return it.Name == part.String() },
	} {
		if slices.ContainsFunc(found, isBetter) {
			found = slices.DeleteFunc(found, func(it *Item) bool { return !isBetter(it) })
		}
	}
	switch len(found) {
	case 0:
		return nil, nil
	case 1:
		return found[0], nil
	}
	return nil, fmt.Errorf("both %v and %v look like the part %s, want one", found[0], found[1], part)
}

func (l *loader) splitInItems(wanted SplitRequest, kind *Kind) (*Split, error) {
	var items [NumParts]*Item
	owner := l.match.owner(wanted.Rows)
	for part := range NumParts {
		it, err := l.PartItem(owner, part)
		if err != nil {
			return nil, err
		}
		items[part] = it
	}
	heldOut := cmp.Or(items[Test], items[Validation])
	if heldOut == nil { // A file such as train.txt may be anything.
		return nil, nil
	}
	isForeign := heldOut.Owner != owner || owner == Owner{}
	if wanted.MayBeOfOthers && isForeign && !l.isMaskOver(heldOut, wanted.Rows) {
		return nil, nil
	}

	split := &Split{Source: heldOut.Path}
	for part, it := range items {
		if it == nil {
			continue
		}
		rows, err := l.readSelection(it, kind, wanted.Rows.Place)
		if err != nil {
			return nil, err
		}
		slices.Sort(rows)
		split.Parts[part] = rows
	}
	return split, nil
}

// isMaskOver reports whether an item is a mask that fits some rows, and no other kind of node.
func (l *loader) isMaskOver(it *Item, rows Rows) bool {
	a, err := l.Array(it)
	if err != nil {
		return false
	}
	values, err := Integers(a)
	for k, kind := range l.set.Kinds {
		if kind.Count == len(values) && !l.isOn(rows, Rows{Nodes, k}) {
			return false
		}
	}
	return err == nil && isMask(a, values) && len(values) == l.set.Count(rows)
}

// isMask takes zeros and ones for a mask, in any dtype, unless they are so few that they can be rows 0 and 1.
func isMask(a *ndarray.Array, values []int64) bool {
	isOther := func(x int64) bool { return x != 0 && x != 1 }
	return a.DType() == ndarray.Bool || len(values) > 2 && !slices.ContainsFunc(values, isOther)
}

// readSelection takes a mask, the members' numbers, or their ids.
func (l *loader) readSelection(it *Item, kind *Kind, place Place) ([]int, error) {
	heading, err := l.Heading(it)
	if err != nil {
		return nil, err
	}
	if heading.ID != "" || kind.IDColumn != "" && slices.Contains(heading.Names, kind.IDColumn) {
		return l.selectByIDs(it, kind, formats.TableOptions{IDNames: []string{kind.IDColumn}})
	}
	a, err := l.Array(it)
	var values []int64
	if err == nil {
		values, err = Integers(a)
	}
	r, _ := l.reader(it) // It is open.
	switch isText := r.Format().HasColumns(); {
	case err == nil && isMask(a, values):
		return maskedRows(it, a, values, kind)
	case isText && kind.IDs != nil:
		return l.selectByIDs(it, kind, formats.TableOptions{IDColumn: "1"})
	case err != nil:
		return nil, fmt.Errorf("%s: %w", it.title(), err)
	}

	ids := make([]string, len(values))
	rows := make([]int, len(values))
	for i, value := range values {
		ids[i] = strconv.FormatInt(value, 10)
		rows[i] = int(value)
		if place == Nodes {
			rows[i] -= l.firstNode()
		}
	}
	if kind.hasTable && !slices.ContainsFunc(kind.IDs, isWord) {
		return l.membersCalled(it, kind, ids)
	}
	return rows, index.Check(it.title(), rows, kind.Count)
}

func (it *Item) title() string { return cmp.Or(it.Member, it.Name) }

func maskedRows(it *Item, a *ndarray.Array, mask []int64, kind *Kind) ([]int, error) {
	if len(mask) != kind.Count {
		return nil, fmt.Errorf("%s is a mask of shape %v, want one entry for each of the %d %ss",
			it.title(), a.Shape(), kind.Count, kind.noun())
	}
	return rowsWith(mask, 1), nil
}

func (l *loader) selectByIDs(it *Item, kind *Kind, o formats.TableOptions) ([]int, error) {
	o.TextOptions = l.options.Table.TextOptions
	o.SkipValues = true
	o.Separate = &formats.ColumnSet{All: strings.Contains(it.Name, "mask")}
	if r, _ := l.reader(it); o.IDColumn != "" && r.Format() == formats.Text {
		o.Header = formats.WithoutHeader // Only the kind can tell a heading from an id.
	}
	table, err := l.table(it, o)
	if err != nil {
		return nil, err
	}

	ids := table.IDs
	if len(table.Separate) == 1 {
		mask, err := Floats(table.Separate[0].Values)
		if err != nil {
			return nil, err
		}
		ids = Pick(ids, rowsWith(mask, 1))
	}
	if o.Header == formats.WithoutHeader && len(ids) > 1 {
		if _, isKnown := kind.numbers.Find(ids[0]); !isKnown && isWord(ids[0]) {
			l.Note(it.Path, fmt.Sprintf("%.60q is taken for a heading", ids[0]))
			ids = ids[1:]
		}
	}
	return l.membersCalled(it, kind, ids)
}

func (l *loader) membersCalled(it *Item, kind *Kind, ids []string) ([]int, error) {
	members := make([]int, len(ids))
	for i, id := range ids {
		member, isKnown := plainNumber(id)
		member -= l.firstNode()
		isKnown = isKnown && member >= 0 && member < kind.Count
		if kind.IDs != nil {
			member, isKnown = kind.numbers.Find(id)
		}
		if !isKnown {
			return nil, fmt.Errorf("%v has %.60q, which is the id of no %s", it, id, kind.noun())
		}
		members[i] = member
	}
	return members, nil
}

// check refuses parts that overlap, since a figure on examples that were trained on says nothing.
func (s *Split) check(kind *Kind) error {
	partOf := slices.Repeat([]Part{NumParts}, kind.Count)
	for part := range NumParts {
		for _, row := range s.Parts[part] {
			switch other := partOf[row]; other {
			case NumParts:
				partOf[row] = part
			case part:
				return fmt.Errorf("%s has %s %.60s twice, want %[2]s numbers, or a mask of zeros and ones",
					part, kind.noun(), kind.ID(row))
			default:
				return fmt.Errorf("%s and %s overlap: both have the %s %.60s", other, part, kind.noun(), kind.ID(row))
			}
		}
	}
	return nil
}
