package lower

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/tensor"
)

// generator gives each task one loop of its own.
type generator struct{ cpu }

func (generator) loops() []Loop { return nil }

func (generator) addStages(s *sweep, t *task, out place) {
	out = s.vectorise(t, out)
	if s.separateSeries(t, out) {
		return
	}
	s.provideVector(t)
	// A loop reads bfloat16 only in its first role.
	for i, p := range t.operands {
		if i > 0 && s.isHalf(p) {
			t.operands[i] = s.gather(p, t.dims, false)
		}
	}

	length := t.dims[len(t.dims)-1]
	loop := Loop{Formula: t.formula, Fold: t.fold, IsFlat: s.isFlat(t, t.formula, t.operands, out)}
	loop.Length, _ = length.Constant()
	loop.IsShort = s.isShort(length)
	loop.Scatters = s.Values[out.value].Place == flow.Picked
	loop.ReadsHalf = !s.isKernel() && s.isHalf(t.operands[0])
	loop.WritesHalf = !s.isKernel() && s.isHalf(out)
	if t.op == program.Scatter {
		loop.Factor = scatterFactor(t.formula)
	}
	for _, p := range t.operands {
		loop.Access = append(loop.Access, s.access(p))
		if s.isKernel() {
			loop.IsWide = append(loop.IsWide, !s.isCallers(p))
		}
	}
	if t.op == program.Send { // The terms of a task are sorted by their shard.
		loop.Access[0] = abi.Ordered
	}
	if !slices.ContainsFunc(s.Loops, loop.equal) {
		s.Loops = append(s.Loops, loop)
	}
	s.addCPUStage(t, slices.IndexFunc(s.Loops, loop.equal), t.operands, out)
}

func (l Loop) equal(other Loop) bool {
	return l.Formula.Same(other.Formula) && l.Fold == other.Fold && l.Factor == other.Factor &&
		l.Length == other.Length && l.IsFlat == other.IsFlat && l.IsShort == other.IsShort &&
		l.ReadsHalf == other.ReadsHalf && l.WritesHalf == other.WritesHalf &&
		l.Scatters == other.Scatters && slices.Equal(l.Access, other.Access) && slices.Equal(l.IsWide, other.IsWide)
}

// provideVector spreads the first operand if all are scalars. A loop needs a vector to read, unless it only spreads.
func (s *sweep) provideVector(t *task) {
	isVector := func(p place) bool { return p.strides[len(t.dims)-1] != nil }
	onlySpreads := t.op == program.Map && t.formula.Op == expr.OpVar
	if onlySpreads || slices.ContainsFunc(t.operands, isVector) {
		return
	}
	t.operands[0] = s.gather(t.operands[0], t.dims, true)
	t.formula = t.formula.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Name == tensor.Arg(0).Name {
			return withUniform(e, false)
		}
		return e
	})
}

func (s *sweep) access(p place) abi.Access {
	switch {
	case s.isInOrder(p):
		return abi.Sequential
	case s.Values[p.value].Place == flow.Folded:
		return abi.Ordered
	}
	return abi.Gathered
}
