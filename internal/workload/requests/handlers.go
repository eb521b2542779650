package requests

import (
	"context"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// The ways to call a model.
const (
	ModelRun         = "Model.Run"
	SessionRun       = "Session.Run"
	GeneratedPackage = "generated package"
)

// A Handler builds a request's graphs and runs the model, for one goroutine. Its result lasts until its next call.
type Handler func(context.Context, Request) ([]float32, error)

// A Service is a loaded model. It returns handlers that share the weights.
type Service func(threads int) Handler

// A Loader loads a generated package's model.
type Loader func() (Service, error)

// modelService is the simplest way to call a model: each request gets new graphs and a new result.
func modelService(m *model.Model) Service {
	return func(threads int) Handler {
		m := m.WithThreads(threads)
		return func(ctx context.Context, request Request) ([]float32, error) {
			inputs := make([]model.Input, len(request))
			for i, input := range request {
				if input.Edges == nil {
					inputs[i] = model.Array(input.Name, input.Array)
					continue
				}
				g, err := newGraph(input.Edges)
				if err != nil {
					return nil, err
				}
				inputs[i] = model.Graph(input.Name, g)
			}
			out, err := m.Run(ctx, inputs...)
			if err != nil {
				return nil, err
			}
			return ndarray.Data[float32](out)
		}
	}
}

func newGraph(e *EdgeList) (*graph.Graph, error) {
	if e.NumSrc == e.NumDst {
		return graph.New(e.NumSrc, e.Src, e.Dst)
	}
	return graph.NewBipartite(e.NumSrc, e.NumDst, e.Src, e.Dst)
}

func resetGraph(g *graph.Graph, e *EdgeList) error {
	if e.NumSrc == e.NumDst {
		return graph.Reset(g, e.NumSrc, e.Src, e.Dst)
	}
	return graph.ResetBipartite(g, e.NumSrc, e.NumDst, e.Src, e.Dst)
}

// sessionService keeps the memory of its graphs and of its result.
func sessionService(m *model.Model) Service {
	return func(threads int) Handler {
		session := m.WithThreads(threads).NewSession()
		inputs := make([]model.Input, len(m.Inputs()))
		graphs := make([]graph.Graph, len(inputs))
		var out []float32
		return func(ctx context.Context, request Request) ([]float32, error) {
			for i, input := range request {
				if input.Edges == nil {
					inputs[i] = model.Array(input.Name, input.Array)
					continue
				}
				if err := resetGraph(&graphs[i], input.Edges); err != nil {
					return nil, err
				}
				inputs[i] = model.Graph(input.Name, &graphs[i])
			}
			outs, err := session.Run(ctx, inputs...)
			if err != nil {
				return nil, err
			}
			err = ndarray.Read(outs[0], func(values []float32) error {
				out = append(out[:0], values...)
				return nil
			})
			return out, err
		}
	}
}
