package lower

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file adds the stages of each kind of node.

// compute returns the contiguous place of a node's rows. That is the wanted place, unless none is given.
func (s *sweep) compute(n *tensor.Node, at tensor.Index, wanted *place) place {
	dims := n.Inner()
	needsWholeRow := n.Op == tensor.OpProduct || s.asEpilogue(n, at) != nil || accumulates(n)
	var out place
	switch {
	case n.Op == tensor.OpTake:
		out = s.operand(n.Args[0], s.Schedule.Through(n.Index(), at))
	case n.Op == tensor.OpRank:
		ranks := s.indexed(flow.Value{HoldsRanks: true}, flow.Ranked, s.Schedule.Canonical(n.Index()), n.Size)
		out = wholeRow(s.value(ranks, tensor.One), dims)
	case wanted != nil && (!needsWholeRow || s.isWhole(*wanted, dims)):
		s.write(n, at, *wanted)
		return *wanted
	default:
		out = s.scratch(dims)
		s.write(n, at, out)
	}

	if wanted == nil && out.isContiguous(dims) {
		return out
	}
	if wanted == nil {
		wanted = new(s.scratch(dims))
	}
	s.copy(out, dims, *wanted)
	return *wanted
}

// accumulates reports whether a node is a reduction that no loop does along its vectors.
func accumulates(n *tensor.Node) bool {
	return n.Op == tensor.OpReduce && (n.Function == flow.Mul || !tensor.Count(n.Dims[n.Axis:]).IsOne())
}

func (s *sweep) write(n *tensor.Node, at tensor.Index, out place) {
	if fused := s.asEpilogue(n, at); fused != nil {
		s.addFusedProduct(fused, at, out)
		return
	}
	switch n.Op {
	case tensor.OpMap:
		t := &task{dims: n.Inner()}
		t.formula = s.expand(t, n, at)
		s.run(t, out)
	case tensor.OpConcat:
		for _, part := range n.Args {
			s.put(part, at, out)
			out.offset = out.offset.Plus(part.Dims[n.Axis].Times(out.strides[n.Axis-1]))
		}
	case tensor.OpReduce:
		t := s.newTask(n.Args[0], at)
		out.strides = slices.Clone(out.strides)
		out.strides[n.Axis-1] = nil
		if accumulates(n) {
			s.run(t.adding(program.Accumulate, n.Function), out)
		} else {
			s.run(t.contracting(n.Function), out)
		}
	case tensor.OpProduct:
		s.target.addProduct(s, n, at, out)
	default:
		s.put(n.Args[0], at, out)
	}
}

// put writes any node's rows to a place, without a copy if it can.
func (s *sweep) put(n *tensor.Node, at tensor.Index, out place) {
	base := n.View.Base
	isSame := n.View.KeepsRows && n.IsContiguous() && n.Count().Equal(base.Count()) && out.isContiguous(n.Inner())
	if isSame && s.isPrivate(base, at) {
		s.compute(base, at, &place{out.value, out.offset, tensor.Contiguous(base.Inner())})
	} else {
		s.run(s.newTask(n, at), out)
	}
}

// isPrivate reports whether a node's reader computes it for itself alone, so that it needs no scratch.
func (s *sweep) isPrivate(n *tensor.Node, at tensor.Index) bool {
	if _, isKnown := s.rows[rowKey{n, at.Entries}]; isKnown || !s.scheduled.Computes(n, at) {
		return false
	}
	return s.Schedule.Readers(n) <= 1 || s.target.recomputes(s, n)
}

// matrices completes the value of a product's matrices, or of their gradient. Keys make the value a table.
func (s *sweep) matrices(v flow.Value, of *tensor.Node, keys, at tensor.Index) flow.Use {
	width := tensor.Count(of.Inner())
	v.Place = flow.Shared
	v.Stride = nil
	if keys.Entries != nil {
		v.Stride = s.size(width)
		v = s.indexed(v, flow.Table, s.Schedule.Through(keys, at), of.Rows())
	}
	return flow.Use{Value: s.value(v, width)}
}

// outerStage returns the stage that adds up the outer products of two vectors.
func (s *sweep) outerStage(n *tensor.Node, out flow.Value, x, y flow.Use) (stage flow.Stage, text string) {
	stage = flow.Stage{
		Op:   program.Outer,
		Dims: s.sizes([]tensor.Size{n.Args[0].Dims[1], n.Dims[1]}),
		In:   []flow.Use{x, y},
		Out:  s.matrices(out, n, n.Index(), inOrder),
	}
	return stage, fmt.Sprintf("total of outer(%s, %s)", s.name(x.Value), s.name(y.Value))
}
