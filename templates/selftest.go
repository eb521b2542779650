package templates

import (
	"fmt"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/expr"
	"github.com/edgewise/edgewise/internal/kit"
	"github.com/edgewise/edgewise/internal/space"
)

func fromKitTest(name string) *jen.Statement { return jen.Qual(kitPath+"/kittest", name) }

// subsetTest returns the test that compares each function of a user's package with a plain loop.
func subsetTest(s *space.Subset) *jen.File {
	f := newFile()
	for _, function := range s.Functions {
		f.Line().Func().Id("Test" + function.Name + "AgainstPlainLoop").Params(jen.Id("t").Op("*").Qual("testing", "T")).Block(
			jen.For(jen.List(jen.Id("_"), jen.Id("c")).Op(":=").Range().Index().Add(fromKitTest("Case")).CustomFunc(onePerLine, func(g *jen.Group) {
				for i := range function.Forward {
					g.Add(testCase(s, function, i))
				}
			})).BlockFunc(func(g *jen.Group) {
				for _, t := range s.Types {
					calls := []jen.Code{testCall(function.Name, t, 1+len(function.Operands), len(function.Parameters)), jen.Nil()}
					if function.Gradient != nil {
						calls[1] = testCall(function.Name+"Grad", t, 1+2*len(function.Operands), len(function.Parameters))
					}
					g.Add(fromKitTest("Check")).Types(goType(t)).Custom(jen.Options{Open: "(", Close: ")", Separator: ",", Multi: true},
						jen.List(jen.Id("t"), jen.Id("c")), calls[0], calls[1])
				}
			}))
	}
	return f
}

func testCase(s *space.Subset, f *space.Function, form int) *jen.Statement {
	arrays := f.Forward[form].Arrays[:1+len(f.Operands)]
	operand := func(a kit.Array) *jen.Statement {
		return jen.Values(field("Target", target(a.Target)), field("Scalar", jen.Lit(a.Shape != kit.Vector)))
	}
	var reference *jen.Statement
	switch f.Composite {
	case "":
		m := f.Messages[form]
		reference = fromKitTest("Reduce").Call(fromABI([...]string{"Sum", "Mean", "Max", "Min", "Prod", "None"}[m.Reducer]), plainMessage(m))
	case space.Softmax:
		reference = fromKitTest("Softmax")
	default:
		reference = fromKitTest("Attention")
	}
	return jen.Custom(onePerLine, field("Result", fromKitTest("Operand").Add(operand(arrays[0]))),
		field("Operands", jen.Index().Add(fromKitTest("Operand"), lines(arrays[1:], operand))),
		field("NoLast", jen.Lit(arrays[len(arrays)-1].Shape == kit.Absent)), field("Parameters", jen.Lit(len(f.Parameters))),
		field("Widths", ints(s.Widths)), field("Reference", reference))
}

// plainMessage is the message as a function of one edge, in float64.
func plainMessage(m space.Message) *jen.Statement {
	value := m.Value.Lower()
	body := &space.Body{Data: dtype.F64}
	body.Output.Type = dtype.F64
	return jen.Func().Params(jen.Id("out").Index().Float64(), jen.Id("in").Index().Index().Float64(), jen.Id("width").Int()).BlockFunc(func(g *jen.Group) {
		for i := range len(m.Operands) + len(m.Parameters) {
			if name, row := space.Variable(i, false).Name, jen.Id("in").Index(jen.Lit(i)); value.Reads(name) {
				if i >= len(m.Operands) || m.Operands[i].Shape == kit.Scalar {
					row.Index(jen.Lit(0))
				}
				g.Id(name).Op(":=").Add(row)
			}
		}
		roots, outer := []*expr.Expr{value}, newScope(kernel{body}, jen.Id("width"))
		outer.hoist(g, roots)
		g.For(jen.Id("i").Op(":=").Range().Id("out")).BlockFunc(func(g *jen.Group) {
			code := outer.nested(g, roots).code(value)
			g.Id("out").Index(jen.Id("i")).Op("=").Add(code)
		})
	})
}

// testCall is a function that spreads its lists over the arguments of the named one.
func testCall(name string, t dtype.Type, slices, parameters int) *jen.Statement {
	return jen.Func().Params(jen.Id("g").Op("*").Add(fromKit("Graph")), jen.Id("s").Index().Index().Add(goType(t)), jen.Id("p").Index().Float64(),
		jen.Id("width").Int(), jen.Id("o").Op("...").Add(fromKit("Option"))).Error().Block(jen.Return(jen.Id(name).CallFunc(func(g *jen.Group) {
		g.Id("g")
		for i := range slices {
			g.Id(fmt.Sprintf("s[%d]", i))
		}
		for i := range parameters {
			g.Id(fmt.Sprintf("p[%d]", i))
		}
		g.Id("width")
		g.Id("o").Op("...")
	})))
}
