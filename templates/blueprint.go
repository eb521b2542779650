package templates

import (
	"fmt"
	"math"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/tensor/lower"
)

// This file writes the program of a model, or of a marked function, as data.

const blueprint = "model_blueprint"

// programWriter gives each distinct size a variable.
type programWriter struct {
	sizes []flow.Size
	// inlinesSizes writes them out instead. The compiler then needs no code to initialise the program,
	// and the linker can drop a program that nothing calls.
	inlinesSizes bool
}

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

func (m modelWriter) program() *jen.File {
	const name, fallback = "model_program", "model_fallback"
	f := newFile()
	w := new(programWriter)
	f.Var().Id(blueprint).Op("=").Add(fromKit("Blueprint")).Custom(onePerLine,
		field("Program", jen.Op("&").Id(name)),
		field("Helpers", jen.Op("&").Id(messageHelpers)),
		field("Weights", m.weights()))

	unguarded := m.Program.Unguarded
	whole := w.programFields(m.Program.Compiled).with(true, "Kernels", variantLists(m.Program.Variants)).
		with(unguarded != nil, "Fallback", jen.Op("&").Id(fallback))
	f.Line().Var().Id(name).Op("=").Add(fromFlow("Program")).Custom(onePerLine, whole...)
	if unguarded != nil {
		f.Line().Var().Id(fallback).Op("=").Add(fromFlow("Program")).Custom(onePerLine, w.programFields(unguarded)...)
	}
	w.declareSizes(f)
	return f
}

func (w *programWriter) declareSizes(f *jen.File) {
	if w.sizes == nil {
		return
	}
	f.Line().Var().DefsFunc(func(g *jen.Group) {
		for _, size := range w.sizes {
			g.Add(w.size(size)).Op("=").Add(fromFlow("Size"), terms(size))
		}
	})
}

func (w *programWriter) programFields(p *lower.Compiled) fields {
	return fields{
		field("Outputs", ints(p.Outputs)), field("Slots", jen.Lit(p.Slots)),
		field("Inputs", flowList("Input", p.Inputs, func(in flow.Input) *jen.Statement {
			return jen.Values(fields{field("Name", jen.Lit(in.Name)), field("Type", typeName(in.Type))}.
				with(in.IsSymbol, "IsSymbol", jen.True()).with(in.Dims != nil, "Dims", ints(in.Dims))...)
		})),
		field("Arrays", flowList("Array", p.Arrays, func(a flow.Array) *jen.Statement {
			stored := fields{field("Slot", jen.Lit(a.Slot)), field("Type", typeName(a.Type))}
			return jen.Values(stored.withSizes(w, "Dims", a.Dims)...)
		})),
		field("Indices", flowList("Index", p.Indices, func(i flow.Index) *jen.Statement {
			return jen.Values(field("Entries", fromFlow("View").Add(w.view(i.Entries))),
				field("Origin", jen.Lit(i.Origin)))
		})),
		field("Steps", jen.Index().Add(fromFlow("Step")).CustomFunc(onePerLine, func(g *jen.Group) {
			for i, s := range p.Steps {
				g.Add(w.step(s, p.Notes[i]))
			}
		})),
	}
}

func (m modelWriter) weights() *jen.Statement {
	return jen.Index().Add(fromKit("Weight")).CustomFunc(onePerLine, func(g *jen.Group) {
		for _, weight := range m.DistinctWeights() {
			var names []jen.Code
			for _, tied := range m.Weights {
				if tied.Node == weight.Node && tied.IsInStateDict {
					names = append(names, jen.Lit(tied.Name))
				}
			}
			g.Values(fields{field("Input", jen.Lit(weight.Node.Position))}.with(names != nil, "Names",
				jen.Index().String().Values(names...))...)
		}
	})
}

func terms(s flow.Size) *jen.Statement {
	return jen.ValuesFunc(func(g *jen.Group) {
		for _, t := range s {
			g.Values(fields{field("Factor", jen.Lit(t.Factor))}.with(t.Of != nil, "Of", ints(t.Of))...)
		}
	})
}

// size names a constant after its value.
func (w *programWriter) size(s flow.Size) *jen.Statement {
	if s == nil {
		return jen.Nil()
	}
	if w.inlinesSizes {
		return fromFlow("Size").Add(terms(s))
	}
	if !slices.ContainsFunc(w.sizes, s.Equal) {
		w.sizes = append(w.sizes, s)
	}
	if len(s) == 1 && s[0].Of == nil && s[0].Factor > 0 {
		return jen.Id(fmt.Sprint("size_", s[0].Factor))
	}
	return jen.Id(fmt.Sprint("size_open", slices.IndexFunc(w.sizes, s.Equal)))
}

func (f fields) withSize(w *programWriter, name string, s flow.Size) fields {
	return f.with(s != nil, name, w.size(s))
}

