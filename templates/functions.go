package templates

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/space"
)

const autodiffPath = module + "/autodiff"

// signature has a function's names for its arguments, made to differ from those that the generated code uses.
type signature struct{ operands, gradients, parameters []string }

func newSignature(f *space.Function) (s signature) {
	taken := []string{"g", "out", "gradOut", "width", "options", "T", "float64", "nil", "kit", "kitop", "autodiff", "kitRun", "kitopApply"}
	free := func(name string) string {
		for slices.Contains(taken, name) {
			name += "_"
		}
		taken = append(taken, name)
		return name
	}
	for _, name := range f.Operands {
		s.operands = append(s.operands, free(name))
	}
	for _, name := range f.Parameters {
		s.parameters = append(s.parameters, free(name))
	}
	for _, name := range f.Operands {
		title := []rune(name)
		if title = []rune(strings.ToUpper(string(title[:1])) + string(title[1:])); name == "lhs" || name == "rhs" {
			title = []rune(strings.ToUpper(name))
		}
		s.gradients = append(s.gradients, free("grad"+string(title)))
	}
	return s
}

func ids(names []string) (all []jen.Code) {
	for _, name := range names {
		all = append(all, jen.Id(name))
	}
	return all
}

// declare adds the names as parameters of one type.
func declare(g *jen.Group, names []string, t *jen.Statement) {
	if len(names) > 0 {
		g.List(ids(names)...).Add(t)
	}
}

func (s signature) parameterList() *jen.Statement {
	if s.parameters == nil {
		return jen.Nil()
	}
	return jen.Index().Float64().Values(ids(s.parameters)...)
}

// comment wraps a paragraph.
func comment(f *jen.File, text string) {
	const columns = 90
	line := ""
	for word := range strings.FieldsSeq(text) {
		if line != "" && len(line)+len(word) > columns {
			f.Comment(line)
			line = ""
		}
		line = strings.TrimSpace(line + " " + word)
	}
	f.Comment(line)
}

// subsetFunctions returns the exported functions of a user's package.
func subsetFunctions(s *space.Subset) *jen.File {
	f := newFile()
	var names []string
	for _, t := range s.Types {
		names = append(names, [...]string{"float32", "float64", "Float16", "BFloat16"}[t])
	}
	comment(f, "Float is a type of element for which this package has kernels: "+strings.Join(names, " or ")+".")
	f.Type().Id("Float").Interface(jen.UnionFunc(func(g *jen.Group) {
		for _, t := range s.Types {
			g.Add(goType(t))
		}
	}))
	for _, function := range s.Functions {
		names := newSignature(function)
		docs := []string{function.Doc, fmt.Sprintf("sets each gradient that is not nil, given gradOut, the gradient of the result of %s. A gradient has its operand's shape.", function.Name)}
		lists := [][]string{append([]string{"out"}, names.operands...), slices.Concat(names.gradients, []string{"gradOut"}, names.operands)}
		for i, d := range directions(function) {
			f.Line()
			comment(f, d.name+" "+docs[i])
			f.Func().Id(d.name).Types(jen.Id("T").Id("Float")).ParamsFunc(func(g *jen.Group) {
				g.Id("g").Op("*").Add(fromKit("Graph"))
				declare(g, lists[i], jen.Index().Id("T"))
				declare(g, names.parameters, jen.Float64())
				g.Id("width").Int()
				g.Id("options").Op("...").Add(fromKit("Option"))
			}).Error().Block(jen.Return(fromKit("Run").Call(append(
				[]jen.Code{jen.Op("&").Id(d.table()), jen.Id("g"), jen.Id("width"), jen.Id("options"), names.parameterList()}, ids(lists[i])...)...)))
		}
	}
	return f
}

// subsetOps returns the functions that add a user's own kernels to autodiff programs.
func subsetOps(s *space.Subset) *jen.File {
	f := newFile()
	f.ImportName(autodiffPath, "autodiff")
	for _, function := range s.Functions {
		if !function.IsCustom {
			continue
		}
		names, tables := newSignature(function), []jen.Code{jen.Nil(), jen.Nil()}
		for i, d := range directions(function) {
			tables[i] = jen.Op("&").Id(d.table())
		}
		f.Line()
		comment(f, fmt.Sprintf("%sOp is %[1]s in an autodiff program. A vector operand has the shape (rows, width) or (rows, heads, width).", function.Name))
		f.Func().Id(function.Name+"Op").ParamsFunc(func(g *jen.Group) {
			g.Id("g").Qual(autodiffPath, "Graph")
			declare(g, names.operands, jen.Qual(autodiffPath, "Value"))
			declare(g, names.parameters, jen.Float64())
		}).Qual(autodiffPath, "Value").Block(
			jen.Return(jen.Qual(kitPath+"/kitop", "Apply").Call(slices.Concat(tables, []jen.Code{jen.Id("g"), names.parameterList()}, ids(names.operands))...)))
	}
	return f
}
