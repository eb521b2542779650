// Package runtime picks the generated kernel for a call.
//
// Programs do not import it: its results have internal types, and package
// edgewise makes the choices.
package runtime

import (
	"fmt"
	"os"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/abi"
)

// Catalog returns the table, with the code that this CPU and build can run.
// The environment variable EDGEWISE_ISA=generic forces the portable code, and avx2 keeps MatMul from AVX-512.
func Catalog() (abi.Catalog, error) {
	cpu := detect()
	catalog := abi.Catalog{Table: &generated.Table, UseVector: cpu.runsVectorCode, Caches: cpu.caches}
	switch isa := os.Getenv("EDGEWISE_ISA"); isa {
	case "":
		catalog.UseWide = cpu.runsAVX512
	case abi.Generic:
		catalog.UseVector = false
	case abi.AVX2:
		if !catalog.UseVector {
			return catalog, fmt.Errorf("EDGEWISE_ISA is %s, which this CPU or build lacks", isa)
		}
	default:
		return catalog, fmt.Errorf("EDGEWISE_ISA is %q, want %s or %s", isa, abi.Generic, abi.AVX2)
	}
	return catalog, nil
}
