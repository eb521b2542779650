package formats

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// The usual names of columns, as keys. Sources and destinations go in pairs.
var (
	srcKeys    = []string{"src", "source", "from", "u", "srcid", "sourceid", "fromid", "fromnodeid", "sourcenode", "node1", "id1", "row", "sender", "origin"}
	dstKeys    = []string{"dst", "target", "to", "v", "dstid", "targetid", "toid", "tonodeid", "targetnode", "node2", "id2", "col", "receiver", "destination", "dest"}
	weightKeys = []string{"weight", "weights", "edgeweight", "w", "value", "amount", "rating", "score", "count"}
)

func (o EdgeOptions) isHeader(keys []string) bool {
	has := func(candidates []string) bool {
		return slices.ContainsFunc(keys, func(k string) bool { return slices.Contains(candidates, k) })
	}
	// A pair of single letters may as well be an edge.
	usual := has(srcKeys) && has(dstKeys) && (!o.Relabel || !slices.Contains(keys, "u"))
	return usual || isPandasHeader(keys) || hasKey(keys, o.SrcColumn) || hasKey(keys, o.DstColumn) || hasKey(keys, o.WeightColumn)
}

// edgeList reads a text file's edges.
type edgeList struct {
	*sheet
	Edges
	options EdgeOptions
	// These are columns. weight is -1 if there is none.
	src, dst, weight int
	table            nameTable
	// highest is the highest node, and highestLine where it first came.
	highest, highestLine int
}