func (f fields) withSizes(w *programWriter, name string, all []flow.Size) fields {
	return f.with(all != nil, name, jen.Index().Add(fromFlow("Size")).ValuesFunc(func(g *jen.Group) {
		for _, s := range all {
			if w.inlinesSizes && s != nil {
				g.Add(terms(s))
			} else {
				g.Add(w.size(s))
			}
		}
	}))
}

func (f fields) withNumber(name string, x float64) fields {
	switch {
	case math.IsNaN(x):
		return f.with(true, name, jen.Qual("math", "NaN").Call())
	case math.IsInf(x, 0):
		return f.with(true, name, jen.Qual("math", "Inf").Call(jen.Lit(int(math.Copysign(1, x)))))
	}
	return f.with(x != 0, name, jen.Lit(x))
}

func (w *programWriter) view(v flow.View) *jen.Statement {
	return jen.Values(fields{field("Array", jen.Lit(v.Array))}.
		withSize(w, "Offset", v.Offset).withSizes(w, "Dims", v.Dims).withSizes(w, "Strides", v.Strides)...)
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

func (w *programWriter) step(s flow.Step, notes []string) *jen.Statement {
	changes := jen.Id(fmt.Sprintf("%#b", uint64(s.DependsOn)))
	if s.DependsOn == flow.Always {
		changes = fromFlow("Always")
	}
	all := fields{field("Op", fromFlow(stepOpNames[s.Op])), field("DependsOn", changes)}.
		with(s.Where != "", "Where", jen.Lit(s.Where)).
		with(s.Out != nil, "Out", ints(s.Out)).
		with(s.Op == flow.RunSweep || s.Op == flow.Convert, "Type", typeName(s.Type)).
		with(s.Function != flow.Add, "Function", fromFlow(functionNames[s.Function])).
		withSize(w, "Size", s.Size).
		withNumber("Number", s.Number).
		with(s.Text != "", "Text", jen.Lit(s.Text)).
		with(s.Wraps, "Wraps", jen.True()).
		with(s.Transposed, "Transposed", jen.True()).
		with(s.BF16, "BF16", jen.True()).
		with(s.Descending, "Descending", jen.True()).
		with(s.In != nil, "In", flowList("View", s.In, w.view))
	if s.Sweep != nil {
		all = append(all, field("Sweep", w.sweep(s.Sweep, notes)))
	}
	return jen.Values(all...)
}

func (w *programWriter) sweep(s *flow.Sweep, notes []string) *jen.Statement {
	stages := jen.Index().Add(fromFlow("Stage")).CustomFunc(onePerLine, func(g *jen.Group) {
		for i, stage := range s.Stages {
			g.Comment(notes[i]).Line().Add(w.stage(stage))
		}
	})
	return jen.Op("&").Add(fromFlow("Sweep")).Custom(onePerLine, fields{}.
		withSize(w, "Rows", s.Rows).
		with(s.Lengths != nil, "Lengths", ints(s.Lengths)).
		with(s.IsPlain, "IsPlain", jen.True()).
		with(s.Links != nil, "Links", ints(s.Links)).
		with(true, "Values", flowList("Value", s.Values, w.value)).
		with(true, "Stages", stages)...)
}

func (w *programWriter) value(v flow.Value) *jen.Statement {
	return jen.Values(fields{field("Place", fromFlow(placeNames[v.Place]))}.
		with(v.Place == flow.Scratch, "Home", jen.Lit(v.Home)).
		with(v.Place != flow.Scratch, "Array", jen.Lit(v.Array)).
		withSize(w, "Offset", v.Offset).
		withSize(w, "Stride", v.Stride).
		withSize(w, "Width", v.Width).
		withSize(w, "Height", v.Height).
		with(v.Place.IsIndexed(), "Index", jen.Lit(v.Index)).
		with(v.HoldsRanks, "HoldsRanks", jen.True()).
		with(v.Wraps, "Wraps", jen.True())...)
}

func (w *programWriter) use(u flow.Use) *jen.Statement {
	return jen.Values(fields{field("Value", jen.Lit(u.Value))}.
		withSize(w, "Offset", u.Offset).
		withSizes(w, "Strides", u.Strides)...)
}

func (w *programWriter) stage(s flow.Stage) *jen.Statement {
	return jen.Values(fields{field("Op", jen.Qual(programPath, stageOpNames[s.Op]))}.
		with(!s.Op.IsProduct(), "Kernel", jen.Lit(s.Kernel)).
		withSizes(w, "Dims", s.Dims).
		withNumber("Fill", s.Fill).
		with(s.Product != program.ProductForm{}, "Product", productForm(s.Product)).
		with(s.Averages, "Averages", jen.True()).
		with(true, "Out", fromFlow("Use").Add(w.use(s.Out))).
		with(true, "In", flowList("Use", s.In, w.use))...)
}
