package abi

import (
	"slices"

	"github.com/edgewise/edgewise/internal/dtype"
)

// The names of the instruction sets.
const (
	Generic = "generic"
	AVX2    = "avx2"
)

// VectorSuffix turns a kernel's symbol into that of its vector code.
const VectorSuffix = "_" + AVX2

// WideSuffix is that of MatMul's inner loop for AVX-512.
const WideSuffix = "_avx512"

// Catalog is the table together with a choice of instruction set.
type Catalog struct {
	*Table
	// UseWide lets MatMul use AVX-512.
	UseVector, UseWide bool
	Caches             Caches
}

// Caches describes the CPU's.
type Caches struct {
	// Second and Last are the bytes of those levels.
	Second, Last int
	// Distant is true if the last level is slow, and the second can await more lines than the first, as on Intel's.
	Distant bool
}

// Code is a kernel that is ready to call.
type Code struct {
	*Kernel
	Call Func
	// Vector is true if Call is the assembly, which works by tiles.
	Vector bool
	Roles  []Role
	// Factor is Variant.Factor.
	Factor int
}

// Name returns the symbol of the function that Call is.
func (c Code) Name() string {
	if c.Vector {
		return c.Symbol + VectorSuffix
	}
	return c.Symbol
}

// ISA returns the name of the instruction set in use.
func (c Catalog) ISA() string {
	if c.UseVector {
		return AVX2
	}
	return Generic
}

// Product returns the vector code of MatMul's inner loop, for f32 or f64.
func (c Catalog) Product(t dtype.Type) func(*ProductArgs) {
	if c.UseWide {
		return c.Products[t][MultiplyWide]
	}
	return c.Products[t][Multiply]
}

// OpNamed returns the number of an op, or -1.
func (c Catalog) OpNamed(name string) int {
	return slices.IndexFunc(c.Ops, func(op Op) bool { return op.Name == name })
}

// Lookup returns the variants of one stage and form of an entry, best first.
func (c Catalog) Lookup(key Key, stage Stage, form Form) []Code {
	return c.codes(c.Entries[c.Slots[key.Slot()]], stage, form, key.DType, key.Index)
}

// Helper returns the variants of a helper, best first.
func (c Catalog) Helper(h Helper, data, index dtype.Type) []Code {
	return c.codes(c.Helpers[h], Compute, VectorVector, data, index)
}

// HelperIn returns a helper's first variant in the given form, without allocating.
func (c Catalog) HelperIn(h Helper, form Form, data dtype.Type) (code Code, exists bool) {
	for _, number := range c.Helpers[h] {
		if v := &c.Variants[number]; v.Form == form {
			return c.code(v, data, dtype.I32), true
		}
	}
	return Code{}, false
}

func (c Catalog) codes(variants []uint16, stage Stage, form Form, data, index dtype.Type) []Code {
	var codes []Code
	for _, number := range variants {
		if v := &c.Variants[number]; v.Stage == stage && v.Form == form {
			codes = append(codes, c.code(v, data, index))
		}
	}
	return codes
}

func (c Catalog) code(v *Variant, data, index dtype.Type) Code {
	n := c.Families[v.Family][data][index-dtype.I32]
	code := Code{Kernel: &c.Kernels[n], Call: c.Kernels[n].Portable, Roles: v.Roles, Factor: v.Factor}
	if c.UseVector && len(code.Tiles) > 0 {
		code.Call, code.Vector = c.Vector[n], true
	}
	return code
}
