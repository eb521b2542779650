// Package passes rewrites a program, and hands it to the scheduler.
package passes

import (
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
)

// Compile returns the program that computes some nodes of a builder, from all of its inputs.
// Any passes rewrite the nodes first. If they add guards, the program gets a fallback that needs none.
func Compile(
	b *tensor.Builder, outputs []*tensor.Node, target lower.Target, passes ...tensor.Pass,
) (c *lower.Compiled, err error) {
	defer tensor.Catch(&err)
	rewritten := func(guards *tensor.Guards) []*tensor.Node {
		nodes := outputs
		for _, pass := range passes {
			nodes = pass(nodes, guards)
		}
		return nodes
	}
	guards := new(tensor.Guards)
	guarded := rewritten(guards)
	o := lower.Options{Target: target, Guards: guards.List()}
	if len(o.Guards) > 0 {
		// A pass may add inputs, which both programs must have.
		if o.Fallback, err = compile(b, rewritten(nil), lower.Options{Target: target}); err != nil {
			return nil, err
		}
	}
	return compile(b, guarded, o)
}

func compile(b *tensor.Builder, outputs []*tensor.Node, o lower.Options) (*lower.Compiled, error) {
	if o.Target == lower.GPU {
		all := tensor.ExpandProducts(slices.Concat(outputs, tensor.Each(o.Guards, (*tensor.Node).AsTotals)))
		outputs, o.Guards = all[:len(outputs)], all[len(outputs):]
	}
	return lower.Compile(b, outputs, o)
}
