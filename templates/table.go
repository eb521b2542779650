package templates

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/kit"
	"github.com/edgewise/edgewise/internal/space"
)

// onePerLine is a composite literal with each element on a line of its own.
var onePerLine = jen.Options{Open: "{", Close: "}", Separator: ",", Multi: true}

// Table returns the Go file with the look-up table. All of it is constant
// data, which the linker lays out: nothing runs at start-up.
func Table(p *space.Program) ([]byte, error) {
	f := newFile()
	f.PackageComment("Package generated holds the kernels and the table that leads to them. Only package runtime reads it.")
	f.Comment("Table leads from a combination to its kernels.")
	f.Var().Id("Table").Op("=").Add(fromABI("Table")).Values(jen.Dict{
		jen.Id("Ops"):      jen.Index().Add(fromABI("Op")).Add(lines(p.Table.Ops, op)),
		jen.Id("Slots"):    jen.Id("slots"),
		jen.Id("Entries"):  jen.Id("entries"),
		jen.Id("Helpers"):  jen.Index(fromABI("NumHelpers")).Index().Uint16().Add(lines(p.Table.Helpers[:], numbers)),
		jen.Id("Variants"): jen.Id("variants"),
		jen.Id("Families"): jen.Id("families"),
		jen.Id("Kernels"):  jen.Id("kernels"),
		jen.Id("Products"): jen.Id("products"),
		jen.Id("Vector"):   jen.Id("vector"),
	})
	// These are slices, because slicing an array would take code at start-up.
	list := func(name string, element, values *jen.Statement) {
		f.Line().Var().Id(name).Op("=").Index().Add(element, values)
	}

	// A line of slots has the broadcast classes and passes of one named kernel.
	perKernel := slices.Collect(slices.Chunk(p.Table.Slots, int(abi.NumNDims)*int(abi.NumPasses)))
	list("slots", jen.Uint16(), lines(perKernel, func(slots []uint16) *jen.Statement { return jen.List(literals(slots)...) }))
	list("entries", jen.Index().Uint16(), lines(p.Table.Entries, numbers))
	list("variants", fromABI("Variant"), lines(p.Table.Variants, variant))
	list("families", fromABI("Family"), lines(p.Table.Families, family))

	var tileSets [][]abi.Tile
	list("kernels", fromABI("Kernel"), lines(p.Bodies, func(b *space.Body) *jen.Statement {
		set := slices.IndexFunc(tileSets, func(tiles []abi.Tile) bool { return slices.Equal(tiles, b.Tiles) })
		if set < 0 {
			set, tileSets = len(tileSets), append(tileSets, b.Tiles)
		}
		return describe(b, jen.Id(fmt.Sprint("tiles", set)))
	}))
	for set, tiles := range tileSets {
		list(fmt.Sprint("tiles", set), fromABI("Tile"), lines(tiles, tile))
	}
	return render(f)
}

// VectorTable returns the file that declares and lists the assembly functions, or for no bodies its counterpart for builds without assembly.
func VectorTable(bodies []*space.Body) ([]byte, error) {
	if bodies == nil {
		return noVectorTable()
	}
	f := newFile()
	f.HeaderComment("//go:build amd64 && !purego")
	f.Var().Id("vector").Op("=").Index().Add(fromABI("Func")).Add(lines(bodies, func(b *space.Body) *jen.Statement {
		if len(b.Tiles) == 0 {
			return jen.Nil()
		}
		return jen.Id(b.Symbol + abi.VectorSuffix)
	}))
	f.Var().Id("products").Op("=").Add(productsType()).CustomFunc(onePerLine, func(g *jen.Group) {
		for _, t := range space.ProductTypes {
			g.ValuesFunc(func(g *jen.Group) {
				for _, symbol := range space.ProductSymbols(t) {
					g.Id(symbol)
				}
			})
		}
	})
	for _, t := range space.ProductTypes {
		for _, symbol := range space.ProductSymbols(t) {
			f.Func().Id(symbol).Params(jen.Id("args").Add(productArgs()))
		}
	}
	for _, b := range bodies {
		if len(b.Tiles) > 0 {
			f.Add(kernelHeader(b.Symbol + abi.VectorSuffix))
		}
	}
	return render(f)
}

