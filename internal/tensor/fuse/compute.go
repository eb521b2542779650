package fuse

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file adds the stages of each kind of node.

// compute returns the contiguous place of a node's rows. That is the wanted one, if there is one.
func (s *sweep) compute(n *tensor.Node, at tensor.Index, wanted *place) place {
	dims := n.Inner()
	var out place
	switch {
	case n.Op == tensor.OpTake:
		if out = s.operand(n.Args[0], s.through(n.Index(), at)); wanted == nil && out.isContiguous(dims) {
			return out
		}
	case wanted != nil && (n.Op != tensor.OpProduct && !accumulates(n) || s.isWhole(*wanted, dims)):
		s.write(n, at, *wanted)
		return *wanted
	default:
		out = s.scratch(dims)
		if s.write(n, at, out); wanted == nil {
			return out
		}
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
		if out.strides[n.Axis-1] = nil; accumulates(n) {
			s.run(t.adding(program.Accumulate, n.Function), out)
		} else {
			s.run(t.contracting(n.Function), out)
		}
	case tensor.OpProduct:
		s.product(n, at, out)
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
		s.note(read{node: base, computed: true, byRow: true, entries: at.Entries})
	} else {
		s.run(s.newTask(n, at), out)
	}
}

// isPrivate reports whether a node has one reader, which computes it.
func (s *sweep) isPrivate(n *tensor.Node, at tensor.Index) bool {
	_, isKnown := s.rows[rowKey{n, at.Entries}]
	return !n.Op.IsView() && (s.uses[n] <= 1 || s.isRecomputed(n)) && !s.isStored(n, at) && !isKnown
}

// vectors returns an operand of a product. On the CPU, its rows must be whole and follow each other.
func (s *sweep) vectors(n *tensor.Node, at tensor.Index) flow.Use {
	p := s.operand(n, at)
	if s.target == GPU {
		return s.use(p)
	}
	if !s.isWhole(p, n.Inner()) || !s.isInOrder(p) {
		from := p
		p = s.scratch(n.Inner())
		s.copy(from, n.Inner(), p)
	}
	return flow.Use{Value: p.value}
}

// matrices completes the value of a product's matrices, or of their gradient.
func (s *sweep) matrices(v flow.Value, of *tensor.Node, keys, at tensor.Index) flow.Use {
	width := tensor.Count(of.Inner())
	if v.Place, v.Stride = flow.Shared, nil; keys.Entries != nil {
		v.Stride = s.size(width)
		v = s.indexed(v, flow.Table, s.through(keys, at), of.Rows())
	}
	return flow.Use{Value: s.value(v, width)}
}

func (s *sweep) product(n *tensor.Node, at tensor.Index, out place) {
	if s.target == GPU {
		s.gpuProduct(n, at, out)
		return
	}
	table := n.Args[1]
	vectors := s.vectors(n.Args[0], at)
	stored := flow.Value{Array: s.note(read{node: table.View.Base}), Offset: s.size(table.View.Offset)}
	stage := flow.Stage{Op: program.BackProduct, Dims: s.sizes([]tensor.Size{n.Dims[1], table.Dims[1]}), Out: flow.Use{Value: out.value}}
	if stage.In = []flow.Use{s.matrices(stored, table, n.Index(), at), vectors}; n.Transposed {
		stage.Op = program.Product
	}
	s.add(stage, fmt.Sprintf("matmul(%s, %s)", s.name(vectors.Value), s.name(stage.In[0].Value)))
}

func (s *sweep) outer(n *tensor.Node, v flow.Value) {
	stage := flow.Stage{Op: program.Outer, Dims: s.sizes([]tensor.Size{n.Args[0].Dims[1], n.Dims[1]})}
	stage.In = []flow.Use{s.vectors(n.Args[0], inOrder), s.vectors(n.Args[1], inOrder)}
	stage.Out = s.matrices(v, n, n.Index(), inOrder)
	if s.target == GPU {
		stage.Dims = append(stage.Dims, s.size(n.Args[0].Dims[2]), s.size(n.Args[1].Dims[2]))
		stage.Out.Strides = s.sizes(tensor.Contiguous(n.Inner()))
	}
	s.add(stage, fmt.Sprintf("total of outer(%s, %s)", s.name(stage.In[0].Value), s.name(stage.In[1].Value)))
}
