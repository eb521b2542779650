package templates

import "github.com/dave/jennifer/jen"

// test returns the file that hands the model to package kittest.
func (w modelWriter) test() *jen.File {
	f := newFile()
	t := jen.Id("t")
	var lengths []jen.Code
	for _, symbol := range w.symbols() {
		lengths = append(lengths, jen.Lit(w.Samples[symbol.Position]))
	}
	tolerance := 1e-3
	if w.BF16 { // Only some instruction sets round the factors of products, to two or three digits.
		tolerance = 5e-2
	}
	run := jen.Func().Params(jen.Id("threads").Int()).Params(jen.Id("all").Index().Float64(), jen.Err().Error())
	f.Func().Id("TestModel").Params(jen.Id("t").Op("*").Qual("testing", "T")).BlockFunc(func(g *jen.Group) {
		g.Id("samples").Op(":=").Add(fromKitTest("NewSamples")).Call(lengths...)
		g.Var().Id("in").Id("Inputs")
		for _, p := range w.inputs {
			w.sampleInput(g, p)
		}
		g.Add(fromKitTest("CheckModel")).Call(t, jen.Lit(tolerance), run.BlockFunc(w.runSample))
	})
	return f
}

func (w modelWriter) sampleInput(g *jen.Group, p modelPort) {
	argument := jen.Op("&").Id(w.argumentName(p))
	switch field := g.Id("in").Dot(p.field).Op("="); {
	case p.IsEdgeList():
		field.Id("samples").Dot("Graph").Call(jen.Id("t"), argument)
	case p.Node.IsInteger():
		field.Make(jen.Index().Int64(), jen.Id("samples").Dot("Count").Call(argument))
	default:
		field.Add(fromKitTest("SampleFloats")).Types(goType(p.Node.Storage)).Call(jen.Id("samples"), argument)
	}
	if p.shape != "" {
		g.Copy(jen.Id("in").Dot(p.shape).Index(jen.Op(":")), jen.Id("samples").Dot("Shape").Call(argument))
	}
}

func (w modelWriter) runSample(g *jen.Group) {
	g.List(jen.Id("m"), jen.Err()).Op(":=").Id("New").Call()
	g.Add(returnIfFailed())
	g.List(jen.Id("out"), jen.Err()).Op(":=").Id("m").Dot("WithThreads").Call(jen.Id("threads")).
		Dot("Run").Call(jen.Qual("context", "Background").Call(), jen.Id("in"))
	for i := range w.outputs {
		g.Id("all").Op("=").Add(fromKitTest("AppendWidened")).Call(jen.Id("all"), w.output("out", i))
	}
	g.Return(jen.Id("all"), jen.Err())
}