func noVectorTable() ([]byte, error) {
	f := newFile()
	f.HeaderComment("//go:build !amd64 || purego")
	f.Var().Id("vector").Index().Add(fromABI("Func"))
	f.Var().Id("products").Add(productsType())
	return render(f)
}

func productsType() *jen.Statement {
	return jen.Index().Index(fromABI("NumProductLoops")).Func().Params(productArgs())
}

func productArgs() *jen.Statement { return jen.Op("*").Add(fromABI("ProductArgs")) }

type element interface {
	abi.Op | abi.Variant | abi.Family | abi.Tile | []uint16 | *space.Body | space.Form | space.Pass | kit.Array
}

func lines[T element](items []T, code func(T) *jen.Statement) *jen.Statement {
	return jen.CustomFunc(onePerLine, func(g *jen.Group) {
		for _, item := range items {
			g.Add(code(item))
		}
	})
}

func field(name string, value jen.Code) *jen.Statement { return jen.Id(name).Op(":").Add(value) }

func literals(values []uint16) []jen.Code {
	codes := make([]jen.Code, len(values))
	for i, v := range values {
		codes[i] = jen.Lit(int(v))
	}
	return codes
}

func numbers(values []uint16) *jen.Statement { return jen.Values(literals(values)...) }

func op(o abi.Op) *jen.Statement {
	return jen.Values(field("Name", jen.Lit(o.Name)), field("UsesLHS", jen.Lit(o.UsesLHS)),
		field("UsesRHS", jen.Lit(o.UsesRHS)), field("Contracts", jen.Lit(o.Contracts)))
}

func variant(v abi.Variant) *jen.Statement {
	stage := [...]string{"Compute", "ComputeAndSave", "DeriveLHS", "DeriveRHS"}[v.Stage]
	form := [...]string{"VectorVector", "VectorScalar", "ScalarVector"}[v.Form]
	roles := jen.Index().Add(fromABI("Role")).ValuesFunc(func(g *jen.Group) {
		for _, role := range v.Roles {
			g.Lit(string(role))
		}
	})
	fields := []jen.Code{field("Stage", fromABI(stage)), field("Form", fromABI(form)), field("Family", jen.Lit(v.Family)), field("Roles", roles)}
	if v.Factor != 0 {
		fields = append(fields, field("Factor", jen.Lit(v.Factor)))
	}
	return jen.Values(fields...)
}

func family(f abi.Family) *jen.Statement {
	return jen.ValuesFunc(func(g *jen.Group) {
		for _, byIndex := range f {
			g.Add(numbers(byIndex[:]))
		}
	})
}

func tile(t abi.Tile) *jen.Statement {
	return jen.Values(field("Vectors", jen.Lit(t.Vectors)), field("Lanes", jen.Lit(t.Lanes)), field("Span", jen.Lit(t.Span)),
		field("Fetch", fromABI([...]string{"FetchAll", "FetchLines", "FetchEnds"}[t.Fetch])))
}

func describe(b *space.Body, tiles *jen.Statement) *jen.Statement {
	fold := [...]string{"NoFold", "FoldSum", "FoldMax", "FoldMin", "FoldProd", "FoldArgMax", "FoldArgMin", "FoldProdOthers"}[b.Fold]
	inputs := jen.Index().Add(fromABI("Port")).ValuesFunc(func(g *jen.Group) {
		for _, input := range b.Inputs {
			g.Add(port(input))
		}
	})
	return jen.Values(field("Symbol", jen.Lit(b.Symbol)), field("Fold", fromABI(fold)), field("Inputs", inputs),
		field("Output", fromABI("Port").Add(port(b.Output))), field("Tiles", tiles),
		field("Bypasses", jen.Lit(b.Bypasses)), field("Portable", jen.Id(b.Symbol)))
}

func port(p abi.Port) *jen.Statement {
	name := strings.ToUpper(strings.Replace(p.Type.String(), "int", "i", 1))
	return jen.ValuesFunc(func(g *jen.Group) {
		g.Add(field("Type", jen.Qual(dtypePath, name)))
		if p.Uniform {
			g.Add(field("Uniform", jen.True()))
		}
		if p.Access != abi.Gathered {
			g.Add(field("Access", fromABI([...]string{abi.Ordered: "Ordered", abi.Sequential: "Sequential"}[p.Access])))
		}
	})
}
