package cuda

import (
	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/tensor"
)

// A Message is what each edge computes: an [Operand] as it is, or two of them combined by [Add], [Sub], [Mul], [Div]
// or [Dot]. The axes after the first broadcast by NumPy's rule.
type Message interface{ terms() terms }

// terms is a formula with a tensor.Arg for each operand. The CPU's op checks the operands.
type terms struct {
	op       *abi.Op
	formula  *expr.Expr
	operands []Operand
}

func (t terms) terms() terms { return t }

// An Operand is an array together with how an edge finds its row in it.
type Operand struct {
	array  *Array
	target abi.Target
	// mapping comes from index.Copy.
	mapping index.List
}

// Src reads the row of the edge's source.
func Src(x *Array) Operand { return Operand{array: x, target: abi.Src} }

// Dst reads the row of the edge's destination.
func Dst(x *Array) Operand { return Operand{array: x, target: abi.Dst} }

// Edge reads the edge's own row.
func Edge(x *Array) Operand { return Operand{array: x, target: abi.Edge} }

// Mapped makes the operand read row mapping[n] for node or edge n. The mapping is copied.
func Mapped[I graph.Index](o Operand, mapping []I) Operand {
	o.mapping = index.Copy(mapping)
	return o
}

func (o Operand) terms() terms { return terms{&generated.CopyLHS, tensor.Arg(0), []Operand{o}} }

func binary(op *abi.Op, combine func(a, b *expr.Expr) *expr.Expr, lhs, rhs Operand) Message {
	return terms{op, combine(tensor.Arg(0), tensor.Arg(1)), []Operand{lhs, rhs}}
}

// Add is lhs + rhs.
func Add(lhs, rhs Operand) Message { return binary(&generated.Add, expr.Add, lhs, rhs) }

// Sub is lhs - rhs.
func Sub(lhs, rhs Operand) Message { return binary(&generated.Sub, expr.Sub, lhs, rhs) }

// Mul is lhs * rhs.
func Mul(lhs, rhs Operand) Message { return binary(&generated.Mul, expr.Mul, lhs, rhs) }

// Div is lhs / rhs, by true division.
func Div(lhs, rhs Operand) Message { return binary(&generated.Div, expr.Div, lhs, rhs) }

// Dot is lhs * rhs summed over the last axis, which it keeps with length 1.
func Dot(lhs, rhs Operand) Message { return binary(&generated.Dot, expr.Mul, lhs, rhs) }
