package custom

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"

	"github.com/edgewise/edgewise/internal/expr"
)

func (in *interpreter) evaluate(e ast.Expr, st *state) (value, error) {
	if known := in.TypesInfo.Types[e].Value; known != nil {
		switch known.Kind() {
		case constant.Bool:
			return always(constant.BoolVal(known)), nil
		case constant.Int, constant.Float:
			x, _ := constant.Float64Val(constant.ToFloat(known)) // The nearest will do.
			return number{Expr: expr.Const(x)}, nil
		default:
		}
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return in.variable(e, st)
	case *ast.IndexExpr:
		v, err := in.element(e, st)
		return number{st.vectors[v], in.depth}, err
	case *ast.UnaryExpr:
		return in.unary(e, st)
	case *ast.BinaryExpr:
		return in.binary(e, st)
	case *ast.CallExpr:
		results, err := in.callExpression(e, st)
		if err != nil {
			return nil, err
		}
		return results[0], nil
	}
	return nil, in.unsupported(e)
}

func (in *interpreter) unsupported(e ast.Expr) error {
	return in.fault(e.Pos(), types.ExprString(e)+" is not supported", "use floats, slices indexed by the loop's column, arithmetic, comparisons and calls")
}

func (in *interpreter) variable(name *ast.Ident, st *state) (value, error) {
	v, known := st.variables[in.TypesInfo.ObjectOf(name)]
	foreign := false
	switch v := v.(type) {
	case total:
		return nil, in.fault(name.Pos(), name.Name+" is read in the loop that adds to it", "finish the sum in one loop, and use it in the next")
	case number:
		foreign = !v.Uniform && v.depth != in.depth
	case truth:
		foreign = !v.uniform && v.depth != in.depth
	}
	switch {
	case !known:
		return nil, in.fault(name.Pos(), name.Name+" is not a parameter, a local or a constant", "pass it as a parameter")
	case foreign:
		return nil, in.fault(name.Pos(), name.Name+" depends on the column of an outer loop", "a kernel cannot combine two different columns; take the inner sum on its own")
	}
	return v, nil
}

func (in *interpreter) number(e ast.Expr, st *state) (*expr.Expr, error) {
	v, err := in.evaluate(e, st)
	if n, is := v.(number); is || err != nil {
		return n.Expr, err
	}
	return nil, in.fault(e.Pos(), fmt.Sprintf("%s is %s, where a float is needed", types.ExprString(e), v.describe()), "all columns must be treated alike")
}

func (in *interpreter) numbers(list []ast.Expr, st *state) (all []*expr.Expr, err error) {
	for _, e := range list {
		x, err := in.number(e, st)
		if err != nil {
			return nil, err
		}
		all = append(all, x)
	}
	return all, nil
}

func (in *interpreter) truth(e ast.Expr, st *state) (truth, error) {
	v, err := in.evaluate(e, st)
	if t, is := v.(truth); is || err != nil {
		return t, err
	}
	return truth{}, in.unsupported(e)
}

func (in *interpreter) vector(e ast.Expr, st *state) (vector, error) {
	v, err := in.evaluate(e, st)
	switch v, is := v.(vector); {
	case err != nil:
		return v, err
	case !is:
		return v, in.unsupported(e)
	default:
		return v, nil
	}
}

// readable fails for a slice that an outer loop may be halfway through writing.
func (in *interpreter) readable(v vector, e ast.Expr) error {
	if in.depth > 1 && !v.isOperand {
		return in.fault(e.Pos(), types.ExprString(e)+" is used in a loop within a loop", "only operands can be; move the inner loop out")
	}
	return nil
}

// element returns the slice of an expression like x[i].
func (in *interpreter) element(e *ast.IndexExpr, st *state) (vector, error) {
	v, err := in.vector(e.X, st)
	if err != nil {
		return v, err
	}
	if index, _ := in.evaluate(e.Index, st); index != column(in.depth) {
		return v, in.fault(e.Index.Pos(), "the index "+types.ExprString(e.Index)+" is not the innermost loop's column", "all columns must be treated alike; pass a single number as an operand of its own")
	}
	return v, in.readable(v, e.X)
}

func (in *interpreter) unary(e *ast.UnaryExpr, st *state) (value, error) {
	switch e.Op {
	case token.NOT:
		t, err := in.truth(e.X, st)
		return truth{func(yes, no *expr.Expr) *expr.Expr { return t.choose(no, yes) }, t.uniform, in.depth}, err
	case token.ADD, token.SUB:
		x, err := in.number(e.X, st)
		if err == nil && e.Op == token.SUB {
			x = negative.of(x)
		}
		return number{x, in.depth}, err
	default:
		return nil, in.unsupported(e)
	}
}

func (in *interpreter) binary(e *ast.BinaryExpr, st *state) (value, error) {
	if e.Op == token.LAND || e.Op == token.LOR {
		return in.logic(e, st)
	}
	op, isArithmetic := operators[e.Op]
	isFloat, _, _ := classify(in.TypesInfo.TypeOf(e.X))
	if !isFloat || !isArithmetic && e.Op.Precedence() != token.EQL.Precedence() {
		return nil, in.fault(e.OpPos, types.ExprString(e)+" is not supported", "arithmetic and comparisons must be on floats")
	}
	sides, err := in.numbers([]ast.Expr{e.X, e.Y}, st)
	switch {
	case err != nil:
		return nil, err
	case isArithmetic:
		return number{op.of(sides[0], sides[1]), in.depth}, nil
	}
	return truth{compare(e.Op, sides[0], sides[1]), sides[0].Uniform && sides[1].Uniform, in.depth}, nil
}

func (in *interpreter) logic(e *ast.BinaryExpr, st *state) (value, error) {
	a, err := in.truth(e.X, st)
	if err != nil {
		return nil, err
	}
	// The right side runs only on one path, and may call a helper that writes to a slice.
	skipped := st.clone()
	b, err := in.truth(e.Y, st)
	reaches := truth{func(yes, no *expr.Expr) *expr.Expr { return a.choose(no, yes) }, a.uniform, in.depth}
	if e.Op == token.LAND {
		reaches = a
	}
	st.merge(reaches, skipped, in.depth)
	return truth{func(yes, no *expr.Expr) *expr.Expr {
		if e.Op == token.LAND {
			return a.choose(b.choose(yes, no), no)
		}
		return a.choose(yes, b.choose(yes, no))
	}, a.uniform && b.uniform, in.depth}, err
}
