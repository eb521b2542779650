package engine

import (
	"context"
	"fmt"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/internal/topology"
)

// softmax normalises given scores over each destination's edges.
type softmax struct {
	*env
	*slots
	weights *rowSoftmax

	// These are built for the first gradient.
	tape       *softmaxTape
	load, last *pass
}

// NewSoftmax plans an edge softmax, with a head for each element of a row.
func NewSoftmax(g *topology.Graph, scores *strided.Array, opts Options) (*Plan, error) {
	const name = "scores"
	if err := checkOperand(name, scores, name, scores); err != nil {
		return nil, err
	}
	if err := checkRows(g, name, scores, abi.Edge); err != nil {
		return nil, err
	}
	e, err := newEnv(g, scores.Type(), opts)
	if err != nil {
		return nil, err
	}
	s := &softmax{env: e}
	if s.slots, err = newSlots([]*slot{newInput(name, scores, true)}, scores.Dims(), true); err != nil {
		return nil, err
	}
	if s.weights, err = e.newRowSoftmax(s.output.width, 0, s.score); err != nil {
		return nil, err
	}
	s.weights.yieldWeights()
	s.weights.inUserOrder()
	return e.newPlan(s.slots, s, opts), nil
}

func (s *softmax) score(p *pass) (*step, *buffer) {
	scores := p.read(&s.inputs[0].buffer, abi.Edge)
	if s.data == s.wide && scores.access == abi.Sequential {
		return nil, scores.buffer
	}
	return p.newStep(s.helper(abi.Widen, s.data), oneRun(scores.width), roles{abi.LHS: scores}), nil
}

func (s *softmax) kernel() string { return s.weights.exponentiate.code.Name() }

func (s *softmax) forward(ctx context.Context) error {
	return s.weights.run(ctx, &s.output.buffer, false)
}

func (s *softmax) backward(ctx context.Context, accumulate bool) (err error) {
	if s.grads[0].array == nil {
		return nil
	}
	if s.tape == nil {
		if s.tape, err = s.newSoftmaxTape(s.output.width, 0, s.score); err != nil {
			return err
		}
		s.load = s.tape.edgePass(0)
		s.load.compute(s.helper(abi.Widen, s.data), oneRun(s.output.width), s.output.width,
			roles{abi.LHS: s.load.read(&s.gradOut.buffer, abi.Edge)})
		s.last = s.tape.scoreGradient().inUserOrder()
	}
	return runAll(ctx,
		job{runner: s.tape.recompute, out: s.tape.weights},
		job{runner: s.load, out: s.tape.grads},
		job{runner: s.tape.average, out: s.tape.averages},
		job{s.last, &s.grads[0].buffer, accumulate})
}

// softmaxTape holds what the gradient of a softmax works on: two values for
// each edge and head, wide and in the order of the destinations.
//
//	score gradient = weight * (grad - sum over the row of weight*grad)
type softmaxTape struct {
	*env
	heads                    int
	weights, grads, averages *buffer
	recompute                *rowSoftmax
	average                  *pass
}

func (e *env) newSoftmaxTape(heads, scoreBytes int, score scorer) (t *softmaxTape, err error) {
	t = &softmaxTape{env: e, heads: heads}
	for _, b := range []struct {
		home   **buffer
		target abi.Target
	}{{&t.weights, abi.Edge}, {&t.grads, abi.Edge}, {&t.averages, abi.Dst}} {
		if *b.home, err = newBuffer(e.wide, e.graph.Count(b.target), heads); err != nil {
			return nil, fmt.Errorf("state for the gradient: %w", err)
		}
	}
	if t.recompute, err = e.newRowSoftmax(heads, scoreBytes, score); err != nil {
		return nil, err
	}
	t.recompute.yieldWeights()
	t.average = e.newPass(e.graph.By(abi.Dst), t.grads.rowBytes()).compute(e.helper(abi.RowDot, e.wide), oneRun(heads), heads,
		roles{abi.Value: inOrder(t.grads), abi.Weight: inOrder(t.weights)})
	return t, nil
}

// edgePass returns a pass with a row for each edge, in the tape's order.
func (t *softmaxTape) edgePass(otherBytes int) *pass {
	return t.newPass(t.graph.By(abi.Dst).PerEdge(), max(otherBytes, t.grads.rowBytes()))
}

func (t *softmaxTape) scoreGradient() *pass {
	p := t.edgePass(0)
	return p.compute(t.helper(abi.SoftmaxGrad, t.wide), oneRun(t.heads), t.heads,
		roles{abi.Value: inOrder(t.grads), abi.Weight: inOrder(t.weights), abi.PerRow: p.read(t.averages, abi.Dst)})
}

// job is a pass with its output.
type job struct {
	runner
	out        *buffer
	accumulate bool
}

func runAll(ctx context.Context, jobs ...job) error {
	for _, j := range jobs {
		if err := j.run(ctx, j.out, j.accumulate); err != nil {
			return err
		}
	}
	return nil
}
