package templates

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/kit"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/cpu/bundle"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

const packageDoc = `// Package %s has message-passing kernels on graphs, over plain slices.
//
// An array is a slice with a row for each source, destination or edge, in the
// order of their numbers. A function checks its arguments, and returns an error
// without touching its outputs. NaN propagates, and of equal maxima the edge
// with the lowest number gets the gradient.
`

// Subset returns the Go files of a user's package. They import our internal ones, which package bundle then merges in.
func Subset(s *space.Subset, name string) (all []bundle.File, err error) {
	add := func(file bundle.File, code *jen.File) {
		source, failure := render(code)
		file.Source = source
		all = append(all, file)
		err = errors.Join(err, failure)
	}
	if s.Model != nil {
		w := newModelWriter(s.Model)
		add(bundle.File{Name: "edgewise_model.go", Doc: fmt.Sprintf(modelDoc, name)}, w.api())
		forward, constants, fallback, failure := w.programs()
		err = errors.Join(err, failure)
		add(bundle.File{Name: "edgewise_forward.go"}, forward)
		add(bundle.File{Name: "edgewise_load.go"}, constants)
		add(bundle.File{Name: "edgewise_memory_linux.go"}, adviceOfHugePages(true))
		add(bundle.File{Name: "edgewise_memory_other.go", Constraint: "!linux"}, adviceOfHugePages(false))
		if fallback != nil {
			add(bundle.File{Name: "edgewise_fallback.go"}, fallback)
		}
		add(bundle.File{Name: "edgewise_test.go"}, w.test())
	} else {
		add(bundle.File{Name: "edgewise_kernels.go", Doc: fmt.Sprintf(packageDoc, name)}, subsetFunctions(s))
		add(bundle.File{Name: "edgewise_test.go"}, subsetTest(s))
	}
	add(bundle.File{Name: "edgewise_tables.go"}, subsetTables(s))
	add(bundle.File{Name: "edgewise_portable.go"}, portable(s.Bodies))
	for _, build := range Builds(s.ISAs...) {
		add(bundle.File{Name: "edgewise_vector_" + build.Name + ".go", Constraint: build.Constraint},
			subsetVectors(s, build))
	}
	if s.Autodiff {
		add(bundle.File{Name: "edgewise_autodiff.go"}, subsetOps(s))
	}
	return all, err
}

func fromKit(name string) *jen.Statement { return jen.Qual(kitPath, name) }

// subsetVectors returns the declarations of a build's assembly, and of how it learns what the CPU runs.
func subsetVectors(s *space.Subset, build Build) *jen.File {
	f := newFile()
	best := f.Func().Id("kit_bestISA").Params().Add(fromABI("ISA"))
	cpuid := f.Func().Id(space.CPUID).Params(jen.List(jen.Id("leaf"), jen.Id("subleaf")).Uint32()).
		Params(jen.List(ids([]string{"eax", "ebx", "ecx"})...).Uint32())
	xgetbv := f.Func().Id(space.XGETBV).Params().Uint32()
	if slices.Contains(build.Sets, abi.AVX2) {
		best.Block(jen.Return(fromKit("BestX86").Call()))
	} else {
		best.Block(jen.Return(isaName(slices.Max(append(build.Sets, abi.Generic)))))
		cpuid.Block(jen.Return())
		xgetbv.Block(jen.Return(jen.Lit(0)))
	}
	// A list that named another variable might be filled in at start-up, and so be linked even if unused.
	declareVectors(f, s.Bodies, build, nil)
	if products := s.Products(); products.Types != nil {
		declareProducts(f, space.Multiplies, products, build.Sets)
	}
	return f
}

// subsetTables returns the descriptions of the functions and their kernels.
func subsetTables(s *space.Subset) *jen.File {
	f := newFile()
	configure(f, s)
	for _, function := range s.Functions {
		declareFunction(f, tableOf(function), function)
		if function.Short != nil {
			declareFunction(f, shortTableOf(function), function.Short)
		}
		if function.Tangent != nil {
			declareFunction(f, "tangent_"+function.Name, function.Tangent)
		}
	}
	if s.Model != nil {
		newModelWriter(s.Model).declareTables(f)
	}
	declareFamilies(f, s.Families)
	declareKernels(f, s.Bodies)
	return f
}

func declareFunction(f *jen.File, name string, function *space.Function) {
	describer := map[string]string{
		"": "Message", space.Softmax: "EdgeSoftmax",
		space.AdditiveAttention: "AdditiveAttention", space.DotAttention: "DotAttention",
	}[function.Composite]
	helpers := messageHelpers
	if function.Composite != "" {
		helpers = compositeHelpers
	}
	stages := stageCode(function)
	table := fromKit("Function").Values(fields{field("Name", jen.Lit(function.Name))}.
		with(function.Marked == nil, "Describe", fromKit(describer)).
		with(true, "Helpers", jen.Op("&").Id(helpers)).
		with(stages != nil, "Stages", jen.Qual(execPath, "Stages").Values(stages...)).
		with(true, "Forms", jen.Index().Add(fromKit("Form"), lines(function.Forms, subsetForm)))...)
	if function.Marked != nil {
		declareMarked(f, name, function.Marked, table)
		return
	}
	f.Line().Var().Id(name).Op("=").Add(table)
}

