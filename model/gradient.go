package model

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/fuse"
	"github.com/edgewise/edgewise/internal/torch/aten"
)

// gradient is a program with an output for each leaf.
type gradient struct {
	program *fuse.Compiled
	leaves  []*tensor.Node
	// seeds holds the program's input for the gradient of each of the model's outputs.
	seeds []int
}

func (c *compiled) differentiate(isSeeded []bool, leaves []*tensor.Node) (*gradient, error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	key := fmt.Sprint(isSeeded)
	for _, leaf := range leaves {
		key += fmt.Sprint(" ", leaf.ID)
	}
	if c.gradients[key] == nil {
		g, err := c.compileGradient(isSeeded, leaves)
		if err != nil {
			return nil, fault.Errorf("model: %w", err)
		}
		c.gradients[key] = g
	}
	return c.gradients[key], nil
}

func (c *compiled) compileGradient(isSeeded []bool, leaves []*tensor.Node) (g *gradient, err error) {
	defer tensor.Catch(&err)
	b := c.graph.Builder
	defer b.Branch()()
	g, seeds := &gradient{leaves: leaves, seeds: make([]int, len(isSeeded))}, make([]*tensor.Node, len(isSeeded))
	for i, result := range c.graph.Results {
		switch {
		case !isSeeded[i]:
		case result.Node.IsInteger():
			return nil, fmt.Errorf("the output %s holds integers, and has no gradient", aten.Printable(result.Name))
		case result.CheckGradient() != nil:
			return nil, result.CheckGradient()
		default:
			seeds[i] = b.InputLike("the gradient of "+aten.Printable(result.Name), result.Node)
			g.seeds[i] = len(b.Inputs) - 1
		}
	}
	g.program, err = fuse.Compile(b, tensor.Gradient(aten.Nodes(c.graph.Results), seeds, leaves), fuse.Library)
	return g, err
}
