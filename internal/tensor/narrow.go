package tensor

import (
	"github.com/edgewise/edgewise/internal/core/flow"
)

// Narrow moves products before the gathers that they narrow. It is one of the steps of [Simplify].
func Narrow(outputs []*Node) []*Node { return rewrite(outputs, (*rewriter).narrowed) }

// narrowed turns a product of sums over edges into sums of products, if those have fewer columns.
func (r *rewriter) narrowed(n *Node) *Node {
	m, is := r.asLinearMap(n)
	if !is || !n.Dims[1].IsOne() {
		return nil
	}
	if moved := r.sunk(n.Args[0], m.matrix); moved != nil {
		return moved.Reshape(n.Dims...)
	}
	return nil
}

// times multiplies a node's rows by a matrix, before a gather if it can.
func (r *rewriter) times(n, matrix *Node) *Node {
	if moved := r.sunk(n, matrix); moved != nil {
		return moved
	}
	return r.of(n).Reshape(n.Rows(), matrix.Dims[0]).linear(matrix)
}

// sunk is times, or nil if the matrix narrows nothing or meets no gather. What others read is needed whole anyway.
func (r *rewriter) sunk(n, matrix *Node) *Node {
	depth, columns := matrix.Dims[0], matrix.Dims[1]
	if n = r.private(n); n == nil || n.IsInteger || depth.AtMost(columns) || !Count(n.Inner()).Equal(depth) {
		return nil
	}

	switch {
	case n.Op == OpCopy:
		return r.sunk(n.Args[0], matrix)
	case n.isGather():
		return r.times(n.Args[0], matrix).Take(n.Index())
	case isSum(n):
		if values := r.sunk(n.Args[0], matrix); values != nil {
			return values.Fold(flow.Add, n.Index(), n.Rows(), 0)
		}
	case n.Op == OpMap:
		return r.sunkMap(n, matrix)
	case n.Op == OpConcat && n.Axis == 1:
		return r.sunkConcat(n, matrix)
	}
	return nil
}

// sunkMap is for a formula that adds whole rows, and scales each by a number.
func (r *rewriter) sunkMap(n, matrix *Node) *Node {
	isWide := map[string]bool{}
	for i, arg := range n.Args {
		isWide[Arg(i).Name] = !isScale(arg)
	}
	if !isLinear(n.Formula, isWide) {
		return nil
	}

	args, meetsGather := make([]*Node, len(n.Args)), false
	for i, arg := range n.Args {
		if isScale(arg) {
			args[i] = r.scale(arg)
		} else if args[i] = r.sunk(arg, matrix); args[i] != nil {
			meetsGather = true
		} else {
			args[i] = r.times(arg, matrix)
		}
	}
	if !meetsGather {
		return nil
	}
	return Map(n.Formula, args...)
}

// sunkConcat gives each part its rows of the matrix.
func (r *rewriter) sunkConcat(n, matrix *Node) *Node {
	var start Size
	var sum *Node
	meetsGather := false
	for _, part := range n.Args {
		depth := Count(part.Inner())
		rows := matrix.Slice(0, start, depth)
		product := r.sunk(part, rows)
		if product == nil {
			product = r.times(part, rows)
		} else {
			meetsGather = true
		}
		sum, start = accumulate(sum, product), start.Plus(depth)
	}
	if !meetsGather {
		return nil
	}
	return sum
}
