package templates

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/bundle"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/kit"
	"github.com/edgewise/edgewise/internal/space"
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
		all, err = append(all, file), errors.Join(err, failure)
	}
	add(bundle.File{Name: "edgewise_kernels.go", Doc: fmt.Sprintf(packageDoc, name)}, subsetFunctions(s))
	add(bundle.File{Name: "edgewise_tables.go"}, subsetTables(s))
	add(bundle.File{Name: "edgewise_portable.go"}, portable(s.Bodies))
	add(bundle.File{Name: "edgewise_vector_amd64.go", Constraint: "amd64 && !purego"}, subsetVector(s, true))
	add(bundle.File{Name: "edgewise_vector_none.go", Constraint: "!amd64 || purego"}, subsetVector(s, false))
	add(bundle.File{Name: "edgewise_test.go"}, subsetTest(s))
	if s.Autodiff {
		add(bundle.File{Name: "edgewise_autodiff.go"}, subsetOps(s))
	}
	return all, err
}

func fromKit(name string) *jen.Statement { return jen.Qual(kitPath, name) }

// subsetVector returns the declarations of the assembly, or with none their stand-ins.
func subsetVector(s *space.Subset, hasAssembly bool) *jen.File {
	f := newFile()
	if check := f.Func().Id(s.CPUCheck).Params().Bool(); !hasAssembly {
		check.Block(jen.Return(jen.False()))
	}
	for _, b := range s.Bodies {
		if hasAssembly {
			f.Add(kernelHeader(b.Symbol + abi.VectorSuffix))
		} else {
			f.Var().Id(b.Symbol + abi.VectorSuffix).Add(fromABI("Func"))
		}
	}
	return f
}

// subsetTables returns the descriptions of the functions and their kernels.
func subsetTables(s *space.Subset) *jen.File {
	f := newFile()
	// These replace the library's own in the bundle.
	f.Const().Id("abiMaxInputs").Op("=").Lit(s.MaxInputs())
	f.Const().List(jen.Id("kit_hasNarrow"), jen.Id("kit_hasWide")).Op("=").
		List(jen.Lit(slices.Contains(s.Indices, dtype.I32)), jen.Lit(slices.Contains(s.Indices, dtype.I64)))
	for _, function := range s.Functions {
		for _, d := range directions(function) {
			f.Var().Id(d.table()).Op("=").Add(fromKit("Function")).Custom(onePerLine,
				field("Name", jen.Lit(d.name)), field("Store", jen.Op("&").Id("table_store")), field("StoreAdd", jen.Op("&").Id("table_store_add")),
				field("Forms", jen.Index().Add(fromKit("Form"), lines(d.forms, subsetForm)))).Line()
		}
	}
	f.Var().Id("table_store").Op("=").Add(fromKit("Family"), subsetFamily(s.Store))
	f.Var().Id("table_store_add").Op("=").Add(fromKit("Family"), subsetFamily(s.StoreAdd))
	for _, b := range s.Bodies {
		body := fromABI("Kernel").Add(describe(b, jen.Index().Add(fromABI("Tile"), lines(b.Tiles, tile))))
		f.Line().Var().Id("kernel_"+b.Symbol).Op("=").Add(fromKit("Kernel")).Values(field("Vector", jen.Id(b.Symbol+abi.VectorSuffix)), field("Body", body))
	}
	return f
}

// direction is a function or its gradient.
type direction struct {
	name  string
	forms []space.Form
}

func directions(f *space.Function) []direction {
	all := []direction{{f.Name, f.Forward}}
	if f.Gradient != nil {
		all = append(all, direction{f.Name + "Grad", f.Gradient})
	}
	return all
}

func (d direction) table() string { return "function_" + d.name }

func subsetForm(f space.Form) *jen.Statement {
	return jen.Values(field("Arrays", jen.Index().Add(fromKit("Array"), lines(f.Arrays, subsetArray))),
		field("Passes", jen.Index().Add(fromKit("Pass"), lines(f.Passes, subsetPass))))
}

func target(t abi.Target) *jen.Statement { return fromABI([...]string{"Src", "Dst", "Edge"}[t]) }

func subsetArray(a kit.Array) *jen.Statement {
	kind := [...]string{"Input", "Output", "Gradient", "Temporary", "InverseDegree", "Rank", "Parameter", "Temperature"}[a.Kind]
	return jen.Values(field("Name", jen.Lit(a.Name)), field("Kind", fromKit(kind)), field("Target", target(a.Target)),
		field("Shape", fromKit([...]string{"Vector", "Scalar", "Single", "Absent"}[a.Shape])))
}

func ints(values []int) *jen.Statement {
	return jen.Index().Int().ValuesFunc(func(g *jen.Group) {
		for _, v := range values {
			g.Lit(v)
		}
	})
}

func subsetPass(p space.Pass) *jen.Statement {
	return jen.ValuesFunc(func(g *jen.Group) {
		g.Add(field("Out", ints(p.Out)))
		if p.Mode == abi.Average {
			g.Add(field("Mode", fromABI("Average")))
		}
		if p.Fill != 0 {
			g.Add(field("Fill", jen.Lit(p.Fill)))
		}
		if p.Instead != nil {
			g.Add(field("Shortcut", jen.Op("&").Add(fromKit("Pass"), subsetPass(*p.Instead))))
		}
		if p.Flat {
			g.Add(field("Flat", jen.True()))
		}
		g.Add(field("Variants", jen.Index().Add(fromKit("Variant")).CustomFunc(onePerLine, func(g *jen.Group) {
			for _, v := range p.Choices {
				g.Values(field("In", ints(v.In)), field("Family", fromKit("Family").Add(subsetFamily(v.Family))))
			}
		})))
	})
}

func subsetFamily(family space.Family) *jen.Statement {
	return jen.ValuesFunc(func(g *jen.Group) {
		for data, byIndex := range family {
			if byIndex == [dtype.NumIndices]*space.Body{} {
				continue
			}
			g.Qual(dtypePath, strings.ToUpper(fmt.Sprint(dtype.Type(data)))).Op(":").ValuesFunc(func(g *jen.Group) {
				for _, b := range byIndex {
					if b == nil {
						g.Nil()
					} else {
						g.Op("&").Id("kernel_" + b.Symbol)
					}
				}
			})
		}
	})
}
