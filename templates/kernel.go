package templates

import (
	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/expr"
	"github.com/edgewise/edgewise/internal/space"
)

// Portable returns one Go file with the portable code of the bodies.
func Portable(bodies []*space.Body) ([]byte, error) { return render(portable(bodies)) }

func portable(bodies []*space.Body) *jen.File {
	f := newFile()
	for _, body := range bodies {
		k := kernel{body}
		loops := k.foldLoop
		if body.Fold == abi.NoFold {
			loops = k.mapLoop
		}
		f.Comment(body.Formula() + ".")
		f.Add(kernelHeader(body.Symbol)).BlockFunc(loops).Line()
	}
	return f
}

type kernel struct{ *space.Body }

func args(field string) *jen.Statement { return jen.Id("args").Dot(field) }

func block(field string, i int) *jen.Statement {
	return jen.Op("&").Add(args(field)).Index(jen.Lit(i))
}

func (k kernel) mapLoop(g *jen.Group) {
	k.edgeLoop(g, args("Begin"), args("Begin").Op("+").Add(args("Rows")), func(g *jen.Group) {
		k.declareState(g, 0, k.rowAt(k.Output, block("Out", 0)))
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
		k.edgeLoop(g, jen.Id("begin"), jen.Int().Call(jen.Id("end")), func(g *jen.Group) {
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

func (k kernel) declareState(g *jen.Group, i int, row *jen.Statement) {
	width := args("Length")
	if k.Output.Uniform {
		width = jen.Lit(1)
	}
	g.Id(space.StateNames[i]).Op(":=").Add(fromABI("Row")).Types(goType(k.StateType(i))).Call(block("Out", i), row, width)
}

// edgeLoop emits the loop over positions. It finds each input's row, computes
// what is uniform, and then steps every column.
func (k kernel) edgeLoop(g *jen.Group, begin, end *jen.Statement, prepare func(*jen.Group)) {
	p := jen.Id("p")
	g.For(p.Clone().Op(":=").Add(begin), p.Clone().Op("<").Add(end), p.Clone().Op("++")).BlockFunc(func(g *jen.Group) {
		prepare(g)
		for i, port := range k.Inputs {
			g.Id(k.Vars[i].Name).Op(":=").Add(k.input(port, block("In", i)))
		}
		outer := newScope(k, args("Length"))
		outer.hoist(g, k.Steps)
		g.For(jen.Id("i").Op(":=").Range().Id(space.StateNames[0])).BlockFunc(func(g *jen.Group) {
			k.step(g, outer.nested(g, k.Steps))
		})
	})
}

func (k kernel) input(port abi.Port, operand *jen.Statement) *jen.Statement {
	row := k.rowAt(port, operand)
	if port.Uniform {
		return widen(port.Type, fromABI("At").Types(goType(port.Type)).Call(operand, row))
	}
	return fromABI("Row").Types(goType(port.Type)).Call(operand, row, args("Length"))
}

// rowAt returns the number of the operand's row at position p.
func (k kernel) rowAt(port abi.Port, operand *jen.Statement) *jen.Statement {
	if port.Access == abi.Sequential {
		return jen.Id("p")
	}
	return fromABI("Lookup").Types(goType(k.Index)).Call(operand, jen.Id("p"))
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
