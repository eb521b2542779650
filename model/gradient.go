package model

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/exported"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
)

func (c *compiled) differentiate(isSeeded []bool, leaves []*tensor.Node) (*exported.Gradient, error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	key := fmt.Sprint(isSeeded)
	for _, leaf := range leaves {
		key += fmt.Sprint(" ", leaf.ID)
	}
	if c.gradients[key] == nil {
		g, err := exported.Differentiate(c.graph, isSeeded, leaves, lower.Library)
		if err != nil {
			return nil, fault.Errorf("model: %w", err)
		}
		c.gradients[key] = g
	}
	return c.gradients[key], nil
}
