package space

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
)

// ProductTypes lists the types that matrix products have loops for, in the order of their numbers.
var ProductTypes = []dtype.Type{dtype.F32, dtype.F64}

// Products says which vector code of matrix products a package has.
type Products struct {
	Types            []dtype.Type
	Transposes, BF16 bool
	Epilogue
}

// Epilogue says which optional parts of abi.ProductArgs the inner loop heeds. It always heeds the addend.
type Epilogue struct{ Bias, ReLU, LeakyReLU, Gate, Residual bool }

// WholeEpilogue has every part.
var WholeEpilogue = Epilogue{Bias: true, ReLU: true, LeakyReLU: true, Gate: true, Residual: true}

// LibraryProducts has everything.
var LibraryProducts = Products{Types: ProductTypes, Transposes: true, BF16: true, Epilogue: WholeEpilogue}

// provideFor adds what the stages of a program, and of its fallback, ask for.
func (p *Products) provideFor(steps *flow.Program) {
	for _, step := range steps.Steps {
		if step.Sweep == nil {
			continue
		}
		for _, stage := range step.Sweep.Stages {
			form := stage.Product
			p.BF16 = p.BF16 || form.BF16
			p.Bias = p.Bias || form.Bias != 0
			p.ReLU = p.ReLU || form.Activation == abi.ReLU
			p.LeakyReLU = p.LeakyReLU || form.Activation == abi.LeakyReLU
			p.Gate = p.Gate || form.Gate != 0
			p.Residual = p.Residual || form.Residual != 0
		}
	}
	if steps.Fallback != nil {
		p.provideFor(steps.Fallback)
	}
}

// ProductSymbols names the functions of an abi.ProductCode. The name of a function that is left out is empty.
type ProductSymbols struct {
	Multiply, Transpose, MultiplyBF16, RoundToBF16 string
}

// Symbols names the code for one type and instruction set.
func (p Products) Symbols(t dtype.Type, isa abi.ISA) ProductSymbols {
	s := ProductSymbols{Multiply: fmt.Sprintf("product_%v_%v", t, isa)}
	if p.Transposes {
		s.Transpose = fmt.Sprintf("transpose_%v_%v", t, Transposer(isa))
	}
	if p.BF16 && t == dtype.F32 && isa == abi.AVX512 {
		s.MultiplyBF16 = fmt.Sprint("product_bf16_", isa)
		s.RoundToBF16 = fmt.Sprint("round_to_bf16_", isa)
	}
	return s
}

// Transposer returns the set whose transpose the given one uses. AVX-512 has none of its own.
func Transposer(isa abi.ISA) abi.ISA {
	if isa == abi.AVX512 {
		return abi.AVX2
	}
	return isa
}
