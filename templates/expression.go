package templates

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// scope turns expressions into Go, using the locals that hold some of them.
type scope struct {
	kernel
	// length is the number of columns in a run.
	length *jen.Statement
	locals map[string]string
}

func newScope(k kernel, length *jen.Statement) *scope {
	return &scope{kernel: k, length: length, locals: map[string]string{}}
}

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
	nodes := expr.Nodes(roots...)
	uses := expr.Uses(roots, s.needsLocal)
	inLoop := slices.Clone(roots)
	for _, e := range nodes {
		if !e.Uniform || e.Contracts() {
			inLoop = append(inLoop, e.Args...)
		}
	}
	for _, e := range nodes {
		switch {
		case e.Contracts():
			s.declareSum(g, e)
		case e.Uniform && s.needsLocal(e) && (uses[e.String()] > 1 || slices.ContainsFunc(inLoop, e.Same)):
			s.declare(g, e)
		}
	}
}

func (s *scope) declare(g *jen.Group, e *expr.Expr) {
	value := s.code(e)
	g.Add(s.name(e, "t")).Op(":=").Add(value)
}

func (s *scope) declareSum(g *jen.Group, e *expr.Expr) {
	sum := s.name(e, "sum")
	columns := jen.Range().Add(s.length)
	if !e.Args[0].Uniform {
		columns = jen.Id("i").Op(":=").Add(columns)
	}
	if e.Op == expr.OpPeak {
		g.Add(sum).Op(":=").Add(s.number(math.Inf(-1)))
	} else {
		g.Var().Add(sum).Add(goType(s.Wide()))
	}
	g.For(columns).BlockFunc(func(g *jen.Group) {
		if term := s.nested(g, e.Args).code(e.Args[0]); e.Op == expr.OpPeak {
			g.Add(sum).Op("=").Add(fromABI("Greatest")).Call(sum, term)
		} else {
			g.Add(sum).Op("+=").Add(term)
		}
	})
}

// nested opens the scope of a loop over columns, and declares the parts that
// the expressions use more than once.
func (s *scope) nested(g *jen.Group, roots []*expr.Expr) *scope {
	inner := &scope{kernel: s.kernel, length: s.length, locals: maps.Clone(s.locals)}
	uses := expr.Uses(roots, inner.needsLocal)
	for _, e := range expr.Nodes(roots...) {
		if inner.needsLocal(e) && uses[e.String()] > 1 {
			inner.declare(g, e)
		}
	}
	return inner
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
	case e.Op == expr.OpNeg && e.Args[0].Op == expr.OpMul && s.needsLocal(e.Args[0]):
		// The conversion keeps Go from fusing the product into a sum, which the vector code does not do either.
		return jen.Op("-").Add(goType(s.Wide())).Call(s.code(e.Args[0]))
	case e.Op == expr.OpNeg:
		return jen.Op("-").Add(s.bracketed(e.Args[0], e.Args[0].Operator() != ""))
	case e.Op == expr.OpExceeds:
		return jen.Op("!").Parens(s.code(e.Args[0]).Op("<=").Add(s.code(e.Args[1])))
	case e.Operator() != "":
		return s.bracketed(e.Args[0], e.NeedsParens(0)).Op(e.Operator()).Add(s.bracketed(e.Args[1], e.NeedsParens(1)))
	}
	function := fromABI(e.Op.Portable())
	if e.Op == expr.OpSelect && e.Args[1].Op == expr.OpConst && e.Args[2].Op == expr.OpConst {
		function.Types(goType(s.Wide()))
	}
	return function.CallFunc(func(g *jen.Group) {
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
	if narrowed := float64(float32(value)); k.Wide() == dtype.F32 && math.IsInf(narrowed, 0) {
		value = narrowed
	}
	switch {
	case math.IsNaN(value):
		return goType(k.Wide()).Call(jen.Qual("math", "NaN").Call())
	case math.IsInf(value, 0):
		return goType(k.Wide()).Call(jen.Qual("math", "Inf").Call(jen.Lit(int(math.Copysign(1, value)))))
	case value == float64(int32(value)):
		return jen.Lit(int(value))
	default:
		return jen.Lit(value)
	}
}
