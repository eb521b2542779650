package abi

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
)

// Func is the code of a kernel.
type Func func(*Args)

// Kernel describes one body, which may serve many table entries.
type Kernel struct {
	// Symbol names the portable function. A vector one adds its instruction set, as in "_avx2".
	Symbol string
	Fold   Fold
	// Inputs describes Args.In, and Output describes Args.Out[0].
	Inputs   []Port
	Output   Port
	Portable Func
	// Vectors points at the code for this architecture, the best last. It may be nil.
	Vectors  *[]Vector
	Rounding *Kernel // It may have a twin that writes the data's type itself.
}

// Vector is a kernel's code for one instruction set.
type Vector struct {
	ISA  ISA
	Call Func
	// Tiles lists the shapes for which it has a loop, and Ignores the modes for which it has no path.
	Tiles   []Tile
	Ignores Mode
}

// Family holds one formula's kernels, by dtype and index type.
type Family [dtype.NumFloats][dtype.NumIndices]*Kernel

// Variant is one way to compute something. Of a list, the caller takes the first
// whose accesses it can offer.
type Variant struct {
	Family *Family
	// Roles says which array goes in each of Args.In.
	Roles []Role
	// Contracts is true if the kernels write one element for each run.
	Contracts bool
	// Factor is 1 or -1 if the winner's gradient is the output's times that, and otherwise 0.
	Factor int
	// Stage and Form tell the variants of a table entry apart.
	Stage Stage
	Form  Form
}

// Code is a kernel that is ready to call. The portable code has no tiles, and takes whole runs.
type Code struct {
	*Kernel
	Vector
	Roles []Role
}

// Code returns the variant for a pair of types, in the best code that the CPU runs.
func (v *Variant) Code(data, index dtype.Type, isa ISA) Code {
	return v.Family[data][index-dtype.I32].code(isa, v.Roles)
}

func (k *Kernel) code(isa ISA, roles []Role) Code {
	c := Code{k, Vector{Call: k.Portable}, roles}
	for i := 0; k.Vectors != nil && i < len(*k.Vectors); i++ {
		if v := (*k.Vectors)[i]; isa.Runs(v.ISA) {
			c.Vector = v
		}
	}
	return c
}

// Rounded returns the code of the kernel's twin.
func (c Code) Rounded(isa ISA) Code { return c.Rounding.code(isa, c.Roles) }

// For returns the best code for runs of so many bytes.
// A run that leaves most of a wide register empty gains nothing by AVX-512.
func (c Code) For(runBytes int) Code {
	if c.ISA == AVX512 && runBytes < Line {
		return c.code(AVX2, c.Roles)
	}
	return c
}

// IsVector reports whether Call is assembly.
func (c Code) IsVector() bool { return c.ISA != Generic }

// Name returns the symbol of the function that Call is.
func (c Code) Name() string {
	if c.IsVector() {
		return c.Symbol + "_" + ISANames[c.ISA]
	}
	return c.Symbol
}

// Invoke is where the scheduler can stop a goroutine, as it cannot inside
// assembly. Its stack check is the point of it.
//
//go:noinline
func Invoke(kernel Func, args *Args) { kernel(args) }

// Port describes how a kernel touches one array.
type Port struct {
	Type dtype.Type
	// Uniform is true for one element per run, and false for one per column.
	Uniform bool
	Access  Access
}

// GathersRows reports whether the port has more than one number to fetch from anywhere.
func (p Port) GathersRows() bool { return p.Access == Gathered && !p.Uniform }

// Access is how a position leads to a row.
type Access uint8

// Sequential is a special case of Ordered, and Ordered of Gathered.
const (
	// Gathered rows come from a stream, and are prefetched.
	Gathered Access = iota
	// Ordered rows come from an ascending stream, which the CPU prefetches itself.
	Ordered
	// Sequential rows are numbered as the positions are.
	Sequential
)

// Satisfies reports whether rows that come with this access suit a port with the given access.
func (a Access) Satisfies(port Access) bool { return port == Gathered || a == port || a == Sequential }

// Fold is how a kernel combines the values of one row's edges.
type Fold uint8

// FoldArgMax, FoldArgMin and FoldProdOthers keep a second state, which gradients need.
const (
	// NoFold writes one row for each position.
	NoFold Fold = iota
	FoldSum
	FoldMax
	FoldMin
	FoldProd
	// FoldArgMax and FoldArgMin also keep the winning edge's rank within its row.
	FoldArgMax
	FoldArgMin
	// FoldProdOthers also keeps the product of all factors but a zero one.
	FoldProdOthers
)

// Resumes reports whether kernels with this fold honour Resume.
func (f Fold) Resumes() bool { return f == FoldSum || f == FoldMax || f == FoldMin }
