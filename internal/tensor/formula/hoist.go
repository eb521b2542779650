package formula

import (
	"github.com/edgewise/edgewise/internal/tensor"
)

// domain is what a value on the edges must be computed once for. The zero domain is once for all edges.
type domain struct {
	// take, if set, gathers the rows that the value depends on: those of one end, or of one table.
	take       *tensor.Node
	isEachEdge bool
}

var eachEdge = domain{isEachEdge: true}

func (d domain) equal(other domain) bool {
	if d.take == nil || other.take == nil {
		return d == other
	}
	return d.take.Index() == other.take.Index() && d.rows().Equal(other.rows())
}

func (d domain) join(other domain) domain {
	switch {
	case d == domain{}:
		return other
	case other == domain{} || other.equal(d):
		return d
	}
	return eachEdge
}

func (d domain) rows() tensor.Size {
	switch {
	case d.take == nil:
		return tensor.One
	case d.take.Op == tensor.OpProduct:
		return d.take.Args[1].Rows()
	}
	return d.take.Args[0].Rows()
}

// hoister moves the work that depends on only one row of a node or a table to that row.
type hoister struct {
	Graph
	domains map[*tensor.Node]domain
}

func (h hoister) domainOf(n *tensor.Node) domain {
	d, isKnown := h.domains[n]
	if !isKnown {
		d = h.findDomain(n)
		h.domains[n] = d
	}
	return d
}

func (h hoister) findDomain(n *tensor.Node) (d domain) {
	switch {
	case n.Rank() == 0 || n.Repeats(0):
		return domain{}
	case !n.Rows().Equal(h.Edges()) || !n.View.KeepsRows:
		return eachEdge
	}
	switch n.Op {
	case tensor.OpTake:
		// A fold stays in the task that reads it only while nothing on the nodes comes between.
		if n.Args[0].View.Base.Op == tensor.OpFold {
			return eachEdge
		}
		return domain{take: n}
	case tensor.OpProduct:
		if n.Index().Entries != nil {
			d.take = n
		}
		return d.join(h.domainOf(n.Args[0]))
	case tensor.OpMap, tensor.OpReduce, tensor.OpCopy, tensor.OpReshape, tensor.OpPermute, tensor.OpBroadcast,
		tensor.OpSlice:
		for _, arg := range n.Args {
			d = d.join(h.domainOf(arg))
		}
		return d
	default:
		return eachEdge
	}
}

// hoist returns the same values, computed once for each row of their domain.
func (h hoister) hoist(n *tensor.Node) *tensor.Node {
	if n.Rank() == 0 || !n.Rows().Equal(h.Edges()) {
		return n
	}
	d := h.domainOf(n)
	if d.isEachEdge {
		return n
	}
	rows := h.onRows(n, d, map[*tensor.Node]*tensor.Node{})
	if d.take == nil {
		return rows.Broadcast(n.Dims...)
	}
	return rows.Broadcast(n.With(0, d.rows())...).Take(d.take.Index())
}

func (h hoister) onRows(n *tensor.Node, d domain, known map[*tensor.Node]*tensor.Node) *tensor.Node {
	switch {
	case known[n] != nil:
	case n.Rank() == 0 || !n.Rows().Equal(h.Edges()):
		known[n] = n
	case n.IsInteger(): // These are the keys of a product.
		known[n] = n.Iota(d.rows())
	case n.Op == tensor.OpTake:
		known[n] = n.Args[0]
	default:
		args := tensor.Each(n.Args, func(arg *tensor.Node) *tensor.Node { return h.onRows(arg, d, known) })
		known[n] = n.Rebuild(n, args, func(s tensor.Size) tensor.Size {
			if s.Equal(h.Edges()) {
				return d.rows()
			}
			return s
		})
	}
	return known[n]
}
