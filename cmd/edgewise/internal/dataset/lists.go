package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/ndarray"
)

// A listFile is a file of edges or of pairs, with what is wanted of it.
type listFile struct {
	item *Item
	// kinds are the kinds of the file's sources and of its destinations.
	kinds   [2]int
	heading formats.Heading
	// passesMessages is false if the file serves only as pairs, or as a table of another list's edges.
	passesMessages bool
	// fields are the columns that are wanted by name, and keepsAll wants them all.
	fields   []string
	keepsAll bool

	*formats.Edges
	format formats.Format
	// raw takes the place of the edges, for integers that no graph has.
	raw *ndarray.Array
	// undirected has the edges with their opposites, if any have been added, and origin has each edge's row.
	undirected *graph.Graph
	origin     []int
}

// A listUse is a file as one list of the request takes it.
type listUse struct {
	file       *listFile
	isReversed bool
	// isDerived says that the list has no file of its own.
	isDerived bool
}

// findLists takes reverses last, since they need the lists that they are the reverse of.
func (l *loader) findLists() error {
	l.uses = make([]*listUse, len(l.Lists))
	for i := range l.Lists {
		it, err := l.listItem(i)
		if err == nil && it != nil {
			err = l.use(i, it, l.Lists[i].IsReversed)
		}
		if err != nil {
			return err
		}
	}
	for i, wanted := range l.Lists {
		if l.uses[i] != nil {
			continue
		}
		if err := l.findReverse(i); err != nil {
			return err
		}
		if l.uses[i] == nil && !wanted.IsOptional {
			return l.missingList(i)
		}
	}
	return nil
}

func (l *loader) listItem(i int) (*Item, error) {
	wanted, matched := l.Lists[i], l.match.relations[i]
	if it := cmp.Or(wanted.Item, matched.item); it != nil {
		return it, nil
	}
	if matched.Name != "" && !matched.isReverse {
		// Another list may have been given a file in the place of the same relation's.
		for j, other := range l.Lists {
			if other.Item != nil && !other.IsPairs && l.match.relations[j] == matched {
				return other.Item, nil
			}
		}
		return l.edgesOf(matched.Relation)
	}
	return l.Find(Owner{}, wanted.Names...)
}

// findReverse takes rev_NAME from another list of the request, or from a relation that the request does not name.
func (l *loader) findReverse(i int) (err error) {
	wanted, matched := l.Lists[i], l.match.relations[i]
	var it *Item
	for j, other := range l.Lists {
		isNamed := slices.ContainsFunc(other.Names, func(name string) bool {
			return slices.Contains(wanted.Names, ReversePrefix+name)
		})
		if isNamed && l.uses[j] != nil && other.From == wanted.To && other.To == wanted.From {
			it = l.uses[j].file.item
		}
	}
	if it == nil && matched.isReverse {
		it, err = l.edgesOf(matched.Relation)
	}
	if it == nil || err != nil {
		return err
	}
	if err := l.use(i, it, !wanted.IsReversed); err != nil {
		return err
	}
	l.uses[i].isDerived = true
	return nil
}

func (l *loader) use(i int, it *Item, isReversed bool) error {
	wanted := l.Lists[i]
	kinds := [2]int{wanted.From, wanted.To}
	if isReversed {
		kinds = [2]int{wanted.To, wanted.From}
	}
	if _, err := l.reader(it); err != nil {
		return err
	}
	file, err := l.listFor(l.withMember(it, wanted.Names), kinds)
	if err != nil {
		return err
	}
	file.passesMessages = file.passesMessages || !wanted.IsPairs
	l.uses[i] = &listUse{file: file, isReversed: isReversed}
	return nil
}

func (l *loader) listFor(it *Item, kinds [2]int) (*listFile, error) {
	for _, file := range l.lists {
		if file.item.isSame(it) && file.kinds == kinds {
			return file, nil
		}
	}
	heading, err := l.listHeading(it, kinds)
	if err != nil {
		return nil, err
	}
	file := &listFile{item: it, kinds: kinds, heading: heading}
	l.lists = append(l.lists, file)
	return file, nil
}

// listHeading also finds the ends that are called after their kinds, such as userId and movieId.
func (l *loader) listHeading(it *Item, kinds [2]int) (formats.Heading, error) {
	heading, err := l.heading(it, l.options.Edges.TextOptions)
	from, to := l.match.kinds[kinds[0]], l.match.kinds[kinds[1]]
	if err != nil || heading.Src != "" || from == to || from == "" || to == "" {
		return heading, err
	}
	if heading.Names == nil { // Such names are words, as ids may be, so they pass for a first row.
		o := l.options.Edges.TextOptions
		o.Header = formats.WithHeader
		if named, err := l.heading(it, o); err == nil && exactColumn(named.Names, idNames(from)) != "" {
			heading = named
		}
	}
	src, dst := exactColumn(heading.Names, idNames(from)), exactColumn(heading.Names, idNames(to))
	if src != "" && dst != "" {
		heading.Src, heading.Dst = src, dst
	}
	return heading, nil
}

// listIn returns the list that an item's file holds, or nil.
func (l *loader) listIn(it *Item) *listFile {
	for _, use := range l.uses {
		if use != nil && it.Reader == nil && use.file.item.Path == it.Path {
			return use.file
		}
	}
	return nil
}

