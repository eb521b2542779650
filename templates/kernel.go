package templates

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// portable returns a Go file with the portable code of the bodies.
func portable(bodies []*space.Body) *jen.File {
	f := newFile()
	for _, body := range bodies {
		k := kernel{body}
		loops := k.foldLoop
		if body.Fold == abi.NoFold {
			loops = k.mapLoop
		} else if body.RoundsFold() {
			loops = k.roundedSumLoop
		}
		f.Comment(body.Formula() + ".")
		f.Add(kernelHeader(body.Symbol)).BlockFunc(func(g *jen.Group) {
			k.copyOperands(g)
			loops(g)
		}).Line()
	}
	return f
}

type kernel struct{ *space.Body }

func args(field string) *jen.Statement { return jen.Id("args").Dot(field) }

// block names the local copy of an entry of Args.In or Args.Out.
func block(field string, i int) *jen.Statement { return jen.Id(fmt.Sprint(strings.ToLower(field), i)) }

// copyOperands frees the loops from reading Args again after each store.
func (k kernel) copyOperands(g *jen.Group) {
	var locals, values []jen.Code
	isWide := func(p abi.Port) bool { return !p.Uniform }
	if isWide(k.Output) || slices.ContainsFunc(k.Inputs, isWide) || len(k.Value.Contractions()) > 0 {
		locals = append(locals, jen.Id("n"))
		values = append(values, args("Length"))
	}
	add := func(field string, count int) {
		for i := range count {
			locals = append(locals, block(field, i))
			values = append(values, args(field).Index(jen.Lit(i)))
		}
	}
	add("Out", len(k.Steps))
	add("In", len(k.Inputs))
	g.List(locals...).Op(":=").List(values...)
}

func (k kernel) mapLoop(g *jen.Group) {
	start := jen.Id("p, end").Op(":=").List(args("Begin"), args("Begin").Op("+").Add(args("Rows")))
	k.edgeLoop(g, k.jam(g, start, jen.Id("end")), jen.Id("end"), func(g *jen.Group) {
		k.declareState(g, 0, k.rowAt(k.Output, block("Out", 0), jen.Id("p")))
	})
}

func (k kernel) foldLoop(g *jen.Group) {
	out := jen.Id(space.StateNames[0])
	edges := jen.Int().Call(jen.Id("end")).Op("-").Id("begin")
	g.Id("begin").Op(":=").Add(args("Begin"))
	ends := fromABI("Ends").Types(goType(k.Index)).Call(jen.Id("args"))
	g.For(jen.List(jen.Id("row"), jen.Id("end")).Op(":=").Range().Add(ends)).BlockFunc(func(g *jen.Group) {
		for i := range k.Steps {
			k.declareState(g, i, jen.Id("row"))
		}
		switch {
		case k.Fold == abi.FoldSum:
			g.Add(fromABI("StartSum")).Call(jen.Id("args"), out, edges)
		case k.Fold.Resumes():
			g.Add(fromABI("StartOrResume")).Call(jen.Id("args"), out, k.number(k.Identity), edges)
		default:
			g.Add(fromABI("Start")).Call(jen.Id("args"), out, k.number(k.Identity), edges)
		}
		if len(k.Steps) > 1 {
			g.Clear(jen.Id(space.StateNames[1]))
		}
		start := jen.Id("p").Op(":=").Id("begin")
		end := jen.Int().Call(jen.Id("end"))
		k.edgeLoop(g, k.jam(g, start, end), end, func(g *jen.Group) {
			if k.CountsEdges() {
				g.Id(space.EdgeRank.Name).Op(":=").Add(goType(k.Data.Rank())).Call(jen.Id("p").Op("-").Id("begin"))
			}
		})
		if k.Fold == abi.FoldSum {
			g.Add(fromABI("FinishSum")).Call(jen.Id("args"), out, edges)
		}
		g.Id("begin").Op("=").Int().Call(jen.Id("end"))
	})
}

