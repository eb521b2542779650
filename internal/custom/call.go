package custom

import (
	"go/ast"
	"go/types"
	"math"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/edgewise/edgewise/internal/expr"
)

// interpreter runs one kernel.
type interpreter struct {
	*pkg
	// depth counts the loops around the present statement, those of its callers too.
	depth int
	// stack holds the calls in progress.
	stack             []frame
	vectors, executed int
}

type frame struct {
	function *ast.FuncDecl
	// depth is that at the call.
	depth int
}

func (in *interpreter) newVector(st *state, elements *expr.Expr, isOperand bool) vector {
	in.vectors++
	v := vector{in.vectors, isOperand}
	st.vectors[v] = elements
	return v
}

func (in *interpreter) signature(f *ast.FuncDecl) *types.Signature {
	return in.TypesInfo.Defs[f.Name].Type().(*types.Signature)
}

func (in *interpreter) call(f *ast.FuncDecl, args []value, st *state) (results []value, err error) {
	if err := in.checkTypes(f); err != nil {
		return nil, err
	}
	signature := in.signature(f)
	if signature.Variadic() || len(args) != signature.Params().Len() {
		return nil, in.fault(f.Name.Pos(), f.Name.Name+" is variadic, or gets another call's results", "pass each argument on its own")
	}
	for i, arg := range args {
		st.variables[signature.Params().At(i)] = arg
	}
	for v := range signature.Results().Variables() {
		if st.variables[v] = zeroOf(v.Type()); st.variables[v] == nil {
			delete(st.variables, v)
		}
	}
	in.stack = append(in.stack, frame{f, in.depth})
	err = in.run(f.Body.List, st)
	in.stack, results, st.results = in.stack[:len(in.stack)-1], st.results, nil
	st.forget(f)
	return results, err
}

// zeroOf returns nil for a type whose zero value is of no use.
func zeroOf(t types.Type) value {
	if isFloat, _, _ := classify(t); isFloat {
		return number{Expr: zero}
	}
	if basic, is := t.Underlying().(*types.Basic); is && basic.Info()&types.IsBoolean != 0 {
		return always(false)
	}
	return nil
}

func (in *interpreter) callExpression(e *ast.CallExpr, st *state) ([]value, error) {
	if in.TypesInfo.Types[e.Fun].IsType() {
		v, err := in.convert(e, st)
		return []value{v}, err
	}
	callee := typeutil.Callee(in.TypesInfo, e)
	if builtin, is := callee.(*types.Builtin); is {
		v, err := in.builtin(builtin.Name(), e, st)
		return []value{v}, err
	}
	if callee != nil && callee.Pkg() != nil && callee.Pkg().Path() == "math" {
		x, err := in.math(callee.Name(), e, st)
		return []value{number{x, in.depth}}, err
	}
	f := in.functions[callee]
	switch {
	case f == nil:
		return nil, in.fault(e.Pos(), types.ExprString(e.Fun)+" is not a function of this package or of math", "write it as a plain function beside the kernel")
	case slices.ContainsFunc(in.stack, func(caller frame) bool { return caller.function == f }):
		return nil, in.fault(e.Pos(), f.Name.Name+" calls itself", "write the steps out")
	}
	var args []value
	for _, arg := range e.Args {
		v, err := in.evaluate(arg, st)
		if err != nil {
			return nil, err
		}
		args = append(args, v)
	}
	results, err := in.call(f, args, st)
	if err == nil && len(results) != in.signature(f).Results().Len() {
		err = in.unsupported(e)
	}
	return results, err
}

// convert changes nothing between float types, since a kernel computes in one.
func (in *interpreter) convert(e *ast.CallExpr, st *state) (value, error) {
	if isFloat, _, _ := classify(in.TypesInfo.TypeOf(e.Fun)); !isFloat {
		return nil, in.fault(e.Pos(), "the conversion to "+types.ExprString(e.Fun)+" is not supported", "stay with floats")
	}
	if v, err := in.evaluate(e.Args[0], st); err != nil || v == (length{}) {
		return number{Expr: expr.Sum(one)}, err
	}
	x, err := in.number(e.Args[0], st)
	return number{x, in.depth}, err
}

func (in *interpreter) builtin(name string, e *ast.CallExpr, st *state) (value, error) {
	switch name {
	case "min", "max":
		args, err := in.numbers(e.Args, st)
		if err != nil {
			return nil, err
		}
		for _, x := range args[1:] {
			args[0] = map[string]binary{"min": least, "max": greatest}[name].of(args[0], x)
		}
		return number{args[0], in.depth}, nil
	case "len":
		_, err := in.vector(e.Args[0], st)
		return length{}, err
	case "make":
		if _, isVector, _ := classify(in.TypesInfo.TypeOf(e.Args[0])); isVector && in.depth == 0 {
			if size, err := in.evaluate(e.Args[1], st); err != nil || size == (length{}) {
				return in.newVector(st, zero, false), err
			}
		}
		return nil, in.fault(e.Pos(), "this make is not supported", "make a slice of floats as long as an operand, outside any loop")
	case "copy":
		to, err := in.vector(e.Args[0], st)
		if err != nil {
			return nil, err
		}
		from, err := in.vector(e.Args[1], st)
		if err == nil && (to.isOperand || in.depth > 0) {
			err = in.fault(e.Pos(), "this copy is not supported", "copy to the result or a local slice, outside any loop")
		}
		st.vectors[to] = st.vectors[from]
		return length{}, err
	}
	return nil, in.fault(e.Pos(), name+" is not supported", "a kernel can use min, max, len, make and copy")
}

func (in *interpreter) math(name string, e *ast.CallExpr, st *state) (*expr.Expr, error) {
	args, err := in.numbers(e.Args, st)
	if err != nil {
		return nil, err
	}
	if f, known := mathUnary[name]; known {
		return f.of(args[0]), nil
	}
	if f, known := mathBinary[name]; known && len(args) == 2 {
		return f.of(args[0], args[1]), nil
	}
	if name == "Inf" && isConst(args[0]) {
		return expr.Const(math.Inf(int(args[0].Value))), nil
	}
	if name == "Pow" && len(args) == 2 && isConst(args[1]) {
		if x, ok := power(args[0], args[1].Value); ok {
			return x, nil
		}
	}
	return nil, in.fault(e.Pos(), "math."+name+" is not supported here", "use Abs, Sqrt, Exp, Log, Tanh, Max, Min, Inf, and Pow with a constant exponent such as 3 or -0.5")
}
