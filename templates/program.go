package templates

import (
	"fmt"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/tensor/lower"
)

// This file writes the program of a marked function as data. Its sizes are written out, so that the compiler needs no
// code to initialise the program, and the linker can drop a program that nothing calls.

type flowElement interface {
	flow.Input | flow.Array | flow.Index | flow.Value | flow.View | flow.Use
}

// flowList is a slice with an element on each line.
func flowList[T flowElement](kind string, all []T, code func(T) *jen.Statement) *jen.Statement {
	return jen.Index().Add(fromFlow(kind)).CustomFunc(onePerLine, func(g *jen.Group) {
		for _, item := range all {
			g.Add(code(item))
		}
	})
}

func programFields(p *lower.Compiled) fields {
	return fields{
		field("Outputs", ints(p.Outputs)), field("Slots", jen.Lit(p.Slots)),
		field("Inputs", flowList("Input", p.Inputs, func(in flow.Input) *jen.Statement {
			return jen.Values(fields{field("Name", jen.Lit(in.Name)), field("Type", typeName(in.Type))}.
				with(in.IsSymbol, "IsSymbol", jen.True()).with(in.Dims != nil, "Dims", ints(in.Dims))...)
		})),
		field("Arrays", flowList("Array", p.Arrays, func(a flow.Array) *jen.Statement {
			stored := fields{field("Slot", jen.Lit(a.Slot)), field("Type", typeName(a.Type))}
			return jen.Values(stored.withSizes("Dims", a.Dims)...)
		})),
		field("Indices", flowList("Index", p.Indices, func(i flow.Index) *jen.Statement {
			return jen.Values(field("Entries", fromFlow("View").Add(flowView(i.Entries))),
				field("Origin", jen.Lit(i.Origin)))
		})),
		field("Steps", jen.Index().Add(fromFlow("Step")).CustomFunc(onePerLine, func(g *jen.Group) {
			for i, s := range p.Steps {
				g.Add(flowStep(s, p.Notes[i]))
			}
		})),
	}
}

func terms(s flow.Size) *jen.Statement {
	return jen.ValuesFunc(func(g *jen.Group) {
		for _, t := range s {
			g.Values(fields{field("Factor", jen.Lit(t.Factor))}.with(t.Of != nil, "Of", ints(t.Of))...)
		}
	})
}

func flowSize(s flow.Size) *jen.Statement { return fromFlow("Size").Add(terms(s)) }

func (f fields) withSize(name string, s flow.Size) fields { return f.with(s != nil, name, flowSize(s)) }

func (f fields) withSizes(name string, all []flow.Size) fields {
	return f.with(all != nil, name, jen.Index().Add(fromFlow("Size")).ValuesFunc(func(g *jen.Group) {
		for _, s := range all {
			if s != nil {
				g.Add(terms(s))
			} else {
				g.Nil()
			}
		}
	}))
}

func (f fields) withNumber(name string, x float64) fields { return f.with(x != 0, name, number(x)) }

func flowView(v flow.View) *jen.Statement {
	return jen.Values(fields{field("Array", jen.Lit(v.Array))}.
		withSize("Offset", v.Offset).withSizes("Dims", v.Dims).withSizes("Strides", v.Strides)...)
}

// These hold the identifiers of constants.
var (
	stepOpNames = map[flow.Op]string{
		flow.RunSweep: "RunSweep", flow.Constant: "Constant", flow.Convert: "Convert", flow.Concat: "Concat",
		flow.Scan: "Scan", flow.Mask: "Mask", flow.Sort: "Sort", flow.Copy: "Copy", flow.Iota: "Iota",
		flow.Compute: "Compute", flow.Take: "Take", flow.Fold: "Fold", flow.Reduce: "Reduce",
		flow.Nonzero: "Nonzero", flow.Check: "Check", flow.Guard: "Guard", flow.Pack: "Pack",
	}
	functionNames = map[flow.Function]string{
		flow.Add: "Add", flow.Mul: "Mul", flow.Min: "Min", flow.Max: "Max", flow.Sub: "Sub",
		flow.Quotient: "Quotient", flow.Remainder: "Remainder", flow.Truncate: "Truncate", flow.Power: "Power",
		flow.Equal: "Equal", flow.Less: "Less", flow.And: "And", flow.Or: "Or", flow.Xor: "Xor",
		flow.ShiftLeft: "ShiftLeft", flow.ShiftRight: "ShiftRight",
	}
	placeNames = map[flow.Place]string{
		flow.Scratch: "Scratch", flow.Own: "Own", flow.Shared: "Shared", flow.Picked: "Picked",
		flow.Folded: "Folded", flow.Table: "Table", flow.Ranked: "Ranked", flow.Sorted: "Sorted",
	}
	stageOpNames = map[program.Op]string{
		program.Map: "Map", program.Fold: "Fold", program.Scatter: "Scatter", program.Softmax: "Softmax",
		program.Flat: "Flat", program.Accumulate: "Accumulate", program.Send: "Send", program.Total: "Total",
		program.Product: "Product", program.BackProduct: "BackProduct", program.Outer: "Outer",
	}
)

