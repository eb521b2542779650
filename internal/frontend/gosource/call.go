package gosource

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/frontend/einsum"
)

// interpreter runs one kernel.
type interpreter struct {
	*pkg
	*einsum.Builder
	// depth counts the loops around the present statement, those of its callers too.
	depth int
	// stack holds the calls in progress.
	stack              []frame
	storages, executed int
	accesses           []access
	// carriers leads from what a loop carries to its storage.
	carriers map[*einsum.Array]*storage
}

type frame struct {
	function *ast.FuncDecl
	// depth is that at the call.
	depth int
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
		return nil, in.fault(f.Name.Pos(), f.Name.Name+" is variadic, or gets another call's results",
			"pass each argument on its own")
	}
	for i, arg := range args {
		v := signature.Params().At(i)
		st.variables[v] = in.hold(v.Name(), v.Type(), arg, st)
	}
	for v := range signature.Results().Variables() {
		if initial := in.zeroOf(v.Name(), v.Type(), st); initial != nil {
			st.variables[v] = in.hold(v.Name(), v.Type(), initial, st)
		}
	}
	in.stack = append(in.stack, frame{f, in.depth})
	err = in.run(f.Body.List, st)
	in.stack = in.stack[:len(in.stack)-1]
	results = st.results
	st.results = nil
	st.forget(f)
	return results, err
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
		var results []value
		numbers, err := in.math(callee.Name(), e, st)
		for _, x := range numbers {
			results = append(results, number{x})
		}
		return results, err
	}
	if callee != nil && callee.Pkg() != nil && callee.Pkg().Path() == "slices" &&
		(callee.Name() == "Max" || callee.Name() == "Min") {
		v, err := in.extremum(callee.Name(), e.Args[0], st)
		return []value{v}, err
	}
	f := in.functions[callee]
	switch {
	case f == nil:
		return nil, in.fault(e.Pos(), types.ExprString(e.Fun)+" is not a function of this package or of math",
			"write it as a plain function beside the kernel")
	case slices.ContainsFunc(in.stack, func(caller frame) bool { return caller.function == f }):
		return nil, in.fault(e.Pos(), f.Name.Name+" calls itself", "write the steps out")
	}
	var args []value
	for _, arg := range e.Args {
		v, err := in.evaluate(arg, st)
		if err != nil {
			return nil, err
		}
		args = append(args, in.snapshot(in.TypesInfo.TypeOf(arg), v, st))
	}
	results, err := in.call(f, args, st)
	if err == nil && len(results) != in.signature(f).Results().Len() {
		err = in.unsupported(e)
	}
	return results, err
}

// convert changes nothing between float types, since a kernel computes in one.
func (in *interpreter) convert(e *ast.CallExpr, st *state) (value, error) {
	if !isFloat(in.TypesInfo.TypeOf(e.Fun)) {
		return nil, in.fault(e.Pos(), "the conversion to "+types.ExprString(e.Fun)+" is not supported",
			"stay with floats")
	}
	x, err := in.number(e.Args[0], st)
	return number{x}, err
}

// extremum is slices.Max or slices.Min.
func (in *interpreter) extremum(name string, arg ast.Expr, st *state) (value, error) {
	v, err := in.view(arg, st)
	if err != nil {
		return nil, err
	}
	i := column{in.NewIndex(), v.axes()[0]}
	op := map[string]expr.Op{"Max": expr.OpMax, "Min": expr.OpMin}[name]
	return number{step{op, in.element(v, []einsum.Index{i.index}, st)}.over(in.Builder, i, neutral[op])}, nil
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
		return number{args[0]}, nil
	case "len":
		v, err := in.view(e.Args[0], st)
		if err != nil {
			return nil, err
		}
		return length{v.axes()[0]}, nil
	case "make":
		return in.make(e, st)
	case "copy":
		to, err := in.view(e.Args[0], st)
		if err != nil {
			return nil, err
		}
		from, err := in.view(e.Args[1], st)
		if err != nil {
			return nil, err
		}
		f, _ := floatsOf(in.TypesInfo.TypeOf(e.Args[0]))
		if slices.ContainsFunc(f.widths[min(1, len(f.widths)):], isOpen) {
			return nil, in.fault(e.Pos(), "this copy would share rows", "copy each row in a loop")
		}
		return length{to.axes()[0]}, in.write(e.Args[0], to, from, st)
	}
	return nil, in.fault(e.Pos(), name+" is not supported", "a kernel can use min, max, len, make and copy")
}

func (in *interpreter) make(e *ast.CallExpr, st *state) (value, error) {
	f, ok := floatsOf(in.TypesInfo.TypeOf(e.Args[0]))
	if ok && !slices.ContainsFunc(f.widths[1:], isOpen) {
		size, err := in.evaluate(e.Args[1], st)
		f.widths[0] = widthOf(size)
		if err != nil || f.widths[0] != nil {
			return in.newStorage("a slice from make", f.widths, st), err
		}
	}
	return nil, in.fault(e.Pos(), "this make is not supported",
		"make a slice of floats as long as another, or of a constant length")
}
