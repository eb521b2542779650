package program

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

// The further ops of a joint sweep.
const (
	// Flat is a Map of scalars that lie side by side, so that a vector holds those of several edges.
	Flat = NumOps + iota
	// Accumulate is a Map whose runs go on from what earlier ones left, starting from Stage.Fill.
	Accumulate
	// Send adds each edge's row of its one input to the row of the edge's source, in the order of the sweep.
	Send
	// Total adds each edge's term to the row of a shared value, or of a table, that the edge leads to.
	Total
	// Product multiplies a matrix, or BackProduct its transpose, by a vector. Each run is a head.
	Product
	BackProduct
	// Outer is the Total of two vectors' outer product. The result's matrices are padded to whole tiles.
	Outer
)

// Counting is the kind of a value whose one row holds 0, 1, 2, ...
const Counting = Rank + 1

// Joint adds a sweep in which any stage may fold, or write an argument, and later stages may read any
// of them. A sweep by abi.Shared visits no edges, but the rows of the values that it writes.
func (p *Program) Joint(sweep Sweep) {
	p.Sweeps, p.joinStages, p.isJoint = append(p.Sweeps, sweep), confine, true
}

// confine makes scratch of what only its own sweep reads, row by row.
func confine(p *Program) {
	for i, sweep := range p.Sweeps {
		for _, s := range sweep {
			if s.IsLocal() && !isRead(s.Out, p.Sweeps[i+1:]...) {
				s.Out.Kind = Scratch
			}
		}
	}
}

// IsTotal reports whether the stage adds to rows that other tasks add to.
func (s *Stage) IsTotal() bool { return s.Op == Total || s.Op == Outer }

// IsLocal reports whether the stage computes a row of its own at each position, for other stages to read.
func (s *Stage) IsLocal() bool { return s.Op != Fold && !s.IsTotal() && s.Out.Kind != Argument }

// OuterTile returns the rows and the columns to whose multiples the result of Outer is padded.
func OuterTile(t dtype.Type) [2]int {
	return [...]int{abi.ProductRows, abi.PanelBytes / t.Wide().Size()}
}

// OuterWidth returns the elements of that result.
func OuterWidth(rows, columns int, t dtype.Type) int {
	tile := OuterTile(t)
	return (rows + tile[0] - 1) / tile[0] * tile[0] * ((columns + tile[1] - 1) / tile[1] * tile[1])
}

// Shares reports whether another stage reads the stage's value, or writes a part of it.
func (s Sweep) Shares(stage *Stage) bool {
	v := stage.Written()
	return isRead(v, s) || slices.ContainsFunc(s, func(other *Stage) bool { return other != stage && other.Written() == v })
}
