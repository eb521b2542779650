package tensor

import "slices"

// Dependencies returns a node's operands, and the atoms of its sizes.
func Dependencies(n *Node) []*Node {
	all := slices.Clone(n.Args)
	for _, size := range n.Sizes() {
		all = append(all, size.Atoms()...)
	}
	return all
}
