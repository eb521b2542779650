package templates

import (
	"cmp"
	"fmt"
	"go/token"
	"slices"
	"strings"
	"unicode"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/cpu/space"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/tensor"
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
	// varying lists the inputs whose changes a run notes: the arguments of integers, and the symbols.
	varying []*tensor.Node
	// changes has the name of each such input's bit, by the input's position.
	changes map[int]string
}

func newModelWriter(m *space.Model) modelWriter {
	w := modelWriter{Model: m, inputs: modelPorts(m.Arguments), outputs: modelPorts(m.Results)}
	w.changes = map[int]string{}
	names := namespace{}
	for _, input := range m.Inputs {
		isArgument := func(p modelPort) bool { return p.Node == input }
		if input.IsSymbol() || input.IsInteger() && slices.ContainsFunc(w.inputs, isArgument) {
			w.varying = append(w.varying, input)
			w.changes[input.Position] = names.add("new " + input.Name)
		}
	}
	return w
}

// These start the names of the two programs' types.
const mainProgram, fallbackProgram = "model_", "fallback_"

// programs returns the files with the steps of a run, with those of loading, and with both for any fallback.
func (w modelWriter) programs() (forward, load, fallback *jen.File, err error) {
	forward, load = newFile(), newFile()
	run := w.newRunWriter(w.Program.Compiled, mainProgram)
	run.declareForward(forward)
	run.declareLoad(load)
	if w.Program.Unguarded == nil {
		return forward, load, nil, run.unsupported
	}
	fallback = newFile()
	unguarded := w.newRunWriter(w.Program.Unguarded, fallbackProgram)
	unguarded.declareForward(fallback)
	unguarded.declareLoad(fallback)
	return forward, load, fallback, cmp.Or(run.unsupported, unguarded.unsupported)
}

// adviceOfHugePages returns the file in which a model's large arrays ask for huge pages, if the system has them.
func adviceOfHugePages(isLinux bool) *jen.File {
	f := newFile()
	f.Func().Id("sweep_adviseHugePages").Params(jen.Id("pages").Index().Byte()).BlockFunc(func(g *jen.Group) {
		if isLinux {
			advice := jen.Qual("syscall", "Madvise").Call(jen.Id("pages"), jen.Qual("syscall", "MADV_HUGEPAGE"))
			g.Id("_").Op("=").Add(advice).Comment("It is only advice.")
		}
	})
	return f
}

const weightTable = "model_stateDict"

// declareTables describes the arguments, the weights and the loops.
func (w modelWriter) declareTables(f *jen.File) {
	w.declareArguments(f)
	f.Var().Id(weightTable).Op("=").Index().Add(fromKit("Weight")).CustomFunc(onePerLine, func(g *jen.Group) {
		for _, weight := range w.DistinctWeights() {
			var names []jen.Code
			for _, tied := range w.Weights {
				if tied.Node == weight.Node && tied.IsInStateDict {
					names = append(names, jen.Lit(tied.Name))
				}
			}
			g.Values(fields{}.with(names != nil, "Names", jen.Index().String().Values(names...)).
				with(true, "Type", typeName(weight.Node.Storage)).
				with(true, "Dims", ints(w.Program.Inputs[weight.Node.Position].Dims))...)
		}
	})
	for i, loop := range w.Program.Variants {
		f.Var().Id(loopName(i)).Op("=").Add(variants(loop))
	}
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
	f.Comment("Inputs holds the model's arguments. Lengths with the same letter must be equal.")
	w.declareStruct(f, "Inputs", w.inputs, true)
	if len(w.outputs) > 1 {
		f.Comment("Outputs holds its results.")
		w.declareStruct(f, "Outputs", w.outputs, false)
	}
	f.Comment("Model is safe to share between goroutines. It keeps the working memory of its latest runs.")
	f.Type().Id("Model").StructFunc(func(g *jen.Group) {
		g.Id("cpu").Op("*").Add(fromSweep("CPU"))
		g.Id("threads").Int()
		for _, prefix := range w.prefixes() {
			g.Id(programField(prefix)).Op("*").Id(prefix + "constants")
		}
	})
	w.declareConstructors(f)
	w.declareMethods(f)
	return f
}

