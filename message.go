package edgewise

import (
	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/ndarray"
)

// A Message is what each edge computes: an [Operand] as it is, or two of them
// combined by [Add], [Sub], [Mul], [Div] or [Dot].
//
// The first axis of an operand numbers its rows. The other axes broadcast by
// NumPy's rule, so an operand with one axis is a scalar for each row.
type Message interface {
	terms() (op *abi.Op, operands []engine.Operand)
}

// An Operand is an array together with how an edge finds its row in it.
type Operand struct{ operand engine.Operand }

// Src reads the row of the edge's source.
func Src(x *ndarray.Array) Operand { return newOperand(x, abi.Src) }

// Dst reads the row of the edge's destination.
func Dst(x *ndarray.Array) Operand { return newOperand(x, abi.Dst) }

// Edge reads the edge's own row.
func Edge(x *ndarray.Array) Operand { return newOperand(x, abi.Edge) }

func newOperand(x *ndarray.Array, target abi.Target) Operand {
	return Operand{engine.Operand{Array: raw(x), Target: target}}
}

// Mapped makes the operand read row mapping[n] for node or edge n. Several may
// read one row, as when edges share the embedding of their type. The mapping is copied.
func Mapped[I graph.Index](o Operand, mapping []I) Operand {
	o.operand.Mapping = index.Copy(mapping)
	return o
}

func (o Operand) terms() (*abi.Op, []engine.Operand) {
	if o.operand.Target == abi.Edge {
		return &generated.CopyRHS, []engine.Operand{o.operand}
	}
	return &generated.CopyLHS, []engine.Operand{o.operand}
}

// binary names only its own op, so that a program links no other's kernels.
type binary struct {
	op       *abi.Op
	lhs, rhs engine.Operand
}

func (b binary) terms() (*abi.Op, []engine.Operand) {
	return b.op, []engine.Operand{b.lhs, b.rhs}
}

// Add is lhs + rhs.
func Add(lhs, rhs Operand) Message { return binary{&generated.Add, lhs.operand, rhs.operand} }

// Sub is lhs - rhs.
func Sub(lhs, rhs Operand) Message { return binary{&generated.Sub, lhs.operand, rhs.operand} }

// Mul is lhs * rhs.
func Mul(lhs, rhs Operand) Message { return binary{&generated.Mul, lhs.operand, rhs.operand} }

// Div is lhs / rhs, by true division.
func Div(lhs, rhs Operand) Message { return binary{&generated.Div, lhs.operand, rhs.operand} }

// Dot is lhs * rhs summed over the last axis, which it keeps with length 1.
func Dot(lhs, rhs Operand) Message { return binary{&generated.Dot, lhs.operand, rhs.operand} }

func raw(a *ndarray.Array) *strided.Array { return (*strided.Array)(a) }
