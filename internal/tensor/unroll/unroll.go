package unroll

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// Model computes a row for each node of level 0.
type Model struct {
	*Schema
	Program
}

// NewModel returns a model whose builder is still empty.
func (s *Schema) NewModel() *Model { return &Model{Schema: s, Program: newProgram()} }

type unroller struct {
	*Model
	made map[instance]*tensor.Node
	// deepest holds the last level that needs each value on nodes. Those before it take a prefix.
	deepest map[*tensor.Node]int
	// isDryRun is true of a first round, which only finds those levels.
	isDryRun bool
}

// Unroll implements [passes.Neighbourhood]. Later passes move the products to where there are few rows.
func (m *Model) Unroll(outputs []*tensor.Node) []*tensor.Node {
	u := &unroller{Model: m, made: map[instance]*tensor.Node{}}
	u.deepest = m.deepestLevels(outputs)
	return tensor.Each(outputs, func(n *tensor.Node) *tensor.Node { return u.at(n, scope{}) })
}

// deepestLevels unrolls the model in a dry run. It visits each shared value once, after all that read it.
// Following the readers instead would visit a layer at each level up to its own, which is quadratic in the layers.
func (s *Schema) deepestLevels(outputs []*tensor.Node) map[*tensor.Node]int {
	dryRun := &unroller{Model: s.NewModel(), isDryRun: true}
	dryRun.made = map[instance]*tensor.Node{}
	dryRun.deepest = map[*tensor.Node]int{}
	for _, n := range outputs {
		dryRun.at(n, scope{})
	}
	for _, n := range slices.Backward(tensor.Needed(outputs, tensor.Dependencies)) {
		if level, isRead := dryRun.deepest[n]; isRead {
			dryRun.make(n, scope{level: level})
		}
	}
	return dryRun.deepest
}

// at returns the rows of a value that lie in a scope.
func (u *unroller) at(n *tensor.Node, s scope) *tensor.Node {
	v := u.analysis.Of(n)
	switch {
	case v.Rows == nil && reach.OpenAxis(n) < 0 && v.Whole == nil:
		s = scope{}
	case v.Place() == reach.Nodes:
		s.ends = nil
	}
	key := s.instance(n)
	if u.made[key] != nil {
		return u.made[key]
	}

	// A view or a lookup costs nothing, and numbers of edges hold only in their own scope.
	isShareable := v.Place() == reach.Nodes && v.Rows.Symbol != nil && v.Numbers == nil &&
		n.Op != tensor.OpInput && n.Op != tensor.OpTake && !n.Op.IsView()
	switch {
	case isShareable && u.isDryRun:
		u.deepest[n] = max(u.deepest[n], s.level)
		u.made[key] = u.placeholder(n, s)
	case isShareable && s.level < u.deepest[n]:
		axis := reach.OpenAxis(n)
		u.made[key] = u.at(n, scope{level: u.deepest[n]}).Slice(axis, nil, u.size(n.Dims[axis], s))
	default:
		u.made[key] = u.make(n, s)
	}
	return u.made[key]
}

// placeholder returns an input with the type and the shape of a value's rows in a scope.
func (u *unroller) placeholder(n *tensor.Node, s scope) *tensor.Node {
	var dims []tensor.Size
	for _, length := range n.Dims {
		dims = append(dims, u.size(length, s))
	}
	return u.Input(fmt.Sprint("a shared value ", len(u.made)), n.Types, dims...)
}

func (u *unroller) make(n *tensor.Node, s scope) *tensor.Node {
	switch {
	case n.IsSymbol():
		return u.Length(u.size(n.AsSize(), s))
	case n.Op == tensor.OpInput:
		return u.input(n, s)
	case n.Op == tensor.OpFold && n.Rows().IsOpen():
		return u.fold(n, s)
	case n.Op == tensor.OpTake:
		return u.take(n, s)
	}

	operands := slices.Clone(reach.Operands(n))
	for i, arg := range operands {
		if isTable := n.Op == tensor.OpProduct && len(operands) == 3 && i == 1; isTable {
			operands[i] = u.at(arg, u.lookedUp(n, arg, s))
		} else {
			operands[i] = u.at(arg, s)
		}
	}
	return u.rebuild(n, operands, s)
}

// take returns the rows of a table at n's index.
func (u *unroller) take(n *tensor.Node, s scope) *tensor.Node {
	table := n.Args[0]
	rows := u.at(table, u.lookedUp(n, table, s))
	index := tensor.Index{Entries: u.at(n.Args[1], s), Wraps: n.Wraps}
	// Features are read where they lie, and never copied for a level.
	if rows.Op == tensor.OpTake && rows.Args[0].Op == tensor.OpInput {
		index = tensor.Index{Entries: rows.Args[1].Take(index), Wraps: rows.Wraps}
		rows = rows.Args[0]
	}
	u.Module = n.Where
	return rows.Take(index)
}

func (u *unroller) rebuild(n *tensor.Node, operands []*tensor.Node, s scope) *tensor.Node {
	return u.Rebuild(n, operands, func(length tensor.Size) tensor.Size { return u.size(length, s) })
}

// lookedUp returns the scope of a table that n's index leads into.
func (u *unroller) lookedUp(n, table *tensor.Node, s scope) scope {
	if !table.Rows().IsOpen() {
		return s
	}
	if !s.isLeftBy(u.endsOf(n)) {
		return s
	}
	if u.analysis.Of(table).Numbers != nil {
		tensor.Fail("%w", reach.Refusal(n, "passes the numbers of nodes or edges on to other nodes"))
	}
	return scope{level: s.level + 1}
}

