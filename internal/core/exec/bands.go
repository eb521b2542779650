package exec

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// band is a block of columns of the adjacency matrix: one stretch of each row's positions.
// Side by side, the stretches have positions of their own.
type band struct {
	// firsts holds where each stretch starts among the old positions, and offsets among the new.
	firsts, offsets index.List
}

// cutIntoBands cuts each row where its stream first reaches each block of
// blockRows, and leaves out the rows that are longer than longest. Positions
// keep their order, so it returns nil unless most rows ascend.
func cutIntoBands(rows *topology.Grouping, stream index.List, blockRows, count, longest int) []band {
	bands := make([]band, count)
	for i := range bands {
		bands[i] = band{index.Make(rows.Rows, stream.Wide()), index.Make(rows.Rows+1, stream.Wide())}
	}
	measure := measureStretch[int32]
	if stream.Wide() {
		measure = measureStretch[int64]
	}
	misplaced := 0
	for row := range rows.Rows {
		first, end := rows.Offset(row), rows.Offset(row+1)
		if end-first > longest {
			end = first
		}
		for i, b := range bands {
			length, below := measure(stream.Range(first, end), i*blockRows, (i+1)*blockRows)
			b.firsts.Set(row, first)
			b.offsets.Set(row+1, b.offsets.At(row)+length)
			first += length
			misplaced += below
		}
		if misplaced > stream.Len()/8 {
			return nil
		}
	}
	return bands
}

// measureStretch counts the entries before the first that reaches high, and how many of them are below low.
func measureStretch[I abi.Index](stream index.List, low, high int) (length, below int) {
	for _, row := range index.Entries[I](stream) {
		if int(row) >= high {
			break
		}
		length++
		if int(row) < low {
			below++
		}
	}
	return length, below
}

func (b band) positions() int { return b.offsets.At(b.firsts.Len()) }

// take returns the band's part of a list with an entry for each old position. An absent list is the identity.
func (b band) take(l index.List, into []byte) index.List {
	if b.firsts.Wide() {
		return takeBand[int64](b, l, into)
	}
	return takeBand[int32](b, l, into)
}

func takeBand[I abi.Index](b band, l index.List, into []byte) index.List {
	taken := unsafe.Slice((*I)(unsafe.Pointer(unsafe.SliceData(into))), b.positions())
	from, offsets := index.Entries[I](l), index.Entries[I](b.offsets)
	for row, first := range index.Entries[I](b.firsts) {
		stretch := taken[offsets[row]:offsets[row+1]]
		if !l.Absent() {
			copy(stretch, from[first:])
			continue
		}
		for i := range stretch {
			stretch[i] = first + I(i)
		}
	}
	return index.Wrap(taken)
}
