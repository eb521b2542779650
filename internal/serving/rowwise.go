package serving

import (
	"context"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/passes"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
)

// A rowwise program computes each of its rows from the same row of some arrays, and knows no graph.
type rowwise struct {
	*executable
	// operands has an entry for each feed. Only the entries for Data feeds are set.
	operands []operand
	runners  *pool[*rowwiseRunner]
}

type operand struct {
	Row
	// place is the position of the array among the arrays that a run is given.
	place int
	// isShared is true if the array has one row for all.
	isShared bool
}

type rowwiseRunner struct {
	*runner
	dims []int
}

// newRowwise takes the nodes that the arrays of each run stand for.
func (p *Predictor) newRowwise(
	program *unroll.Program, outputs []*tensor.Node, places map[*tensor.Node]int,
) (*rowwise, error) {
	e, err := p.compile(program, outputs, passes.Options{})
	if err != nil {
		return nil, err
	}
	w := &rowwise{executable: e}
	for i, f := range e.feeds {
		in := program.Inputs[i]
		w.operands = append(w.operands, operand{rowOf(in), places[f.Of], !in.Rows().IsOpen()})
	}
	w.runners = newPool(func() (*rowwiseRunner, error) {
		r, err := e.newRunner()
		return &rowwiseRunner{runner: r}, err
	})
	return w, nil
}

// run computes so many rows from a first one on, and gives the runner to a function that takes the results.
func (w *rowwise) run(ctx context.Context, arrays [][]byte, first, count int, take func(*runner)) error {
	return w.runners.with(func(r *rowwiseRunner) error {
		for i := range w.feeds {
			switch o := &w.operands[i]; w.feeds[i].What {
			case unroll.Count:
				flow.SetIntegers(r.Runner, i, []int{count}, nil)
			case unroll.Data:
				start, rows := first, count
				if o.isShared {
					start, rows = 0, 1
				}
				r.dims = append(append(r.dims[:0], rows), o.Dims...)
				r.SetElements(i, arrays[o.place][start*o.Bytes():][:rows*o.Bytes()], r.dims)
			default:
			}
		}
		if err := r.run(ctx); err != nil {
			return err
		}
		take(r.runner)
		return nil
	})
}
