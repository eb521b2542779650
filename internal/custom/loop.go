package custom

import (
	"go/ast"
	"go/token"
	"go/types"

	"github.com/edgewise/edgewise/internal/expr"
)

func (in *interpreter) notOverColumns(at token.Pos) error {
	return in.fault(at, "this loop does not go over the columns", "write for i := range x, where x is a slice")
}

func (in *interpreter) rangeLoop(s *ast.RangeStmt, st *state) error {
	over, err := in.evaluate(s.X, st)
	if err != nil {
		return err
	}
	slice, isSlice := over.(vector)
	if !isSlice && over != (length{}) || s.Tok == token.ASSIGN {
		return in.notOverColumns(s.Pos())
	}
	return in.loop(s, s.Body, st, func() error {
		if s.Key != nil {
			st.variables[in.TypesInfo.ObjectOf(s.Key.(*ast.Ident))] = column(in.depth)
		}
		if s.Value == nil {
			return nil
		}
		st.variables[in.TypesInfo.ObjectOf(s.Value.(*ast.Ident))] = number{st.vectors[slice], in.depth}
		return in.readable(slice, s.X)
	})
}

// countedLoop takes for i := 0; i < len(x); i++.
func (in *interpreter) countedLoop(s *ast.ForStmt, st *state) error {
	start, starts := s.Init.(*ast.AssignStmt)
	test, tests := s.Cond.(*ast.BinaryExpr)
	step, steps := s.Post.(*ast.IncDecStmt)
	if !starts || !tests || !steps || start.Tok != token.DEFINE || len(start.Lhs) != 1 || test.Op != token.LSS || step.Tok != token.INC {
		return in.notOverColumns(s.Pos())
	}
	index := start.Lhs[0].(*ast.Ident)
	limit, _ := in.evaluate(test.Y, st)
	if types.ExprString(start.Rhs[0]) != "0" || types.ExprString(test.X) != index.Name || types.ExprString(step.X) != index.Name || limit != (length{}) {
		return in.notOverColumns(s.Pos())
	}
	return in.loop(s, s.Body, st, func() error {
		st.variables[in.TypesInfo.ObjectOf(index)] = column(in.depth)
		return nil
	})
}

// loop runs the body once. What it adds to an outer variable is summed over the columns.
func (in *interpreter) loop(whole ast.Stmt, body *ast.BlockStmt, st *state, declare func() error) error {
	before := map[types.Object]value{}
	for _, name := range assignedIn(body) {
		object := in.TypesInfo.ObjectOf(name)
		if old, outer := st.variables[object]; outer && !within(object, whole) && before[object] == nil {
			before[object], st.variables[object] = old, total{zero}
		}
	}
	in.depth++
	err := declare()
	if err == nil {
		err = in.run(body.List, st)
	}
	in.depth--
	st.forget(whole)
	for object, old := range before {
		sum := zero
		if term := st.variables[object].(total).term; !term.Same(zero) {
			sum = expr.Sum(term)
		}
		switch st.variables[object] = old; old := old.(type) {
		case number:
			st.variables[object] = number{operators[token.ADD].of(old.Expr, sum), in.depth}
		case total:
			st.variables[object] = total{operators[token.ADD].of(old.term, sum)}
		}
	}
	return err
}

func assignedIn(body *ast.BlockStmt) (names []*ast.Ident) {
	ast.Inspect(body, func(n ast.Node) bool {
		var targets []ast.Expr
		switch n := n.(type) {
		case *ast.AssignStmt:
			targets = n.Lhs
		case *ast.IncDecStmt:
			targets = []ast.Expr{n.X}
		}
		for _, target := range targets {
			if name, is := ast.Unparen(target).(*ast.Ident); is && name.Name != "_" {
				names = append(names, name)
			}
		}
		return true
	})
	return names
}
