package nn

import (
	"errors"

	"github.com/edgewise/edgewise/autodiff"
)

// A Scope is an autodiff scope that knows whether its model is being trained.
type Scope struct {
	*autodiff.Scope
	training bool
	// masks counts the dropout masks so far, each of which gets its own seed.
	masks uint64
	// sparse holds the nonzero entries of the features that have been declared so.
	sparse map[autodiff.Value]entries
	// onBlocks says that destinations are far fewer than sources.
	onBlocks bool
}

// Training returns a scope in which dropout drops, and batch norm learns its statistics.
func Training(s *autodiff.Scope) *Scope { return &Scope{Scope: s, training: true} }

// Inference returns a scope like PyTorch's evaluation mode.
func Inference(s *autodiff.Scope) *Scope { return &Scope{Scope: s} }

// Dropout zeroes each element with the given chance in training, and returns x otherwise.
func (s *Scope) Dropout(x autodiff.Value, rate float64) autodiff.Value {
	if s == nil || !s.training || rate == 0 {
		return x
	}
	return x.Dropout(rate, s.nextMask())
}

func (s *Scope) nextMask() uint64 {
	s.masks++
	return s.masks
}

// ready reports whether a layer can be traced, and fails the program if not.
func (s *Scope) ready(store *Store) bool {
	if s == nil || s.Scope == nil {
		return false
	}
	s.Fail(store.Err())
	return store.Err() == nil
}

type entries struct {
	places autodiff.Graph
	values autodiff.Value
}

// Sparse declares the nonzero entries of the constant matrix x, so that layers
// multiply only those. This pays for features such as bags of words. The
// bipartite graph has an edge from each entry's column to its row, and values a number for each edge.
func (s *Scope) Sparse(x autodiff.Value, places autodiff.Graph, values autodiff.Value) {
	if s == nil {
		return
	}
	if s.sparse == nil {
		s.sparse = map[autodiff.Value]entries{}
	}
	s.sparse[x] = entries{places, values}
}

func (s *Scope) isSparse(x autodiff.Value) bool { return given(s.sparse[x].values) }

// An Input is a graph with its features. What a layer does not use stays zero.
type Input struct {
	Graph autodiff.Graph
	// Src has a row for each source. Dst is needed if the graph is bipartite and not a block.
	Src, Dst autodiff.Value
	// Edge holds GCN's weights, or the edge features of GAT and GINE.
	Edge autodiff.Value
	// Degrees is for a GCN with weights on a block: each source's entry of [GCN.Degrees].
	Degrees autodiff.Value
}

func given(v autodiff.Value) bool { return v != autodiff.Value{} }

func (in Input) dst() autodiff.Value {
	if given(in.Dst) {
		return in.Dst
	}
	return in.Graph.DstRows(in.Src)
}

var (
	errUnusedEdge  = errors.New("the layer takes no edge features, but Input.Edge is set")
	errMissingEdge = errors.New("the layer needs edge features in Input.Edge")
)

func (s *Scope) checkEdge(in Input, wanted bool) {
	switch {
	case given(in.Edge) && !wanted:
		s.Fail(errUnusedEdge)
	case !given(in.Edge) && wanted:
		s.Fail(errMissingEdge)
	}
}