// roundedSumLoop goes column by column, since its output cannot hold the sums.
func (k kernel) roundedSumLoop(g *jen.Group) {
	element := func() *jen.Statement { return jen.Id(space.StateNames[0]).Index(jen.Id("i")) }
	sum := jen.Id("sum")
	edges := jen.Int().Call(jen.Id("end")).Op("-").Id("begin")
	g.Id("begin").Op(":=").Add(args("Begin"))
	ends := fromABI("Ends").Types(goType(k.Index)).Call(jen.Id("args"))
	g.For(jen.List(jen.Id("row"), jen.Id("end")).Op(":=").Range().Add(ends)).BlockFunc(func(g *jen.Group) {
		k.declareState(g, 0, jen.Id("row"))
		g.For(jen.Id("i").Op(":=").Range().Id(space.StateNames[0])).Block(
			sum.Clone().Op(":=").Index().Add(goType(k.Wide())).Values(widen(k.Output.Type, element())),
			fromABI("StartSum").Call(jen.Id("args"), sum, edges),
			jen.For(jen.Id("p").Op(":=").Id("begin"), jen.Id("p").Op("<").Int().Call(jen.Id("end")),
				jen.Id("p").Op("++")).Block(
				sum.Clone().Index(jen.Lit(0)).Op("+=").
					Add(widen(k.Data, k.input(k.Inputs[0], block("In", 0), jen.Id("p")).Index(jen.Id("i")))),
			),
			fromABI("FinishSum").Call(jen.Id("args"), sum, edges),
			element().Op("=").Add(narrow(k.Output.Type, sum.Clone().Index(jen.Lit(0)))),
		)
		g.Id("begin").Op("=").Int().Call(jen.Id("end"))
	})
}

func (k kernel) declareState(g *jen.Group, i int, row *jen.Statement) {
	width := jen.Id("n")
	if k.Output.Uniform {
		width = jen.Lit(1)
	}
	g.Id(space.StateNames[i]).Op(":=").Add(fromABI("Row")).Types(goType(k.StateType(i))).Call(block("Out", i), row,
		width)
}

// edgeLoop emits the loop over positions. It finds each input's row, computes
// what is uniform, and then steps every column.
func (k kernel) edgeLoop(g *jen.Group, start, end *jen.Statement, prepare func(*jen.Group)) {
	p := jen.Id("p")
	g.For(start, p.Clone().Op("<").Add(end), p.Clone().Op("++")).BlockFunc(func(g *jen.Group) {
		prepare(g)
		for i, port := range k.Inputs {
			g.Id(k.Vars[i].Name).Op(":=").Add(k.input(port, block("In", i), p))
		}
		outer := newScope(k, jen.Id("n"))
		outer.hoist(g, k.Steps)
		g.For(jen.Id("i").Op(":=").Range().Id(space.StateNames[0])).BlockFunc(func(g *jen.Group) {
			k.step(g, outer.nested(g, k.Steps))
		})
	})
}

func (k kernel) input(port abi.Port, operand, position *jen.Statement) *jen.Statement {
	row := k.rowAt(port, operand, position)
	if port.Uniform {
		return widen(port.Type, fromABI("At").Types(goType(port.Type)).Call(operand, row))
	}
	return fromABI("Row").Types(goType(port.Type)).Call(operand, row, jen.Id("n"))
}

// rowAt returns the number of the operand's row at a position.
func (k kernel) rowAt(port abi.Port, operand, position *jen.Statement) *jen.Statement {
	if port.Access == abi.Sequential {
		return position
	}
	return fromABI("Lookup").Types(goType(k.Index)).Call(operand, position)
}

func (k kernel) step(g *jen.Group, s *scope) {
	state := func(i int) *jen.Statement { return jen.Id(space.StateNames[i]).Index(jen.Id("i")) }
	if first := k.Steps[0]; len(k.Steps) == 1 && first.Commutes() && first.Args[0].Name == space.StateNames[0] {
		g.Add(state(0)).Op(first.Operator() + "=").Add(s.code(first.Args[1]))
		return
	}
	var states, values []jen.Code
	for i, step := range k.Steps {
		states = append(states, state(i))
		values = append(values, narrow(k.StateType(i), s.code(step)))
	}
	g.List(states...).Op("=").List(values...)
}

// storedType returns how a variable that varies by column lies in memory.
func (k kernel) storedType(v *expr.Expr) abi.Port {
	for i, input := range k.Vars {
		if input.Same(v) {
			return k.Inputs[i]
		}
	}
	return k.Output
}
