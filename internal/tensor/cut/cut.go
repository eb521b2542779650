package cut

import (
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/passes"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// Cut plans one output of a builder, to which it adds nodes. Its other inputs than the arguments are weights.
// Pushing edges may take more steps, and mayPush allows it.
func Cut(arguments []*tensor.Node, output *tensor.Node, mayPush bool) (plan *Plan, err error) {
	defer tensor.Catch(&err)
	if !slices.ContainsFunc(arguments, func(n *node) bool { return reach.OpenAxis(n) >= 0 }) {
		tensor.Fail("the model was exported for one size of graph; export its nodes and edges as dynamic")
	}
	arguments, outputs := reach.Unify(arguments, passes.Distribute([]*node{output}))
	model := newGraph(arguments, outputs[0], nil)
	model.checks = model.checksOfData()

	best := newSchedule(model.splittable(arguments), false)
	if other := newSchedule(best.narrowed(arguments), false); other.farBytes(Pulled) < best.farBytes(Pulled) {
		best = other
	}
	// A softmax over pushed edges takes several steps, each of which would need the sources' rows again.
	if mayPush {
		if other := newSchedule(best.graph, true); other.farBytes(Pulled) <= best.farBytes(Pulled) {
			best = other
		}
	}
	return best.compile(), nil
}

// checksOfData leaves out the builder's checks of sizes and of the nodes' numbers, which are not the user's here.
func (g *graph) checksOfData() (checks []check) {
	for _, c := range g.output.Checks {
		v := g.Of(c.Args[0])
		isOfSizes := v.Rows == nil && (v.Whole == nil || v.Whole.Op == tensor.OpLength)
		if v.Err == nil && !isOfSizes && (v.Place() != reach.Nodes || v.Rows == g.nodes) {
			checks = append(checks, check{c.Args[0], c.Complaint})
		}
	}
	return checks
}
