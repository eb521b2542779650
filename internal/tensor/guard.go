package tensor

import "github.com/edgewise/edgewise/internal/core/flow"

// Guard makes a run start again, with the program's fallback, if the terms of a rewritten sum are far larger than its
// results. Both operands have a sum of squares for each row. One row's terms may be limit times its results.
func Guard(terms, results *Node, limit float64) *Node {
	args := alike(terms, results)
	return terms.add(Node{Op: OpGuard, Types: args[0].wide(), Limit: limit, Args: args, DependsOn: flow.Always})
}
