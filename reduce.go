package edgewise

import (
	"errors"
	"fmt"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/ndarray"
)

// A Reducer folds the messages that reach one destination.
type Reducer uint8

// A destination without edges gets 0, or 1 under Prod; see [Fill]. NaN
// propagates through every reducer. Of several edges that tie under Max or Min,
// the one with the lowest number gets the whole gradient.
const (
	Sum  = Reducer(abi.Sum)
	Mean = Reducer(abi.Mean)
	Max  = Reducer(abi.Max)
	Min  = Reducer(abi.Min)
	Prod = Reducer(abi.Prod)
)

// String returns the reducer's name in lower case.
func (r Reducer) String() string {
	if r > Prod {
		return fmt.Sprintf("Reducer(%d)", uint8(r))
	}
	return abi.Reducer(r).String()
}

// Reduce computes the message on every edge and folds the messages into their
// destinations. The result has a row for each destination.
func Reduce(g *graph.Graph, reducer Reducer, message Message, options ...Option) (*ndarray.Array, error) {
	return reduce(reducer, message).once(g, options)
}

// PlanReduce prepares [Reduce]. The plan's operands are the message's, lhs first.
func PlanReduce(g *graph.Graph, reducer Reducer, message Message, options ...Option) (*Plan, error) {
	return reduce(reducer, message).plan(g, options)
}

// Apply computes the message on every edge. The result has a row for each edge.
func Apply(g *graph.Graph, message Message, options ...Option) (*ndarray.Array, error) {
	return apply(message).once(g, options)
}

// PlanApply prepares [Apply]. The plan's operands are the message's, lhs first.
func PlanApply(g *graph.Graph, message Message, options ...Option) (*Plan, error) {
	return apply(message).plan(g, options)
}

// SegmentReduce folds the rows of values into their segments, which come from
// [graph.FromLengths] or [graph.FromGroups]. It is Reduce of Edge(values), so
// [PlanReduce] gives its gradient and [Mapped] makes it an embedding bag.
func SegmentReduce(
	segments *graph.Graph, reducer Reducer, values *ndarray.Array, options ...Option,
) (*ndarray.Array, error) {
	return Reduce(segments, reducer, Edge(values), options...)
}

func reduce(reducer Reducer, message Message) operation {
	const options = fillOption | mappingOption | winnersOption
	var call engine.Call
	if reducer <= Prod { // The number after Prod would stand for Apply.
		call = callOf(abi.Reducer(reducer), message)
	}
	return operation{"Reduce", options, call, func(g *topology.Graph, o engine.Options) (*engine.Plan, error) {
		if reducer > Prod {
			return nil, fmt.Errorf("unknown %v", reducer)
		}
		return planMessage(g, call, o)
	}}
}

func apply(message Message) operation {
	const options = fillOption | mappingOption
	call := callOf(abi.None, message)
	return operation{"Apply", options, call, func(g *topology.Graph, o engine.Options) (*engine.Plan, error) {
		return planMessage(g, call, o)
	}}
}

// callOf returns a call without an op for a nil message.
func callOf(reducer abi.Reducer, message Message) engine.Call {
	call := engine.Call{Reducer: reducer}
	if message != nil {
		call.Op, call.Operands = message.terms()
	}
	return call
}

func planMessage(g *topology.Graph, call engine.Call, o engine.Options) (*engine.Plan, error) {
	if call.Op == nil {
		return nil, errors.New("the message is nil")
	}
	return engine.NewReduce(g, call.Op, call.Reducer, call.Operands, o)
}
