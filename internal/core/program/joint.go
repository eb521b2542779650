package program

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

// Joint adds a sweep in which any stage may fold, or write an argument, and later stages may read any
// of them. A sweep by abi.Shared visits no edges, but the rows of the values that it writes.
func (p *Program) Joint(sweep Sweep) {
	p.Sweeps = append(p.Sweeps, sweep)
	p.joinStages = confine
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
func (s *Stage) IsTotal() bool { return s.Op.IsTotal() }

// IsLocal reports whether the stage computes a row of its own at each position, for other stages to read.
func (s *Stage) IsLocal() bool {
	return !s.Op.WritesNodes() && !s.Op.IsTotal() && s.Op != Send && s.Out.Kind != Argument
}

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
