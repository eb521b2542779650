package autodiff

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/tensor/passes"
	"github.com/edgewise/edgewise/internal/trace"
)

// compiled is the latest program of a fused node. It outlasts a binding, since it serves other graphs as well.
type compiled struct {
	key    string
	runner *flow.Runner
}

func compile(l *trace.Layout) (*flow.Runner, error) {
	b, results, err := l.Lower()
	if err != nil {
		return nil, err
	}
	c, err := passes.Compile(b, results, passes.Options{})
	if err != nil {
		return nil, err
	}
	return engine.NewRunner(c.Program)
}

func (s *site) fused() (step, error) {
	l := trace.LayOut(s.node, func(n *trace.Node) []int { return s.arrays[n.ID].Dims() },
		func(g trace.Graph) int { return s.topologyOf(g).Count(abi.Edge) })
	if known := s.compiled[s.node]; known.runner == nil || known.key != l.Key {
		runner, err := compile(l)
		if err != nil {
			return nil, err
		}
		s.compiled[s.node] = compiled{l.Key, runner}
	}
	r, results := s.compiled[s.node].runner, s.results()
	var graphs []*topology.Graph
	for _, g := range l.Graphs {
		graphs = append(graphs, s.topologyOf(g))
	}
	return func() error {
		for i := range l.Symbols {
			flow.SetIntegers(r, i, l.Symbols[i:i+1], nil)
		}
		for i, g := range graphs {
			r.SetGraph(len(l.Symbols)+i, g)
		}
		for i, in := range s.in {
			engine.SetInput(r, len(l.Symbols)+len(graphs)+i, in)
		}
		err := r.Run(s.ctx, s.threads)
		for i := 0; i < len(results) && err == nil; i++ {
			from, _ := r.Output(i)
			copy(results[i].Bytes(), unsafe.Slice((*byte)(from), len(results[i].Bytes())))
		}
		return err
	}, nil
}