func (w modelWriter) prefixes() []string {
	if w.Program.Unguarded == nil {
		return []string{mainProgram}
	}
	return []string{mainProgram, fallbackProgram}
}

func programField(prefix string) string { return strings.TrimSuffix(prefix, "_") }

func (w modelWriter) declareConstructors(f *jen.File) {
	made := jen.Params(jen.Op("*").Id("Model"), jen.Error())
	fails := returnIfFailed()
	weights := jen.Id("weights")
	embedded := jen.List(weights, jen.Err()).Op(":=").Add(fromKit("EmbeddedWeights")).
		Call(jen.Id(weightTable), jen.Id(ModelWeights))
	loaded := jen.Return(jen.Id("model_new").Call(weights))

	f.Comment("New returns the model with the weights that it was exported with.")
	f.Func().Id("New").Params().Add(made).Block(embedded, fails, loaded)
	f.Comment("Load returns it with those of a file: a state dict as safetensors or from torch.save, or")
	f.Comment("the model exported again. They must have the same names and shapes.")
	f.Func().Id("Load").Params(jen.Id("path").String()).Add(made).Block(
		jen.List(jen.Id("data"), jen.Err()).Op(":=").Qual("os", "ReadFile").Call(jen.Id("path")), fails,
		jen.Return(jen.Id("LoadBytes").Call(jen.Id("data"))))
	f.Comment("LoadBytes is Load for a file's contents.")
	f.Func().Id("LoadBytes").Params(jen.Id("data").Index().Byte()).Add(made).Block(
		embedded, fails,
		jen.Err().Op("=").Add(fromKit("ReplaceWeights")).Call(jen.Id(weightTable), weights, jen.Id("data")), fails,
		loaded)

	f.Line().Func().Id("model_new").Params(jen.Id("weights").Index().Index().Byte()).
		Params(jen.Id("m").Op("*").Id("Model"), jen.Err().Error()).BlockFunc(func(g *jen.Group) {
		g.Id("m").Op("=").Op("&").Id("Model").Values(field("cpu", fromKit("ModelCPU").Call()))
		for _, prefix := range w.prefixes() {
			g.List(jen.Id("m").Dot(programField(prefix)), jen.Err()).Op("=").
				Id(prefix+"load").Call(jen.Id("m").Dot("cpu"), weights)
			g.Add(fails)
		}
		g.Return(jen.Id("m"), jen.Nil())
	})
}

func (w modelWriter) declareMethods(f *jen.File) {
	self := jen.Id("m").Op("*").Id("Model")
	f.Comment("WithThreads returns the same model, for runs on up to n threads. The default, 0, is all cores.")
	f.Func().Params(self).Id("WithThreads").Params(jen.Id("n").Int()).Op("*").Id("Model").Block(
		jen.Id("changed").Op(":=").Op("*").Id("m"),
		jen.Id("changed").Dot("threads").Op("=").Id("n"),
		jen.Return(jen.Op("&").Id("changed")))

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
	f.Comment("Append is Run into the spare capacity of out.")
	f.Comment("If that suffices, it allocates nothing once the model has met a larger request.")
	f.Func().Params(self).Id("Append").Params(ctx, jen.Id("out").Add(w.resultType()), in).Add(results).
		BlockFunc(w.appendBody)
}

func (w modelWriter) appendBody(g *jen.Group) {
	run := func(prefix string) *jen.Statement {
		return jen.Id("m").Dot(programField(prefix)).Dot("run").
			Call(jen.Id("ctx"), jen.Id("m"), jen.Id("out"), jen.Op("&").Id("in"))
	}
	if w.Program.Unguarded == nil {
		g.Return(run(mainProgram))
		return
	}
	g.List(jen.Id("appended"), jen.Err()).Op(":=").Add(run(mainProgram))
	g.If(jen.Qual("errors", "Is").Call(jen.Err(), fromSweep("ErrGuard"))).Block(jen.Return(run(fallbackProgram)))
	g.Return(jen.Id("appended"), jen.Err())
}

// output returns the slice of one result, in a variable that holds them all.
func (w modelWriter) output(variable string, i int) *jen.Statement {
	if len(w.outputs) == 1 {
		return jen.Id(variable)
	}
	return jen.Id(variable).Dot(w.outputs[i].field)
}
