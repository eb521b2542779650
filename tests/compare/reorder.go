package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
)

func reorderGroup() group {
	g := group{name: "reorder", title: "copy_u_sum at width 64 with graph.Reorder"}
	for _, size := range []int{100, 1000, 20_000} {
		spec := synthetic.Communities
		spec.Community = size
		g.cases = append(g.cases, benchCase{
			name: fmt.Sprint("communities of ", size), Case: copySum(64, ndarray.F32), prepare: reordered(spec).prepare,
		})
	}
	return g
}

// reordered is a graph whose sum takes turns with those in its shuffled and its planted order.
type reordered synthetic.Spec

func (r reordered) prepare(ctx context.Context, a *arena, c benchCase, _ string) (call func() error, nodes int, err error) {
	// plan returns the call, and the time from the edges to a finished plan.
	plan := func(spec synthetic.Spec, options ...graph.Option) (func() error, time.Duration) {
		src, dst := spec.Sorted()
		x, xErr := synthetic.Features(c.DType, 0, spec.Nodes, c.Width)
		features := func(_ ndarray.DType, number uint64, dims ...int) (*ndarray.Array, error) {
			if number == 0 {
				return x, xErr
			}
			return ndarray.Zeros(c.DType, dims...)
		}

		start := time.Now()
		g, graphErr := graph.New(spec.Nodes, src, dst, options...)
		run, runErr := c.PrepareWith(ctx, g, features, edgewise.Threads(a.threads))
		err = cmp.Or(err, graphErr, runErr)
		return func() error { return run.Do(ctx) }, time.Since(start)
	}

	planted := synthetic.Spec(r)
	planted.IsPlanted = true
	a.rivals["the planted order"], _ = plan(planted)
	shuffled, usual := plan(synthetic.Spec(r))
	call, withOrder := plan(synthetic.Spec(r), graph.Reorder())
	if err != nil {
		return nil, 0, err
	}

	times, err := workload.Repeat(5, 0, shuffled)
	if err != nil {
		return nil, 0, err
	}
	unordered, ordering := workload.Median(times).Seconds(), (withOrder - usual).Seconds()
	a.remarks[c.name] = fmt.Sprintf("%s ms unordered; the ordering takes %.1f such calls", milliseconds(unordered), ordering/unordered)
	return call, r.Nodes, nil
}
