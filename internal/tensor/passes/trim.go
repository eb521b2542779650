package passes

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// trim gives each node only as many of its first rows as are read.
//
//	fold(x[src], dst)[rows]    becomes    fold(x[src[:e]], dst[:e])[rows]    where e edges lead to those rows
//
// A sample lists its nodes and edges from the targets outwards, and a loss reads only the targets. So the last
// layer needs few rows, and the one before some more. A run finds how many from the indices themselves, which
// makes the result right for any order. What sums over all rows, as batch norm does, keeps them all.
//
// Self-loops that a layer appends come after all other edges. Of such a list, the edges that are needed are picked out.
func trim(p *program) {
	t := trimmer{
		program: p,
		needs:   map[*node]tensor.Size{},
		made:    map[*node]*node{},
		cuts:    map[indexKey][]cut{},
		picks:   map[string]*node{},
		atLeast: map[string][]tensor.Size{},
		folded:  map[[2]string]tensor.Size{},
	}
	outputs := p.outputs
	for _, n := range outputs {
		t.need(n, n.Rows())
	}
	nodes := tensor.Needed(outputs, floatArgs)
	for _, n := range slices.Backward(nodes) {
		t.settle(n)
		for i, arg := range floatArgs(n) {
			t.need(arg, t.reads(n, i))
		}
	}

	for _, n := range nodes {
		t.made[n] = t.remake(n)
	}
	p.outputs = tensor.Each(outputs, func(n *node) *node { return t.made[n] })
	p.isSample = true
}

// floatArgs leaves out what indices and sizes are computed from, which keeps all its rows.
func floatArgs(n *node) []*node {
	if n.IsInteger() {
		return nil
	}
	return n.Args
}

type trimmer struct {
	*program
	// needs holds the rows that each node is to have, and made what replaces it.
	needs map[*node]tensor.Size
	made  map[*node]*node
	cuts  map[indexKey][]cut
	// picks holds the places of the rows that a size stands for, by its text, unless those are the first rows.
	picks map[string]*node
	// atLeast holds, by a size's text, other sizes that it is known to cover.
	atLeast map[string][]tensor.Size
	// folded holds the rows of each cut, by the texts of its entries and of the number of all rows.
	folded map[[2]string]tensor.Size
}

// indexKey is a list of entries, and the number of rows that they may name.
type indexKey struct {
	entries *node
	rows    string
}

// A cut divides an index: its first entries, or the picked ones, lead to the first rows, and no others do.
// It has at least the rows that were asked for.
type cut struct{ asked, rows, entries tensor.Size }

// isTrimmable reports whether a node's first rows can be computed without the others.
func isTrimmable(n *node) bool {
	if n.IsInteger() || !n.Rows().IsOpen() || slices.ContainsFunc(n.Inner(), tensor.Size.IsOpen) {
		return false
	}
	switch n.Op {
	case tensor.OpMap, tensor.OpConvert, tensor.OpCopy, tensor.OpTake, tensor.OpProduct, tensor.OpMask,
		tensor.OpBroadcast, tensor.OpSurrogate:
		return true
	case tensor.OpFold:
		return n.Index().Length().IsOpen()
	case tensor.OpConcat, tensor.OpReduce, tensor.OpSlice:
		return n.Axis > 0
	case tensor.OpReshape:
		return n.Rows().Equal(n.Args[0].Rows())
	case tensor.OpPermute:
		return n.Order[0] == 0
	default:
		return false
	}
}

// isPickable reports whether any rows of a trimmable node can be computed alone. A mask's follow from their places.
func isPickable(n *node) bool { return n.Op != tensor.OpMask && n.Op != tensor.OpFold }

func (t trimmer) isPicked(rows tensor.Size) bool { return t.picks[rows.String()] != nil }

// only returns the rows of a node that a size stands for.
func (t trimmer) only(n *node, rows tensor.Size) *node {
	switch {
	case rows.Equal(n.Rows()):
		return n
	case t.isPicked(rows):
		return n.Take(tensor.Index{Entries: t.picks[rows.String()]})
	}
	return n.Slice(0, nil, rows)
}

func (t trimmer) need(n *node, rows tensor.Size) {
	known, isKnown := t.needs[n]
	differs := isKnown && !known.Equal(rows)
	switch {
	case !isTrimmable(n) || known.Equal(n.Rows()) || rows.Equal(n.Rows()):
		t.needs[n] = n.Rows()
	case t.isPicked(rows) && !isPickable(n), differs && (t.isPicked(rows) || t.isPicked(known)):
		t.needs[n] = n.Rows()
	case !isKnown:
		t.needs[n] = rows
	default:
		t.needs[n] = t.larger(n.Builder, known, rows)
	}
}

// larger returns the maximum of two sizes, which is one of them if that is known to cover the other.
// Sizes that stay the same keep their nodes in one sweep.
func (t trimmer) larger(b *tensor.Builder, first, second tensor.Size) tensor.Size {
	switch {
	case t.covers(second, first):
		return second
	case t.covers(first, second):
		return first
	}
	// The same two sizes must give the same maximum in either order.
	if first.String() > second.String() {
		first, second = second, first
	}
	both := b.Combine(flow.Max, first, second)
	t.atLeast[both.String()] = []tensor.Size{first, second}
	return both
}

