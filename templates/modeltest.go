package templates

import "github.com/dave/jennifer/jen"

// test returns the file that hands the model to package kittest.
func (w modelWriter) test() *jen.File {
	f := newFile()
	t := jen.Id("t")
	lengths := jen.Map(jen.Int()).Int().Values(jen.DictFunc(func(d jen.Dict) {
		for symbol, length := range w.Samples {
			d[jen.Lit(symbol)] = jen.Lit(length)
		}
	}))
	run := jen.Func().Params(jen.Id("threads").Int()).Params(jen.Id("all").Index().Float64(), jen.Err().Error())
	f.Func().Id("TestModel").Params(jen.Id("t").Op("*").Qual("testing", "T")).BlockFunc(func(g *jen.Group) {
		g.Id("samples").Op(":=").Add(fromKitTest("NewSamples")).Call(jen.Id(blueprint).Dot("Program"), lengths)
		g.Var().Id("in").Id("Inputs")
		for _, p := range w.inputs {
			w.sampleInput(g, p)
		}
		g.Add(fromKitTest("CheckModel")).Call(t, run.BlockFunc(w.runSample))
	})
	return f
}

func (w modelWriter) sampleInput(g *jen.Group, p modelPort) {
	number := jen.Lit(p.Node.Position)
	switch field := g.Id("in").Dot(p.field).Op("="); {
	case p.IsEdgeList():
		field.Id("samples").Dot("Graph").Call(jen.Id("t"), number)
	case p.Node.IsInteger():
		field.Make(jen.Index().Int64(), jen.Id("samples").Dot("Count").Call(number))
	default:
		field.Add(fromKitTest("SampleFloats")).Types(goType(p.Node.Storage)).Call(jen.Id("samples"), number)
	}
	if p.shape != "" {
		g.Copy(jen.Id("in").Dot(p.shape).Index(jen.Op(":")), jen.Id("samples").Dot("Shape").Call(number))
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
