package gosource

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/frontend/einsum"
)

func (in *interpreter) notOverColumns(at token.Pos) error {
	return in.fault(at, "this loop does not go over the columns",
		"write for i := range x, where x is a slice, an array or a constant")
}

// widthOf returns nil for what is neither a length nor a positive constant.
func widthOf(v value) *einsum.Width {
	const longest = 1 << 16
	switch v := v.(type) {
	case length:
		return v.width
	case number:
		if isConst(v.Expr) && v.Value >= 1 && v.Value <= longest {
			return &einsum.Width{Fixed: int(v.Value)}
		}
	}
	return nil
}

func (in *interpreter) rangeLoop(s *ast.RangeStmt, st *state) error {
	over, err := in.evaluate(s.X, st)
	if err != nil {
		return err
	}
	rows, isView := over.(view)
	width := widthOf(over)
	if isView {
		width = rows.axes()[0]
	}
	if width == nil || s.Tok == token.ASSIGN {
		return in.notOverColumns(s.Pos())
	}
	if isView && s.Value != nil { // Go ranges over a copy of an array.
		rows = in.hold(rows.name, in.TypesInfo.TypeOf(s.X), rows, st).(view)
	}
	return in.loop(s, s.Body, width, st, func(i column, st *state) {
		if s.Key != nil {
			in.declare(s.Key.(*ast.Ident), i, st)
		}
		if s.Value != nil {
			in.declare(s.Value.(*ast.Ident), in.load(rows.with(i.index), st), st)
		}
	})
}

// countedLoop takes for i := 0; i < len(x); i++.
func (in *interpreter) countedLoop(s *ast.ForStmt, st *state) error {
	start, starts := s.Init.(*ast.AssignStmt)
	test, tests := s.Cond.(*ast.BinaryExpr)
	step, steps := s.Post.(*ast.IncDecStmt)
	if !starts || !tests || !steps || start.Tok != token.DEFINE || len(start.Lhs) != 1 || test.Op != token.LSS ||
		step.Tok != token.INC {
		return in.notOverColumns(s.Pos())
	}
	index := start.Lhs[0].(*ast.Ident)
	limit, _ := in.evaluate(test.Y, st)
	width := widthOf(limit)
	if types.ExprString(start.Rhs[0]) != "0" || types.ExprString(test.X) != index.Name ||
		types.ExprString(step.X) != index.Name || width == nil {
		return in.notOverColumns(s.Pos())
	}
	return in.loop(s, s.Body, width, st, func(i column, st *state) { in.declare(index, i, st) })
}

// loop runs the body for any one index, after a trial that shows what it changes. Either each round
// keeps to its own part of a storage, or the rounds add to it, or raise or lower it.
func (in *interpreter) loop(
	whole ast.Stmt, body *ast.BlockStmt, width *einsum.Width, st *state, declare func(column, *state),
) error {
	i := column{in.NewIndex(), width}
	older := in.storages
	variables := maps.Clone(st.variables)
	round := func(st *state) error {
		declare(i, st)
		in.depth++
		defer func() { in.depth-- }()
		defer st.forget(whole)
		return in.run(body.List, st)
	}
	firstAccess := len(in.accesses)
	trial := st.clone()
	if err := round(trial); err != nil {
		return err
	}
	for object, old := range variables {
		if !isSame(old, trial.variables[object]) {
			return in.fault(whole.Pos(), "the loop changes a bool, an integer or a slice that is declared outside it",
				"across columns only floats can change")
		}
	}

	changes := changesIn(in.accesses[firstAccess:], older, i.index)
	for _, c := range changes {
		in.begin(c, i, st)
	}
	if err := round(st); err != nil {
		return err
	}
	for _, c := range changes {
		if problem, hint := in.end(c, i, changes, st); problem != "" {
			return in.fault(whole.Pos(), problem, hint)
		}
	}
	return nil
}

// change is what a loop does to a storage that is older than it.
type change struct {
	*storage
	// axis is the one that every access has the loop's index at, or -1.
	axis   int
	formal einsum.Index
	// Without such an axis, carried stands for what earlier rounds have made of old.
	carried *einsum.Array
	old     *expr.Expr
}

func changesIn(accesses []access, older int, i einsum.Index) (changes []*change) {
	for _, a := range accesses {
		isKnown := func(c *change) bool { return c.storage == a.storage }
		if !a.isWrite || a.number > older || slices.ContainsFunc(changes, isKnown) {
			continue
		}
		c := &change{storage: a.storage, axis: len(a.at) - 1}
		strays := func(other access) bool { return other.storage == a.storage && other.at[c.axis] != i }
		for c.axis >= 0 && slices.ContainsFunc(accesses, strays) {
			c.axis--
		}
		changes = append(changes, c)
	}
	return changes
}

func (in *interpreter) begin(c *change, i column, st *state) {
	c.old = st.contents[c.storage]
	if c.axis >= 0 {
		c.formal = c.formals[c.axis]
		in.rename(c, i.index, st)
		return
	}
	c.carried = in.Add(einsum.Array{Name: "carried", Op: einsum.Carried, Widths: c.widths})
	in.carriers[c.carried] = c.storage
	st.contents[c.storage] = in.Read(c.carried, c.formals...)
}

func (in *interpreter) rename(c *change, to einsum.Index, st *state) {
	st.contents[c.storage] = in.Substitute(st.contents[c.storage], c.formals[c.axis:][:1], []einsum.Index{to})
	c.formals[c.axis] = to
}

func (in *interpreter) end(c *change, i column, all []*change, st *state) (problem, hint string) {
	if c.axis >= 0 {
		in.rename(c, c.formal, st)
	} else {
		r := recurrence{carried: in.Read(c.carried, c.formals...), steps: map[string]step{}}
		s := r.stepOf(st.contents[c.storage])
		if s.term == nil {
			return c.name + " is declared outside the loop that changes it",
				"across columns only sums, maxima and minima are supported; declare anything else inside the loop"
		}
		st.contents[c.storage] = s.over(in.Builder, i, c.old)
	}
	sources := in.Sources(st.contents[c.storage])
	for _, other := range all {
		if slices.Contains(sources, other.carried) {
			return other.name + " is read in the loop that adds to it", "finish it in one loop, and use it in the next"
		}
	}
	return "", ""
}
