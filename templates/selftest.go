package templates

import (
	"fmt"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

func fromKitTest(name string) *jen.Statement {
	return jen.Qual(module+"/internal/testutil/kittest", name)
}

// subsetTest returns the test that compares each function of a user's package with a plain loop.
func subsetTest(s *space.Subset) *jen.File {
	f := newFile()
	for _, function := range s.Functions {
		f.Line().Func().Id("Test" + function.Name + "AgainstPlainLoop").
			Params(jen.Id("t").Op("*").Qual("testing", "T")).Block(
			jen.For(jen.List(jen.Id("_"), jen.Id("c")).Op(":=").Range().Index().Add(fromKitTest("Case")).
				CustomFunc(onePerLine, func(g *jen.Group) {
					for i := range function.Forms {
						g.Add(testCase(s, function, i))
					}
				})).BlockFunc(func(g *jen.Group) {
				for _, t := range s.Types {
					form := function.Forms[0]
					calls := []jen.Code{testCall(function, "", t, len(form.Results)), jen.Nil()}
					if !s.ForwardOnly {
						calls[1] = testCall(function, "Grad", t, len(form.Operands)+len(form.Results))
					}
					g.Add(fromKitTest("Check")).Types(goType(t)).
						Custom(jen.Options{Open: "(", Close: ")", Separator: ",", Multi: true},
							jen.List(jen.Id("t"), jen.Id("c")), calls[0], calls[1])
				}
			}))
	}
	return f
}

func testCase(s *space.Subset, f *space.Function, form int) *jen.Statement {
	table := jen.Id(tableOf(f))
	var reference *jen.Statement
	switch {
	case f.Marked != nil:
		table = table.Dot("Function")
		reference = markedReference(f.Marked)
	case f.Composite == "":
		m := f.Forms[form].Message
		reference = fromKitTest("Reduce").Call(reducer(m.Reducer), plainMessage(m))
	case f.Composite == space.Softmax:
		reference = fromKitTest("Softmax")
	default:
		reference = fromKitTest("Attention")
	}
	return jen.Custom(onePerLine, fields{field("Form", jen.Op("&").Add(table).Dot("Forms").Index(jen.Lit(form)))}.
		with(f.Parameters != nil, "Parameters", jen.Lit(len(f.Parameters))).
		with(s.Widths != nil, "Widths", ints(s.Widths)).
		with(f.Marked != nil, "Complete", fromKitTest("CompleteMarked").Call(jen.Op("&").Id(tableOf(f)))).
		with(true, "Reference", reference)...)
}

// messageFunc is a kittest.Message.
func messageFunc(body func(*jen.Group)) *jen.Statement {
	return jen.Func().Params(jen.Id("out").Index().Float64(), jen.Id("in").Index().Index().Float64(),
		jen.Id("widths").Index().Int()).BlockFunc(body)
}

func doubleScope() *scope {
	body := &space.Body{Data: dtype.F64}
	body.Output.Type = dtype.F64
	return newScope(kernel{body}, jen.Id("widths").Index(jen.Lit(0)))
}

// plainMessage is a built-in message as a function of one edge, in float64.
func plainMessage(m space.Message) *jen.Statement {
	value := m.Value.Lower()
	return messageFunc(func(g *jen.Group) {
		for i, o := range m.Operands {
			row := jen.Id("in").Index(jen.Lit(i))
			if o.Axes == nil {
				row.Index(jen.Lit(0))
			}
			g.Id(space.Variable(i, false).Name).Op(":=").Add(row)
		}
		roots := []*expr.Expr{value}
		outer := doubleScope()
		outer.hoist(g, roots)
		g.For(jen.Id("i").Op(":=").Range().Id("out")).BlockFunc(func(g *jen.Group) {
			code := outer.nested(g, roots).code(value)
			g.Id("out").Index(jen.Id("i")).Op("=").Add(code)
		})
	})
}

// testCall is a function that spreads its lists over the arguments of the one with the suffix.
// So many slices precede the operands.
func testCall(f *space.Function, suffix string, t dtype.Type, first int) *jen.Statement {
	names := newSignature(f)
	args := []string{"g"}
	for i := range first + len(names.operands) {
		args = append(args, fmt.Sprintf("s[%d]", i))
		if i >= first && names.indices[i-first] != "" {
			args = append(args, fmt.Sprintf("p.Rows[%d]", f.Forms[0].Operands[i-first].Target))
		}
	}
	for i := range names.parameters {
		args = append(args, fmt.Sprintf("p.Parameters[%d]", i))
	}
	for i := range names.widths {
		args = append(args, fmt.Sprintf("p.Widths[%d]", i))
	}
	return jen.Func().Params(jen.Id("g").Op("*").Add(fromKit("Graph")), jen.Id("s").Index().Index().Add(goType(t)),
		jen.Id("p").Op("*").Add(fromKitTest("Problem")),
		jen.Id("o").Op("...").Add(fromKit("Option"))).Error().
		Block(jen.Return(jen.Id(f.Name + suffix).Call(ids(append(args, "o..."))...)))
}
