package lower

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/formula"
	"github.com/edgewise/edgewise/internal/tensor/schedule"
)

// kernel is the generator, for a program that flow.NewKernelRunner runs on the memory of its caller.
//
// An array of the caller's may have 16 bits or gaps between its rows, and an output may be added to. So only loops
// touch these arrays, one stage writes all of an output's row, and no stage reads an output.
type kernel struct {
	generator
	*schedule.Kernel
	outputs []*tensor.Node
}

// newKernel gives an output a copy of its own, unless a fold can write it.
func newKernel(g formula.Graph, outputs []*tensor.Node, readsOutputs bool) *kernel {
	k := &kernel{Kernel: &schedule.Kernel{Graph: g}}
	if readsOutputs {
		k.ReadBack = k.worthReadingBack(outputs, k.Src)
	}
	if readsOutputs && k.ReadBack == nil && k.needsNoDestinations(outputs) {
		k.ReadBack = k.worthReadingBack(outputs, k.Dst)
		k.WritesBySource = k.ReadBack != nil
	}
	isRead := map[*tensor.Node]bool{}
	for _, n := range tensor.Needed(outputs, (*tensor.Node).ValueArgs) {
		for _, arg := range n.ValueArgs() {
			isRead[arg] = true
		}
	}
	for i, n := range outputs {
		isOwnFold := n.Op == tensor.OpFold && !k.IsFoldIntoTable(n) && !isRead[n] && n.DependsOn == flow.Always
		if !isOwnFold && !slices.Contains(k.ReadBack, n) || slices.Contains(k.outputs, n) {
			n = n.Output(i)
		}
		k.outputs = append(k.outputs, n)
	}
	return k
}

// needsNoDestinations reports whether a sweep by source can do all but the sums that the destinations get as outputs.
func (k *kernel) needsNoDestinations(outputs []*tensor.Node) bool {
	needsDestinations := func(n *tensor.Node) bool {
		isFold := n.Op == tensor.OpFold && n.Index() == k.Dst && n.DependsOn.IsEachRun()
		return isFold && !slices.Contains(outputs, n) || n.Op == tensor.OpRank
	}
	return slices.ContainsFunc(outputs, k.IsFoldBySource) &&
		!slices.ContainsFunc(tensor.Needed(outputs, (*tensor.Node).ValueArgs), needsDestinations)
}

// worthReadingBack returns the outputs that the gradients of one end add up. Reading those back touches less memory
// than computing the terms again, but pays only if it spares that end's sweep all of its work.
func (k *kernel) worthReadingBack(outputs []*tensor.Node, end tensor.Index) (terms []*tensor.Node) {
	for _, n := range outputs {
		if n.Op != tensor.OpFold || n.Index() != end {
			continue
		}
		term := n.Args[0]
		if term.Op != tensor.OpMap || len(term.Args) < 2 || k.IsScalar(term) || !slices.Contains(outputs, term) {
			return nil
		}
		terms = append(terms, term)
	}
	return terms
}

func (l *lowering) isKernel() bool {
	_, is := l.target.(*kernel)
	return is
}

// ReadsOutput reports whether a kernel reads some of its outputs back.
func (c *Compiled) ReadsOutput() bool { return c.readsOutput }

func (k *kernel) costs() schedule.Costs { return schedule.Costs{Kernel: k.Kernel} }
func (*kernel) worksInPlace() bool      { return false }

// formulaLimits has none, since package formula has cut the maps.
func (*kernel) formulaLimits() (operands, nodes int) { return 1 << 30, 1 << 30 }

// recomputes is true of a cheap map, and of a node whose other readers are in other sweeps.
func (*kernel) recomputes(s *sweep, n *tensor.Node) bool {
	return s.readersOf(n) <= 1 || n.Op == tensor.OpMap && n.Formula.Cost() < formula.Heavy
}

// readersOf counts the uses of a node within the sweep.
func (s *sweep) readersOf(n *tensor.Node) (count int) {
	readers := slices.Clone(s.scheduled.Stored)
	for _, r := range s.scheduled.Reads {
		if r.IsComputed {
			readers = append(readers, r.Node)
		}
	}
	for _, reader := range readers {
		for _, arg := range reader.Args {
			if arg.View.Base == n {
				count++
			}
		}
	}
	return count
}

// isCallers reports whether a place lies in a kernel's operands or outputs.
func (s *sweep) isCallers(p place) bool {
	k, isKernel := s.target.(*kernel)
	v := s.Values[p.value]
	if !isKernel || v.Place == flow.Scratch || v.Place == flow.Ranked {
		return false
	}
	n := s.Nodes[v.Array]
	return n.Op == tensor.OpInput && n.Rank() > 0 || slices.Contains(k.outputs, n)
}

