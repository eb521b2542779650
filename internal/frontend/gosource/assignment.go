package gosource

import (
	"go/ast"
	"go/token"
	"go/types"

	"github.com/edgewise/edgewise/internal/core/expr"
)

var compound = map[token.Token]token.Token{
	token.ADD_ASSIGN: token.ADD, token.SUB_ASSIGN: token.SUB, token.MUL_ASSIGN: token.MUL, token.QUO_ASSIGN: token.QUO,
}

func (in *interpreter) declaration(d *ast.GenDecl, st *state) error {
	for i := 0; d.Tok == token.VAR && i < len(d.Specs); i++ {
		spec := d.Specs[i].(*ast.ValueSpec)
		values, err := in.values(spec.Values, st)
		if err != nil {
			return err
		}
		for i, name := range spec.Names {
			if len(spec.Values) == 0 {
				values = append(values, in.zeroOf(name.Name, in.TypesInfo.TypeOf(spec.Type), st))
			}
			if i >= len(values) || values[i] == nil {
				return in.fault(name.Pos(), name.Name+" is not a float, an array or a bool",
					"give a slice its value where it is declared")
			}
			in.declare(name, values[i], st)
		}
	}
	return nil
}

// zeroOf returns nil for a type whose zero value is of no use.
func (in *interpreter) zeroOf(name string, t types.Type, st *state) value {
	if basic, is := t.Underlying().(*types.Basic); is && basic.Info()&types.IsBoolean != 0 {
		return always(false)
	}
	return in.current(in.hold(name, t, nil, st), st)
}

// current returns the value of what a variable holds.
func (in *interpreter) current(held value, st *state) value {
	if v, is := held.(view); is {
		return in.load(v, st)
	}
	return held
}

func (in *interpreter) declare(name *ast.Ident, v value, st *state) {
	if object := in.TypesInfo.ObjectOf(name); name.Name != "_" {
		st.variables[object] = in.hold(name.Name, object.Type(), v, st)
	}
}

func (in *interpreter) assignment(s *ast.AssignStmt, st *state) error {
	if op, isCompound := compound[s.Tok]; isCompound {
		x, err := in.number(s.Rhs[0], st)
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
	if !isFloat(in.TypesInfo.TypeOf(target)) {
		return in.fault(target.Pos(), types.ExprString(target)+" is not a float", "only floats can change")
	}
	old, err := in.number(target, st)
	if err != nil {
		return err
	}
	return in.assign(target, number{operators[op].of(old, x)}, st)
}

func (in *interpreter) assign(target ast.Expr, v value, st *state) error {
	switch target := ast.Unparen(target).(type) {
	case *ast.Ident:
		return in.assignVariable(target, v, st)
	case *ast.IndexExpr:
		to, err := in.indexed(target, st)
		if err != nil {
			return err
		}
		if f, _ := floatsOf(in.TypesInfo.TypeOf(target)); !f.isValue {
			return in.fault(target.Pos(), "a row cannot be replaced by another slice", "use copy")
		}
		return in.write(target, to, v, st)
	}
	return in.unsupported(target)
}

func (in *interpreter) assignVariable(name *ast.Ident, v value, st *state) error {
	object := in.TypesInfo.ObjectOf(name)
	if name.Name == "_" {
		return nil
	}
	if object.Parent() == in.Types.Scope() {
		return in.fault(name.Pos(), name.Name+" is a variable of the package",
			"a kernel changes nothing but its result")
	}
	held, _ := st.variables[object].(view)
	_, isIndex := st.variables[object].(column)
	switch f, _ := floatsOf(object.Type()); {
	case in.TypesInfo.Defs[name] != nil:
	case isIndex:
		return in.fault(name.Pos(), name.Name+" is the index of a loop", "every column must run")
	case held.isArray() && f.isValue:
		return in.write(name, held, v, st)
	}
	in.declare(name, v, st)
	return nil
}

func (in *interpreter) write(target ast.Expr, to view, v value, st *state) error {
	if to.isOperand {
		return in.fault(target.Pos(), to.name+" is an operand", "write only to the result, or to a slice from make")
	}
	if !in.copyInto(to, v, st) {
		return in.fault(target.Pos(), types.ExprString(target)+" gets something of another length",
			"copy between slices of one width")
	}
	return nil
}