func (l *loader) missingList(i int) error {
	wanted := l.Lists[i]
	message := l.lacks(wanted.Names)
	if relations := l.Relations(); len(relations) > 0 && !slices.Contains(wanted.Names, PairNames[0]) {
		ends := ""
		if from, to := l.match.kinds[wanted.From], l.match.kinds[wanted.To]; from != "" && to != "" {
			ends = fmt.Sprintf(" from %s to %s", from, to)
		}
		message = fmt.Sprintf("%s has no relation %s%s, only %s",
			l.Path, wanted.Names[0], ends, strings.Trim(fmt.Sprint(relations), "[]"))
	}
	return &MissingError{List: i, Column: -1, message: message}
}

func (l *loader) readLists() error {
	for _, file := range l.lists {
		if err := l.readList(file); err != nil {
			return err
		}
		if l.sharesNodes && file.isBipartite() && l.Kinds[0].Count == nil {
			l.sharesNodes = false
		}
	}
	return nil
}

func (f *listFile) isBipartite() bool { return f.Bipartite || f.NumSrc != f.NumDst }

func (l *loader) readList(f *listFile) error {
	r, err := l.reader(f.item)
	if err != nil {
		return err
	}
	f.format = r.Format()
	o := l.edgeOptions(f)
	hasIDs := slices.ContainsFunc(f.kinds[:], l.hasIDs)
	if hasIDs && o.FirstNode == nil {
		o.FirstNode = new(0) // Ids are matched as they are written.
	}
	mayBeText := hasIDs && *o.FirstNode == 0
	o.Relabel = o.Relabel || mayBeText && slices.ContainsFunc(f.kinds[:], l.hasTextIDs)
	// A node that no table has is then an error, so that the order of the ids does not matter.
	o.Unsorted = l.options.Table.Fill == nil && l.hasOrder(f.kinds[0]) && l.hasOrder(f.kinds[1])

	f.Edges, err = r.Edges(o)
	if err != nil && mayBeText && !o.Relabel {
		o.Relabel = true
		f.Edges, err = r.Edges(o)
	}
	if err != nil && l.LeavesSizes && !hasIDs {
		return l.readRaw(f, r, err)
	}
	if err != nil {
		return err
	}
	takesWeights := func(s *source) bool { return s != nil && s.list == f && s.takes == fileWeights }
	for _, note := range f.Notes {
		if !strings.Contains(note, "EdgeOptions.WeightColumn") || slices.ContainsFunc(l.sources, takesWeights) {
			l.Note(f.item.Path, note)
		}
	}
	return nil
}

func (l *loader) edgeOptions(f *listFile) formats.EdgeOptions {
	o := l.options.Edges
	o.Member = f.item.Member
	o.TextOptions = f.item.textOptions(o.TextOptions)
	if f.item.FirstNode != nil {
		o.FirstNode = f.item.FirstNode
		o.Relabel = false
	}
	if !f.passesMessages {
		// That a few pairs lack the first node is no sign of anything.
		o.FirstNode = new(l.firstNodeOf(f))
		o.Direction = formats.Directed
		o.Layout = formats.DetectLayout
	} else if l.options.Undirected {
		o.Direction = formats.Undirected
	}
	isOwned := f.item.Owner != Owner{}
	o.Bipartite = l.kindOf(f.kinds[0]) != l.kindOf(f.kinds[1]) || o.Bipartite && !isOwned

	// With several lists, a choice of columns is for the lists that have those columns.
	for _, column := range []*string{&o.SrcColumn, &o.DstColumn, &o.WeightColumn} {
		_, notNumber := strconv.Atoi(*column)
		isElsewhere := func(other *listFile) bool { return slices.Contains(other.heading.Names, *column) }
		if notNumber != nil && !isElsewhere(f) && slices.ContainsFunc(l.lists, isElsewhere) {
			*column = ""
		}
	}
	if o.SrcColumn == "" && o.DstColumn == "" && o.Layout == formats.DetectLayout && f.item.Reader == nil {
		o.SrcColumn, o.DstColumn = f.heading.Src, f.heading.Dst
	}
	if f.fields != nil || f.keepsAll {
		o.Separate = &formats.ColumnSet{Names: f.fields, All: f.keepsAll}
	}
	return o
}

func (l *loader) firstNodeOf(f *listFile) int {
	if f.item.FirstNode != nil {
		return *f.item.FirstNode
	}
	return l.firstNode()
}

// readRaw takes two rows of integers as PyTorch would. For anything else it returns the error of reading edges.
func (l *loader) readRaw(f *listFile, r Reader, asEdges error) error {
	o := l.options.Edges
	hasOptions := o.Axis != formats.DetectAxis || o.Layout != formats.DetectLayout || o.FirstNode != nil
	if r.Format().HasColumns() || hasOptions {
		return asEdges
	}
	a, err := l.Array(f.item)
	if err != nil || !dtype.Type(a.DType()).IsInteger() || len(a.Shape()) != 2 || a.Shape()[0] != 2 {
		return asEdges
	}
	ends, err := Integers(a)
	if err != nil {
		return errors.Join(asEdges, err)
	}

	f.Edges = new(formats.Edges)
	if len(ends) == 0 || slices.Min(ends) < 0 || slices.Max(ends) >= math.MaxInt32 {
		f.raw, err = ndarray.From(ends, a.Shape()...)
		return err
	}
	for i, src := range ends[:len(ends)/2] {
		f.Src = append(f.Src, int(src))
		f.Dst = append(f.Dst, int(ends[len(ends)/2+i]))
	}
	f.NumSrc = slices.Max(f.Src) + 1
	f.NumDst = slices.Max(f.Dst) + 1
	return nil
}
