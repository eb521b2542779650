package cut

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// rewriter makes a program whose folds can be split, and perhaps moves its products before the gathers.
type rewriter struct {
	*graph
	narrows bool
	uses    map[*node]int
	done    map[*node]*node
}

func (g *graph) rewrite(arguments []*node, narrows bool) *graph {
	r := &rewriter{graph: g, narrows: narrows, uses: map[*node]int{}, done: map[*node]*node{}}
	for _, n := range tensor.Needed(g.results(), g.operands) {
		for _, operand := range g.operands(n) {
			r.uses[operand]++
		}
	}

	var checks []check
	for _, c := range g.checks {
		holds := r.rewritten(c.holds)
		failures := holds.Compute(flow.Equal, holds.Integer(0)).Sum(tensor.Axes(holds.Rank())...)
		checks = append(checks, check{failures.Compute(flow.Equal, holds.Integer(0)), c.complaint})
	}
	return newGraph(arguments, r.rewritten(g.output), checks)
}

func (r *rewriter) rewritten(n *node) *node {
	if r.done[n] == nil {
		r.done[n] = r.rewriteOnce(n)
	}
	return r.done[n]
}

func (r *rewriter) rewriteOnce(n *node) *node {
	switch {
	case n.Op == tensor.OpInput:
		return n
	case n.Op == tensor.OpSurrogate:
		return r.rewritten(n.Args[0])
	case r.narrows && n.Op == tensor.OpProduct && len(n.Args) == 2 && r.Of(n.Args[0]).Rows == r.nodes:
		if narrowed := r.narrowed(n); narrowed != nil {
			return narrowed
		}
	}

	rebuilt := n.Rebuild(n, tensor.Each(n.Args, r.rewritten), r.resize)
	if !r.isJoint(n) || n.Op != tensor.OpFold || n.IsInteger || n.Value == tensor.Identity(n.Function) {
		return rebuilt
	}
	// A partial result must start from the identity. Only all of them together tell that a row has no entries.
	values, index := r.rewritten(n.Args[0]), tensor.Index{Entries: r.rewritten(n.Args[1]), Wraps: n.Flag}
	fold := values.Fold(n.Function, index, rebuilt.Rows(), tensor.Identity(n.Function))
	entries := n.Number(1).Broadcast(index.Length()).Fold(flow.Add, index, rebuilt.Rows(), 0)
	entries = entries.Reshape(slices.Concat(entries.Dims, slices.Repeat([]tensor.Size{tensor.One}, n.Rank()-1))...)
	isEmpty := expr.Equal(tensor.Arg(0), expr.Const(0))
	return tensor.Map(expr.Select(isEmpty, tensor.Arg(1), tensor.Arg(2)), entries, n.Number(n.Value), fold)
}

func (r *rewriter) resize(size tensor.Size) tensor.Size {
	return substitute(size, func(atom *node) tensor.Size { return r.rewritten(atom).AsSize() })
}

// substitute replaces each atom of a size.
func substitute(size tensor.Size, replace func(atom *node) tensor.Size) (sum tensor.Size) {
	for _, term := range size {
		product := tensor.Fixed(term.Factor)
		for _, atom := range term.Of {
			product = product.Times(replace(atom))
		}
		sum = sum.Plus(product)
	}
	return sum
}

// narrowed returns a product of sums over edges as sums of products, or nil.
func (r *rewriter) narrowed(product *node) *node {
	matrices := product.Matrices()
	if !product.Dims[1].IsOne() || !tensor.Count(matrices.Dims[:2]).IsOne() || matrices.Count().IsOpen() {
		return nil
	}
	moved := r.sunk(product.Args[0], r.rewritten(matrices).Reshape(matrices.Dims[2:]...))
	if moved == nil {
		return nil
	}
	return moved.Reshape(product.Dims...)
}