func (u *unroller) fold(n *tensor.Node, s scope) *tensor.Node {
	inner := s
	if ends := u.endsOf(n); len(ends) > 0 {
		inner.ends = ends
		if counts := u.degrees(n, inner); counts != nil {
			return counts
		}
	}
	operands := []*tensor.Node{u.at(n.Args[0], inner), u.at(n.Args[1], inner)}
	if slices.Equal(inner.ends, s.ends) || !inner.goesBothWays() {
		return u.rebuild(n, operands, s)
	}
	// Some of the edges lead away from the level, into rows that stay incomplete.
	return u.rebuild(n, operands, scope{level: s.level + 1}).Slice(0, nil, u.size(n.Rows(), s))
}

// degrees takes a fold that only counts edges from the graph, which spares a GCN its last hop. It may return nil.
func (u *unroller) degrees(n *tensor.Node, s scope) *tensor.Node {
	index := u.analysis.Of(n.Args[1])
	term, isConstant := n.Args[0].Constant()
	census, isKnown := u.analysis.Census(index.Rows)
	if !isConstant || !isKnown || n.Function != flow.Add || n.Fill != 0 ||
		len(s.ends) > 1 || index.Numbers.Scale != 1 || !index.Rows.Size.Equal(n.Args[1].Rows()) {
		return nil
	}

	end := s.ends[0]
	nodes := Set{Kind: u.Lists[end.List].Kinds[end.Side], Level: s.level}
	counts := u.Integer(census.Nodes).Broadcast(u.count(nodes))
	nodes.End = end
	for what, factor := range [...]int{Degrees: census.Others, Loops: census.Loops - census.Others} {
		if factor != 0 {
			counts = u.feed(Feed{What: What(what), Set: nodes}).Times(u.Integer(factor)).Plus(counts)
		}
	}

	if n.IsInteger() {
		counts = counts.Times(u.Length(n.Args[0].AsSize()))
	} else {
		counts = counts.Times(u.Float(n.Storage, term))
	}
	for counts.Rank() < n.Rank() {
		counts = counts.Unsqueeze(1)
	}
	return counts.Broadcast(n.With(0, counts.Rows())...)
}

func (u *unroller) size(length tensor.Size, s scope) tensor.Size {
	return length.Substitute(func(atom *tensor.Node) tensor.Size { return u.atom(atom, s) })
}

func (u *unroller) atom(atom *tensor.Node, s scope) tensor.Size {
	if kind := slices.Index(u.Kinds, atom); kind >= 0 {
		return u.count(Set{Kind: kind, Level: s.level})
	}
	if !atom.IsSymbol() {
		return u.at(atom, s).AsSize()
	}
	for i, l := range u.Lists {
		if l.Input.Dims[1].Equal(atom.AsSize()) && len(s.sides(i)) > 0 {
			return u.input(l.Input, s).Dims[1]
		}
	}
	tensor.Fail("the model has rows that no edge leads to from the nodes of its output")
	return nil
}

func (u *unroller) input(n *tensor.Node, s scope) *tensor.Node {
	if list := u.listOf(n); list >= 0 {
		row := func(side reach.Side) *tensor.Node {
			return u.onEdges(list, s, func(edges Set) *tensor.Node {
				if side == edges.End.Side {
					return u.feed(Feed{What: Near, Set: edges})
				}
				return u.feed(Feed{What: Far, Set: edges})
			}).Unsqueeze(0)
		}
		return tensor.Concat(0, row(reach.Source), row(reach.Destination))
	}
	if u.tableOf(n) < 0 {
		return u.feed(Feed{What: Constant, Of: n})
	}

	table := u.Tables[u.tableOf(n)]
	rows := func(of Set) *tensor.Node { return u.feed(Feed{What: Rows, Of: n, Set: of}) }
	data := u.feed(Feed{What: Data, Of: n})
	if table.OnEdges {
		return data.Take(tensor.Index{Entries: u.onEdges(table.Of, s, rows)})
	}
	return data.Take(tensor.Index{Entries: rows(Set{Kind: table.Of, Level: s.level})})
}

// onEdges returns an integer for each edge of a list in the scope.
func (u *unroller) onEdges(list int, s scope, of func(Set) *tensor.Node) *tensor.Node {
	edges := func(side reach.Side) Set {
		return Set{OnEdges: true, End: reach.End{List: list, Side: side}, Level: s.level}
	}
	switch sides := s.sides(list); len(sides) {
	case 0:
		tensor.Fail("the model mixes the edges of %s with those of another list", u.Lists[list].Input.Name)
	case 1:
		return of(edges(sides[0]))
	}

	// An edge within the level is among the incoming ones already.
	nodes := u.count(Set{Kind: u.Lists[list].Kinds[reach.Destination], Level: s.level})
	leaves := u.Length(nodes.Minus(tensor.One)).Compute(flow.Less, u.feed(Feed{What: Far, Set: edges(reach.Source)}))
	outgoing := of(edges(reach.Source)).Take(tensor.Index{Entries: leaves.Nonzero()})
	return tensor.Concat(0, of(edges(reach.Destination)), outgoing)
}
