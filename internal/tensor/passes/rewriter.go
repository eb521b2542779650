package passes

import (
	"cmp"
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// A rule returns the replacement of a node, or nil to keep the node's op. It matches the program as the pass found it,
// and builds from the replacements of earlier nodes.
type rule func(r *rewriter, n *node) *node

// A rewriter applies one rule to each node of a program, operands first.
type rewriter struct {
	*program
	nodes []*node
	// readers lists a node once for each time that it is an operand. uses also counts the outputs.
	readers map[*node][]*node
	uses    map[*node]int
	made    map[*node]*node
	// isPinned marks the nodes that a size or a check depends on. They would be computed twice if they changed.
	isPinned map[*node]bool
	sizes    *reach.Sizes
}

func (p *program) newRewriter() *rewriter {
	nodes := tensor.Needed(p.roots(), p.operands)
	r := &rewriter{
		program:  p,
		nodes:    nodes,
		readers:  make(map[*node][]*node, len(nodes)),
		uses:     make(map[*node]int, len(nodes)),
		made:     make(map[*node]*node, len(nodes)),
		isPinned: map[*node]bool{},
	}
	for _, n := range p.outputs {
		r.uses[n]++
	}
	pinned := slices.Clone(p.outputs[0].Checks)
	for _, n := range r.nodes {
		for _, operand := range p.operands(n) {
			r.uses[operand]++
			r.readers[operand] = append(r.readers[operand], n)
		}
		pinned = n.AppendAtoms(pinned)
	}
	for _, n := range tensor.Needed(pinned, tensor.Dependencies) {
		r.isPinned[n] = true
	}
	return r
}

// operands has a surrogate's proxy only as long as gradients are still to be taken.
func (p *program) operands(n *node) []*node {
	if p.keepsGradients() {
		return n.Args
	}
	return n.ValueArgs()
}

func (p *program) rewrite(rule rule) { p.newRewriter().apply(rule) }

func (r *rewriter) apply(rule rule) {
	defer r.outputs[0].In("")()
	for _, n := range r.nodes {
		if r.isPinned[n] {
			continue
		}
		n.Module = n.Where
		made := rule(r, n)
		if made == nil {
			made = r.withOperands(n, tensor.Each(r.operands(n), r.of), sameSize)
		}
		r.made[n] = made
	}
	r.outputs = tensor.Each(r.outputs, r.of)
	r.guards = tensor.Each(r.guards, r.of)
}

// of returns the replacement of a node.
func (r *rewriter) of(n *node) *node { return cmp.Or(r.made[n], n) }

func sameSize(size tensor.Size) tensor.Size { return size }

// withOperands is [tensor.Builder.Rebuild] within one builder. It keeps a surrogate if gradients are still to be taken.
func (p *program) withOperands(n *node, operands []*node, resize func(tensor.Size) tensor.Size) *node {
	changes := func(size tensor.Size) bool { return !resize(size).Equal(size) }
	switch {
	case n.Op == tensor.OpSurrogate && !p.keepsGradients():
		return operands[0]
	case slices.Equal(operands, n.Args) && !n.HasSize(changes):
		return n
	case n.Op == tensor.OpSurrogate:
		return n.WithSurrogateArgs(operands)
	}
	return n.Rebuild(n, operands, resize)
}

// isGather asks package reach, which analyses the program when a rule first needs that.
func (r *rewriter) isGather(n *node) bool { return n.Op == tensor.OpTake && r.analysis().IsGather(n) }

func (r *rewriter) analysis() *reach.Sizes {
	if r.sizes == nil {
		r.sizes = reach.SizesOf(r.nodes)
	}
	return r.sizes
}

// private sees through the views that only cut a row into other axes. It returns nil if anything else reads the node.
func (r *rewriter) private(n *node) *node {
	for r.uses[n] == 1 && !r.isPinned[n] {
		if !isRowView(n) {
			return n
		}
		n = n.Args[0]
	}
	return nil
}

// indexOf returns the replacement of a node's index.
func (r *rewriter) indexOf(n *node) tensor.Index {
	index := n.Index()
	index.Entries = r.of(index.Entries)
	return index
}