// ownRows returns a value with a row for each of the sweep's. A kernel keeps its scalars in the order of the sweep by
// destination, which then writes them without a list of rows.
func (s *sweep) ownRows(v flow.Value) flow.Value {
	v.Place = flow.Own
	k, isKernel := s.target.(*kernel)
	n := s.Nodes[v.Array]
	if !isKernel || !schedule.IsRowwise(n) || slices.Contains(k.outputs, n) {
		return v
	}
	for _, step := range s.Schedule.Steps {
		if slices.Contains(step.Stored, n) && step.Group != nil && step.Group.Index() == k.Dst {
			return s.indexed(v, flow.Sorted, s.Schedule.Canonical(k.Dst), k.Destinations)
		}
	}
	return v
}

// isShort reports whether a run has a few numbers for each head.
func (s *sweep) isShort(length tensor.Size) bool {
	k, isKernel := s.target.(*kernel)
	if !isKernel {
		return false
	}
	ofHead, isExact := length.Over(k.Heads)
	return isExact && ofHead.AtMost(tensor.Fixed(formula.LongestUnrolled))
}

func (k *kernel) storeRows(s *sweep, n *tensor.Node, out place) {
	key := rowKey{node: n}
	switch {
	case s.isInOrder(out) && !s.isCallers(out):
		s.rows[key] = s.compute(n, inOrder, &out)
	case s.readersOf(n) == 0 && k.takesOneStage(s, n):
		s.compute(n, inOrder, &out)
	default:
		s.rows[key] = s.compute(n, inOrder, nil)
		s.copy(s.rows[key], n.Inner(), out)
	}
}

// takesOneStage reports whether a loop over rows writes all of a node's row, and loses nothing by its destination.
func (k *kernel) takesOneStage(s *sweep, n *tensor.Node) bool {
	switch n.Op {
	case tensor.OpCopy:
		base := n.Args[0].View.Base
		return !s.isPrivate(base, inOrder) || k.takesOneStage(s, base)
	case tensor.OpMap: // In scratch, a vector holds the scalars of several edges.
		const mostInstructions = 3
		return !k.IsScalar(n) || n.Formula.Cost() <= mostInstructions
	case tensor.OpReduce:
		return !accumulates(n)
	default:
		return n.Op == tensor.OpTake
	}
}

// addStages takes the columns of a point one at a time, where other strided operands are copied first.
func (k *kernel) addStages(s *sweep, t *task, out place) {
	last := len(t.dims) - 1
	isStrided := func(p place) bool { return p.strides[last] != nil && !p.strides[last].IsOne() }
	if last >= 0 && s.isShort(t.dims[last]) && !t.formula.Contracts() && slices.ContainsFunc(t.operands, isStrided) {
		out = s.byElement(t, out)
	}
	k.generator.addStages(s, t, out)
}

// isPlainFold is true of one map or fold that takes a run for each head from whole rows of the ends and the edges.
func (k *kernel) isPlainFold(s *sweep) bool {
	stage := s.Stages[0]
	isLoop := stage.Op == program.Map || stage.Op == program.Fold || stage.Op == program.Scatter
	hasRunsOfHeads := len(stage.Dims) == 1 || len(stage.Dims) == 2 && stage.Dims[0].Equal(s.size(k.Heads))
	if len(s.Stages) > 1 || !isLoop || !hasRunsOfHeads || s.group == inOrder {
		return false
	}
	ends := []int{s.index(s.Schedule.Canonical(k.Src).Entries), s.index(s.Schedule.Canonical(k.Dst).Entries)}
	return !slices.ContainsFunc(stage.In, func(use flow.Use) bool {
		v := s.Values[use.Value]
		isElsewhere := v.Place == flow.Shared || v.Place.IsIndexed() && !slices.Contains(ends, v.Index)
		return isElsewhere || use.Offset != nil || !s.coversRow(&stage, use)
	})
}

// coversRow reports whether a stage reads all of an operand's row, in order.
func (s *sweep) coversRow(stage *flow.Stage, use flow.Use) bool {
	v := s.Values[use.Value]
	last := len(stage.Dims) - 1
	switch {
	case v.Place == flow.Ranked || s.widths[use.Value].IsOne():
		return true
	case last == 0:
		return v.Width.Equal(stage.Dims[0])
	case use.Strides[last] == nil:
		return v.Width.Equal(stage.Dims[0])
	}
	return use.Strides[0].Equal(stage.Dims[last])
}

// sendRows adds the stages of a sum by source, in a sweep by destination. The sweep sends whole rows of scratch.
func (s *sweep) sendRows(fold *tensor.Node, out place) {
	dims := fold.Inner()
	terms := s.operand(fold.Args[0], inOrder)
	if s.Values[terms.value].Place != flow.Scratch || !s.isWhole(terms, dims) {
		from := terms
		terms = s.scratch(dims)
		s.copy(from, dims, terms)
	}
	t := &task{formula: tensor.Arg(0), operands: []place{terms}, dims: dims}
	s.run(t.adding(program.Send, flow.Add), out)
}

// scatterFactor returns 1 or -1, which the winners of a fold that formula.IsScatter multiply their rows by.
func scatterFactor(term *expr.Expr) int {
	if term.Args[1].Op == expr.OpNeg {
		return -1
	}
	return 1
}
