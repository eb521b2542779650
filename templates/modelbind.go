package templates

import (
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file writes how a model's arguments reach a run, and how its results come back.

func (w modelWriter) argumentName(p modelPort) string { return "model_argument" + p.field }

// symbols lists the lengths that the arguments decide.
func (w modelWriter) symbols() []*tensor.Node {
	return slices.DeleteFunc(slices.Clone(w.varying), func(n *tensor.Node) bool { return !n.IsSymbol() })
}

// changeNames writes a set of changes with the names of their inputs.
func (w modelWriter) changeNames(changes flow.Changes) *jen.Statement {
	if changes == flow.Once {
		return fromFlow("Once")
	}
	return jen.UnionFunc(func(g *jen.Group) {
		for _, input := range w.varying {
			if changes&flow.ChangeOf(input.Position) != 0 {
				g.Id(w.changes[input.Position])
			}
		}
	})
}

// declareArguments describes each argument, and gives a bit to each input whose changes a run notes.
func (w modelWriter) declareArguments(f *jen.File) {
	f.Comment("A negative length is the complement of a symbol's number.")
	f.Var().DefsFunc(func(g *jen.Group) {
		for _, p := range w.inputs {
			in := w.Program.Inputs[p.Node.Position]
			dims := slices.Clone(in.Dims)
			for axis, length := range dims {
				if length < 0 {
					isSymbol := func(n *tensor.Node) bool { return n.Position == ^length }
					dims[axis] = ^slices.IndexFunc(w.symbols(), isSymbol)
				}
			}
			described := fields{field("Name", jen.Lit(in.Name)), field("Type", typeName(in.Type))}.
				with(dims != nil, "Dims", ints(dims))
			g.Id(w.argumentName(p)).Op("=").Add(fromFlow("Input")).Values(described...)
		}
	})
	f.Const().DefsFunc(func(g *jen.Group) {
		for _, input := range w.varying {
			g.Id(w.changes[input.Position]).Add(fromFlow("Changes")).Op("=").Lit(int(flow.ChangeOf(input.Position)))
		}
	})
}

// edgesMember returns the field of an argument that is a graph.
func (w *runWriter) edgesMember(array int) *member {
	if w.edges[array] == nil {
		w.edges[array] = w.addMember(w.Nodes[array].Name+" graph", fromSweep("Edges"), "")
	}
	return w.edges[array]
}

// declareBind follows the steps, which decide whether a graph or a symbol is needed as an array.
func (w *runWriter) declareBind(f *jen.File) {
	f.Line().Comment("bind checks the arguments, and notes which of them have changed.")
	f.Func().Params(w.receiver()).Id("bind").Params(jen.Id("in").Op("*").Id("Inputs")).BlockFunc(func(g *jen.Group) {
		for _, p := range w.inputs {
			w.bindArgument(g, p)
		}
		for i, symbol := range w.symbols() {
			change := jen.Id(w.changes[symbol.Position])
			length := w.lengthMember(w.Nodes[symbol.Position]).code()
			g.Add(length).Op("=").Id("r").Dot("Symbol").Call(jen.Lit(i), change)
			if w.arrays[symbol.Position] != nil {
				w.provide(g, symbol.Position)
				g.Add(fromABI("Set")).Call(w.array(symbol.Position), jen.Int64().Call(length))
			}
		}
		for _, p := range w.inputs {
			if array := p.Node.Position; p.IsEdgeList() && w.arrays[array] != nil {
				widen := jen.Id("r").Dot("CopyEdges").Call(w.array(array), w.edgesMember(array).address())
				changes := flow.ChangeOf(array)
				w.whenChanged(g, statement{changes, w.provision(array)}, statement{changes, widen})
			}
		}
	})
}

func (w *runWriter) bindArgument(g *jen.Group, p modelPort) {
	array := p.Node.Position
	argument := jen.Op("&").Id(w.argumentName(p))
	values := jen.Id("in").Dot(p.field)
	if p.IsEdgeList() {
		edges := fromKit("EdgesOf").Call(values)
		g.Id("r").Dot("KeepGraph").Call(w.edgesMember(array).address(), argument, edges, jen.Id(w.changes[array]))
		return
	}

	shape := jen.Nil()
	if p.shape != "" {
		shape = jen.Id("in").Dot(p.shape).Index(jen.Op(":"))
	}
	g.Id("r").Dot("Measure").Call(argument, jen.Len(values), shape)
	if p.Node.IsInteger() {
		g.Id("r").Dot("Keep").Call(w.arrayMember(array).address(), argument, values, jen.Id(w.changes[array]))
		w.setLength(g, array)
	} else {
		g.Add(w.array(array)).Op("=").Add(values)
	}
}

// declareRun writes the method that takes an idle run through the program.
func (w *runWriter) declareRun(f *jen.File) {
	r := jen.Id("r")
	idle := jen.Id("c").Dot("idle")
	firstGraph := jen.Nil()
	if i := slices.IndexFunc(w.inputs, modelPort.IsEdgeList); i >= 0 {
		firstGraph = fromKit("EdgesOf").Call(jen.Id("in").Dot(w.inputs[i].field))
	}
	f.Line().Comment("run appends the outputs. It prefers the memory that has the graph ready.")
	f.Func().Params(jen.Id("c").Op("*").Add(w.constantsType())).Id("run").Params(
		jen.Id("ctx").Qual("context", "Context"), jen.Id("m").Op("*").Id("Model"),
		jen.Id("out").Add(w.resultType()), jen.Id("in").Op("*").Id("Inputs"),
	).Params(w.resultType(), jen.Error()).BlockFunc(func(g *jen.Group) {
		g.List(r, jen.Id("isFound")).Op(":=").Add(idle).Dot("Take").Call(firstGraph)
		g.If(jen.Op("!").Id("isFound")).Block(
			jen.Add(r).Op("=").Op("&").Add(w.runType()).Values(w.constantsType().Op(":").Id("c")))
		g.Defer().Add(idle).Dot("Put").Call(r)
		g.Add(r).Dot("Begin").Call(jen.Id("ctx"), jen.Id("m").Dot("cpu"), jen.Id("m").Dot("threads"))
		g.Add(r).Dot("bind").Call(jen.Id("in"))
		g.Add(r).Dot("forward").Call()
		for _, p := range w.inputs {
			if !p.Node.IsInteger() {
				g.Add(w.array(p.Node.Position)).Op("=").Nil()
			}
		}
		g.If(jen.Err().Op(":=").Add(r).Dot("End").Call(), jen.Err().Op("!=").Nil()).
			Block(jen.Return(jen.Id("out"), jen.Err()))
		for i, array := range w.Outputs {
			g.Add(w.output("out", i)).Op("=").Append(w.output("out", i), w.array(array).Op("..."))
		}
		g.Return(jen.Id("out"), jen.Nil())
	})
}
