package lower

import (
	"cmp"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/formula"
)

// task is a formula for each element of a row, before it has its loops.
type task struct {
	op   program.Op
	fold abi.Fold
	fill float64
	// averages makes a sum a mean.
	averages bool
	// The formula has a tensor.Arg for each operand.
	formula  *expr.Expr
	operands []place
	dims     []tensor.Size
	// These count what has been merged into the formula.
	extraOperands, nodes int
}

// newTask returns the task of computing a node's elements.
func (s *sweep) newTask(n *tensor.Node, at tensor.Index) *task {
	t := &task{dims: n.Inner()}
	t.formula = s.term(t, n, at)
	return t
}

// term merges a map into the formula, as far as one loop has the registers for.
func (s *sweep) term(t *task, n *tensor.Node, at tensor.Index) *expr.Expr {
	mostOperands, mostNodes := s.target.formulaLimits()
	m := n.Plain()
	fits := t.extraOperands+len(m.Args) <= mostOperands && t.nodes < mostNodes
	if m.Op == tensor.OpMap && fits && s.isPrivate(m, at) && s.asEpilogue(m, at) == nil {
		return s.expand(t, m, at)
	}
	p := s.operand(n, at)
	same := func(q place) bool {
		return p.value == q.value && p.offset.Equal(q.offset) && tensor.SameShape(p.strides, q.strides)
	}
	if !slices.ContainsFunc(t.operands, same) {
		t.operands = append(t.operands, p)
	}
	variable := tensor.Arg(slices.IndexFunc(t.operands, same))
	if n.HoldsRanks() {
		return expr.IntVar(variable.Name, false)
	}
	return variable
}

func (s *sweep) expand(t *task, m *tensor.Node, at tensor.Index) *expr.Expr {
	t.extraOperands += len(m.Args) - 1
	t.nodes += len(expr.Nodes(m.Formula))
	var terms []*expr.Expr
	for _, arg := range m.Args {
		terms = append(terms, s.term(t, arg, at))
	}
	return tensor.Substitute(m.Formula, terms).Rewrite(useCondition)
}

// useCondition selects by a comparison itself, in place of the 0 or 1 that was made of it.
func useCondition(e *expr.Expr) *expr.Expr {
	if e.Op != expr.OpSelect || e.Args[0].Op != expr.OpEqual || !e.Args[0].Args[1].Same(zero) {
		return e
	}
	switch truth := e.Args[0].Args[0]; {
	case truth.Op != expr.OpSelect:
	case truth.Args[1].Same(one) && truth.Args[2].Same(zero):
		return expr.Select(truth.Args[0], e.Args[2], e.Args[1])
	case truth.Args[1].Same(zero) && truth.Args[2].Same(one):
		return expr.Select(truth.Args[0], e.Args[1], e.Args[2])
	}
	return e
}

var folds = map[flow.Function]abi.Fold{
	flow.Add:    abi.FoldSum,
	flow.Mean:   abi.FoldSum,
	flow.Mul:    abi.FoldProd,
	flow.Min:    abi.FoldMin,
	flow.Max:    abi.FoldMax,
	flow.ArgMin: abi.FoldArgMin,
	flow.ArgMax: abi.FoldArgMax,
}

func (t *task) folding(fold *tensor.Node) *task {
	t.op = program.Fold
	if formula.IsScatter(fold) {
		t.op = program.Scatter
	}
	t.fold = folds[fold.Function]
	t.averages = fold.Function == flow.Mean
	t.fill = fold.Fill
	return t
}

// adding makes the task go on from what its output holds.
func (t *task) adding(op program.Op, f flow.Function) *task {
	t.op = op
	t.fill = tensor.Identity(f)
	t.formula = tensor.Formula(f)(old, t.formula)
	return t
}

func (t *task) contracting(f flow.Function) *task {
	if f == flow.Max {
		t.formula = expr.Peak(t.formula)
	} else {
		t.formula = expr.Sum(t.formula)
	}
	return t
}

func (s *sweep) copy(from place, dims []tensor.Size, to place) {
	s.run(&task{formula: tensor.Arg(0), operands: []place{from}, dims: dims}, to)
}

// gather copies a place's distinct elements to scratch. With spread, it writes out the last axis even if that repeats.
func (s *sweep) gather(from place, dims []tensor.Size, spread bool) place {
	compact := slices.Clone(dims)
	repeats := func(axis int) bool { return from.strides[axis] == nil && (!spread || axis < len(dims)-1) }
	for axis := range dims {
		if repeats(axis) {
			compact[axis] = tensor.One
		}
	}
	to := s.scratch(compact)
	s.copy(from, compact, to)
	for axis := range dims {
		if repeats(axis) {
			to.strides[axis] = nil
		}
	}
	return to
}

// run adds the stages of a task.
func (s *sweep) run(t *task, out place) { s.target.addStages(s, t, t.mergeAxes(out)) }

// mergeAxes joins the axes that follow each other in all places, and drops those of length 1.
func (t *task) mergeAxes(out place) place {
	places := append(slices.Clone(t.operands), out)
	var dims []tensor.Size
	strides := make([][]tensor.Size, len(places))
	for axis, length := range t.dims {
		if length.IsOne() {
			continue
		}
		follows := dims != nil
		for i, p := range places {
			follows = follows && strides[i][len(dims)-1].Equal(p.strides[axis].Times(length))
		}
		if follows {
			length = length.Times(dims[len(dims)-1])
			dims = dims[:len(dims)-1]
		}
		for i, p := range places {
			strides[i] = append(strides[i][:len(dims)], p.strides[axis])
		}
		dims = append(dims, length)
	}
	for i := range places {
		places[i].strides = strides[i]
	}
	t.dims = dims
	t.operands = places[:len(t.operands)]
	return places[len(t.operands)]
}

func (s *sweep) use(p place) flow.Use {
	return flow.Use{Value: p.value, Offset: s.size(p.offset), Strides: s.sizes(p.strides)}
}

// addLoopStage adds a stage that runs a loop.
func (s *sweep) addLoopStage(op program.Op, t *task, loop int, operands []place, out place) {
	stage := flow.Stage{Op: op, Kernel: loop, Dims: s.sizes(t.dims), Out: s.use(out), Fill: t.fill}
	stage.Averages = t.averages
	names := map[string]string{}
	for i, p := range operands {
		stage.In = append(stage.In, s.use(p))
		names[tensor.Arg(i).Name] = s.name(p.value)
	}
	named := s.Loops[loop].Formula.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op == expr.OpVar {
			return expr.Var(cmp.Or(names[e.Name], s.name(out.value)), true)
		}
		return e
	})
	prefix := foldNames[t.fold]
	if t.averages {
		prefix = "mean of "
	}
	s.addStage(stage, prefix+named.String())
}

var foldNames = [...]string{
	abi.FoldSum:  "sum of ",
	abi.FoldMax:  "max of ",
	abi.FoldMin:  "min of ",
	abi.FoldProd: "product of ",

	abi.FoldArgMax: "winner of the max of ",
	abi.FoldArgMin: "winner of the min of ",
}
