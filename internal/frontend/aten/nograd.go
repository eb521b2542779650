package aten

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
)

// This file has the blocks of torch.no_grad and torch.enable_grad.

const gradientBlock = "torch.ops.higher_order.wrap_with_set_grad_enabled"

// block returns the body of such a block and whether it has gradients, or nil for any other operation.
func (o *operation) block() (body *graph, hasGradients bool) {
	if o.Target != gradientBlock || len(o.Inputs) < 2 || o.Inputs[0].Arg.Bool == nil || o.Inputs[1].Arg.Graph == nil {
		return nil, false
	}
	return &o.Inputs[1].Arg.Graph.Graph, *o.Inputs[0].Arg.Bool
}

// inline lowers the body of a block. It shares the variables outside, so views and writes hold across its ends.
func (c *call) inline(o *operation) {
	g, hasGradients := o.block()
	if g == nil || len(g.Inputs) != len(o.Inputs)-2 {
		tensor.Fail("it has no graph that takes its arguments")
	}
	body := newScope(c.model, g)
	body.hasNoGradients = !hasGradients
	for i, in := range g.Inputs {
		body.variables[in.inner().Name] = c.lookUp(o.Inputs[i+2].Arg)
	}
	body.run()
	for _, out := range g.Outputs {
		c.results = append(c.results, body.lookUp(out))
	}
}

// cutOff returns the module from which on the gradients are off, if a result is computed without any.
//
// That is how a checkpointed layer exports: it switches them off, and they stay off to the end of the model.
func (s *scope) cutOff(result argument) (module string) {
	writes := func(o operation) bool {
		isResult := func(out argument) bool { return out.inner().Name == result.inner().Name }
		return slices.ContainsFunc(o.Outputs, isResult)
	}
	last := slices.IndexFunc(s.Nodes, writes)
	for i := last; i >= 0; i-- {
		body, hasGradients := s.Nodes[i].block()
		if body == nil || hasGradients {
			break
		}
		module = s.Nodes[i].module()
		for _, o := range body.Nodes {
			module = cmp.Or(module, o.module())
		}
		module = cmp.Or(module, "the model")
	}
	return module
}

// CheckGradient returns an error if the model was exported without any gradient for this result.
func (p Port) CheckGradient() error {
	if p.cutOff == "" {
		return nil
	}
	return fmt.Errorf("the output %s has no gradient, since %s switches gradients off, as a checkpointed layer does; "+
		"export it without ckpt_grad, checkpoint or no_grad", Printable(p.Name), p.cutOff)
}
