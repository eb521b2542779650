package fuse

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file has all in which a program for a GPU differs from one for the CPU.

// lowerForGPU replaces the nodes that a GPU has no stage for.
func lowerForGPU(outputs, guards []*tensor.Node) (_, _ []*tensor.Node) {
	all := tensor.ExpandProducts(slices.Concat(outputs, tensor.Each(guards, (*tensor.Node).AsTotals)))
	return all[:len(outputs)], all[len(outputs):]
}

// isRecomputed reports whether each reader of a message computes it again.
// A GPU's scratch is scarce, and a few additions cost less than the blocks that it would keep off a multiprocessor.
func (p *policy) isRecomputed(n *tensor.Node) bool {
	const shortestRow, mostRows = 32, 2
	isLong := tensor.Fixed(shortestRow).AtMost(tensor.Count(n.Inner()))
	if p.target != GPU || n.Op != tensor.OpMap || !p.isMessage(n) || !isLong {
		return false
	}
	cheap := []expr.Op{
		expr.OpVar, expr.OpConst, expr.OpAdd, expr.OpSub, expr.OpMul, expr.OpAddProduct,
		expr.OpMax, expr.OpLeaky, expr.OpEqual, expr.OpSelect,
	}
	isExpensive := func(e *expr.Expr) bool { return !slices.Contains(cheap, e.Op) }
	isRepeated := func(arg *tensor.Node) bool { return !arg.IsContiguous() }
	rows := slices.DeleteFunc(slices.Clone(n.Args), isRepeated)
	return len(rows) <= mostRows && !slices.ContainsFunc(expr.Nodes(n.Formula), isExpensive)
}

// formulaLimits returns the most operands and nodes that maps are merged up to. A GPU has more registers.
func (p *policy) formulaLimits() (operands, nodes int) {
	if p.target == GPU {
		return 24, 80
	}
	return 6, 40
}

// isScore reports whether a node has a few sums for each edge, each of a long row, as attention has one for each head.
// A second sweep reads these in place of gathering the rows again.
func (p *policy) isScore(n *tensor.Node) bool {
	const mostHeads, shortestRow = 16, 16
	return p.target == GPU && n.Op == tensor.OpReduce && tensor.Count(n.Inner()).AtMost(tensor.Fixed(mostHeads)) &&
		tensor.Fixed(shortestRow).AtMost(n.Args[0].Dims[n.Axis])
}

// hasOwnKernel reports whether a node is the gradient of a matrix that multiplies the rows of nodes.
// Alone, it takes long tasks, and so seldom has to add its tiles to memory.
func (p *policy) hasOwnKernel(n *tensor.Node) bool {
	return p.target == GPU && n.Op == tensor.OpOuter && !p.countsEdges[sweptRows(n).String()]
}

// addGPUStage gives a task one loop. A reduction's loop has only the term as its formula, and says how terms combine.
func (s *sweep) addGPUStage(t *task, out place) {
	combinations := map[expr.Op]abi.Fold{
		expr.OpSum: abi.FoldSum, expr.OpPeak: abi.FoldMax,
		expr.OpAdd: abi.FoldSum, expr.OpMax: abi.FoldMax, expr.OpMul: abi.FoldProd,
	}
	loop := Loop{Formula: t.formula, Fold: t.fold}
	if t.formula.Contracts() {
		t.op = program.Accumulate
	}
	if t.op == program.Accumulate || t.op == program.Total {
		terms := t.formula.Args
		loop = Loop{Formula: terms[len(terms)-1], Fold: combinations[t.formula.Op]}
	}
	s.Loops = append(s.Loops, loop)
	s.stage(t, len(s.Loops)-1, t.operands, out)
}

// LongestStaged is the most elements of a row that a GPU's product takes in shared memory as a whole.
const LongestStaged = 384

// gpuProduct reads the vectors from scratch, and the rows of the matrices along the threads of a warp.
func (s *sweep) gpuProduct(n *tensor.Node, at tensor.Index, out place) {
	x, matrices := n.Args[0], n.Matrices().Packed()
	key := rowKey{x, at.Entries}
	if _, isStaged := s.staged[key]; !isStaged {
		p := s.operand(x, at)
		// The emitter takes longer rows through scratch in parts.
		if s.Values[p.value].Place != flow.Scratch && tensor.Count(x.Inner()).AtMost(tensor.Fixed(LongestStaged)) {
			p = s.gather(p, x.Inner(), false)
		}
		s.staged[key] = p
	}

	width, strides := tensor.Count(matrices.Inner()), tensor.Contiguous(matrices.Inner())
	if matrices.Dims[1].IsOne() {
		strides[0] = nil
	}
	view := matrices.View
	stored := flow.Value{Place: flow.Shared, Array: s.note(read{node: view.Base}), Offset: s.size(view.Offset)}
	table := place{value: s.value(stored, width), strides: strides}
	stage := flow.Stage{
		Op: program.Product, Dims: s.sizes(slices.Concat(n.Dims[1:2], matrices.Inner())),
		In: []flow.Use{s.use(s.staged[key]), s.use(table)}, Out: s.use(out),
	}
	s.add(stage, fmt.Sprintf("matmul(%s, %s)", s.name(s.staged[key].value), s.name(table.value)))
}
