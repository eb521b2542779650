package templates

import (
	"fmt"
	"go/token"
	"slices"
	"strings"
	"unicode"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/cpu/space"
	"github.com/edgewise/edgewise/internal/frontend/aten"
)

// This file writes the API of a model's package.

const modelDoc = `// Package %s runs one model that PyTorch exported, with its weights built in.
//
// A tensor is a slice in row-major order. Run checks the lengths and the indices of its
// inputs, and gives the same bits on any number of threads.
`

// ModelNames lists what such a package exports beside its graph.
var ModelNames = []string{"Model", "Inputs", "Outputs", "New", "Load", "LoadBytes"}

// ModelWeights is the variable that the package must embed its weights in.
const ModelWeights = "model_weights"

const flowPath = module + "/internal/core/flow"

func fromFlow(name string) *jen.Statement { return jen.Qual(flowPath, name) }

// modelPort is a field of Inputs or Outputs.
type modelPort struct {
	aten.Port
	field string
	// shape is a further field, if the length of the slice leaves the shape open.
	shape string
}

// modelPorts turns edge_index into EdgeIndex.
func modelPorts(ports []aten.Port) (all []modelPort) {
	var taken []string
	unique := func(name string) string {
		for slices.Contains(taken, name) {
			name += "_"
		}
		taken = append(taken, name)
		return name
	}
	for _, p := range ports {
		name := ""
		for _, word := range strings.FieldsFunc(p.Name, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r)
		}) {
			letters := []rune(word)
			name += string(unicode.ToUpper(letters[0])) + string(letters[1:])
		}
		if !token.IsExported(name) {
			name = "X" + name
		}
		port := modelPort{Port: p, field: unique(name)}
		if open := slices.DeleteFunc(p.Dims(), func(n int) bool { return n >= 0 }); len(open) > 1 {
			port.shape = unique(name + "Shape")
		}
		all = append(all, port)
	}
	return all
}

// modelWriter knows the names that a model's files share.
type modelWriter struct {
	*space.Model
	inputs, outputs []modelPort
}

func newModelWriter(m *space.Model) modelWriter {
	return modelWriter{m, modelPorts(m.Arguments), modelPorts(m.Results)}
}

func sliceOf(p modelPort) *jen.Statement { return jen.Index().Add(goType(p.Node.Storage)) }

func (w modelWriter) resultType() *jen.Statement {
	if len(w.outputs) > 1 {
		return jen.Id("Outputs")
	}
	return sliceOf(w.outputs[0])
}

func (w modelWriter) declareStruct(f *jen.File, name string, ports []modelPort, takesGraphs bool) {
	f.Type().Id(name).StructFunc(func(g *jen.Group) {
		for _, p := range ports {
			g.Commentf("%s is %s, of the shape %s.", p.field, aten.Printable(p.Name), w.Program.Shape(p.Node.Dims))
			if takesGraphs && p.IsEdgeList() {
				g.Id(p.field).Op("*").Add(fromKit("Graph"))
				continue
			}
			g.Id(p.field).Add(sliceOf(p))
			if p.shape != "" && takesGraphs {
				g.Id(p.shape).Index(jen.Lit(p.Node.Rank())).Int()
			}
		}
	})
}

func returnIfFailed() *jen.Statement {
	return jen.If(jen.Err().Op("!=").Nil()).Block(jen.Return(jen.Nil(), jen.Err()))
}

