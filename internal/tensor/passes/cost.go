package passes

import (
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// costs is the model by which products move. Its unit is the time of one multiply-add in a matrix product.
type costs struct {
	sizes *reach.Sizes
	// sampled holds, by a size's text, the rows in a sample. It is nil for a whole graph.
	sampled map[string]float64
}

const (
	// A sweep over elements, such as a weighted sum, runs at a third of a product's speed.
	sweepCost = 3
	// A product computes a whole panel of columns, however few it needs.
	panelWidth = 16
	// Each hop from a sample's targets has so many times as many nodes. Nearly every edge has a source of its own.
	sampleGrowth = 4
	// Moving a product into several readers adds sweeps and guards, so it must save this share of the product.
	leastSharedGain = 0.25
	// In a sample, merging a product of less depth is not worth a guard.
	shallowestGuarded = 8
	// A difference of narrower rows is not worth a product for each end.
	narrowestDifference = 8
)

func (r *rewriter) newCosts() costs {
	c := costs{sizes: r.analysis()}
	if r.isSample {
		c.sampled = map[string]float64{}
		c.estimateSample(r.nodes)
	}
	return c
}

// estimateSample goes from the outputs to the inputs, and so from a sample's targets outwards.
func (c costs) estimateSample(nodes []*node) {
	// destinations holds the rows that some edges are folded into, by the text of the number of edges.
	destinations := map[string]tensor.Size{}
	for _, n := range slices.Backward(nodes) {
		if n.IsInteger() || !n.Rows().IsOpen() {
			continue
		}
		switch {
		case n.Op == tensor.OpFold:
			destinations[n.Args[0].Rows().String()] = n.Rows()
			c.raise(n.Args[0].Rows(), sampleGrowth*c.rows(n.Rows()))
		case isPrefix(n):
			c.raise(n.Args[0].Rows(), sampleGrowth*c.rows(n.Rows()))
		case n.Op == tensor.OpTake && !n.Args[0].Rows().Equal(destinations[n.Rows().String()]):
			c.raise(n.Args[0].Rows(), c.rows(n.Rows()))
		}
	}
}

func (c costs) raise(size tensor.Size, rows float64) {
	if size.IsOpen() {
		c.sampled[size.String()] = max(c.sampled[size.String()], rows)
	}
}

func (c costs) rows(size tensor.Size) float64 {
	if rows, isSampled := c.sampled[size.String()]; isSampled {
		return rows
	}
	return c.sizes.Estimate(size)
}

// product is the cost of multiplying rows by a matrix [depth, columns].
func (c costs) product(rows, depth, columns tensor.Size) float64 {
	return c.rows(rows) * c.sizes.Estimate(depth) * max(c.sizes.Estimate(columns), panelWidth)
}

// sweep is the cost of gathering, scaling and adding rows of a width.
func (c costs) sweep(rows, width tensor.Size) float64 {
	return sweepCost * c.rows(rows) * c.sizes.Estimate(width)
}

// canCompare reports whether the model knows the ratio of two numbers of nodes. Two kinds may have any ratio.
func (c costs) canCompare(a, b tensor.Size) bool {
	return c.sampled != nil || a.Equal(b) || !a.IsOpen() && !b.IsOpen()
}
