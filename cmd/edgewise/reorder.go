package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/community"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

// reordering is the flag for graph.Reorder. It applies to the finished graph, with any edges that other flags add.
type reordering bool

func (r *reordering) addFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar((*bool)(r), "reorder", false, "visit the nodes community by community, which changes no result")
}

// apply says if the graph gains nothing.
func (r reordering) apply(c *console, name string, g *graph.Graph) error {
	if !r {
		return nil
	}
	if g.IsBipartite() {
		c.note(name, "the graph is bipartite, so --reorder leaves it as it is")
		return nil
	}
	t := (*topology.Graph)(g).OrEmpty()
	if err := memory.CheckIndices(2, g.NumEdges()+3*g.NumSrc(), t.Wide()); err != nil {
		return fmt.Errorf("--reorder: %w", err)
	}

	c.begin("finding communities", unknownSteps)
	if t.SetSchedule(community.Order(t)); t.Schedule().Absent() {
		c.note(name, "--reorder found no better order than the nodes' own")
	}
	return nil
}