func (f *File) readEdgeList(o EdgeOptions) (*Edges, error) {
	s, err := f.openSheet(o.TextOptions, o.isHeader)
	if err != nil {
		return nil, err
	}
	l := &edgeList{sheet: s, options: o, highest: -1}
	if err := l.chooseColumns(); err != nil {
		return nil, err
	}
	if l.weight >= 0 {
		l.learnDecimal(l.weight)
		l.weights = []float64{}
	}
	l.textFirst = o.Relabel && !l.numeric[0]
	for r := (row{}); l.next(&r); l.addPlainRows() {
		if err := l.add(&r); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(l.err, l.checkHeaderGuess()); err != nil {
		return nil, err
	}
	if l.NumSrc, l.NumDst = l.highest+1, l.highest+1; o.Relabel {
		l.name(&l.table)
	} else if limit := f.options.maxNodes(len(l.Src)); l.NumSrc > limit {
		return nil, fmt.Errorf("line %d: %w", l.highestLine, tooManyNodes(l.NumSrc, limit))
	}
	l.noteOddities()
	edges := l.Edges
	edges.Notes = l.notes
	return &edges, nil
}

func (l *edgeList) chooseColumns() (err error) {
	if l.width < 2 {
		return errors.New("the rows have one column, want a source and a destination")
	}
	o := l.options
	l.src, l.dst, l.weight = l.known(srcKeys), l.known(dstKeys), l.known(weightKeys)
	for _, c := range []struct {
		column       *int
		option, name string
	}{{&l.src, "SrcColumn", o.SrcColumn}, {&l.dst, "DstColumn", o.DstColumn}, {&l.weight, "WeightColumn", o.WeightColumn}} {
		if c.name != "" && err == nil {
			*c.column, err = l.column("EdgeOptions."+c.option, c.name)
		}
	}
	if err != nil {
		return err
	}
	if o.WeightColumn == "" && (l.weight == l.src || l.weight == l.dst) {
		l.weight = -1
	}
	var rest []int
	for column := range l.width {
		if column != l.src && column != l.dst && column != l.weight && (column > 0 || !l.hasIndex()) {
			rest = append(rest, column)
		}
	}
	ends := slices.DeleteFunc([]*int{&l.src, &l.dst}, func(column *int) bool { return *column >= 0 })
	// Columns go by their order only if they have no names, or there is no other choice.
	byOrder := l.names == nil || isPandasHeader(l.names)
	if len(rest) < len(ends) || len(ends) > 0 && len(rest) > len(ends) && !byOrder {
		return fmt.Errorf("the columns are %.200s; choose among them with EdgeOptions.SrcColumn and EdgeOptions.DstColumn", strings.Join(l.names, ", "))
	}
	for _, column := range ends {
		*column, rest = rest[0], rest[1:]
	}
	switch {
	case l.src == l.dst:
		return fmt.Errorf("EdgeOptions.SrcColumn and EdgeOptions.DstColumn are both column %s", l.describe(l.src))
	case l.weight >= 0 || len(rest) == 0:
	case len(rest) == 1 || byOrder:
		l.weight = rest[0]
	default:
		l.weightsErr = fmt.Errorf("%w, unless EdgeOptions.WeightColumn chooses among the columns %.200s", ErrNoWeights, strings.Join(l.names, ", "))
	}
	return nil
}

func (l *edgeList) add(r *row) error {
	src, err := l.node(r, l.src)
	if err != nil {
		return err
	}
	dst, err := l.node(r, l.dst)
	if err != nil {
		return err
	}
	l.Src, l.Dst = grow(l.Src, src), grow(l.Dst, dst)
	if l.weight < 0 || l.weightsErr != nil {
		return nil
	}
	weight, err := readFilled(&l.numbers, r.cells[l.weight], l.options.Fill, "EdgeOptions.Fill")
	if l.weights = grow(l.weights, weight); err != nil {
		l.weightsErr = l.cellError(r, l.weight, err)
	}
	return nil
}

// grow is append that doubles. Its own small steps would copy a long list five times over.
func grow[T int | float64 | byte](list []T, items ...T) []T {
	if len(list)+len(items) > cap(list) {
		list = slices.Grow(list, len(list)+len(items))
	}
	return append(list, items...)
}

// readFilled reads a number, or else the fill, which the named option gives.
func readFilled(n *numbers, cell []byte, fill *float64, option string) (float64, error) {
	switch x, err := n.read(cell); {
	case err == nil && (fill == nil || !math.IsNaN(x)):
		return x, nil
	case err != nil && !errors.Is(err, errBlank):
		return 0, err
	case fill == nil:
		return 0, fmt.Errorf("%w; %s gives such cells a value", err, option)
	}
	return *fill, nil
}

func (l *edgeList) node(r *row, column int) (int, error) {
	cell := r.cells[column]
	if len(cell) == 0 {
		return 0, l.cellError(r, column, errBlank)
	}
	if l.options.Relabel {
		return l.table.number(readName(cell)), nil
	}
	whole, ok := digits(cell)
	node := int(whole)
	if !ok || whole >= math.MaxInt {
		x, isNumber := plainNumber(cell)
		// A point before three digits may set off thousands.
		node, ok = wholeNumber(x)
		ok = ok && isNumber && (!l.numbers.european || !bytes.HasSuffix(cell, []byte(".000")))
	}
	if padded := len(cell) > 1 && cell[0] == '0' && cell[1]-'0' <= 9; !ok || padded {
		return 0, l.cellError(r, column, fmt.Errorf("is %.40q, want a node number from 0 up; for other ids use EdgeOptions.Relabel", cell))
	}
	if node > l.highest {
		l.highest, l.highestLine = node, r.line
	}
	return node, nil
}

// checkHeaderGuess makes sure of the first row where ids are words, as column names are.
func (l *edgeList) checkHeaderGuess() error {
	if !l.guessed || !l.options.Relabel {
		return nil
	}
	first := l.table.names
	if l.names != nil {
		first = []string{l.names[l.src], l.names[l.dst]}
		if !slices.ContainsFunc(first, func(name string) bool { _, isNode := l.table.numbers[name]; return isNode }) {
			return nil
		}
	} else if slices.Contains(l.numeric, true) || len(l.Src) < 2 || l.Src[0] == l.Dst[0] || min(slices.Min(l.Src[1:]), slices.Min(l.Dst[1:])) < 2 {
		return nil
	}
	return fmt.Errorf("the first row has %.40q and %.40q, which may be column names or nodes; say which with EdgeOptions.Header", first[0], first[1])
}

// noteOddities points out what is well-formed but probably not meant.
func (l *edgeList) noteOddities() {
	if others := len(l.Src) - 1; l.names == nil && !l.options.Relabel && others > 2 && l.Src[0] >= l.highest &&
		(l.Dst[0] == others || len(l.weights) > 0 && l.weights[0] == float64(others)) {
		l.notes = append(l.notes, "the first row was read as an edge, but looks like the graph's size; EdgeOptions.Header can skip it")
	}
	for _, id := range l.IDs {
		if whole, cut := strings.CutSuffix(id, ".0"); cut {
			if _, both := l.table.numbers[whole]; both {
				l.notes = append(l.notes, fmt.Sprintf("ids are text, so %q and %q are two nodes", whole, id))
				return
			}
		}
	}
}
