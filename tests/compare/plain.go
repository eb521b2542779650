package main

import (
	"context"
	"fmt"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
)

const ourPlan = "a plan"

// plainGroup calls Reduce again and again on one graph, as a program does that knows nothing of plans.
func plainGroup() group {
	g := group{
		name: "plain", title: "A plain Reduce that is called again", script: "kernels", hasMean: true,
		columns: []column{{"Over a plan", us, ourPlan}, {"Over FBGEMM", us, fbgemm.name}},
	}
	add := func(name string, kernel workload.Case, specs ...synthetic.Spec) {
		for _, spec := range specs {
			g.cases = append(g.cases, benchCase{
				name: fmt.Sprint(name, " on ", spec.Name), Case: kernel, peers: []peer{fbgemm},
				prepare: plainCall(spec).prepare, isHeavy: spec == synthetic.Retail,
			})
		}
	}
	add("copy_u_sum, 16", copySum(16, ndarray.F32), synthetic.Small, synthetic.Citation, synthetic.Social)
	add("copy_u_sum, 256", copySum(256, ndarray.F32), synthetic.Small, synthetic.Citation, synthetic.Social)
	add("u_mul_e_sum, 64 × scalar", weightedSum(0, 64, abi.Forward), synthetic.Citation, synthetic.Social)
	add("copy_u_sum, 64", copySum(64, ndarray.F32), synthetic.Specs...)
	return g
}

// plainCall is a graph on which a plain call takes turns with a plan.
type plainCall synthetic.Spec

func (p plainCall) prepare(ctx context.Context, a *arena, c benchCase, folder string) (func() error, int, error) {
	e := edges{Spec: synthetic.Spec(p)}
	e.src, e.dst = e.Sorted()
	g, err := graph.New(e.Nodes, e.src, e.dst)
	if err != nil {
		return nil, 0, err
	}
	run, err := c.Prepare(ctx, g, edgewise.Threads(a.threads))
	if err != nil {
		return nil, 0, err
	}
	a.rivals[ourPlan] = func() error { return run.Do(ctx) }

	var message edgewise.Message = edgewise.Src(run.Operands[0])
	if c.ScalarRHS {
		message = edgewise.Mul(edgewise.Src(run.Operands[0]), edgewise.Edge(run.Operands[1]))
	}
	call := func() error {
		_, err := edgewise.Reduce(g, edgewise.Sum, message, edgewise.Into(run.Out), edgewise.Threads(a.threads))
		return err
	}
	// Plain calls start to tune later than a plan does, so they settle here and again with the plan.
	if err := workload.Settle(call); err != nil {
		return nil, 0, err
	}
	return call, e.Nodes, e.save(folder, run)
}
