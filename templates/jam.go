package templates

import (
	"fmt"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// jammedEdges go through the columns together, so that their cache misses and their arithmetic overlap.
const jammedEdges = 4

// jam gives a hot body a loop over several edges at a time, with the bits of
// one at a time. It returns the start of the loop over the remaining edges.
func (k kernel) jam(g *jen.Group, start, end *jen.Statement) *jen.Statement {
	if !k.IsHot || k.Data != k.Wide() {
		return start
	}
	g.Add(start)
	hasEnough := ahead(jammedEdges).Op("<=").Add(end)
	g.For(jen.Empty(), hasEnough, jen.Id("p").Op("+=").Lit(jammedEdges)).BlockFunc(func(g *jen.Group) {
		jammed := &space.Body{Data: k.Data, Kernel: abi.Kernel{Output: k.Output}}
		var values []*expr.Expr
		for edge := range jammedEdges {
			numbered := func(name string) string { return fmt.Sprint(name, edge) }
			var names, rows []jen.Code
			for i, port := range k.Inputs {
				jammed.Vars = append(jammed.Vars, k.Vars[i].Rename(numbered))
				jammed.Inputs = append(jammed.Inputs, port)
				names = append(names, jen.Id(numbered(k.Vars[i].Name)))
				rows = append(rows, k.input(port, block("In", i), ahead(edge)))
			}
			g.List(names...).Op(":=").List(rows...)
			values = append(values, k.Value.Rename(numbered))
		}
		if s := newScope(kernel{jammed}, jen.Id("n")); k.Fold == abi.NoFold {
			s.jamSums(g, values)
		} else {
			s.jamFold(g, values, k.Fold)
		}
	})
	return jen.Empty()
}

func ahead(edges int) *jen.Statement {
	if edges == 0 {
		return jen.Id("p")
	}
	return jen.Id("p").Op("+").Lit(edges)
}

func (s *scope) jamFold(g *jen.Group, values []*expr.Expr, fold abi.Fold) {
	combine := [...]func(a, b *expr.Expr) *expr.Expr{
		abi.FoldSum: expr.Add, abi.FoldMax: expr.Max, abi.FoldMin: expr.Min,
	}[fold]
	state := expr.Var(space.StateNames[0], false)
	next := state
	for _, value := range values {
		next = combine(next, value)
	}
	g.For(jen.Id("i").Op(":=").Range().Add(s.length)).Block(s.code(state).Op("=").Add(s.code(next)))
}

// jamSums is for values that each hold one sum over the columns.
func (s *scope) jamSums(g *jen.Group, values []*expr.Expr) {
	var sums, steps []jen.Code
	for _, value := range values {
		sum := value.Find(expr.OpSum)[0]
		name := s.name(sum, "sum")
		sums = append(sums, name)
		steps = append(steps, name.Clone().Op("+=").Add(s.code(sum.Args[0])))
	}
	g.Var().List(sums...).Add(goType(s.Wide()))
	g.For(jen.Id("i").Op(":=").Range().Add(s.length)).Block(steps...)
	for edge, value := range values {
		row := fromABI("Row").Types(goType(s.Wide())).Call(block("Out", 0), ahead(edge), jen.Lit(1))
		g.Add(row).Index(jen.Lit(0)).Op("=").Add(s.code(value))
	}
}
