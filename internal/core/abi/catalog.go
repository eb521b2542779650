package abi

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// Catalog is the whole table together with the CPU, for tools that list or try every kernel.
type Catalog struct {
	*Table
	CPU
}

// OpNamed returns the number of an op, or -1.
func (c Catalog) OpNamed(name string) int {
	return slices.IndexFunc(c.Ops, func(op *Op) bool { return op.Name == name })
}

// Lookup returns the code of one stage and form of an entry, best first.
func (c Catalog) Lookup(key Key, stage Stage, form Form) (codes []Code) {
	lookup := c.Ops[key.Op].Gradient
	if key.Pass == Forward {
		lookup = c.Ops[key.Op].Forward
	}
	for _, v := range lookup(key, stage, form) {
		codes = append(codes, v.Code(key.DType, key.Index, c.ISA))
	}
	return codes
}

// TagWithout returns the build tag that leaves out the kernels of a type, or "" if they are always there.
func TagWithout(t dtype.Type) string {
	switch t {
	case dtype.F16, dtype.BF16:
		return "edgewise_nohalf"
	case dtype.F64:
		return "edgewise_nof64"
	case dtype.I64:
		return "edgewise_noint64"
	default:
		return ""
	}
}
