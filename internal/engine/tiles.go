package engine

import (
	"slices"

	"github.com/edgewise/edgewise/internal/abi"
)

// tile is one kernel call's share of a row.
type tile struct {
	// shape indexes Kernel.Tiles.
	shape, column, width int
	// mode is Resume if an earlier tile wrote the same columns.
	mode abi.Mode
	// These are offsets in bytes.
	in  [abi.MaxInputs]int
	out int
}

// tiler covers a step's runs with the tiles that its kernel has.
type tiler struct {
	abi.Code
	runs
	inputs []input
}

func (t tiler) tiles() []tile {
	var tiles []tile
	written := -1 // The first visits to the output come in ascending order.
	for run := 0; run < len(t.offsets); {
		first, covered := len(tiles), 1
		switch spanning := t.spanning(run, written); {
		case !t.Vector:
			tiles = append(tiles, t.at(run, 0, 0, t.length))
		case spanning >= 0:
			tiles, covered = append(tiles, t.at(run, spanning, 0, t.length)), t.Tiles[spanning].Runs()
		case t.Output.Uniform:
			tiles = append(tiles, t.at(run, len(t.Tiles)-1, 0, t.length))
		default:
			for column := 0; column < t.length; {
				shape, width := t.NextTile(t.length - column)
				tiles = append(tiles, t.at(run, shape, column, width))
				column += width
			}
		}
		if t.offsets[run] <= written {
			for i := first; i < len(tiles); i++ {
				tiles[i].mode = abi.Resume
			}
		}
		run += covered
		written = max(written, t.offsets[run-1])
	}
	return tiles
}

func (t tiler) at(run, shape, column, width int) tile {
	bytes := func(port abi.Port, offset int) int {
		if !port.Uniform {
			offset += column
		}
		return offset * port.Type.Size()
	}
	result := tile{shape: shape, column: column, width: width, out: bytes(t.Output, t.offsets[run])}
	for i, port := range t.Inputs {
		result.in[i] = bytes(port, t.inputs[i].offset(run))
	}
	return result
}

// spanning returns a tile of whole runs that fits from the given run on, or -1.
func (t tiler) spanning(run, written int) int {
	return slices.IndexFunc(t.Tiles, func(s abi.Tile) bool {
		last := run + s.Runs() - 1
		if s.Span == 0 || s.Span*s.Lanes != t.length || last >= len(t.offsets) {
			return false
		}
		for r := run; r < last; r++ {
			if !t.sideBySide(r) {
				return false
			}
		}
		return (t.offsets[run] <= written) == (t.offsets[last] <= written)
	})
}

// sideBySide reports whether the next run follows this one in every array, as
// a spanning tile assumes. A contracting one reads each uniform input only once.
func (t tiler) sideBySide(run int) bool {
	outStep, uniformStep := t.length, 1
	if t.Output.Uniform {
		outStep, uniformStep = 1, 0
	}
	for i, port := range t.Inputs {
		step := t.length
		if port.Uniform {
			step = uniformStep
		}
		if t.inputs[i].offset(run+1)-t.inputs[i].offset(run) != step {
			return false
		}
	}
	return t.offsets[run+1]-t.offsets[run] == outStep
}
