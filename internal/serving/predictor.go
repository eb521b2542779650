// Package serving computes a model's output for a few nodes or pairs of a live graph.
//
// The model is unrolled and compiled once. A request collects the levels around its nodes, feeds them to a runner of
// its own, and lets that read the features in place. Runners keep their plans and their packed weights.
//
// Pairs are scored from embeddings that the predictor keeps. An update makes those stale that it reaches.
package serving

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/sys/mapped"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
)

// Model is a program over a whole graph. Its lists and tables have the names of the graph's relations and features.
type Model struct {
	*unroll.Schema
	// Constants has a contiguous array of its own type for each other input that the outputs need.
	Constants map[*tensor.Node]*strided.Array
	// Follows makes predictions heed changes of the constants' elements. Otherwise they are copied once.
	Follows bool
}

// Limits hold for each prediction. Zero is none, or all cores.
type Limits struct {
	Edges, Threads int
	Bytes          int64
	// SamplesHubs thins out a neighbourhood with too many edges, in place of failing.
	SamplesHubs bool
}

// Predictor is safe to share between goroutines.
type Predictor struct {
	graph  *live.Graph
	limits Limits
	// These hold the graph's counterpart of each part of the schema. That of an unused list is nil.
	kinds     []*live.Kind
	relations []*live.Relation
	tables    map[*tensor.Node]*live.Table

	outputs      []*Output
	pairs        *Pairs
	isForPairs   bool
	requirements map[*live.Table]*rowwise
	// executables lists all that have been compiled.
	executables []*executable

	// followed has the model's own array for each constant, if those may change.
	followed  []*strided.Array
	constants atomic.Pointer[constants]
}

// New compiles the model for the graph.
func New(m Model, g *live.Graph, limits Limits) (_ *Predictor, err error) {
	defer mapped.Arm().Catch(&err)
	defer tensor.Catch(&err)
	if limits.Edges < 0 || limits.Threads < 0 || limits.Bytes < 0 {
		return nil, fmt.Errorf("the predictor has the limits %d, %d and %d, want none negative",
			limits.Edges, limits.Threads, limits.Bytes)
	}
	p := &Predictor{graph: g, limits: limits, isForPairs: m.IsForPairs}
	if err := p.bind(m.Schema); err != nil {
		return nil, err
	}

	for _, out := range m.Outputs {
		program, err := p.newProgram(m.Schema, []*tensor.Node{out})
		if err != nil {
			return nil, err
		}
		p.outputs = append(p.outputs, &Output{program})
	}
	if m.Decoder != nil {
		p.pairs, err = p.newPairs(m.Schema)
		if err != nil {
			return nil, err
		}
	}
	if err := p.compileRequirements(m.Schema); err != nil {
		return nil, err
	}
	return p, p.bindConstants(m)
}

// rowDims returns the shape of a row of a table, or of an output.
func rowDims(n *tensor.Node) (dims []int) {
	for _, size := range n.Inner() {
		length, _ := size.Constant()
		dims = append(dims, length)
	}
	return dims
}

// Graph returns the graph that the predictor reads.
func (p *Predictor) Graph() *live.Graph { return p.graph }

// Outputs returns an Output for each kind of node that is predicted. The model's main output comes first.
func (p *Predictor) Outputs() []*Output { return p.outputs }

// OutputFor returns the Output for a kind of node, or nil.
func (p *Predictor) OutputFor(k *live.Kind) *Output {
	if i := slices.IndexFunc(p.outputs, func(o *Output) bool { return o.Kind() == k }); i >= 0 {
		return p.outputs[i]
	}
	return nil
}

var errNoPairs = errors.New("the model scores no pairs; it needs an input that lists them, and an output for each")

// Pairs fails unless the model scores any.
func (p *Predictor) Pairs() (*Pairs, error) {
	if p.pairs == nil {
		return nil, errNoPairs
	}
	return p.pairs, nil
}

// IsForPairs reports whether the model's main output is for pairs.
func (p *Predictor) IsForPairs() bool { return p.isForPairs }

// Follows reports whether predictions heed changes of the constants, as [Model.Follows] asks.
func (p *Predictor) Follows() bool { return p.followed != nil }

// Hops returns how many edges away a change can alter any result.
func (p *Predictor) Hops() (hops int) {
	for _, o := range p.outputs {
		hops = max(hops, o.hops)
	}
	return hops
}

// IsValid reports whether it came from [New].
func (p *Predictor) IsValid() bool { return p != nil && p.outputs != nil }

// String describes the compiled steps of the main output.
func (p *Predictor) String() string { return p.outputs[0].compiled.Describe() }

// Bytes estimates the memory of the weights, and of the embeddings that it keeps for the present nodes.
// Those of a secondary output count once somebody has asked for it.
func (p *Predictor) Bytes() int64 {
	if p.pairs == nil || !p.isForPairs && !p.pairs.cache.isFollowing.Load() {
		return p.constantBytes()
	}
	return p.constantBytes() + p.pairs.cache.bytes()
}
