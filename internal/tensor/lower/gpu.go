package lower

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/schedule"
)

// gpu gives each task one loop, which takes any strides and rows in any order.
type gpu struct{}

func (gpu) costs() schedule.Costs {
	return schedule.Costs{IsolatesMatrixGradients: true}
}

func (gpu) loops() []Loop           { return nil }
func (gpu) isPlainFold(*sweep) bool { return false }
func (gpu) worksInPlace() bool      { return false }

// formulaLimits are higher than a CPU's, since a GPU has more registers.
func (gpu) formulaLimits() (operands, nodes int) { return 24, 80 }

// recomputes is true of a cheap message with long rows.
// A GPU's scratch is scarce, and a few additions cost less than the blocks that it would keep off a multiprocessor.
func (gpu) recomputes(s *sweep, n *tensor.Node) bool {
	const shortestRow, mostRows = 32, 2
	isLong := tensor.Fixed(shortestRow).AtMost(tensor.Count(n.Inner()))
	if n.Op != tensor.OpMap || !s.Schedule.IsMessage(n) || !isLong {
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

func (gpu) storeRows(s *sweep, n *tensor.Node, out place) {
	if n.IsHalf() {
		s.put(n.Args[0], inOrder, out)
		return
	}
	s.rows[rowKey{node: n}] = s.compute(n, inOrder, &out)
}

var foldOf = map[expr.Op]abi.Fold{
	expr.OpSum:  abi.FoldSum,
	expr.OpPeak: abi.FoldMax,
	expr.OpAdd:  abi.FoldSum,
	expr.OpMax:  abi.FoldMax,
	expr.OpMul:  abi.FoldProd,
}

// addStages gives a reduction's loop only the term as its formula. The loop's Fold says how the terms combine.
func (gpu) addStages(s *sweep, t *task, out place) {
	loop := Loop{Formula: t.formula, Fold: t.fold}
	if t.formula.Contracts() {
		t.op = program.Accumulate
	}
	if t.op == program.Accumulate || t.op == program.Total {
		terms := t.formula.Args
		loop = Loop{Formula: terms[len(terms)-1], Fold: foldOf[t.formula.Op]}
	}
	s.Loops = append(s.Loops, loop)
	s.addLoopStage(t.op, t, len(s.Loops)-1, t.operands, out)
}

// LongestStaged is the most elements of a row that a GPU's product takes in shared memory as a whole.
const LongestStaged = 384

// addProduct reads the vectors from scratch, and the rows of the matrices along the threads of a warp.
func (gpu) addProduct(s *sweep, n *tensor.Node, at tensor.Index, out place) {
	vectors := s.stage(n.Args[0], at)
	matrices := n.Matrices().Packed()
	strides := tensor.Contiguous(matrices.Inner())
	if matrices.Dims[1].IsOne() {
		strides[0] = nil
	}
	table := place{value: s.value(s.shared(matrices), tensor.Count(matrices.Inner())), strides: strides}
	stage := flow.Stage{
		Op:   program.Product,
		Dims: s.sizes(slices.Concat(n.Dims[1:2], matrices.Inner())),
		In:   []flow.Use{s.use(vectors), s.use(table)},
		Out:  s.use(out),
	}
	s.addStage(stage, fmt.Sprintf("matmul(%s, %s)", s.name(vectors.value), s.name(table.value)))
}

// stage returns a product's vectors in scratch. The emitter takes longer rows through scratch in parts.
func (s *sweep) stage(x *tensor.Node, at tensor.Index) place {
	key := rowKey{x, at.Entries}
	if _, isStaged := s.staged[key]; !isStaged {
		p := s.operand(x, at)
		if s.Values[p.value].Place != flow.Scratch && tensor.Count(x.Inner()).AtMost(tensor.Fixed(LongestStaged)) {
			p = s.gather(p, x.Inner(), false)
		}
		s.staged[key] = p
	}
	return s.staged[key]
}

func (gpu) addOuter(s *sweep, n *tensor.Node, out flow.Value) {
	x, y := n.Args[0], n.Args[1]
	stage, text := s.outerStage(n, out, s.use(s.operand(x, inOrder)), s.use(s.operand(y, inOrder)))
	stage.Dims = append(stage.Dims, s.size(x.Dims[2]), s.size(y.Dims[2]))
	stage.Out.Strides = s.sizes(tensor.Contiguous(n.Inner()))
	s.addStage(stage, text)
}
