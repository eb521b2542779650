package tensor

import "slices"

// Dependencies returns a node's operands, and the atoms of its sizes. The caller must not change the list.
func Dependencies(n *Node) []*Node { return n.AppendAtoms(slices.Clip(n.Args)) }
