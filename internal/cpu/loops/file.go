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

// Products returns the file with MatMul's inner loops, and perhaps with the transposes that pack for them.
func Products(f File, types []dtype.Type, sets []abi.ISA, transposes bool) ([]byte, error) {
	for _, t := range types {
		for _, isa := range sets {
			multiply, transpose := space.ProductSymbols(t, isa)
			emitProduct(f.Begin(multiply, "ProductArgs", t, isa), t)
			if transposes && space.Transposer(isa) == isa {
				emitTranspose(f.Begin(transpose, "ProductArgs", t, isa), t)
			}
		}
	}
	return f.Render()
}
