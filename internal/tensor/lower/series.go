package lower

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file gives an expensive function of a short row a stage of its own, which takes many rows as one long row:
//
//	t2 = exp(t1 - peak[i0])    becomes    t3 = t1 - peak[i0]
//	                                      t2 = exp(t3)

// separateSeries adds the stages of a model's task whose rows would leave most lanes of a series idle.
// It reports false for any other task.
func (s *sweep) separateSeries(t *task, out place) bool {
	const longest = 8
	isSeries := func(e *expr.Expr) bool {
		return e.Op.IsSeries() && len(e.Args) == 1 && len(e.Find(expr.OpVar)) > 0
	}
	nodes := expr.Nodes(t.formula)
	first := slices.IndexFunc(nodes, isSeries)
	isShort := tensor.Count(t.dims).AtMost(tensor.Fixed(longest))
	if first < 0 || !isShort || s.isKernel() || s.isFlat(t, t.formula, t.operands, out) {
		return false
	}

	series := nodes[first]
	argument := t.part(series.Args[0])
	var in place
	if isLeaf(argument.formula) && s.isDenseScratch(argument.operands[0], t.dims) {
		in = argument.operands[0]
	} else {
		in = s.scratch(t.dims)
		s.run(argument, in)
	}
	alone := &task{formula: series.Map(func(*expr.Expr) *expr.Expr { return tensor.Arg(0) }), dims: t.dims}
	alone.operands = []place{in}
	if t.op == program.Map && t.formula.Same(series) && s.isDenseScratch(out, t.dims) {
		s.run(alone, out)
		return true
	}
	result := s.scratch(t.dims)
	s.run(alone, result)

	rest := *t
	rest.operands = append(slices.Clip(t.operands), result)
	remainder := rest.part(replace(t.formula, series, tensor.Arg(len(t.operands))))
	rest.formula = remainder.formula
	rest.operands = remainder.operands
	s.run(&rest, out)
	return true
}

func (s *sweep) isDenseScratch(p place, dims []tensor.Size) bool {
	return s.Values[p.value].Place == flow.Scratch && s.isWhole(p, dims)
}

// replace puts a variable in the place of a part of a formula.
func replace(formula, part, variable *expr.Expr) *expr.Expr {
	if formula.Same(part) {
		return variable
	}
	return formula.Map(func(arg *expr.Expr) *expr.Expr { return replace(arg, part, variable) })
}

// part returns the map that computes a formula of the task's operands, with only those that the formula reads.
func (t *task) part(formula *expr.Expr) *task {
	part := &task{dims: t.dims}
	names := map[string]string{old.Name: old.Name}
	for i, p := range t.operands {
		if name := tensor.Arg(i).Name; formula.Reads(name) {
			names[name] = tensor.Arg(len(part.operands)).Name
			part.operands = append(part.operands, p)
		}
	}
	part.formula = formula.Rename(func(name string) string { return names[name] })
	return part
}
