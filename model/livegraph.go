package model

import (
	"fmt"
	"unsafe"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
	"github.com/edgewise/edgewise/ndarray"
)

// This file makes a predictor's live graph from a model's inputs.

// firstOfGraph returns the name of a given input that is a part of the graph, if there is one.
func firstOfGraph(s *unroll.Schema, given map[string]Input) string {
	var parts []*tensor.Node
	for _, l := range s.Lists {
		parts = append(parts, l.Input)
	}
	for _, t := range s.Tables {
		parts = append(parts, t.Input)
	}
	for _, part := range parts {
		if _, isGiven := given[part.Name]; isGiven {
			return part.Name
		}
	}
	return ""
}

func newLive(s *unroll.Schema, given map[string]Input) (*graph.Live, error) {
	nodes := make([]graph.NodeSet, len(s.Kinds))
	relations := make([]graph.EdgeSet, len(s.Lists))
	for _, t := range s.Tables {
		if t.IsKept {
			continue
		}
		features, count, err := featuresOf(t, given[t.Input.Name].array, nodes)
		if err != nil {
			return nil, err
		}
		if t.OnEdges {
			relations[t.Of].Features = append(relations[t.Of].Features, features)
			continue
		}
		kind := &nodes[t.Of]
		kind.Features = append(kind.Features, features)
		if kind.Kind == "" {
			kind.Kind, kind.Count = t.Input.Name, count
		}
	}

	var used []graph.EdgeSet
	for i, l := range s.Lists {
		if !l.IsUsed {
			continue
		}
		src, dst := nodes[l.Kinds[0]], nodes[l.Kinds[1]]
		edges, err := edgesOf(l, given, src.Count, dst.Count)
		if err != nil {
			return nil, err
		}
		r := relations[i]
		r.Name = l.Input.Name
		r.Src = src.Kind
		r.Dst = dst.Kind
		r.Edges = edges
		used = append(used, r)
	}
	return graph.NewLive(nodes, used)
}

// featuresOf takes the kinds as the tables before this one have left them.
func featuresOf(t unroll.Table, array *ndarray.Array, kinds []graph.NodeSet) (_ graph.Features, rows int, _ error) {
	switch a, name := (*strided.Array)(array), t.Input.Name; {
	case t.Counts > 0:
		rows = t.Counts
		if kind := kinds[t.Of]; kind.Kind != "" {
			rows = kind.Count
		}
		if rows > t.Counts {
			return graph.Features{}, 0, fmt.Errorf("%s has %d nodes, and the model's embedding only %d rows",
				kinds[t.Of].Kind, rows, t.Counts)
		}
		return graph.FeaturesOf(name, index.Entries[int64](index.Iota(rows, true))), rows, nil
	case a == nil:
		return graph.Features{}, 0, errMissing(name)
	default:
		return graph.Features(live.ValuesIn(name, a.Type(), a.Bytes(), a.Dims()[1:])), a.Dims()[0], nil
	}
}

func errMissing(input string) error { return fmt.Errorf("the input %s is missing", input) }

func edgesOf(l unroll.List, given map[string]Input, sources, destinations int) (*graph.Graph, error) {
	name := l.Input.Name
	if g := given[name].graph; g != nil {
		return g, nil
	}
	src, err := integersOf(name, given)
	if err != nil {
		return nil, err
	}

	var dst []int64
	if apart := l.Vectors[1]; apart != nil {
		dst, err = integersOf(apart.Name, given)
	} else {
		src, dst = src[:len(src)/2], src[len(src)/2:]
	}
	if err != nil {
		return nil, err
	}
	g, err := graph.NewBipartite(sources, destinations, src, dst)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return g, nil
}

func integersOf(name string, given map[string]Input) ([]int64, error) {
	a := (*strided.Array)(given[name].array)
	if a == nil {
		return nil, errMissing(name)
	}
	// The array may be a read-only view of a file, which ndarray.Data would refuse.
	return unsafe.Slice((*int64)(a.Base()), a.Size()), nil
}
