package autodiff

import (
	"fmt"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
)

// A Message is what each edge computes, as in package edgewise: an [Operand],
// or two combined by [Add], [Sub], [Mul], [Div] or [Dot].
type Message interface {
	terms() (op string, operands []Operand)
}

// An Operand is a value together with how an edge finds its row in it.
type Operand struct {
	value   Value
	target  abi.Target
	mapping index.List
}

// Src reads the row of the edge's source.
func Src(x Value) Operand { return Operand{value: x, target: abi.Src} }

// Dst reads the row of the edge's destination.
func Dst(x Value) Operand { return Operand{value: x, target: abi.Dst} }

// Edge reads the edge's own row.
func Edge(x Value) Operand { return Operand{value: x, target: abi.Edge} }

// Mapped is [edgewise.Mapped]. The mapping is a part of the program.
func Mapped[I graph.Index](o Operand, mapping []I) Operand {
	o.mapping = index.Copy(mapping)
	return o
}

func (o Operand) terms() (string, []Operand) { return symbolic.CopyOp, []Operand{o} }

type binary struct {
	op       string
	lhs, rhs Operand
}

func (m binary) terms() (string, []Operand) { return m.op, []Operand{m.lhs, m.rhs} }

// Add is the message lhs + rhs.
func Add(lhs, rhs Operand) Message { return binary{symbolic.AddOp, lhs, rhs} }

// Sub is the message lhs - rhs.
func Sub(lhs, rhs Operand) Message { return binary{symbolic.SubOp, lhs, rhs} }

// Mul is the message lhs * rhs.
func Mul(lhs, rhs Operand) Message { return binary{symbolic.MulOp, lhs, rhs} }

// Div is the message lhs / rhs.
func Div(lhs, rhs Operand) Message { return binary{symbolic.DivOp, lhs, rhs} }

// Dot is the message lhs * rhs, summed over the last axis, which it keeps with length 1.
func Dot(lhs, rhs Operand) Message { return binary{symbolic.DotOp, lhs, rhs} }

// A KernelOption changes [Reduce] or [Apply].
type KernelOption struct{ set func(*symbolic.Kernel) }

// Fill is [edgewise.Fill].
func Fill(value float64) KernelOption {
	return KernelOption{func(k *symbolic.Kernel) { k.Fill = &value }}
}

// OutputMapping is [edgewise.OutputMapping]. The mapping is a part of the program.
func OutputMapping[I graph.Index](numRows int, mapping []I) KernelOption {
	rows := index.Copy(mapping)
	return KernelOption{func(k *symbolic.Kernel) { k.OutputMapping, k.OutputRows = rows, numRows }}
}

// Reduce is [edgewise.Reduce]. Prod has no second derivative.
func Reduce(g Graph, reducer edgewise.Reducer, message Message, options ...KernelOption) Value {
	if reducer > edgewise.Prod {
		symbolic.Graph(g).Fail(fmt.Errorf("unknown %v", reducer))
		return Value{}
	}
	return applyKernel(g, abi.Reducer(reducer), message, options)
}

// Apply is [edgewise.Apply].
func Apply(g Graph, message Message, options ...KernelOption) Value {
	return applyKernel(g, abi.None, message, options)
}

func applyKernel(g Graph, reducer abi.Reducer, message Message, options []KernelOption) Value {
	if message == nil {
		message = Operand{}
	}
	op, operands := message.terms()
	k := symbolic.Kernel{Message: op, Reducer: reducer}
	var values []Value
	for i, o := range operands {
		k.Targets = append(k.Targets, o.target)
		k.Mappings[i] = o.mapping
		values = append(values, o.value)
	}
	for _, o := range options {
		if o.set != nil {
			o.set(&k)
		}
	}
	return applyOn(g, k.Op(), values...)
}
