package reach

import (
	"cmp"
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
)

// This file finds the arguments that are no columns: the lists, and those that divide a batch into graphs.

// input is an argument with what has been inferred about it.
type input struct {
	*Argument
	*Use
	place int
	term  *term
	// rows is nil for a scalar. The rows of offsets are the nodes that they divide, if those are known.
	rows *axis
}

// origin returns the origin of one side. It is nil for floats.
func (in *input) origin(side Side) *origin {
	if origins := in.term.side(int(side)).origins; origins != nil {
		return origins[0]
	}
	return nil
}

func (in *input) isVector() bool { return in.origin(Source) != nil && in.term.Rank() == 1 }

// A link is a list of edges or pairs, in one argument or in several.
type link struct {
	*Domain
	first *input
	ends  [2]*origin
}

func (p *placer) findRoles() {
	for _, in := range p.inputs {
		switch {
		case in.IsCount:
			in.Role = Count
		case in.IsList:
			in.Role = Linked
			p.markEnds(in.origin(Source), in.origin(Destination))
		}
	}
	for _, in := range p.inputs {
		if in.isVector() {
			p.findOffsets(in)
		}
	}

	// An index is a vector that names the rows of a value, and not only those of an embedding or a constant.
	indices := map[*axis][]*input{}
	for _, in := range p.inputs {
		if in.isVector() && in.Role == Column && p.namesRows(in) {
			indices[in.rows.root()] = append(indices[in.rows.root()], in)
		}
	}
	for _, in := range p.inputs {
		if in.rows != nil && slices.Contains(indices[in.rows.root()], in) && p.ownsRows(in, indices) {
			in.Role = Owners
			p.addGraphs(in.origin(Source).target, in.origin(Source).length)
		}
	}

	for _, in := range p.inputs {
		switch {
		case in.Role == Linked:
			p.addLink(in, in.origin(Source), in.origin(Destination)).assign(in, Linked)
		case in.Role == Column && in.rows != nil && slices.Contains(indices[in.rows.root()], in):
			p.linkVectors(indices[in.rows.root()])
		}
	}
}

func (p *placer) markEnds(ends ...*origin) {
	for _, end := range ends {
		p.isEnd[end.target.root()] = true
	}
}

func (p *placer) namesRows(in *input) bool {
	o := in.origin(Source)
	if !o.isIndex {
		return false
	}
	if o.target.has(ofArgument) || p.isKind(o.target) {
		return true
	}
	// Types of nodes or edges are folded by as graphs are, but they have weights of their own.
	isType := o.target.has(ofWeight) && (p.isKind(in.rows) || p.isListed[in.rows.root()])
	if o.target.has(foldedInto) && !isType {
		return true
	}
	// Two vectors that look up embeddings may be two categories, or the ends of pairs. Only their names can tell.
	isOtherEnd := func(other *input) bool {
		isAligned := other.isVector() && other.rows.root() == in.rows.root()
		return isAligned && isEndHint(other) && other.Hint.Role != in.Hint.Role
	}
	return isEndHint(in) && slices.ContainsFunc(p.inputs, isOtherEnd)
}

func isEndHint(in *input) bool { return in.Hint.Role == Sources || in.Hint.Role == Destinations }

// isKind reports whether a list names the rows of an axis.
func (p *placer) isKind(a *axis) bool { return p.isEnd[a.root()] }

// ownsRows reports whether an index names the graph of each row.
func (p *placer) ownsRows(in *input, indices map[*axis][]*input) bool {
	o := in.origin(Source)
	rows, target := in.rows.root(), o.target.root()
	switch {
	case p.isKind(target) || target == rows || o.length.IsOpen() && o.length.Equal(in.rows.length):
		return false
	case in.Hint.Role == Column && in.Hint.Place != Shared && !target.has(ofResult|ofArgument):
		// Statistics for each type look like those for each graph, so a name such as node_type decides.
		return false
	case p.isKind(rows) || p.isListed[rows] || p.domains[target] != nil:
		return true
	}
	for _, others := range indices {
		namesOwnRows := func(other *input) bool { return other.origin(Source).target.root() == rows }
		if len(others) > 1 && slices.ContainsFunc(others, namesOwnRows) {
			return true
		}
	}
	// A set of nodes has no edges. It is pooled, or its features are combined with those of its graph.
	hasFeatures := slices.ContainsFunc(p.inputs, func(other *input) bool {
		return other != in && other.rows != nil && other.rows.root() == rows
	})
	return len(indices[rows]) == 1 && (o.isFoldedBy || hasFeatures && !target.has(foldedInto))
}

