package templates

import (
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// This file writes the data that leads to kernels. Each piece is a variable of its own, so that the linker
// can drop those that a program does not reach, and is constant, so that nothing runs at start-up.

// onePerLine is a composite literal with each element on a line of its own.
var onePerLine = jen.Options{Open: "{", Close: "}", Separator: ",", Multi: true}

type element interface {
	abi.Tile | []uint16 | space.Variant | space.Form | []space.Variant | space.ArrayFunction
}

func lines[T element](items []T, code func(T) *jen.Statement) *jen.Statement {
	return jen.CustomFunc(onePerLine, func(g *jen.Group) {
		for _, item := range items {
			g.Add(code(item))
		}
	})
}

func field(name string, value jen.Code) *jen.Statement { return jen.Id(name).Op(":").Add(value) }

// fields is a struct's literal that leaves out those that are zero.
type fields []jen.Code

func (f fields) with(isSet bool, name string, value jen.Code) fields {
	if !isSet {
		return f
	}
	return append(f, field(name, value))
}

func helpers(all []space.Variant, h abi.Helper) *jen.Statement {
	return fromABI(h.String()).Op(":").Add(lines(all, variant))
}

// helperTable is a literal with the helpers up to the given one.
func helperTable(all *space.Helpers, end abi.Helper) *jen.Statement {
	return fromABI("Helpers").CustomFunc(onePerLine, func(g *jen.Group) {
		for h := range end {
			if all[h] != nil {
				g.Add(helpers(all[h], h))
			}
		}
	})
}

func variants(all []space.Variant) *jen.Statement {
	return jen.Index().Add(fromABI("Variant"), lines(all, variant))
}

func variantLists(all [][]space.Variant) *jen.Statement {
	return jen.Index().Index().Add(fromABI("Variant"), lines(all, func(list []space.Variant) *jen.Statement {
		return lines(list, variant)
	}))
}

func variant(v space.Variant) *jen.Statement {
	roles := jen.Index().Add(fromABI("Role")).ValuesFunc(func(g *jen.Group) {
		for _, role := range v.Roles {
			g.Lit(string(role))
		}
	})
	stage := [...]string{"Compute", "ComputeAndSave", "DeriveLHS", "DeriveRHS"}[v.Stage]
	form := [...]string{"VectorVector", "VectorScalar", "ScalarVector"}[v.Form]
	return jen.Values(fields{field("Family", jen.Op("&").Id("family_"+v.Of.Name)), field("Roles", roles)}.
		with(v.Contracts, "Contracts", jen.True()).
		with(v.Factor != 0, "Factor", jen.Lit(v.Factor)).
		with(v.Stage != abi.Compute, "Stage", fromABI(stage)).
		with(v.Form != abi.VectorVector, "Form", fromABI(form))...)
}

func declareFamilies(f *jen.File, families []*space.Family) {
	f.Var().DefsFunc(func(g *jen.Group) {
		for _, family := range families {
			g.Id("family_" + family.Name).Op("=").Add(fromABI("Family")).ValuesFunc(func(g *jen.Group) {
				for data, byIndex := range family.Bodies {
					if byIndex != [dtype.NumIndices]*space.Body{} {
						g.Add(typeName(dtype.Type(data))).Op(":").Values(kernelAddress(byIndex[0]),
							kernelAddress(byIndex[1]))
					}
				}
			})
		}
	})
}

func kernelName(b *space.Body) string { return "kernel_" + b.Symbol }

func kernelAddress(b *space.Body) *jen.Statement {
	if b == nil {
		return jen.Nil()
	}
	return jen.Op("&").Id(kernelName(b))
}

func declareKernels(f *jen.File, bodies []*space.Body) {
	f.Var().DefsFunc(func(g *jen.Group) {
		for _, b := range bodies {
			g.Id(kernelName(b)).Op("=").Add(fromABI("Kernel"), describe(b))
		}
	})
}

func describe(b *space.Body) *jen.Statement {
	fold := [...]string{
		"NoFold", "FoldSum", "FoldMax", "FoldMin", "FoldProd", "FoldArgMax", "FoldArgMin", "FoldProdOthers",
	}[b.Fold]
	inputs := jen.Index().Add(fromABI("Port")).ValuesFunc(func(g *jen.Group) {
		for _, input := range b.Inputs {
			g.Add(port(input))
		}
	})
	return jen.Values(fields{field("Symbol", jen.Lit(b.Symbol)), field("Fold", fromABI(fold)), field("Inputs", inputs)}.
		with(true, "Output", fromABI("Port").Add(port(b.Output))).
		with(true, "Portable", jen.Id(b.Symbol)).
		with(len(b.Units) > 0, "Vectors", jen.Op("&").Id(vectorsName(b))).
		with(b.Rounded != nil, "Rounding", kernelAddress(b.Rounded))...)
}

func typeName(t dtype.Type) *jen.Statement {
	name := strings.NewReplacer("UINT", "U", "INT", "I", "BOOL", "Bool").Replace(strings.ToUpper(t.String()))
	return jen.Qual(dtypePath, name)
}

func port(p abi.Port) *jen.Statement {
	access := [...]string{"Gathered", "Ordered", "Sequential"}[p.Access]
	return jen.Values(fields{field("Type", typeName(p.Type))}.
		with(p.Uniform, "Uniform", jen.True()).
		with(p.Access != abi.Gathered, "Access", fromABI(access))...)
}
