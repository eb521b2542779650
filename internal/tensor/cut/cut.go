package cut

import (
	"errors"
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// Cut plans one output of a builder, to which it adds nodes. Its other inputs than the arguments are weights.
// Pushing edges may take more steps, and mayPush allows it.
func Cut(arguments []*tensor.Node, output *tensor.Node, mayPush bool) (plan *Plan, err error) {
	defer tensor.Catch(&err)
	if !slices.ContainsFunc(arguments, func(n *node) bool { return reach.OpenAxis(n) >= 0 }) {
		tensor.Fail("the model was exported for one size of graph; export its nodes and edges as dynamic")
	}
	arguments, output = unify(arguments, output)
	model := newGraph(arguments, output, nil)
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

// unify gives inputs with the same rows the same symbol. PyTorch does so only if it has compared their lengths.
func unify(arguments []*node, output *node) ([]*node, *node) {
	for {
		_, err := reach.Analyze(output.Builder, []*node{output})
		alike, areAlike := errors.AsType[reach.Alike](err)
		if !areAlike || slices.ContainsFunc(arguments, func(n *node) bool {
			return n.IsEdgeList() && n.Dims[1].Equal(alike.Other.AsSize())
		}) {
			return arguments, output
		}

		done := map[*node]*node{alike.Other: alike.Symbol}
		var renamed func(n *node) *node
		resize := func(size tensor.Size) tensor.Size {
			return substitute(size, func(atom *node) tensor.Size { return renamed(atom).AsSize() })
		}
		renamed = func(n *node) *node {
			switch axis := reach.OpenAxis(n); {
			case done[n] != nil:
			case n.Op != tensor.OpInput:
				done[n] = n.Rebuild(n, tensor.Each(reach.Operands(n), renamed), resize)
			case slices.Contains(atoms(n), alike.Other):
				done[n] = n.Input(n.Text, n.Types, n.With(axis, resize(n.Dims[axis]))...)
			default:
				done[n] = n
			}
			return done[n]
		}

		checks := output.Checks
		output.Checks = nil
		for _, c := range checks {
			renamed(c.Args[0]).Check(c.Text)
		}
		arguments, output = tensor.Each(arguments, renamed), renamed(output)
	}
}

// checksOfData leaves out the builder's checks of sizes and of the nodes' numbers, which are not the user's here.
func (g *graph) checksOfData() (checks []check) {
	for _, c := range g.output.Checks {
		v := g.Of(c.Args[0])
		isOfSizes := v.Rows == nil && (v.Whole == nil || v.Whole.Op == tensor.OpLength)
		if v.Err == nil && !isOfSizes && (v.Place() != reach.Nodes || v.Rows == g.nodes) {
			checks = append(checks, check{c.Args[0], c.Text})
		}
	}
	return checks
}
