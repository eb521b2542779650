package main

import (
	"github.com/edgewise/edgewise/avo"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/cpu/loops"
	"github.com/edgewise/edgewise/internal/cpu/neon"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

var everyISA = []abi.ISA{abi.AVX2, abi.AVX512, abi.NEON}

func newAssembly(isa abi.ISA, tagsWithout ...string) loops.File {
	if isa == abi.NEON {
		return neon.NewFile(tagsWithout...)
	}
	return avo.NewFile(tagsWithout...)
}

// assemblyOf returns a file for each instruction set that some of the bodies have code for.
func assemblyOf(bodies []*space.Body, stem string, tagsWithout ...string) (files []file) {
	for _, isa := range everyISA {
		ending := [...]string{abi.AVX2: "_amd64.s", abi.AVX512: "_avx512_amd64.s", abi.NEON: "_arm64.s"}[isa]
		if units := space.UnitsOf(bodies, isa); units != nil {
			emit := func() ([]byte, error) { return loops.Kernels(newAssembly(isa, tagsWithout...), units) }
			files = append(files, file{name: stem + ending, emit: emit})
		}
	}
	return files
}
