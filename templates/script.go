package templates

import (
	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/kit"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// This file writes the description of a user's own message.

func script(s *space.Script, function *jen.Statement) *jen.Statement {
	widths := jen.Index().Add(fromKit("Width")).ValuesFunc(func(g *jen.Group) {
		for _, w := range s.Widths {
			g.Values(fields{field("Name", jen.Lit(w.Name))}.with(w.Fixed > 0, "Fixed", jen.Lit(w.Fixed)).with(w.Least > 0, "Least", jen.Lit(w.Least))...)
		}
	})
	tables := jen.Index().Add(fromABI("Target")).ValuesFunc(func(g *jen.Group) {
		for _, t := range s.Tables {
			g.Add(target(t))
		}
	})
	sweeps := func(all []space.Sweep) *jen.Statement { return jen.Index().Add(fromKit("Sweep"), lines(all, sweep)) }
	return fromKit("Script").Custom(onePerLine, fields{field("Function", function), field("Widths", widths)}.
		with(s.Tables != nil, "Tables", tables).
		with(true, "Names", jen.Index().String().Add(texts(s.Names))).
		with(s.Locals != nil, "Locals", jen.Index().Add(fromKit("Local"), lines(s.Locals, local))).
		with(true, "Forward", sweeps(s.Forward)).
		with(s.Gradient != nil, "Gradient", sweeps(s.Gradient))...)
}

func texts[T ~string](all []T) *jen.Statement {
	return jen.ValuesFunc(func(g *jen.Group) {
		for _, text := range all {
			g.Lit(string(text))
		}
	})
}

func local(l kit.Local) *jen.Statement {
	kind := map[program.Kind]string{
		program.Temporary: "Temporary", program.State: "State", program.Parameter: "Parameter",
		program.InverseDegree: "InverseDegree", program.Rank: "Rank", program.Counting: "Counting",
	}[l.Kind]
	return jen.Values(fields{field("Array", fromKit("Array").Add(subsetArray(l.Array))), field("Kind", jen.Qual(programPath, kind))}.
		with(l.IsInteger, "IsInteger", jen.True()).
		with(l.IsPadded, "IsPadded", jen.True()).
		with(l.IsTotal, "IsTotal", jen.True())...)
}

func sweep(s space.Sweep) *jen.Statement {
	return jen.Values(field("By", target(s.By)), field("Steps", jen.Index().Add(fromKit("Step")).CustomFunc(onePerLine, func(g *jen.Group) {
		for _, own := range s.Steps {
			g.Comment(own.Formula).Line().Add(step(own))
		}
	})))
}

func step(s space.Step) *jen.Statement {
	op := map[program.Op]string{
		program.Map: "Map", program.Fold: "Fold", program.Scatter: "Scatter", program.Flat: "Flat", program.Accumulate: "Accumulate",
		program.Send: "Send", program.Total: "Total", program.Product: "Product", program.BackProduct: "BackProduct", program.Outer: "Outer",
	}[s.Op]
	all := fields{field("Op", jen.Qual(programPath, op))}.
		with(s.Out != "", "Out", jen.Lit(s.Out)).
		with(s.Out == "", "States", jen.Index(jen.Lit(len(s.States))).String().Add(texts(s.States[:]))).
		with(s.Inner != "", "Inner", jen.Lit(s.Inner)).
		with(s.Reducer != abi.Sum, "Reducer", reducer(s.Reducer)).
		with(s.IsPeak, "IsPeak", jen.True()).
		with(s.IsPlain, "IsPlain", jen.True()).
		with(s.Factors != nil, "Factors", jen.Index().Add(fromABI("Role"), texts(s.Factors))).
		with(s.Variants != nil, "Variants", variants(s.Variants))
	if s.Shortcut != nil {
		all = all.with(true, "Shortcut", jen.Op("&").Add(fromKit("Step"), step(*s.Shortcut)))
	}
	return jen.Values(all...)
}

// declareMultiplies hands the executor a build's inner loops of MatMul.
func declareMultiplies(f *jen.File, types []dtype.Type, sets []abi.ISA) {
	loop := jen.Func().Params(jen.Op("*").Add(fromABI("ProductArgs")))
	var byType []jen.Code
	for _, t := range types {
		var bySet []jen.Code
		for _, isa := range sets {
			multiply, _ := space.ProductSymbols(t, isa)
			declareProduct(f, multiply)
			bySet = append(bySet, isaName(isa).Op(":").Id(multiply))
		}
		byType = append(byType, typeName(t).Op(":").Values(bySet...))
	}
	f.Line().Var().Id(space.Multiplies).Op("=").Index(jen.Lit(len(space.ProductTypes))).Index(fromABI("NumISAs")).Add(loop).Custom(onePerLine, byType...)
}