// covers reports whether more ≥ fewer is known.
func (t trimmer) covers(more, fewer tensor.Size) bool {
	seen := map[string]bool{}
	for stack := []tensor.Size{more}; len(stack) > 0; stack = stack[1:] {
		if fewer.AtMost(stack[0]) {
			return true
		}
		if key := stack[0].String(); !seen[key] {
			seen[key] = true
			stack = append(stack, t.atLeast[key]...)
		}
	}
	return false
}

func (t trimmer) isTrimmed(n *node) bool { return !t.needs[n].Equal(n.Rows()) }

// settle rounds a fold's rows up to a cut, once all its readers have said what they need.
func (t trimmer) settle(n *node) {
	if n.Op == tensor.OpFold && t.isTrimmed(n) {
		t.needs[n] = t.cut(n).rows
	}
}

// cut returns the cut of a fold's index for the needed rows. Without such a cut, it has all rows and entries.
func (t trimmer) cut(fold *node) cut {
	index := fold.Index()
	asked := t.needs[fold]
	key := indexKey{index.Entries, fold.Rows().String()}
	for _, c := range t.cuts[key] {
		if c.asked.Equal(asked) || c.rows.Equal(asked) {
			return c
		}
	}

	isInside := fromStart(index, fold.Rows()).Compute(flow.Less, fold.Length(asked))
	var c cut
	if index.Entries.View.Base.Op == tensor.OpConcat {
		places := isInside.Nonzero()
		t.picks[places.Rows().String()] = places
		c = cut{asked, asked, places.Rows()}
	} else {
		c = cutAtFront(isInside, asked, fold.Rows())
		t.atLeast[c.rows.String()] = []tensor.Size{asked}
	}
	t.cuts[key] = append(t.cuts[key], c)
	t.folded[[2]string{c.entries.String(), key.rows}] = c.rows
	return c
}

// cutAtFront takes the marks of the entries that lead to the rows asked for. Unless those come first, it keeps all.
func cutAtFront(isInside *node, asked, rows tensor.Size) cut {
	b := isInside.Builder
	inside := b.Combine(flow.Max, isInside.Sum(0).AsSize(), nil)
	comeFirst := isInside.Slice(0, nil, inside).Sum(0).Reshape().Compute(flow.Equal, b.Length(inside))
	choose := func(few, all tensor.Size) tensor.Size {
		return b.Combine(flow.Max, few, b.Length(all).Times(b.Integer(1).Minus(comeFirst)).AsSize())
	}
	return cut{asked, choose(asked, rows), choose(inside, isInside.Rows())}
}

// fromStart returns entries that do not count from the end.
func fromStart(i tensor.Index, rows tensor.Size) *node {
	if i.Wraps {
		return i.Within(rows)
	}
	return i.Entries
}

// reads returns how many of an operand's first rows a node reads.
func (t trimmer) reads(n *node, operand int) tensor.Size {
	arg := n.Args[operand]
	switch {
	case n.Op == tensor.OpTake && operand == 0:
		return t.rowsTaken(n)
	case !t.isTrimmed(n), n.Op == tensor.OpMask,
		n.Op == tensor.OpProduct && operand == 1, n.Op == tensor.OpBroadcast && n.Repeats(0):
		return arg.Rows()
	case n.Op == tensor.OpFold:
		return t.cut(n).entries
	}
	return t.needs[n]
}

// rowsTaken returns the number of rows up to the last that a take reads.
func (t trimmer) rowsTaken(take *node) tensor.Size {
	table := take.Args[0]
	index := take.Index()
	entries := t.needs[take]
	if !isTrimmable(table) {
		return table.Rows()
	}
	for _, c := range t.cuts[indexKey{index.Entries, table.Rows().String()}] {
		if c.entries.Equal(entries) {
			return c.rows
		}
	}
	last := t.only(fromStart(index, table.Rows()), entries).Reduce(flow.Max, 0).Reshape()
	rows := last.Compute(flow.Max, take.Integer(-1)).Plus(take.Integer(1)).Compute(flow.Min, take.Length(table.Rows()))
	read := take.Combine(flow.Max, rows.AsSize(), nil)
	// A layer mostly reads its destinations' own rows too. One size for both spares their gradients a padding.
	if destinations, isSameKind := t.folded[[2]string{entries.String(), table.Rows().String()}]; isSameKind {
		return t.larger(take.Builder, read, destinations)
	}
	return read
}

func (t trimmer) remake(n *node) *node {
	if n.IsInteger() {
		return n
	}
	args := tensor.Each(n.Args, func(arg *node) *node { return t.made[arg] })
	// An entry cannot count from an end that has moved.
	switch {
	case n.Op == tensor.OpTake && t.isTrimmed(n.Args[0]):
		args[1] = fromStart(n.Index(), n.Args[0].Rows())
	case n.Op == tensor.OpFold && t.isTrimmed(n):
		args[1] = fromStart(n.Index(), n.Rows())
	}
	for i, arg := range args {
		if n.Op != tensor.OpTake || i > 0 {
			args[i] = t.only(arg, t.reads(n, i))
		}
	}
	return t.withOperands(n, args, func(size tensor.Size) tensor.Size {
		if size.Equal(n.Rows()) {
			return t.needs[n]
		}
		return size
	})
}
