package templates

import (
	"github.com/dave/jennifer/jen"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// declareProducts declares a build's assembly for matrix products, and a variable that lists it.
func declareProducts(f *jen.File, name string, p space.Products, sets []abi.ISA) {
	isDeclared := map[string]bool{}
	var byType []jen.Code
	for _, t := range p.Types {
		var bySet []jen.Code
		for _, isa := range sets {
			var code fields
			add := func(key, symbol string) {
				if symbol != "" && !isDeclared[symbol] {
					f.Func().Id(symbol).Params(jen.Id("args").Op("*").Add(fromABI("ProductArgs")))
					isDeclared[symbol] = true
				}
				code = code.with(symbol != "", key, jen.Id(symbol))
			}
			symbols := p.Symbols(t, isa)
			add("Multiply", symbols.Multiply)
			add("Transpose", symbols.Transpose)
			code = code.with(p.Transposes, "TransposedBytes", jen.Lit(space.VectorBytes(space.Transposer(isa))))
			add("MultiplyBF16", symbols.MultiplyBF16)
			add("RoundToBF16", symbols.RoundToBF16)
			bySet = append(bySet, isaName(isa).Op(":").Values(code...))
		}
		byType = append(byType, typeName(t).Op(":").Custom(onePerLine, bySet...))
	}
	table := jen.Index(jen.Lit(len(space.ProductTypes))).Index(fromABI("NumISAs")).Add(fromABI("ProductCode"))
	f.Line().Commentf("%s holds the code of matrix products, by type and instruction set.", name)
	f.Var().Id(name).Op("=").Add(table).Custom(onePerLine, byType...).Line()
}

func productForm(form program.ProductForm) *jen.Statement {
	activation := [...]string{abi.ReLU: "ReLU", abi.LeakyReLU: "LeakyReLU"}[form.Activation]
	return jen.Qual(programPath, "ProductForm").Values(fields{}.
		with(form.IsPacked, "IsPacked", jen.True()).
		with(form.BF16, "BF16", jen.True()).
		with(form.Bias != 0, "Bias", jen.Lit(form.Bias)).
		with(form.Addend != 0, "Addend", jen.Lit(form.Addend)).
		with(form.Gate != 0, "Gate", jen.Lit(form.Gate)).
		with(form.Residual != 0, "Residual", jen.Lit(form.Residual)).
		with(activation != "", "Activation", fromABI(activation)).
		withNumber("Slope", form.Slope)...)
}
