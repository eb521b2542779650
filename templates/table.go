package templates

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// Table returns the Go file with the look-up table.
func Table(l *space.Library) ([]byte, error) {
	f := newFile()
	f.PackageComment("Package generated holds the kernels, and the parts of the table that lead to them.")
	f.Comment("Table names every part. A program that names only some links only their kernels.")
	f.Var().Id("Table").Op("=").Add(fromABI("Table")).Custom(onePerLine,
		field("Ops", jen.Index().Op("*").Add(fromABI("Op")).ValuesFunc(func(g *jen.Group) {
			for _, o := range l.Ops {
				g.Op("&").Id(opName(o))
			}
		})),
		field("Slots", jen.Id("slots")), field("Helpers", jen.Op("&").Id("AllHelpers")),
		field("Functions", jen.Index().Op("*").Add(fromABI("Function"), lines(l.Functions, functionAddress))))
	declareBuilt(f)
	for _, o := range l.Ops {
		declareOp(f, o)
	}
	f.Line().Comment("MessageHelpers holds those that the executor itself needs.")
	f.Var().Id("MessageHelpers").Op("=").Add(helperTable(&l.Helpers, abi.Divide+1))
	f.Line().Comment("AllHelpers also holds those of softmax and attention.")
	f.Var().Id("AllHelpers").Op("=").Add(helperTable(&l.Helpers, abi.NumHelpers))
	for _, function := range l.Functions {
		f.Line().Commentf("%s is a function of whole arrays.", function.Symbol)
		f.Var().Id(function.Symbol).Op("=").Add(fromABI("Function")).
			Values(field("Name", jen.Lit(function.Name)), field("Variants", variants(function.Variants)))
	}

	f.Line().Comment("Loops holds those that models are made of.")
	f.Var().Id("Loops").Op("=").Add(variantLists(l.Loops))

	// A line of slots has the broadcast classes and passes of one named kernel.
	perKernel := slices.Collect(slices.Chunk(l.Slots, int(abi.NumNDims)*int(abi.NumPasses)))
	f.Line().Var().Id("slots").Op("=").Index().Uint16().Add(lines(perKernel, literals))
	declareFamilies(f, l.Families)
	return render(f)
}

func functionAddress(f space.ArrayFunction) *jen.Statement { return jen.Op("&").Id(f.Symbol) }

func literals(values []uint16) *jen.Statement {
	return jen.ListFunc(func(g *jen.Group) {
		for _, v := range values {
			g.Lit(int(v))
		}
	})
}

// opName turns copy_lhs into CopyLHS.
func opName(o space.Op) string {
	verb, operand, _ := strings.Cut(o.Name, "_")
	return strings.ToUpper(verb[:1]) + verb[1:] + strings.ToUpper(operand)
}

func declareOp(f *jen.File, o space.Op) {
	parts := "parts_" + o.Name
	f.Line().Commentf("%s leads to the entries of that op.", opName(o))
	f.Var().Id(opName(o)).Op("=").Add(fromABI("Op")).Values(fields{field("Name", jen.Lit(o.Name))}.
		with(o.UsesLHS, "UsesLHS", jen.True()).with(o.UsesRHS, "UsesRHS", jen.True()).
		with(o.Contracts, "Contracts", jen.True()).with(true, "Number", jen.Lit(o.Number)).
		with(true, "Slots", jen.Id("slots")).with(true, "Parts", jen.Id(parts).Values())...)
	f.Line().Type().Id(parts).Struct()
	for i, part := range []space.Part{o.Forward, o.Gradient} {
		direction := [...]string{"Forward", "Gradient"}[i]
		name := strings.ToLower(direction) + "_" + o.Name
		entries := lines(part.Entries, func(entry []uint16) *jen.Statement { return jen.Values(literals(entry)) })
		f.Line().Func().Params(jen.Id(parts)).Id(direction + "Part").Params().Op("*").Add(fromABI("Part")).
			Block(jen.Return(jen.Op("&").Id(name)))
		f.Line().Var().Id(name).Op("=").Add(fromABI("Part")).Custom(onePerLine,
			field("Entries", jen.Index().Index().Uint16().Add(entries)), field("Variants", variants(part.Variants)))
	}
}

// VectorTable returns the file that declares a build's assembly.
func VectorTable(l *space.Library, build Build) ([]byte, error) {
	f := newFile()
	f.HeaderComment("//go:build " + build.Constraint)
	f.Comment("HasAssembly is false in a build that has only the portable code.")
	f.Const().Id("HasAssembly").Op("=").Lit(build.Sets != nil)
	declareProducts(f, "Products", space.LibraryProducts, build.Sets)
	sets := newTileSets(space.UnitsOf(l.Bodies, build.Sets...))
	declareVectors(f, l.Bodies, build, sets)
	sets.declare(f)
	return render(f)
}

func builtName(t space.Types) string { return fmt.Sprintf("built_%v_%v", t.Data, t.Index) }

func declareBuilt(f *jen.File) {
	f.Line().Comment("Built is false for the types of data and index that a build tag has left out.")
	f.Var().Id("Built").Op("=").Index(jen.Op("...")).Index(jen.Qual(dtypePath, "NumIndices")).Bool().
		CustomFunc(onePerLine, func(g *jen.Group) {
			for _, data := range dtype.Floats {
				g.Add(typeName(data)).Op(":").ValuesFunc(func(g *jen.Group) {
					for _, index := range dtype.Indices {
						g.Id(builtName(space.Types{Data: data, Index: index}))
					}
				})
			}
		})
}

// Kernels returns the Go file with the portable code, and the descriptions, of the kernels of some types.
func Kernels(l *space.Library, t space.Types) ([]byte, error) {
	f := portable(l.BodiesOf(t))
	if tags := t.TagsWithout(); tags != nil {
		f.HeaderComment("//go:build !" + strings.Join(tags, " && !"))
	}
	f.Const().Id(builtName(t)).Op("=").True()
	declareKernels(f, l.BodiesOf(t))
	return render(f)
}

// NoKernels returns the file that takes that one's place in a build that leaves the types out.
func NoKernels(l *space.Library, t space.Types) ([]byte, error) {
	f := newFile()
	f.HeaderComment("//go:build " + strings.Join(t.TagsWithout(), " || "))
	f.Const().Id(builtName(t)).Op("=").False()
	f.Var().DefsFunc(func(g *jen.Group) {
		for _, b := range l.BodiesOf(t) {
			g.Id(kernelName(b)).Add(fromABI("Kernel"))
		}
	})
	return render(f)
}
