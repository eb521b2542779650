package passes

import (
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
)

// freezeWeights makes constants of the inputs that [Options.Weights] lists, so that what depends on nothing else is
// computed only once. It changes the builder's inputs and checks, and the outputs lose their gradients.
//
//	w: f32[8] = input              w: f32[8] = input frozen
//	%0 = sqrt(w)    in each run    %0 = sqrt(w)    once
//	%1 = x * %0     in each run    %1 = x * %0     in each run
func freezeWeights(b *tensor.Builder, outputs, weights []*node) []*node {
	frozen := b.Substitute(func(n *node) *node {
		if n.Op == tensor.OpInput && !n.IsInteger() && slices.Contains(weights, n) {
			return b.Freeze(n)
		}
		return nil
	})
	// A weight that nothing reads must be a constant too, since the caller sets all weights alike.
	for _, w := range weights {
		frozen.Node(w)
	}
	checks := b.Checks
	b.Checks = nil
	for _, check := range checks {
		frozen.Check(check)
	}
	return tensor.Each(outputs, frozen.Node)
}
