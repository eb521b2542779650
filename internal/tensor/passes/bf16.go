package passes

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// gatherBF16 makes sums and extremes over edges gather their rows from a copy in bfloat16. They accumulate in f32.
//
//	sum(x[src] * weights)    becomes    sum(bf16(x)[src] * weights)
func gatherBF16(p *program) { p.rewrite(foldBF16) }

func foldBF16(r *rewriter, n *node) *node {
	const shortest = 8 // A shorter row is less than a vector.
	if n.Op != tensor.OpFold || n.Storage != dtype.F32 || n.Function == flow.Mul {
		return nil
	}
	if !tensor.Fixed(shortest).AtMost(width(n)) {
		return nil
	}
	messages := r.private(n.Args[0])
	take := messages
	var weights *node
	for _, pair := range operandPairs(messages, multiplication) {
		if n.Function == flow.Add && pair[1].Repeats(pair[1].Rank()-1) {
			take = r.private(pair[0])
			weights = r.of(pair[1])
		}
	}
	if take == nil || !r.isGather(take) {
		return nil
	}

	rows := r.of(take.Args[0]).StoredAs(dtype.BF16).Take(r.indexOf(take)).Reshape(messages.Dims...)
	if weights != nil {
		rows = rows.Times(weights)
	}
	return rows.Reshape(n.Args[0].Dims...).Fold(n.Function, r.indexOf(n), n.Rows(), n.Fill)
}

// multiplyBF16 lets products round both factors to bfloat16, on a CPU that multiplies such numbers.
// They accumulate in f32.
//
//	x @ w    becomes    bf16(x) @ bf16(w)
//
// Products of constants run only once, and small products, such as attention's scores, would gain too little.
func multiplyBF16(p *program) {
	shortest := tensor.Fixed(16)
	p.rewrite(func(r *rewriter, n *node) *node {
		if n.Op != tensor.OpProduct || n.Storage != dtype.F32 || n.DependsOn == flow.Once {
			return nil
		}
		if !shortest.AtMost(depthOf(n)) || !shortest.AtMost(lastDim(n)) {
			return nil
		}
		return r.withOperands(n, tensor.Each(n.Args, r.of), sameSize).InBF16()
	})
}
