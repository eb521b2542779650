package autodiff

import (
	"errors"
	"fmt"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/trace"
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

func (o Operand) terms() (string, []Operand) { return trace.CopyOp, []Operand{o} }

type binary struct {
	op       string
	lhs, rhs Operand
}

func (m binary) terms() (string, []Operand) { return m.op, []Operand{m.lhs, m.rhs} }

// Add is the message lhs + rhs.
func Add(lhs, rhs Operand) Message { return binary{trace.AddOp, lhs, rhs} }

// Sub is the message lhs - rhs.
func Sub(lhs, rhs Operand) Message { return binary{trace.SubOp, lhs, rhs} }

// Mul is the message lhs * rhs.
func Mul(lhs, rhs Operand) Message { return binary{trace.MulOp, lhs, rhs} }

// Div is the message lhs / rhs.
func Div(lhs, rhs Operand) Message { return binary{trace.DivOp, lhs, rhs} }

// Dot is the message lhs * rhs, summed over the last axis, which it keeps with length 1.
func Dot(lhs, rhs Operand) Message { return binary{trace.DotOp, lhs, rhs} }

// A KernelOption changes [Reduce] or [Apply].
type KernelOption struct{ set func(*trace.Kernel) }

// Fill is [edgewise.Fill].
func Fill(value float64) KernelOption { return KernelOption{func(k *trace.Kernel) { k.Fill = &value }} }

// OutputMapping is [edgewise.OutputMapping]. The mapping is a part of the program.
func OutputMapping[I graph.Index](numRows int, mapping []I) KernelOption {
	rows := index.Copy(mapping)
	return KernelOption{func(k *trace.Kernel) { k.OutputMapping, k.OutputRows = rows, numRows }}
}

// Reduce is [edgewise.Reduce]. Prod has no second derivative.
func Reduce(g Graph, reducer edgewise.Reducer, message Message, options ...KernelOption) Value {
	if reducer > edgewise.Prod && g.scope != nil {
		g.scope.reject(fmt.Errorf("unknown %v", reducer))
	}
	return recordKernel(g, abi.Reducer(reducer), message, options)
}

// Apply is [edgewise.Apply].
func Apply(g Graph, message Message, options ...KernelOption) Value {
	return recordKernel(g, abi.None, message, options)
}

func recordKernel(g Graph, reducer abi.Reducer, message Message, options []KernelOption) Value {
	if message == nil {
		message = Operand{}
	}
	k := trace.Kernel{Reducer: reducer}
	op, operands := message.terms()
	var values []Value
	for i, o := range operands {
		k.Targets, k.Mappings[i], values = append(k.Targets, o.target), o.mapping, append(values, o.value)
	}
	for _, o := range options {
		if o.set != nil {
			o.set(&k)
		}
	}
	k.Op = op
	return applyOn(g, k, values...)
}

func applyOn(g Graph, op trace.Op, values ...Value) Value {
	return recordOn(g, func(s *Scope, in []*trace.Node) *trace.Node { return s.trace.AddOn(&g.of, op, in...) }, values...)
}

// recordOn is record for an operation on a graph.
func recordOn(g Graph, build func(s *Scope, in []*trace.Node) *trace.Node, values ...Value) Value {
	v := record(func(s *Scope, in []*trace.Node) *trace.Node {
		if g.scope != s {
			s.reject(errors.New("the graph is zero, or from another function"))
			return nil
		}
		return build(s, in)
	}, values...)
	if v.scope == nil && g.scope != nil {
		g.scope.resolve(v)
	}
	return v
}
