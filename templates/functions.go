package templates

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/kit"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

const autodiffPath = module + "/autodiff"

// signature has a function's names for its arguments, made to differ from those that the generated code uses.
type signature struct {
	results, seeds, operands, gradients, parameters, widths []string
	// indices names the index of each operand that is a table, and otherwise "".
	indices []string
}

func newSignature(f *space.Function) (s signature) {
	taken := []string{
		"g", "options", "T", "I", "float64", "int", "nil", "kit", "kitop", "autodiff", "kitRun", "kitRunMarked",
		"kitLookup", "kitNewLookup", "kitopApply",
	}
	free := func(name string) string {
		for slices.Contains(taken, name) {
			name += "_"
		}
		taken = append(taken, name)
		return name
	}
	for _, a := range f.Forms[0].Results {
		s.results = append(s.results, free(a.Name))
		s.seeds = append(s.seeds, free(gradientName(a.Name)))
	}
	widths := []string{"width"}
	if f.Marked != nil {
		widths = f.Marked.Source.WidthNames
	}
	for _, name := range widths {
		s.widths = append(s.widths, free(name))
	}
	for _, name := range f.Operands() {
		s.operands = append(s.operands, free(name))
	}
	for _, name := range f.Parameters {
		s.parameters = append(s.parameters, free(name))
	}
	for i, name := range f.Operands() {
		s.gradients = append(s.gradients, free(gradientName(name)))
		s.indices = append(s.indices, "")
		if f.Marked != nil && f.Marked.Source.Operands[i].IsLookup {
			s.indices[i] = free(name + "Index")
		}
	}
	return s
}

func gradientName(name string) string {
	if name == "lhs" || name == "rhs" {
		return "grad" + strings.ToUpper(name)
	}
	title := []rune(name)
	return "grad" + strings.ToUpper(string(title[:1])) + string(title[1:])
}

// declareOperands adds the names before them, and follows each table with its index.
func (s signature) declareOperands(g *jen.Group, before []string, operand, index func() *jen.Statement) {
	for i, name := range s.operands {
		before = append(slices.Clip(before), name)
		if s.indices[i] != "" {
			declare(g, before, operand())
			declare(g, s.indices[i:i+1], index())
			before = nil
		}
	}
	declare(g, before, operand())
	declare(g, s.parameters, jen.Float64())
}

func (s signature) lookups() (all []jen.Code) {
	for _, name := range s.indices {
		if name != "" {
			all = append(all, fromKit("NewLookup").Call(jen.Id(name)))
		}
	}
	return all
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

// listOf is nil if it has no elements.
func listOf(t *jen.Statement, elements []jen.Code) *jen.Statement {
	if elements == nil {
		return jen.Nil()
	}
	return jen.Index().Add(t).Values(elements...)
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
		declareEntry(f, function, function.Name, function.Doc, names.results)
		if !s.ForwardOnly {
			doc := fmt.Sprintf("sets each gradient that is not nil, given %s, the gradient of the result of %s. A "+
				"gradient has its operand's shape.",
				strings.Join(names.seeds, " and "), function.Name)
			declareEntry(f, function, function.Name+"Grad", doc, slices.Concat(names.gradients, names.seeds))
		}
	}
	return f
}

// declareEntry adds a function whose slices start with the given ones, and go on with the operands.
func declareEntry(f *jen.File, function *space.Function, name, doc string, first []string) {
	names := newSignature(function)
	types := []jen.Code{jen.Id("T").Id("Float")}
	parameters := listOf(jen.Float64(), ids(names.parameters))
	lookups := names.lookups()
	if function.Composite == space.DotAttention {
		parameters = jen.Index().Float64().Values(jen.Qual(programPath, "Temperature").Call(jen.Id("width")))
	}
	if lookups != nil {
		types = append(types, jen.Id("I").Id("~int | ~int32 | ~int64"))
	}
	run := "Run"
	sizes := ids(names.widths)
	table := tableOf(function)
	if function.Short != nil && name == function.Name {
		table = shortTableOf(function)
	} else if function.Marked != nil {
		run = "RunMarked"
		sizes = []jen.Code{listOf(jen.Int(), sizes), listOf(fromKit("Lookup"), lookups)}
	}
	sliceOf := func(t string) func() *jen.Statement { return func() *jen.Statement { return jen.Index().Id(t) } }
	f.Line()
	comment(f, name+" "+doc)
	f.Func().Id(name).Types(types...).ParamsFunc(func(g *jen.Group) {
		g.Id("g").Op("*").Add(fromKit("Graph"))
		names.declareOperands(g, first, sliceOf("T"), sliceOf("I"))
		declare(g, names.widths, jen.Int())
		g.Id("options").Op("...").Add(fromKit("Option"))
	}).Error().Block(jen.Return(fromKit(run).Call(slices.Concat(
		[]jen.Code{jen.Op("&").Id(table), jen.Id("g")}, sizes,
		[]jen.Code{jen.Id("options"), parameters}, ids(first), ids(names.operands))...)))
}

// subsetOps returns the functions that add a user's own kernels to autodiff programs.
func subsetOps(s *space.Subset) *jen.File {
	f := newFile()
	f.ImportName(autodiffPath, "autodiff")
	for _, function := range s.Functions {
		if function.Marked != nil {
			declareAutodiffOp(f, function)
		}
	}
	return f
}

func declareAutodiffOp(f *jen.File, function *space.Function) {
	names := newSignature(function)
	tables := []jen.Code{jen.Op("&").Id(tableOf(function)), jen.Nil()}
	if function.Tangent != nil {
		tables[1] = jen.Op("&").Id("tangent_" + function.Name)
	}
	// A width that no operand shows is an argument. That of a function of one width is then 1.
	var given []string
	widths := make([]jen.Code, len(names.widths))
	for axis, name := range names.widths {
		shows := func(a kit.Array) bool { return slices.Contains(a.Axes, axis) }
		widths[axis] = jen.Lit(1)
		if !slices.ContainsFunc(function.Forms[0].Operands, shows) && !function.Marked.Source.IsPlain {
			given = append(given, name)
			widths[axis] = jen.Id(name)
		}
	}
	value := func() *jen.Statement { return jen.Qual(autodiffPath, "Value") }
	inputs := slices.Concat(names.operands, slices.DeleteFunc(slices.Clone(names.indices), func(name string) bool {
		return name == ""
	}))
	apply := jen.Qual(module+"/internal/core/kitop", "Apply").Call(slices.Concat(tables,
		[]jen.Code{
			jen.Id("g"), listOf(jen.Int(), widths), listOf(jen.Float64(), ids(names.parameters)),
		}, ids(inputs))...)

	f.Line()
	comment(f,
		fmt.Sprintf("%sOp is %[1]s in an autodiff program. A vector operand has the shape (rows, width) or (rows, "+
			"heads, width).", function.Name))
	header := f.Func().Id(function.Name + "Op").ParamsFunc(func(g *jen.Group) {
		g.Id("g").Qual(autodiffPath, "Graph")
		names.declareOperands(g, nil, value, value)
		declare(g, given, jen.Int())
	})
	if len(names.results) == 1 {
		header.Add(value()).Block(jen.Return(apply))
		return
	}
	stacked := jen.Id(names.results[0])
	header.Params(jen.List(ids(names.results)...).Add(value())).Block(stacked.Clone().Op("=").Add(apply),
		jen.ReturnFunc(func(g *jen.Group) {
			for i := range names.results {
				g.Add(stacked).Dot("Index").Call(jen.Lit(0), jen.Lit(i))
			}
		}))
}
