// Package tiling covers the columns of a row with the tiles that a kernel has.
package tiling

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// Call is one kernel call's share of a row.
type Call struct {
	// Shape indexes Vector.Tiles.
	Shape, Column, Width int
	// Mode is Resume if an earlier call wrote the same columns.
	Mode abi.Mode
	// These are offsets in bytes.
	In  [abi.MaxInputs]int
	Out int
}

// Runs says at which element each run starts in a row of each array. An input without offsets has them all at 0.
type Runs struct {
	Length int
	Out    []int
	In     [abi.MaxInputs][]int
}

func (r *Runs) offset(input, run int) int {
	if r.In[input] == nil {
		return 0
	}
	return r.In[input][run]
}

// Cover returns the calls of the vector code, or else of the portable code, that compute a row.
func Cover(k *abi.Code, r *Runs) []Call {
	calls := make([]Call, 0, len(r.Out))
	written := -1 // The first visits to the output come in ascending order.
	for run := 0; run < len(r.Out); {
		first, covered := len(calls), 1
		switch spanning := r.spanning(k, run, written); {
		case !k.IsVector():
			calls = append(calls, r.at(k, run, 0, 0, r.Length))
		case spanning >= 0:
			calls = append(calls, r.at(k, run, spanning, 0, r.Length))
			covered = k.Tiles[spanning].Runs()
		case k.Output.Uniform:
			calls = append(calls, r.at(k, run, len(k.Tiles)-1, 0, r.Length))
		default:
			for column := 0; column < r.Length; {
				shape, width := k.NextTile(r.Length - column)
				calls = append(calls, r.at(k, run, shape, column, width))
				column += width
			}
		}
		if r.Out[run] <= written {
			for i := first; i < len(calls); i++ {
				calls[i].Mode = abi.Resume
			}
		}
		run += covered
		written = max(written, r.Out[run-1])
	}
	return calls
}

func (r *Runs) at(k *abi.Code, run, shape, column, width int) Call {
	bytes := func(port abi.Port, offset int) int {
		if !port.Uniform {
			offset += column
		}
		return offset * port.Type.Size()
	}
	c := Call{Shape: shape, Column: column, Width: width, Out: bytes(k.Output, r.Out[run])}
	for i, port := range k.Inputs {
		c.In[i] = bytes(port, r.offset(i, run))
	}
	return c
}

// spanning returns a tile of whole runs that fits from the given run on, or -1.
func (r *Runs) spanning(k *abi.Code, run, written int) int {
	return slices.IndexFunc(k.Tiles, func(s abi.Tile) bool {
		last := run + s.Runs() - 1
		if s.Span == 0 || s.Span*s.Lanes != r.Length || last >= len(r.Out) {
			return false
		}
		for next := run; next < last; next++ {
			if !r.sideBySide(k, next) {
				return false
			}
		}
		return (r.Out[run] <= written) == (r.Out[last] <= written)
	})
}

// sideBySide reports whether the next run follows this one in every array, as
// a spanning tile assumes. A contracting one reads each uniform input only once.
func (r *Runs) sideBySide(k *abi.Code, run int) bool {
	outStep, uniformStep := r.Length, 1
	if k.Output.Uniform {
		outStep, uniformStep = 1, 0
	}
	for i, port := range k.Inputs {
		step := r.Length
		if port.Uniform {
			step = uniformStep
		}
		if r.offset(i, run+1)-r.offset(i, run) != step {
			return false
		}
	}
	return r.Out[run+1]-r.Out[run] == outStep
}
