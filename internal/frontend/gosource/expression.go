package gosource

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/frontend/einsum"
)

func (in *interpreter) evaluate(e ast.Expr, st *state) (value, error) {
	if known := in.TypesInfo.Types[e].Value; known != nil {
		switch known.Kind() {
		case constant.Bool:
			return always(constant.BoolVal(known)), nil
		case constant.Int, constant.Float:
			x, _ := constant.Float64Val(constant.ToFloat(known)) // The nearest will do.
			return number{expr.Const(x)}, nil
		default:
		}
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return in.variable(e, st)
	case *ast.IndexExpr:
		v, err := in.indexed(e, st)
		if err != nil {
			return nil, err
		}
		return in.load(v, st), nil
	case *ast.SliceExpr:
		if e.Low == nil && e.High == nil {
			return in.view(e.X, st)
		}
	case *ast.CompositeLit:
		return in.literal(e, st)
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
	return in.fault(e.Pos(), types.ExprString(e)+" is not supported",
		"use floats, slices and arrays, arithmetic, comparisons and calls")
}

func (in *interpreter) variable(name *ast.Ident, st *state) (value, error) {
	v, known := st.variables[in.TypesInfo.ObjectOf(name)]
	if !known {
		return nil, in.fault(name.Pos(), name.Name+" is not a parameter, a local or a constant",
			"pass it as a parameter")
	}
	return in.current(v, st), nil
}

func (in *interpreter) number(e ast.Expr, st *state) (*expr.Expr, error) {
	v, err := in.evaluate(e, st)
	if x := in.asNumber(v); x != nil || err != nil {
		return x, err
	}
	problem := fmt.Sprintf("%s is %s, where a number is needed", types.ExprString(e), v.describe())
	return nil, in.fault(e.Pos(), problem, "compute with its elements")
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

func (in *interpreter) view(e ast.Expr, st *state) (view, error) {
	v, err := in.evaluate(e, st)
	if v, is := v.(view); is || err != nil {
		return v, err
	}
	return view{}, in.unsupported(e)
}

// indexed returns the place of an expression like x[i].
func (in *interpreter) indexed(e *ast.IndexExpr, st *state) (view, error) {
	v, err := in.view(e.X, st)
	if err != nil {
		return v, err
	}
	const farthest = 1 << 16
	var i column
	switch index, _ := in.evaluate(e.Index, st); index := index.(type) {
	case column:
		i = index
	case number:
		if isConst(index.Expr) && index.Value >= 0 && index.Value < farthest {
			i = column{einsum.At(int(index.Value)), &einsum.Width{Least: int(index.Value) + 1}}
		}
	}
	subject := "the index " + types.ExprString(e.Index)
	switch {
	case i.width == nil:
		return v, in.fault(e.Index.Pos(), subject+" is neither a loop's own nor a constant",
			"pass the parts of a row as operands of their own")
	case !einsum.Unify(v.axes()[0], i.width):
		return v, in.fault(e.Index.Pos(), subject+" does not go with the length of "+types.ExprString(e.X),
			"a loop must go over all of each axis that it indexes")
	}
	return v.with(i.index), nil
}

// literal evaluates the literal of an array, or of a slice of floats or arrays.
func (in *interpreter) literal(e *ast.CompositeLit, st *state) (value, error) {
	f, ok := floatsOf(in.TypesInfo.TypeOf(e))
	if ok && f.widths[0].Fixed == 0 {
		f.widths[0].Fixed = len(e.Elts)
	}
	if !ok || slices.ContainsFunc(f.widths, isOpen) {
		return nil, in.unsupported(e)
	}
	v := in.newStorage("a literal", f.widths, st)
	elements, err := in.values(e.Elts, st)
	for i, element := range elements {
		in.copyInto(v.with(einsum.At(i)), element, st)
	}
	return v, err
}

func (in *interpreter) unary(e *ast.UnaryExpr, st *state) (value, error) {
	switch e.Op {
	case token.NOT:
		t, err := in.truth(e.X, st)
		return t.negated(), err
	case token.ADD, token.SUB:
		x, err := in.number(e.X, st)
		if err == nil && e.Op == token.SUB {
			x = negative.of(x)
		}
		return number{x}, err
	default:
		return nil, in.unsupported(e)
	}
}

func (t truth) negated() truth {
	return truth{func(yes, no *expr.Expr) *expr.Expr { return t.choose(no, yes) }}
}

// binary computes integers as floats, which is exact but for a quotient.
func (in *interpreter) binary(e *ast.BinaryExpr, st *state) (value, error) {
	if e.Op == token.LAND || e.Op == token.LOR {
		return in.logic(e, st)
	}
	op, isArithmetic := operators[e.Op]
	t := in.TypesInfo.TypeOf(e.X)
	isInteger := types.Identical(t, types.Typ[types.Int]) && e.Op != token.QUO
	if !isFloat(t) && !isInteger || !isArithmetic && e.Op.Precedence() != token.EQL.Precedence() {
		return nil, in.fault(e.OpPos, types.ExprString(e)+" is not supported",
			"arithmetic and comparisons must be on floats, or add and multiply ints")
	}
	sides, err := in.numbers([]ast.Expr{e.X, e.Y}, st)
	switch {
	case err != nil:
		return nil, err
	case isArithmetic:
		return number{op.of(sides[0], sides[1])}, nil
	}
	return truth{compare(e.Op, sides[0], sides[1])}, nil
}

func (in *interpreter) logic(e *ast.BinaryExpr, st *state) (value, error) {
	a, err := in.truth(e.X, st)
	if err != nil {
		return nil, err
	}
	// The right side runs only on one path, and may call a helper that writes to a slice.
	skipped := st.clone()
	reaches := a
	b, err := in.truth(e.Y, st)
	if e.Op == token.LOR {
		reaches = a.negated()
	}
	in.merge(reaches, st, skipped, nil)
	return truth{func(yes, no *expr.Expr) *expr.Expr {
		if e.Op == token.LAND {
			return a.choose(b.choose(yes, no), no)
		}
		return a.choose(yes, b.choose(yes, no))
	}}, err
}
