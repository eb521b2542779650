package templates

import (
	"fmt"
	"maps"
	"math"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/expr"
)

// scope turns expressions into Go, using the locals that hold some of them.
type scope struct {
	kernel
	locals map[string]string
}

func newScope(k kernel) *scope { return &scope{kernel: k, locals: map[string]string{}} }

func (s *scope) name(e *expr.Expr, prefix string) *jen.Statement {
	local := fmt.Sprint(prefix, len(s.locals))
	s.locals[e.String()] = local
	return jen.Id(local)
}

func (s *scope) needsLocal(e *expr.Expr) bool {
	return len(e.Args) > 0 && s.locals[e.String()] == ""
}

// hoist declares the uniform parts of the expressions, ahead of the loop over columns.
func (s *scope) hoist(g *jen.Group, roots []*expr.Expr) {
	for _, root := range roots {
		root.Walk(func(e *expr.Expr) bool {
			if e.Uniform {
				s.declareSums(g, e)
				if s.needsLocal(e) {
					value := s.code(e)
					g.Add(s.name(e, "t")).Op(":=").Add(value)
				}
			}
			return !e.Uniform
		})
	}
}

func (s *scope) declareSums(g *jen.Group, e *expr.Expr) {
	for _, arg := range e.Args {
		s.declareSums(g, arg)
	}
	if e.Op != expr.OpSum || !s.needsLocal(e) {
		return
	}
	sum := s.name(e, "sum")
	g.Var().Add(sum).Add(goType(s.Wide()))
	g.For(jen.Id("i").Op(":=").Range().Add(args("Length"))).BlockFunc(func(g *jen.Group) {
		term := s.nested(g, e.Args).code(e.Args[0])
		g.Add(sum).Op("+=").Add(term)
	})
}

// nested opens the scope of a loop over columns, and declares the parts that
// the expressions use more than once.
func (s *scope) nested(g *jen.Group, roots []*expr.Expr) *scope {
	inner := &scope{kernel: s.kernel, locals: maps.Clone(s.locals)}
	uses := map[string]int{}
	for _, root := range roots {
		root.Walk(func(e *expr.Expr) bool {
			uses[e.String()]++
			return uses[e.String()] == 1 && inner.needsLocal(e)
		})
	}
	var declare func(*expr.Expr)
	declare = func(e *expr.Expr) {
		if !inner.needsLocal(e) {
			return
		}
		for _, arg := range e.Args {
			declare(arg)
		}
		if uses[e.String()] > 1 {
			value := inner.code(e)
			g.Add(inner.name(e, "t")).Op(":=").Add(value)
		}
	}
	for _, root := range roots {
		declare(root)
	}
	return inner
}

var functions = map[expr.Op]string{
	expr.OpMax: "Greatest", expr.OpMin: "Least", expr.OpSelect: "Select", expr.OpMod: "Mod",
	expr.OpAbs: "Abs", expr.OpSqrt: "Sqrt", expr.OpExp: "Exp", expr.OpExpm1: "Expm1", expr.OpLog: "Log",
}

func (s *scope) code(e *expr.Expr) *jen.Statement {
	if local := s.locals[e.String()]; local != "" {
		return jen.Id(local)
	}
	switch {
	case e.Op == expr.OpConst:
		return s.number(e.Value)
	case e.Op == expr.OpVar && e.Uniform:
		return jen.Id(e.Name)
	case e.Op == expr.OpVar:
		return widen(s.storedType(e).Type, jen.Id(e.Name).Index(jen.Id("i")))
	case e.Op == expr.OpNeg:
		return jen.Op("-").Add(s.bracketed(e.Args[0], e.Args[0].Operator() != ""))
	case e.Op == expr.OpExceeds:
		return jen.Op("!").Parens(s.code(e.Args[0]).Op("<=").Add(s.code(e.Args[1])))
	case e.Operator() != "":
		return s.bracketed(e.Args[0], e.NeedsParens(0)).Op(e.Operator()).Add(s.bracketed(e.Args[1], e.NeedsParens(1)))
	}
	return fromABI(functions[e.Op]).CallFunc(func(g *jen.Group) {
		for _, arg := range e.Args {
			g.Add(s.code(arg))
		}
	})
}

func (s *scope) bracketed(e *expr.Expr, needed bool) *jen.Statement {
	if needed && s.needsLocal(e) {
		return jen.Parens(s.code(e))
	}
	return s.code(e)
}

func (k kernel) number(value float64) *jen.Statement {
	switch {
	case math.IsInf(value, 0):
		return goType(k.Wide()).Call(jen.Qual("math", "Inf").Call(jen.Lit(int(math.Copysign(1, value)))))
	case value == float64(int32(value)):
		return jen.Lit(int(value))
	default:
		return jen.Lit(value)
	}
}
