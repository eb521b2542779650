package tensor

import "github.com/edgewise/edgewise/internal/core/dtype"

// IsHalf reports whether the node is stored in 16 bits. Only [Node.Take] and [Node.Widened] may read it.
func (n *Node) IsHalf() bool { return n.Storage == dtype.BF16 || n.Storage == dtype.F16 }

// StoredAs rounds a node of f32 to a 16-bit type, in which it is stored. Any wider type leaves it as it is.
func (n *Node) StoredAs(t dtype.Type) *Node {
	if t.Size() > 2 {
		return n
	}
	return n.add(Node{Op: OpCopy, Types: Types{t, t}, Dims: n.Dims, Args: []*Node{n}})
}

// Widened is the reverse of StoredAs. A sweep does it as it loads the rows.
func (n *Node) Widened() *Node {
	if !n.IsHalf() {
		return n
	}
	return n.add(Node{Op: OpMap, Types: n.wide(), Formula: Arg(0), Dims: n.Dims, Args: []*Node{n}})
}

func (n *Node) isWidening() bool { return n.Op == OpMap && n.Args[0].IsHalf() }
