// Package kitop makes a generated kernel an op of package autodiff. It is copied
// into users' trees and built against later releases, so it uses only public API.
package kitop

import (
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/kit"
)

// op is a kernel and its tangent, which is nil if it has no derivatives.
type op struct {
	kernel, tangent *kit.Marked
	// widths counts only where no operand shows one.
	widths     []int
	parameters []float64
}

// Apply adds the kernel to a program. The tables' indices follow the operands.
// Several results are stacked along a new first axis.
func Apply(
	kernel, tangent *kit.Marked, g autodiff.Graph, widths []int, parameters []float64, in ...autodiff.Value,
) autodiff.Value {
	return op{kernel, tangent, widths, parameters}.on(nil).ApplyOn(g, in...)
}

func (o op) on(g *kit.Graph) autodiff.Op {
	bound := autodiff.Op{Name: o.kernel.Function.Name, Shape: o.shape, Bind: o.bind, Contiguous: true}
	bound.Forward = o.pass(o.kernel, g)
	if o.tangent == nil {
		return bound
	}
	bound.Backward = o.pass(o.kernel, g)
	bound.Tangent = o.pass(o.tangent, g)
	if o.tangent.Gradient != nil {
		bound.BackwardTangent = o.pass(o.tangent, g)
	}
	return bound
}

// bind borrows the graph's lists. It copies them only if there are no kernels for their type.
func (o op) bind(g *graph.Graph) (autodiff.Op, error) {
	own := borrow[int32](g)
	if own == nil {
		own = borrow[int64](g)
	}
	if own != nil {
		return o.on(own), nil
	}
	src, dst := g.Edges()
	own, err := kit.NewBipartite(g.NumSrc(), g.NumDst(), src, dst)
	return o.on(own), err
}

func borrow[I int32 | int64](g *graph.Graph) *kit.Graph {
	lists, err := graph.ListsOf[I](g)
	if err != nil {
		return nil
	}
	src, dst := lists.COO()
	return kit.Borrow(g.NumSrc(), g.NumDst(), src, dst, lists.CSR, lists.CSC)
}
