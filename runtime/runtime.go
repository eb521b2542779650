// Package runtime picks the generated kernel for a call.
//
// Programs do not import it: its results have internal types, and package
// edgewise makes the choices.
package runtime

import (
	"fmt"
	"os"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/sys/fault"
)

// CPU says which code this CPU and build can run. The environment variable EDGEWISE_ISA may choose a lesser set.
func CPU() (abi.CPU, error) {
	cpu, name := detect(), os.Getenv("EDGEWISE_ISA")
	switch isa := abi.ParseISA(name); {
	case name == "":
	case isa == abi.NumISAs:
		return cpu, fault.Foreign(fmt.Errorf("EDGEWISE_ISA is %q, want generic or avx2, avx512 or neon", name))
	case !cpu.ISA.Runs(isa):
		return cpu, fault.Foreign(fmt.Errorf("EDGEWISE_ISA is %s, which this CPU or build lacks", name))
	default:
		cpu.ISA = isa
	}
	return cpu, nil
}

// CheckTypes returns an error if a build tag has left out the kernels for a float type and a type of index.
func CheckTypes(data, index dtype.Type) error {
	missing := data
	switch {
	case generated.Built[data][index-dtype.I32]:
		return nil
	case generated.Built[data][0]:
		missing = index
	}
	return fmt.Errorf("this program has no kernels for %v, since it was built with the tag %s", missing, abi.TagWithout(missing))
}

// Catalog returns the whole table beside the CPU. A program that calls it links every kernel.
func Catalog() (abi.Catalog, error) {
	cpu, err := CPU()
	return abi.Catalog{Table: &generated.Table, CPU: cpu}, err
}
