package loops

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// A File is assembly in the making, for one architecture.
type File interface {
	// Begin starts a function of one pointer to the named struct of package abi.
	Begin(symbol, argsType string, float dtype.Type, isa abi.ISA) Machine
	Render() ([]byte, error)
}

// Kernels returns the file with the units' code.
func Kernels(f File, units []*space.Unit) ([]byte, error) {
	for _, u := range units {
		if err := emitKernel(f.Begin(u.Name(), "Args", u.Wide(), u.ISA), u); err != nil {
			return nil, fmt.Errorf("%s: %w", u.Name(), err)
		}
	}
	return f.Render()
}

// Products returns the file with the code of matrix products.
func Products(f File, p space.Products, sets []abi.ISA) ([]byte, error) {
	for _, t := range p.Types {
		for _, isa := range sets {
			begin := func(symbol string) Machine { return f.Begin(symbol, "ProductArgs", t, isa) }
			symbols := p.Symbols(t, isa)
			emitProduct(begin(symbols.Multiply), t, p.Epilogue)
			if symbols.Transpose != "" && space.Transposer(isa) == isa {
				emitTranspose(begin(symbols.Transpose), t)
			}
			if symbols.MultiplyBF16 != "" {
				emitBF16Product(begin(symbols.MultiplyBF16).(BF16Machine), p.Epilogue)
				emitRounding(begin(symbols.RoundToBF16).(BF16Machine))
			}
		}
	}
	return f.Render()
}