func (w modelWriter) api() *jen.File {
	f := newFile()
	self := jen.Id("m").Op("*").Id("Model")
	made := jen.Params(jen.Op("*").Id("Model"), jen.Error())
	fails := returnIfFailed()
	wrapped := jen.Return(jen.Op("&").Id("Model").Values(jen.Id("inner")), jen.Nil())
	f.Comment("Inputs holds the model's arguments. Lengths with the same letter must be equal.")
	w.declareStruct(f, "Inputs", w.inputs, true)
	if len(w.outputs) > 1 {
		f.Comment("Outputs holds its results.")
		w.declareStruct(f, "Outputs", w.outputs, false)
	}
	f.Comment("Model is safe to share between goroutines. It keeps the working memory of its latest runs.")
	f.Type().Id("Model").Struct(jen.Id("inner").Op("*").Add(fromKit("Model")))

	f.Comment("New returns the model with the weights that it was exported with.")
	f.Func().Id("New").Params().Add(made).Block(
		jen.List(jen.Id("inner"), jen.Err()).Op(":=").Add(fromKit("NewModel")).
			Call(jen.Op("&").Id(blueprint), jen.Id(ModelWeights)),
		fails, wrapped)
	f.Comment("Load returns it with those of a file: a state dict as safetensors or from torch.save, or")
	f.Comment("the model exported again. They must have the same names and shapes.")
	f.Func().Id("Load").Params(jen.Id("path").String()).Add(made).Block(
		jen.List(jen.Id("data"), jen.Err()).Op(":=").Qual("os", "ReadFile").Call(jen.Id("path")), fails,
		jen.Return(jen.Id("LoadBytes").Call(jen.Id("data"))))
	f.Comment("LoadBytes is Load for a file's contents.")
	f.Func().Id("LoadBytes").Params(jen.Id("data").Index().Byte()).Add(made).Block(
		jen.List(jen.Id("m"), jen.Err()).Op(":=").Id("New").Call(), fails,
		jen.List(jen.Id("inner"), jen.Err()).Op(":=").Add(fromKit("WithStateDict")).Call(jen.Id("m").Dot("inner"),
			jen.Id("data")),
		fails, wrapped)
	f.Comment("WithThreads returns the same model, for runs on up to n threads. The default, 0, is all cores.")
	f.Func().Params(self).Id("WithThreads").Params(jen.Id("n").Int()).Op("*").Id("Model").Block(
		jen.Return(jen.Op("&").Id("Model").Values(jen.Id("m").Dot("inner").Dot("WithThreads").Call(jen.Id("n")))))

	ctx := jen.Id("ctx").Qual("context", "Context")
	in := jen.Id("in").Id("Inputs")
	results := jen.Params(w.resultType(), jen.Error())
	nothing := jen.Id("Outputs").Values()
	what := "outputs"
	if len(w.outputs) == 1 {
		nothing = jen.Nil()
		what = fmt.Sprintf("output, of the shape %s,", w.Program.Shape(w.outputs[0].Node.Dims))
	}
	f.Commentf("Run returns the model's %s in new memory.", what)
	f.Comment("On the graph of the run before, it reuses all that depends only on that.")
	f.Func().Params(self).Id("Run").Params(ctx, in).Add(results).Block(
		jen.Return(jen.Id("m").Dot("Append").Call(jen.Id("ctx"), nothing, jen.Id("in"))))
	f.Comment(
		"Append is Run into the spare capacity of out. If that suffices, a run like the one before allocates nothing.")
	f.Func().Params(self).Id("Append").Params(ctx, jen.Id("out").Add(w.resultType()), in).Add(results).
		BlockFunc(w.appendBody)
	return f
}

func (w modelWriter) appendBody(g *jen.Group) {
	inner := jen.Id("m").Dot("inner")
	r := jen.Id("r")
	out := jen.Id("out")
	firstGraph := jen.Nil()
	if i := slices.IndexFunc(w.inputs, modelPort.IsEdgeList); i >= 0 {
		firstGraph = jen.Id("in").Dot(w.inputs[i].field)
	}
	g.Add(r).Op(":=").Add(inner).Dot("Start").Call(firstGraph)
	g.Defer().Add(inner).Dot("Finish").Call(r)
	for _, p := range w.inputs {
		number := jen.Lit(p.Node.Position)
		values := jen.Id("in").Dot(p.field)
		shape := jen.Nil()
		if p.shape != "" {
			shape = jen.Id("in").Dot(p.shape).Index(jen.Op(":"))
		}
		switch {
		case p.IsEdgeList():
			g.Add(fromKit("SetGraph")).Call(r, number, values)
		case p.Node.IsInteger():
			g.Add(fromKit("SetIntegers")).Call(r, number, values, shape)
		default:
			g.Add(fromKit("SetFloats")).Call(r, number, values, shape)
		}
	}
	g.If(jen.Err().Op(":=").Add(inner).Dot("Run").Call(jen.Id("ctx"), r), jen.Err().Op("!=").Nil()).
		Block(jen.Return(out, jen.Err()))
	for i := range w.outputs {
		g.Add(w.output("out", i)).Op("=").Add(fromFlow("AppendOutput")).Call(w.output("out", i), r, jen.Lit(i))
	}
	g.Return(out, jen.Nil())
}

// output returns the slice of one result, in a variable that holds them all.
func (w modelWriter) output(variable string, i int) *jen.Statement {
	if len(w.outputs) == 1 {
		return jen.Id(variable)
	}
	return jen.Id(variable).Dot(w.outputs[i].field)
}
