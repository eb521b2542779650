package custom

import (
	"go/ast"
	"go/token"
	"go/types"

	"github.com/edgewise/edgewise/internal/expr"
)

var compound = map[token.Token]token.Token{token.ADD_ASSIGN: token.ADD, token.SUB_ASSIGN: token.SUB, token.MUL_ASSIGN: token.MUL, token.QUO_ASSIGN: token.QUO}

func (in *interpreter) declaration(d *ast.GenDecl, st *state) error {
	for i := 0; d.Tok == token.VAR && i < len(d.Specs); i++ {
		spec := d.Specs[i].(*ast.ValueSpec)
		values, err := in.values(spec.Values, st)
		if err != nil {
			return err
		}
		for i, name := range spec.Names {
			if len(spec.Values) == 0 {
				values = append(values, zeroOf(in.TypesInfo.TypeOf(spec.Type)))
			}
			if i >= len(values) || values[i] == nil {
				return in.fault(name.Pos(), name.Name+" is not a float or a bool", "give a slice its value where it is declared")
			}
			st.variables[in.TypesInfo.ObjectOf(name)] = values[i]
		}
	}
	return nil
}

func (in *interpreter) assignment(s *ast.AssignStmt, st *state) error {
	op, operand := compound[s.Tok], s.Rhs[0]
	// total = total + x is total += x.
	if sum, is := ast.Unparen(operand).(*ast.BinaryExpr); is && s.Tok == token.ASSIGN && len(s.Lhs) == 1 && types.ExprString(sum.X) == types.ExprString(s.Lhs[0]) {
		if _, arithmetic := operators[sum.Op]; arithmetic {
			op, operand = sum.Op, sum.Y
		}
	}
	if op != token.ILLEGAL {
		x, err := in.number(operand, st)
		if err != nil {
			return err
		}
		return in.update(s.Lhs[0], op, x, st)
	}
	values, err := in.values(s.Rhs, st)
	if err == nil && (s.Tok != token.ASSIGN && s.Tok != token.DEFINE || len(values) != len(s.Lhs)) {
		err = in.fault(s.TokPos, "this assignment is not supported", "use =, +=, -=, *= or /= on floats")
	}
	for i := 0; err == nil && i < len(values); i++ {
		err = in.assign(s.Lhs[i], values[i], st)
	}
	return err
}

// update is target op= x.
func (in *interpreter) update(target ast.Expr, op token.Token, x *expr.Expr, st *state) error {
	if isFloat, _, _ := classify(in.TypesInfo.TypeOf(target)); !isFloat {
		return in.fault(target.Pos(), types.ExprString(target)+" is not a float", "arithmetic must be on floats")
	}
	if name, is := ast.Unparen(target).(*ast.Ident); is {
		object := in.TypesInfo.ObjectOf(name)
		if sum, is := st.variables[object].(total); is {
			if op != token.ADD && op != token.SUB {
				return in.onlySums(name)
			}
			st.variables[object] = total{operators[op].of(sum.term, x)}
			return nil
		}
	}
	old, err := in.number(target, st)
	if err != nil {
		return err
	}
	return in.assign(target, number{operators[op].of(old, x), in.depth}, st)
}

func (in *interpreter) onlySums(name *ast.Ident) error {
	return in.fault(name.Pos(), name.Name+" is declared outside the loop that changes it", "across columns only sums are supported, with += or -=")
}

func (in *interpreter) assign(target ast.Expr, v value, st *state) error {
	switch target := ast.Unparen(target).(type) {
	case *ast.Ident:
		object := in.TypesInfo.ObjectOf(target)
		switch st.variables[object].(type) {
		case total, column:
			return in.onlySums(target)
		}
		if target.Name == "_" {
			return nil
		}
		if object.Parent() == in.Types.Scope() {
			return in.fault(target.Pos(), target.Name+" is a variable of the package", "a kernel changes nothing but its result")
		}
		st.variables[object] = v
		return nil
	case *ast.IndexExpr:
		slice, err := in.element(target, st)
		if err == nil && slice.isOperand {
			err = in.fault(target.Pos(), types.ExprString(target.X)+" is an operand", "write only to the result, or to a slice from make")
		}
		if x, is := v.(number); is || err != nil {
			st.vectors[slice] = x.Expr
			return err
		}
	}
	return in.unsupported(target)
}