func flowStep(s flow.Step, notes []string) *jen.Statement {
	changes := jen.Id(fmt.Sprintf("%#b", uint64(s.DependsOn)))
	if s.DependsOn == flow.Always {
		changes = fromFlow("Always")
	}
	all := fields{field("Op", fromFlow(stepOpNames[s.Op])), field("DependsOn", changes)}.
		with(s.Where != "", "Where", jen.Lit(s.Where)).
		with(s.Out != nil, "Out", ints(s.Out)).
		with(s.Op == flow.RunSweep || s.Op == flow.Convert, "Type", typeName(s.Type)).
		with(s.Function != flow.Add, "Function", fromFlow(functionNames[s.Function])).
		withSize("Size", s.Size).
		withNumber("Number", s.Number).
		with(s.Text != "", "Text", jen.Lit(s.Text)).
		with(s.Wraps, "Wraps", jen.True()).
		with(s.Transposed, "Transposed", jen.True()).
		with(s.BF16, "BF16", jen.True()).
		with(s.Descending, "Descending", jen.True()).
		with(s.In != nil, "In", flowList("View", s.In, flowView))
	if s.Sweep != nil {
		all = append(all, field("Sweep", flowSweep(s.Sweep, notes)))
	}
	return jen.Values(all...)
}

func flowSweep(s *flow.Sweep, notes []string) *jen.Statement {
	stages := jen.Index().Add(fromFlow("Stage")).CustomFunc(onePerLine, func(g *jen.Group) {
		for i, stage := range s.Stages {
			g.Comment(notes[i]).Line().Add(flowStage(stage))
		}
	})
	return jen.Op("&").Add(fromFlow("Sweep")).Custom(onePerLine, fields{}.
		withSize("Rows", s.Rows).
		with(s.Lengths != nil, "Lengths", ints(s.Lengths)).
		with(s.IsPlain, "IsPlain", jen.True()).
		with(s.Links != nil, "Links", ints(s.Links)).
		with(true, "Values", flowList("Value", s.Values, flowValue)).
		with(true, "Stages", stages)...)
}

func flowValue(v flow.Value) *jen.Statement {
	return jen.Values(fields{field("Place", fromFlow(placeNames[v.Place]))}.
		with(v.Place == flow.Scratch, "Home", jen.Lit(v.Home)).
		with(v.Place != flow.Scratch, "Array", jen.Lit(v.Array)).
		withSize("Offset", v.Offset).
		withSize("Stride", v.Stride).
		withSize("Width", v.Width).
		withSize("Height", v.Height).
		with(v.Place.IsIndexed(), "Index", jen.Lit(v.Index)).
		with(v.HoldsRanks, "HoldsRanks", jen.True()).
		with(v.Wraps, "Wraps", jen.True())...)
}

func flowUse(u flow.Use) *jen.Statement {
	return jen.Values(fields{field("Value", jen.Lit(u.Value))}.
		withSize("Offset", u.Offset).
		withSizes("Strides", u.Strides)...)
}

func flowStage(s flow.Stage) *jen.Statement {
	return jen.Values(fields{field("Op", jen.Qual(programPath, stageOpNames[s.Op]))}.
		with(!s.Op.IsProduct(), "Kernel", jen.Lit(s.Kernel)).
		withSizes("Dims", s.Dims).
		withNumber("Fill", s.Fill).
		with(s.Product != program.ProductForm{}, "Product", productForm(s.Product)).
		with(s.Averages, "Averages", jen.True()).
		with(true, "Out", fromFlow("Use").Add(flowUse(s.Out))).
		with(true, "In", flowList("Use", s.In, flowUse))...)
}
