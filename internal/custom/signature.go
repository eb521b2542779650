package custom

import (
	"fmt"
	"go/ast"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/expr"
	"github.com/edgewise/edgewise/internal/kit"
	"github.com/edgewise/edgewise/internal/space"
)

const example = "write it like " + directive + " sum src=h dst=a,b edge=e"

var exportedName = regexp.MustCompile(`^[A-Z][A-Za-z0-9_]*$`)

// marking is what a directive says.
type marking struct {
	name    string
	reducer abi.Reducer
	targets map[string]abi.Target
}

func parseDirective(text, function string) (m marking, problem string) {
	words := strings.Fields(strings.ReplaceAll(text, ", ", ","))
	if words[0] != directive || len(words) < 2 {
		return m, "the directive has a space after its slashes, or no reducer"
	}
	for m.reducer < abi.NumReducers && m.reducer.String() != words[1] {
		m.reducer++
	}
	if m.reducer == abi.NumReducers {
		return m, fmt.Sprintf("the reducer is %q, not sum, mean, max, min, prod or none", words[1])
	}
	m.name, m.targets = strings.ToUpper(function[:1])+function[1:], map[string]abi.Target{}
	for _, word := range words[2:] {
		key, list, _ := strings.Cut(word, "=")
		target := slices.Index([]string{"src", "dst", "edge", "name"}, key)
		if target < 0 || list == "" {
			return m, fmt.Sprintf("the directive has %q, not src=, dst=, edge= or name=", word)
		}
		if key == "name" {
			m.name = list
			continue
		}
		for name := range strings.SplitSeq(list, ",") {
			if _, twice := m.targets[name]; twice {
				return m, name + " is listed twice, but each end needs a parameter of its own"
			}
			m.targets[name] = abi.Target(target)
		}
	}
	switch {
	case len(m.targets) == 0:
		return m, "the directive lists no operand"
	case !exportedName.MatchString(m.name):
		return m, fmt.Sprintf("%q is no exported name in ASCII, so the directive needs name=", m.name)
	}
	return m, ""
}

// classify tells a float from a slice of floats, and from anything else.
func classify(t types.Type) (isFloat, isVector, isDouble bool) {
	slice, isSlice := t.Underlying().(*types.Slice)
	if isSlice {
		t = slice.Elem()
	}
	if _, generic := types.Unalias(t).(*types.TypeParam); generic {
		return !isSlice, isSlice, false
	}
	basic, is := t.Underlying().(*types.Basic)
	if !is || basic.Info()&types.IsFloat == 0 {
		return false, false, false
	}
	return !isSlice, isSlice, basic.Kind() == types.Float64
}

func (p *pkg) compile(comment *ast.Comment, f *ast.FuncDecl) (k Kernel, err error) {
	if f == nil {
		return k, p.fault(comment.Pos(), "the directive marks no function", "put it right above one that is not a method")
	}
	m, problem := parseDirective(comment.Text, f.Name.Name)
	if problem != "" {
		return k, p.fault(comment.Pos(), problem, example)
	}
	if err := p.checkTypes(f); err != nil {
		return k, err
	}
	k = Kernel{Function: f.Name.Name, Name: m.name, Message: space.Message{Reducer: m.reducer}}
	signature := p.TypesInfo.Defs[f.Name].Type().(*types.Signature)
	for name := range m.targets {
		if !slices.ContainsFunc(slices.Collect(signature.Params().Variables()), func(v *types.Var) bool { return v.Name() == name }) || name == "_" {
			return k, p.fault(comment.Pos(), fmt.Sprintf("%s has no parameter %s", f.Name, name), example)
		}
	}

	in, st := &interpreter{pkg: p}, newState()
	var args, outputs []value
	for v := range signature.Params().Variables() {
		isFloat, isVector, isDouble := classify(v.Type())
		target, isOperand := m.targets[v.Name()]
		if isDouble && isOperand {
			k.Type = dtype.F64
		}
		var arg value
		switch next := len(k.Message.Operands); {
		case !isFloat && !isVector || v.Name() == "" || v.Name() == "_":
			return k, p.fault(v.Pos(), fmt.Sprintf("the parameter %q has the type %v", v.Name(), v.Type()), "use named floats and slices of floats")
		case isOperand && isVector:
			arg, k.Message.Operands = in.newVector(st, space.Variable(next, false), true), append(k.Message.Operands, kit.Array{Name: v.Name(), Target: target})
		case isOperand:
			arg, k.Message.Operands = number{space.Variable(next, true), 0}, append(k.Message.Operands, kit.Array{Name: v.Name(), Target: target, Shape: kit.Scalar})
		case isFloat:
			arg, k.Message.Parameters = number{space.Variable(len(m.targets)+len(k.Message.Parameters), true), 0}, append(k.Message.Parameters, v.Name())
		case len(outputs) > 0 || signature.Results().Len() > 0:
			return k, p.fault(v.Pos(), fmt.Sprintf("the slice %s is neither an operand nor the only result", v.Name()), "list it after src=, dst= or edge= in the directive")
		default:
			arg = in.newVector(st, expr.Const(0), false)
			outputs = append(outputs, arg)
		}
		args = append(args, arg)
	}

	results, err := in.call(f, args, st)
	if err != nil {
		return k, err
	}
	if outputs = append(outputs, results...); len(outputs) == 1 {
		switch out := outputs[0].(type) {
		case number:
			k.Message.Value, k.Message.Scalar = out.Expr, true
		case vector:
			k.Message.Value = st.vectors[out]
		}
	}
	if k.Message.Value == nil {
		return k, p.fault(f.Name.Pos(), f.Name.Name+" does not have one result", "return a float or a slice, or write to a slice parameter that the directive does not list")
	}
	return k, nil
}