// findOffsets recognises them by the slice that leaves out the last, which has a place for each graph.
func (p *placer) findOffsets(in *input) {
	graphs := in.rows.length.Minus(tensor.One)
	var stretches []*term
	for _, s := range p.stretches {
		// Python's [:-1] has a length of its own, since the vector might be empty.
		mayBeAllButOne := s.Rows().Equal(graphs) || isComputed(s.Rows())
		if s.operands[0] == in.term && mayBeAllButOne {
			stretches = append(stretches, s)
		}
	}
	var uses []lookup
	for _, l := range p.lookups {
		if stretches != nil && l.index.only == in.Node && l.data.only != in.Node && l.data.reads&readsArguments != 0 {
			uses = append(uses, l)
		}
	}
	isAligned := in.rows.has(indexed|ofWeight|inner) || p.isListed[in.rows.root()] || in.origin(Source).tableRows != nil
	if isAligned || uses == nil && (in.Hint.Role != Offsets || in.origin(Source).isFoldedBy) {
		return
	}

	in.Role = Offsets
	in.rows = nil
	p.addGraphs(new(axis), graphs)
	for _, s := range stretches {
		p.addGraphs(s.axes[0], s.Rows())
	}
	for _, l := range uses {
		nodes, owners := l.index.axes[0], l.rows
		if p.domains[nodes.root()] == p.Graphs {
			nodes, owners = owners, nodes
		}
		in.rows = nodes
		p.addGraphs(owners, graphs)
	}
}

func (p *placer) addGraphs(a *axis, length tensor.Size) {
	p.domains[a.root()] = p.Graphs
	p.Graphs.addLength(length)
}

// linkVectors makes a list of the indices along an axis. A single index picks nodes, and has no destinations.
func (p *placer) linkVectors(vectors []*input) {
	rows := vectors[0].rows.root()
	vectors = slices.DeleteFunc(slices.Clone(vectors), func(in *input) bool { return in.Role != Column })
	if p.isKind(rows) || p.isListed[rows] || p.domains[rows] != nil || len(vectors) == 1 && rows.has(indexed) {
		return
	}

	// Messages go to the destinations, unless the names say otherwise.
	isNamed := !slices.ContainsFunc(vectors, func(in *input) bool { return !isEndHint(in) })
	rank := func(in *input) int {
		if isNamed && in.Hint.Role == Destinations || !isNamed && in.origin(Source).isFoldedBy {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(vectors, func(a, b *input) int { return cmp.Compare(rank(a), rank(b)) })
	src, dst := vectors[0], vectors[min(1, len(vectors)-1)]
	l := p.addLink(src, src.origin(Source), dst.origin(Source))
	p.markEnds(l.ends[:]...)

	// A further index, such as that of the negatives, is another set of ends.
	for _, in := range vectors[1:] {
		switch in.origin(Source).target.root() {
		case l.ends[Destination].target.root():
			l.assign(in, Destinations)
		case l.ends[Source].target.root():
			l.assign(in, Sources)
		}
	}
	l.assign(src, Sources)
}

func (l link) assign(in *input, role Role) {
	in.Role = role
	in.Rows = l.Domain
}

func (p *placer) addLink(first *input, src, dst *origin) link {
	place := Pairs
	if src.isFoldedBy || dst.isFoldedBy || !first.IsUsed && first.Hint.Place != Pairs {
		place = Edges
	}
	l := link{p.newDomain(place, first.Hint.Key), first, [2]*origin{src, dst}}
	l.Argument = first.place
	l.addLength(first.rows.length)
	if p.domains[first.rows.root()] == nil {
		p.domains[first.rows.root()] = l.Domain
	}
	p.links = append(p.links, l)
	return l
}
