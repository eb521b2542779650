package cuda

import (
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/tensor/operation"
)

// Reduce computes the message on every edge and folds the messages into their destinations.
func Reduce(g *Graph, reducer edgewise.Reducer, message Message, options ...Option) (*Array, error) {
	return reduce(reducer, message).once(g, options)
}

// PlanReduce prepares [Reduce]. The plan's operands are the message's, lhs first.
func PlanReduce(g *Graph, reducer edgewise.Reducer, message Message, options ...Option) (*Plan, error) {
	return reduce(reducer, message).plan(g, options)
}

// Apply computes the message on every edge. The result has a row for each edge.
func Apply(g *Graph, message Message, options ...Option) (*Array, error) {
	return apply(message).once(g, options)
}

// PlanApply prepares [Apply]. The plan's operands are the message's, lhs first.
func PlanApply(g *Graph, message Message, options ...Option) (*Plan, error) {
	return apply(message).plan(g, options)
}

// SegmentReduce folds the rows of values into their segments, which come from graph.FromLengths or graph.FromGroups.
func SegmentReduce(segments *Graph, reducer edgewise.Reducer, values *Array, options ...Option) (*Array, error) {
	return Reduce(segments, reducer, Edge(values), options...)
}

func reduce(reducer edgewise.Reducer, message Message) call {
	return call{"Reduce", []string{"Fill", "OutputMapping", "Winners"}, func(p *Plan) error {
		if reducer > edgewise.Prod {
			return fmt.Errorf("unknown %v", reducer)
		}
		return p.describeMessage(abi.Reducer(reducer), message)
	}}
}

func apply(message Message) call {
	return call{"Apply", []string{"Fill", "OutputMapping"}, func(p *Plan) error {
		return p.describeMessage(abi.None, message)
	}}
}

func (p *Plan) describeMessage(reducer abi.Reducer, message Message) error {
	if message == nil {
		return errors.New("the message is nil")
	}
	m := message.terms()
	names := [][]string{{"operand"}, {"lhs", "rhs"}}[len(m.operands)-1]
	err := p.takeOperands(m.operands, names, func(operands []engine.Operand) (*engine.Plan, error) {
		return engine.NewReduce(p.graph.host, m.op, reducer, operands, p.settings.Options)
	})
	if err != nil {
		return err
	}

	axis, mapping := abi.Dst, p.settings.OutputMapping
	if reducer == abi.None {
		axis = abi.Edge
	}
	p.dropEdges(axis, mapping)
	rank := len(p.outputDims)
	described := operation.Message{Formula: m.formula, Contracts: m.op.Contracts}
	for i, o := range m.operands {
		row := o.array.dims[1:]
		row = slices.Concat(slices.Repeat([]int{1}, rank-1-len(row)), row)
		described.Operands = append(described.Operands, p.addOperand(i, o, row))
	}
	if reducer == abi.None && mapping.Absent() {
		p.operation = operation.Apply(described)
		return nil
	}

	// The CPU's stage knows each reducer's fill, and how to round it only once.
	ending := program.Stage{Out: &program.Value{Type: dtype.Type(p.dtype)}}
	ending.Reduce(reducer, p.settings.Fill)
	r := operation.Reduction{Message: described, Reducer: reducer, Fill: ending.Fill, IsForGPU: true}
	r.Groups = operation.Groups{Index: p.rowsOf(axis, mapping), Rows: p.destinationCount}
	if !mapping.Absent() {
		r.Rows = p.length(p.outputDims[0])
	}
	if reducer == abi.Max || reducer == abi.Min {
		r.Codes, err = p.addCodes()
		if err != nil {
			return err
		}
	}
	p.operation = operation.Reduce(r)
	return nil
}

// dropEdges leaves out the edges that an output mapping sends nowhere.
func (p *Plan) dropEdges(axis abi.Target, mapping index.List) {
	if mapping.Absent() {
		return
	}
	var kept []int32
	nodes := p.graph.host.Rows(axis)
	for edge := range p.graph.NumEdges() {
		if mapping.At(nodes.Map(edge)) != index.Skip {
			kept = append(kept, int32(edge))
		}
	}
	if len(kept) < p.graph.NumEdges() {
		p.keepEdges(index.Wrap(kept))
	}
}