// stageCode lists the executor's code for each op of a function's stages, but for maps and folds.
func stageCode(f *space.Function) (entries []jen.Code) {
	ops := space.StageOps(f.Marked.Programs()...)
	if f.Composite != "" {
		ops = append(ops, program.Softmax)
	}
	if f.Scatters {
		ops = append(ops, program.Scatter)
	}
	for _, op := range ops {
		code := stageOpNames[op]
		if op.IsProduct() {
			code = "Product"
		}
		if op != program.Map && op != program.Fold {
			entries = append(entries, jen.Qual(programPath, stageOpNames[op]).Op(":").Qual(execPath, code))
		}
	}
	return entries
}

// configure adds the declarations that replace the library's own in the bundle.
func configure(f *jen.File, s *space.Subset) {
	mostSlices := 0
	mostWidths := 1
	mostTargets := int(abi.NumTargets)
	for _, function := range s.Functions {
		for _, f := range []*space.Function{function, cmp.Or(function.Tangent, function)} {
			form := f.Forms[0]
			mostSlices = max(mostSlices, 2*len(form.Operands)+len(form.Results))
			if f.Marked != nil {
				mostWidths = max(mostWidths, len(f.Marked.Axes))
				mostTargets = max(mostTargets, int(abi.Shared)+1)
			}
			for _, o := range form.Operands {
				mostTargets = max(mostTargets, int(o.Target)+1)
			}
		}
	}
	f.Const().Id("abiMaxInputs").Op("=").Lit(s.MaxInputs())
	f.Const().List(ids([]string{"kit_mostSlices", "kit_mostWidths", "kit_mostTargets"})...).Op("=").
		List(jen.Lit(mostSlices), jen.Lit(mostWidths), jen.Lit(mostTargets))
	f.Const().List(jen.Id("kit_hasNarrow"), jen.Id("kit_hasWide")).Op("=").
		List(jen.Lit(slices.Contains(s.Indices, dtype.I32)), jen.Lit(slices.Contains(s.Indices, dtype.I64)))
	if s.Model != nil {
		f.Comment("A model's graphs keep no plans.")
		f.Type().Id("kit_plans").Struct()
		return
	}
	f.Var().Id(messageHelpers).Op("=").Add(helperTable(&s.Helpers, abi.Divide+1))
	if s.HasComposite() {
		f.Var().Id(compositeHelpers).Op("=").Add(helperTable(&s.Helpers, abi.NumHelpers))
	}
}

const messageHelpers, compositeHelpers = "helpers_message", "helpers_composite"

func tableOf(f *space.Function) string { return "function_" + f.Name }

func shortTableOf(f *space.Function) string { return "short_" + f.Name }

func subsetForm(f space.Form) *jen.Statement {
	return jen.Custom(onePerLine,
		fields{field("Results", subsetArrays(f.Results)), field("Operands", subsetArrays(f.Operands))}.
			with(f.Reducer != abi.Sum, "Reducer", reducer(f.Reducer)).
			with(f.Settings > 0, "Settings", jen.Lit(f.Settings)).
			with(f.Forward != nil, "Forward", variants(f.Forward)).
			with(f.Saving != nil, "Saving", variants(f.Saving)).
			with(f.Derivatives != nil, "Derivatives", variantLists(f.Derivatives))...)
}

func target(t abi.Target) *jen.Statement {
	if t > abi.Shared {
		return fromABI("Shared").Op("+").Lit(int(t - abi.Shared))
	}
	return fromABI([...]string{"Src", "Dst", "Edge", "Shared"}[t])
}

func reducer(r abi.Reducer) *jen.Statement {
	return fromABI([...]string{"Sum", "Mean", "Max", "Min", "Prod", "None"}[r])
}

func subsetArrays(all []kit.Array) *jen.Statement {
	return jen.Index().Add(fromKit("Array")).ValuesFunc(func(g *jen.Group) {
		for _, a := range all {
			g.Add(subsetArray(a))
		}
	})
}

func subsetArray(a kit.Array) *jen.Statement {
	return jen.Values(fields{field("Name", jen.Lit(a.Name)), field("Target", target(a.Target))}.
		with(a.Axes != nil, "Axes", ints(a.Axes)).
		with(a.IsAbsent, "IsAbsent", jen.True())...)
}

func ints(values []int) *jen.Statement {
	return jen.Index().Int().ValuesFunc(func(g *jen.Group) {
		for _, v := range values {
			g.Lit(v)
		}
	})
}
