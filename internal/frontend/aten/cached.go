package aten

import (
	"cmp"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/tensor"
)

// refuseCachedGraph fails for a model that ignores an edge list, and passes messages over a graph of its own.
// PyG's layers export like that with cached=True, and would answer for the wrong graph.
func (m *Model) refuseCachedGraph() {
	nodes := tensor.Needed(Nodes(m.Results), tensor.Dependencies)
	isIgnored := func(p Port) bool { return p.IsEdgeList() && !slices.Contains(nodes, p.Node) }
	ignored := slices.IndexFunc(m.Arguments, isIgnored)
	if ignored < 0 {
		return
	}
	if module, isCached := m.findCachedGraph(nodes); isCached {
		tensor.Fail("%s has a graph built in, and the model never reads its input %s; export it with cached=False",
			cmp.Or(module, "the model"), m.Arguments[ignored].Node.Name)
	}
}

// findCachedGraph takes the nodes that the results need, each after its operands.
func (m *Model) findCachedGraph(nodes []*node) (module string, isCached bool) {
	// builtIn holds the weight that each node's integers come from.
	builtIn := map[*node]*node{}
	for _, w := range m.Weights {
		// SGConv and its kin keep the features that they have propagated.
		owner, _, keepsFeatures := strings.Cut(w.Name, "_cached_")
		if keepsFeatures && slices.Contains(nodes, w.Node) {
			return Printable(strings.TrimSuffix(owner, ".")), true
		}
		builtIn[w.Node] = w.Node
	}

	var gather *node
	for _, n := range nodes {
		isIndexed := (n.Op == tensor.OpTake || n.Op == tensor.OpFold) && builtIn[n.Args[1]] != nil
		switch {
		case n.IsInteger():
			for _, arg := range n.Args {
				if arg.IsInteger() {
					builtIn[n] = cmp.Or(builtIn[n], builtIn[arg])
				}
			}
		case !isIndexed:
		case n.Op == tensor.OpTake:
			gather = n
			if builtIn[n.Args[1]].IsEdgeList() && m.hasRowsOfArgument(n.Args[0]) {
				return n.Where, true
			}
		case gather != nil:
			return gather.Where, true
		}
	}
	return "", false
}

func (m *Model) hasRowsOfArgument(n *node) bool {
	hasRows := func(p Port) bool { return !p.IsEdgeList() && p.Node.Rows().Equal(n.Rows()) }
	return slices.ContainsFunc(m.Arguments, hasRows)
}
