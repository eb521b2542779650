package cut

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/passes"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// part is a program in the making, with a builder of its own.
type part struct {
	*compiler
	b       *tensor.Builder
	program Program
	outputs []*node
	taken   map[Input]*node
	edges   tensor.Size
}

func (c *compiler) newPart() *part {
	return &part{compiler: c, b: tensor.NewBuilder(), taken: map[Input]*node{}}
}

func (p *part) compile() *Program {
	if len(p.outputs) == 0 && len(p.b.Checks) == 0 {
		return nil
	}
	compiled, err := passes.Compile(p.b, p.outputs, passes.Options{IsForPartitions: true})
	if err != nil {
		tensor.Fail("%w", err)
	}
	p.program.Compiled = compiled
	return &p.program
}

// take returns an input, which is added if it is new.
func (p *part) take(in Input, t tensor.Types, dims ...tensor.Size) *node {
	if p.taken[in] == nil {
		name := fmt.Sprint("input ", len(p.b.Inputs))
		if in.Value != nil && in.Value.Name != "" {
			name = in.Value.Name
		}
		p.taken[in] = p.b.Input(name, t, dims...)
		p.program.Takes = append(p.program.Takes, Input{len(p.b.Inputs) - 1, in.Role, in.Value, in.Weight})
	}
	return p.taken[in]
}

// give adds an output with its rows first.
func (p *part) give(out Output, n *node) {
	p.program.Gives = append(p.program.Gives, out)
	p.outputs = append(p.outputs, n.Move(max(reach.OpenAxis(n), 0), 0))
}

func (p *part) edgeList() *node {
	if p.edges == nil {
		p.edges = p.b.Symbol("E")
	}
	return p.take(Input{Role: EdgeList}, tensor.TypesOf(dtype.I64), tensor.Fixed(2), p.edges)
}

// scope builds the model's nodes again for some of the graph's nodes, or for a tile's edges.
type scope struct {
	*part
	role  Role
	count tensor.Size
	given []*node
	built map[*node]*node
	// sides holds the scopes of a tile's sources and destinations. Its own scope has no nodes.
	sides []*scope
}

func (p *part) newScope(role Role, symbol string, given []*node) *scope {
	s := &scope{part: p, role: role, count: p.b.Symbol(symbol), given: given, built: map[*node]*node{}}
	p.take(Input{Role: role}, tensor.TypesOf(dtype.F32), s.count, nil)
	return s
}

func (s *scope) build(n *node) *node {
	if s.built[n] != nil {
		return s.built[n]
	}

	switch place := s.place(n); {
	case place == reach.Shared && s.isJoint(n):
		s.built[n] = s.load(n, Shared, tensor.One)
	case place == reach.Nodes && slices.Contains(s.given, n):
		s.built[n] = s.load(n, s.role, s.count)
	case s.isLeaf(n):
		tensor.Fail("%w", reach.Refusal(n, "has a value that cannot be kept between steps"))
	case n.Op != tensor.OpInput:
		s.built[n] = s.compute(n)
	case place == reach.Shared:
		s.built[n] = s.take(Input{Role: Weight, Weight: n}, n.Types, n.Dims...)
	case s.Of(n).Numbers != nil:
		s.built[n] = s.edgeList()
	default:
		s.built[n] = s.load(n, OnEdges, s.edgeList().Dims[1])
	}
	return s.built[n]
}

// load undoes give.
func (s *scope) load(n *node, role Role, rows tensor.Size) *node {
	v := s.value(n)
	stored := s.take(Input{Role: role, Value: v}, n.Types, rows, tensor.Fixed(v.Width))
	if v.IsShared {
		return stored.Reshape(n.Dims...)
	}
	axis := reach.OpenAxis(n)
	return stored.Reshape(slices.Insert(n.With(axis), 0, s.resize(n.Dims[axis]))...).Move(0, axis)
}

// compute builds a node from its operands. Of a joint one, that is the scope's part.
func (s *scope) compute(n *node) *node {
	switch {
	case n.IsSymbol():
		return s.b.Length(s.resize(n.AsSize()))
	case n.Op == tensor.OpLength: // A count is the whole graph's.
		return s.b.Length(n.Size.Substitute(func(atom *node) tensor.Size { return s.build(atom).AsSize() }))
	case s.sides == nil:
		return s.b.Rebuild(n, tensor.Each(reach.Operands(n), s.build), s.resize)
	case s.table(n) != nil:
		return s.lookUp(n)
	}
	isOnNodes := func(n *node) bool { return s.place(n) == reach.Nodes }
	onEdges := slices.DeleteFunc(slices.Clone(reach.Operands(n)), isOnNodes)
	return s.b.Rebuild(n, tensor.Each(onEdges, s.build), s.resize)
}

func (s *scope) resize(size tensor.Size) tensor.Size {
	return size.Substitute(func(atom *node) tensor.Size {
		switch rows := s.rows(atom, atom); {
		case rows.Place == reach.Nodes && (rows.Mask == nil || s.sides != nil):
			return s.count
		case rows.Mask == nil:
			return s.edgeList().Dims[1]
		default:
			return s.build(rows.Mask).Nonzero().Rows()
		}
	})
}

// index returns the index of a lookup or a fold in a tile. It names the rows of its sides, one after the other.
func (s *scope) index(n *node) (index tensor.Index, length tensor.Size) {
	entries := n.Index().Entries
	named := s.sidesOf(n)
	index = tensor.Index{Entries: s.build(entries), Wraps: n.Index().Wraps}
	scale := tensor.Fixed(s.Of(entries).Numbers.Scale)
	for side, nodes := range s.sides {
		switch {
		case named.has(reach.Side(side)):
			length = length.Plus(nodes.count.Times(scale))
		case reach.Side(side) == reach.Source:
			index.Entries = index.Entries.Minus(s.b.Length(nodes.count.Times(scale)))
		}
	}
	return index, length
}

func (s *scope) lookUp(n *node) *node {
	table := s.table(n)
	var parts []*node
	for side, nodes := range s.sides {
		if !s.sidesOf(n).has(reach.Side(side)) {
			continue
		}
		rows := nodes.build(table)
		// A table of the nodes' own numbers must give those of the tile's edge list.
		if numbers := s.Of(table).Numbers; numbers != nil && reach.Side(side) == reach.Destination {
			rows = rows.Plus(s.b.Length(s.sides[reach.Source].count.Times(tensor.Fixed(numbers.Scale))))
		}
		parts = append(parts, rows)
	}

	index, _ := s.index(n)
	vectors := tensor.Each(n.Args[:len(n.Args)-2], s.build)
	return s.b.Rebuild(n, append(vectors, tensor.Concat(0, parts...), index.Entries), s.resize)
}
