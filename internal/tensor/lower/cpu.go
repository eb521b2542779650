package lower

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/schedule"
)

// cpu has what the library and the generator share. Their loops take contiguous runs, a vector at a time.
type cpu struct{}

func (cpu) costs() schedule.Costs                { return schedule.Costs{} }
func (cpu) formulaLimits() (operands, nodes int) { return 6, 40 }
func (cpu) recomputes(*sweep, *tensor.Node) bool { return false }
func (cpu) worksInPlace() bool                   { return true }

func (cpu) storeRows(s *sweep, n *tensor.Node, out place) {
	switch key := (rowKey{node: n}); {
	case n.IsHalf():
		s.copy(s.operand(n.Args[0], inOrder), n.Inner(), out)
	case s.group != inOrder:
		// The rows are out of order, so only a stage that has all of a row can put it in its place.
		s.rows[key] = s.compute(n, inOrder, nil)
		s.copy(s.rows[key], n.Inner(), out)
	default:
		s.rows[key] = s.compute(n, inOrder, &out)
	}
}

// vectorise makes each operand of a task a vector or a scalar along the last axis, and says which in the formula.
// A strided operand is copied first, and that copy goes element by element.
func (s *sweep) vectorise(t *task, out place) place {
	isStrided := func(p place) bool {
		stride := p.strides[len(t.dims)-1]
		return stride != nil && !stride.IsOne()
	}
	isCopy := t.op == program.Map && t.formula.Op == expr.OpVar
	if len(t.dims) == 0 || !t.formula.Contracts() && !out.strides[len(t.dims)-1].IsOne() ||
		isCopy && isStrided(t.operands[0]) {
		out = s.byElement(t, out)
	}

	isUniform := map[string]bool{}
	for i, p := range t.operands {
		if isStrided(p) {
			t.operands[i] = s.gather(p, t.dims, false)
		}
		isUniform[tensor.Arg(i).Name] = t.operands[i].strides[len(t.dims)-1] == nil
	}
	t.formula = t.formula.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op == expr.OpVar {
			return withUniform(e, isUniform[e.Name])
		}
		return e
	})
	return out
}

// withUniform returns a variable as a scalar, or as a vector.
func withUniform(v *expr.Expr, isUniform bool) *expr.Expr {
	if v.Integer {
		return expr.IntVar(v.Name, isUniform)
	}
	return expr.Var(v.Name, isUniform)
}

// byElement adds an axis of length 1. Along that axis, what all rows share is a scalar.
func (s *sweep) byElement(t *task, out place) place {
	isShared := func(p place) bool { return s.Values[p.value].Place == flow.Shared }
	hasOwn := slices.ContainsFunc(t.operands, func(p place) bool { return !isShared(p) })
	for i, p := range t.operands {
		stride := tensor.One
		if hasOwn && isShared(p) {
			stride = nil
		}
		t.operands[i].strides = append(t.operands[i].strides, stride)
	}
	t.dims = append(t.dims, tensor.One)
	out.strides = append(out.strides, tensor.One)
	return out
}

// isFlat reports whether a loop can take the short rows of many edges as one long row.
func (s *sweep) isFlat(t *task, formula *expr.Expr, operands []place, out place) bool {
	const longest = 31
	isDense := func(p place) bool {
		v := s.Values[p.value]
		rowsFollow := v.Place == flow.Scratch || v.Place != flow.Ranked && s.isInOrder(p) && v.Stride.Equal(v.Width)
		return rowsFollow && s.isWhole(p, t.dims) && !s.isCallers(p)
	}
	hasGaps := func(p place) bool {
		if v := s.Values[p.value]; v.Place == flow.Shared {
			return p.offset != nil || p.strides[0] != nil && !isConstantRow(s.Nodes[v.Array])
		}
		return !isDense(p)
	}
	for role, p := range operands {
		if isScalar(formula, role) && s.Values[p.value].Place != flow.Shared {
			return false // The long row would get the first row's scalar throughout.
		}
	}
	isShortMap := t.op == program.Map && !formula.Contracts() && len(t.dims) == 1 &&
		(t.dims[0].AtMost(tensor.Fixed(longest)) || s.isShort(t.dims[0]))
	return isShortMap && !s.isHalf(out) && isDense(out) && !slices.ContainsFunc(operands, hasGaps)
}

// addCPUStage adds a stage that runs a loop, over many rows at once if it can.
func (s *sweep) addCPUStage(t *task, loop int, operands []place, out place) {
	op := t.op
	if l := s.Loops[loop]; l.isInOrder() && s.isFlat(t, l.Formula, operands, out) {
		op = program.Flat
	}
	s.addLoopStage(op, t, loop, operands, out)
}

// vectors returns an operand of a product, whose rows must be whole and follow each other.
func (cpu) vectors(s *sweep, n *tensor.Node, at tensor.Index) flow.Use {
	p := s.operand(n, at)
	if s.isWhole(p, n.Inner()) && s.isInOrder(p) && !s.isCallers(p) {
		return flow.Use{Value: p.value}
	}
	packed := s.scratch(n.Inner())
	s.copy(p, n.Inner(), packed)
	return flow.Use{Value: packed.value}
}

func (c cpu) addOuter(s *sweep, n *tensor.Node, out flow.Value) {
	s.addStage(s.outerStage(n, out, c.vectors(s, n.Args[0], inOrder), c.vectors(s, n.Args[1], inOrder)))
}

// isPlainFold is true of one fold of whole rows, which come from one kind of sources and from the edges.
func (cpu) isPlainFold(s *sweep) bool {
	stage := s.Stages[0]
	if len(s.Stages) > 1 || stage.Op != program.Fold && stage.Op != program.Scatter || len(stage.Dims) > 1 {
		return false
	}
	sources := map[string]bool{}
	for _, use := range stage.In {
		v := s.Values[use.Value]
		width := s.widths[use.Value]
		isWholeRow := use.Strides[0] != nil && width.Equal(s.widths[stage.Out.Value]) || width.IsOne()
		isDestination := v.Place == flow.Picked && v.Index == s.indices[s.group.Entries]
		if v.Place == flow.Shared || use.Offset != nil || !isWholeRow || isDestination {
			return false
		}
		if v.Place == flow.Picked {
			sources[fmt.Sprint(v.Index, v.Height)] = true
		}
	}
	return len(sources) <= 1
}
