package gosource

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
)

// mostStatements stops branches that multiply without end. It counts those of a loop's trial too.
const mostStatements = 800_000

// run executes statements up to the end of a function or of a loop's body, or to a jump there.
func (in *interpreter) run(list []ast.Stmt, st *state) error {
	for i, statement := range list {
		in.executed++
		if in.executed > mostStatements {
			return in.fault(statement.Pos(), "the kernel has too many paths",
				"assign in each branch, and return once at the end")
		}
		var err error
		switch s := statement.(type) {
		case *ast.BlockStmt:
			return in.run(slices.Concat(s.List, list[i+1:]), st)
		case *ast.SwitchStmt:
			chain, err := in.asIf(s)
			if err != nil {
				return err
			}
			return in.run(slices.Concat(chain, list[i+1:]), st)
		case *ast.IfStmt:
			// After a jump in one branch, the rest runs only in the other.
			if jumps(s) {
				return in.branch(s, list[i+1:], st)
			}
			err = in.branch(s, nil, st)
		case *ast.ReturnStmt:
			return in.leave(s, st)
		case *ast.BranchStmt:
			if s.Tok == token.CONTINUE && s.Label == nil {
				return nil
			}
			err = in.fault(s.Pos(), s.Tok.String()+" is not supported here",
				"every column must run; use if, or a plain continue")
		default:
			err = in.execute(s, st)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (in *interpreter) execute(statement ast.Stmt, st *state) error {
	switch s := statement.(type) {
	case nil, *ast.EmptyStmt:
		return nil
	case *ast.AssignStmt:
		return in.assignment(s, st)
	case *ast.IncDecStmt:
		return in.update(s.X, map[token.Token]token.Token{token.INC: token.ADD, token.DEC: token.SUB}[s.Tok], one, st)
	case *ast.DeclStmt:
		return in.declaration(s.Decl.(*ast.GenDecl), st)
	case *ast.RangeStmt:
		return in.rangeLoop(s, st)
	case *ast.ForStmt:
		return in.countedLoop(s, st)
	case *ast.ExprStmt:
		if call, is := ast.Unparen(s.X).(*ast.CallExpr); is {
			_, err := in.callExpression(call, st)
			return err
		}
	}
	return in.fault(statement.Pos(), "this statement is not supported",
		"use assignments, if, switch, return, and loops over the columns")
}

func jumps(s ast.Stmt) (found bool) {
	ast.Inspect(s, func(n ast.Node) bool {
		switch n.(type) {
		case *ast.ReturnStmt, *ast.BranchStmt:
			found = true
		}
		return !found
	})
	return found
}

// branch runs both sides of an if, each followed by the rest.
func (in *interpreter) branch(s *ast.IfStmt, rest []ast.Stmt, st *state) error {
	if err := in.execute(s.Init, st); err != nil {
		return err
	}
	test, err := in.truth(s.Cond, st)
	if err != nil {
		return err
	}
	other := st.clone()
	older := maps.Clone(st.variables)
	if err := in.run(append([]ast.Stmt{s.Body}, rest...), st); err != nil {
		return err
	}
	if err := in.run(append([]ast.Stmt{s.Else}, rest...), other); err != nil {
		return err
	}
	if !in.merge(test, st, other, older) {
		return in.fault(s.Pos(), "the branches choose between slices", "choose between their elements, inside a loop")
	}
	return nil
}

// asIf returns a switch without a tag as its first statement and a chain of ifs.
func (in *interpreter) asIf(s *ast.SwitchStmt) ([]ast.Stmt, error) {
	if s.Tag != nil {
		return nil, in.fault(s.Pos(), "a switch on a value is not supported", "write a condition in each case")
	}
	var chain ast.Stmt
	for _, statement := range s.Body.List {
		if clause := statement.(*ast.CaseClause); clause.List == nil {
			chain = &ast.BlockStmt{List: clause.Body}
		}
	}
	for _, statement := range slices.Backward(s.Body.List) {
		clause := statement.(*ast.CaseClause)
		for _, condition := range slices.Backward(clause.List) {
			chain = &ast.IfStmt{If: clause.Pos(), Cond: condition, Body: &ast.BlockStmt{List: clause.Body}, Else: chain}
		}
	}
	return []ast.Stmt{s.Init, chain}, nil
}

func (in *interpreter) leave(s *ast.ReturnStmt, st *state) (err error) {
	current := in.stack[len(in.stack)-1]
	if in.depth > current.depth {
		return in.fault(s.Pos(), "a return from within a loop is not supported", "every column must run")
	}
	results, err := in.values(s.Results, st)
	for i, v := range slices.Collect(in.signature(current.function).Results().Variables()) {
		if named, has := st.variables[v]; has && len(s.Results) == 0 {
			results = append(results, in.current(named, st))
		}
		if i < len(results) {
			results[i] = in.snapshot(v.Type(), results[i], st)
		}
	}
	st.results = results
	return err
}

// values evaluates a list of expressions, or one call with several results.
func (in *interpreter) values(list []ast.Expr, st *state) (all []value, err error) {
	for _, e := range list {
		if _, several := in.TypesInfo.TypeOf(e).(*types.Tuple); several {
			if call, is := ast.Unparen(e).(*ast.CallExpr); is {
				return in.callExpression(call, st)
			}
		}
		v, err := in.evaluate(e, st)
		if err != nil {
			return nil, err
		}
		all = append(all, in.snapshot(in.TypesInfo.TypeOf(e), v, st))
	}
	return all, nil
}

// snapshot copies an array, so that later assignments leave it alone.
func (in *interpreter) snapshot(t types.Type, v value, st *state) value {
	if array, is := v.(view); is {
		return in.hold(array.name, t, v, st)
	}
	return v
}