// times multiplies a node's rows by a matrix, before a gather if it can.
func (r *rewriter) times(n, matrix *node) *node {
	if moved := r.sunk(n, matrix); moved != nil {
		return moved
	}
	rows := r.rewritten(n)
	return rows.Reshape(rows.Rows(), matrix.Dims[0]).MatMul(matrix)
}

// sunk is times, or nil if the matrix narrows nothing or meets no gather. What others read is needed whole anyway.
func (r *rewriter) sunk(n, matrix *node) *node {
	depth, columns := matrix.Dims[0], matrix.Dims[1]
	if r.uses[n] != 1 || n.IsInteger || depth.AtMost(columns) || !tensor.Count(n.Inner()).Equal(depth) {
		return nil
	}

	switch {
	case n.Op == tensor.OpSurrogate, n.Op == tensor.OpReshape, n.Op == tensor.OpCopy:
		return r.sunk(n.Args[0], matrix)
	case n.Op == tensor.OpTake && r.table(n) != nil:
		return r.times(n.Args[0], matrix).Take(tensor.Index{Entries: r.rewritten(n.Args[1]), Wraps: n.Flag})
	case r.isFold(n) && n.Function == flow.Add && n.Value == 0:
		if values := r.sunk(n.Args[0], matrix); values != nil {
			return values.Fold(flow.Add, tensor.Index{Entries: r.rewritten(n.Args[1]), Wraps: n.Flag}, n.Rows(), 0)
		}
	case n.Op == tensor.OpMap:
		return r.sunkMap(n, matrix)
	case n.Op == tensor.OpConcat && n.Axis == 1:
		return r.sunkConcat(n, matrix)
	}
	return nil
}

// sunkMap is for a formula that adds whole rows, and scales each by a number.
func (r *rewriter) sunkMap(n, matrix *node) *node {
	isWide := map[string]bool{}
	for i, arg := range n.Args {
		isWide[tensor.Arg(i).Name] = arg.Op != tensor.OpBroadcast || !tensor.Count(arg.Args[0].Inner()).IsOne()
	}
	if !isLinear(n.Formula, isWide) {
		return nil
	}

	args, meetsGather := make([]*node, len(n.Args)), false
	for i, arg := range n.Args {
		if !isWide[tensor.Arg(i).Name] {
			scale := r.rewritten(arg.Args[0])
			args[i] = scale.Reshape(scale.Rows(), tensor.One)
		} else if args[i] = r.sunk(arg, matrix); args[i] != nil {
			meetsGather = true
		} else {
			args[i] = r.times(arg, matrix)
		}
	}
	if !meetsGather {
		return nil
	}
	return tensor.Map(n.Formula, args...)
}

func isLinear(e *expr.Expr, isWide map[string]bool) bool {
	isScale := func(e *expr.Expr) bool {
		return !slices.ContainsFunc(expr.Nodes(e), func(e *expr.Expr) bool { return isWide[e.Name] })
	}
	switch e.Op {
	case expr.OpVar:
		return isWide[e.Name]
	case expr.OpNeg:
		return isLinear(e.Args[0], isWide)
	case expr.OpAdd, expr.OpSub:
		return isLinear(e.Args[0], isWide) && isLinear(e.Args[1], isWide)
	case expr.OpMul, expr.OpDiv:
		isSwapped := e.Op == expr.OpMul && isScale(e.Args[0]) && isLinear(e.Args[1], isWide)
		return isSwapped || isScale(e.Args[1]) && isLinear(e.Args[0], isWide)
	default:
		return false
	}
}

// sunkConcat gives each part its rows of the matrix.
func (r *rewriter) sunkConcat(n, matrix *node) *node {
	var start tensor.Size
	sum, meetsGather := n.Number(0), false
	for _, part := range n.Args {
		depth := tensor.Count(part.Inner())
		rows := matrix.Slice(0, start, depth)
		product := r.sunk(part, rows)
		if product == nil {
			product = r.times(part, rows)
		} else {
			meetsGather = true
		}
		sum, start = sum.Plus(product), start.Plus(depth)
	}
	if !meetsGather {
		return nil
	}
	return sum
}
