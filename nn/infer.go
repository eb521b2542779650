package nn

import (
	"context"
	"sync"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// Up to these counts, compiling a model takes a large share of the time, and a session's memory is small.
const smallNodes, smallEdges = 1 << 14, 1 << 17

// smallInference holds one program for all small graphs, and the sessions that no call is using.
type smallInference struct {
	program  func() (*autodiff.Program, error)
	sessions sync.Pool
}

// Infer returns the logits of every node, on at most so many threads, or all cores for 0.
// Any number of goroutines may call it, while the weights do not change.
func (m *Model) Infer(
	ctx context.Context, g *graph.Graph, features *ndarray.Array, threads int,
) (*ndarray.Array, error) {
	if err := m.checkInput(g, features); err != nil {
		return nil, err
	}
	features, err := asF32("the features", features)
	if err != nil {
		return nil, err
	}
	args := []autodiff.Arg{autodiff.GraphArg(g), autodiff.ArrayArg(features)}
	if g.NumSrc() <= smallNodes && g.NumEdges() <= smallEdges {
		return m.small.infer(ctx, args, threads)
	}
	// A large graph gets a program for its exact sizes, and a session whose memory goes with the result.
	program, err := autodiff.Prepare(m.inference, autodiff.Primal, args)
	if err != nil {
		return nil, err
	}
	session := program.NewSession()
	session.SetThreads(threads)
	return session.Run(ctx, args...)
}

// inference is the model as a function of a graph and its features.
func (m *Model) inference(s *autodiff.Scope) autodiff.Value {
	return m.Forward(Inference(s), s.Arg(1), s.Graph(0))
}

func (m *Model) prepareForSmallGraphs() (*autodiff.Program, error) {
	nodes := shape.UpTo(smallNodes)
	return autodiff.Prepare(m.inference, autodiff.Primal, []autodiff.Arg{
		autodiff.BoundedGraph(nodes, nodes, shape.UpTo(smallEdges)),
		autodiff.BoundedArray(ndarray.F32, nodes, shape.Fixed(m.settings.In)),
	})
}

func (s *smallInference) infer(ctx context.Context, args []autodiff.Arg, threads int) (*ndarray.Array, error) {
	session, isReused := s.sessions.Get().(*autodiff.Session)
	if !isReused {
		program, err := s.program()
		if err != nil {
			return nil, err
		}
		session = program.NewSession()
	}
	session.SetThreads(threads)
	logits, err := session.Run(ctx, args...)
	if err != nil {
		return nil, err
	}
	defer s.sessions.Put(session)
	return logits.Clone()
}
