package serving

import (
	"math"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/live"
)

// entries lists the nonzero ones of some rows of features, such as bags of words.
type entries struct {
	rows, columns []int32
	values        []float32
	blocks        []int32
}

// isSparse looks at a sample of the rows. A wrong guess costs time, and changes no result beyond its rounding.
func isSparse(g *live.Graph, t *live.Table) bool {
	const samples, leastWidth, zerosPerEntry = 64, 256, 20
	width := t.RowBytes / t.Type.Size()
	if t.Type != dtype.F32 || t.Read != nil || width < leastWidth {
		return false
	}
	defer g.Lock().End()
	defer g.Unlock()

	var rows []int32
	for member := 0; member < t.Of.Count(); member += 1 + t.Of.Count()/samples {
		rows = append(rows, t.Row(int32(member)))
	}
	var e entries
	e.find(t.Data(), width, rows)
	return zerosPerEntry*len(e.values) < len(rows)*width
}

// find has no branch that depends on the values, since the CPU would guess it wrong at each entry.
func (e *entries) find(data []byte, width int, rows []int32) {
	all := unsafe.Slice((*uint32)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/4)
	e.rows = e.rows[:0]
	e.columns = e.columns[:0]
	e.values = e.values[:0]
	for number, row := range rows {
		values := all[int(row)*width:][:width]
		first := len(e.columns)
		columns, count := slices.Grow(e.columns, width)[:first+width], first
		for _, start := range e.findBlocks(values) {
			for i, bits := range values[start:min(int(start)+perBlock, width)] {
				columns[count] = start + int32(i)
				count += int((bits | -bits) >> 31)
			}
		}

		e.columns = columns[:count]
		for _, column := range columns[first:count] {
			e.rows = append(e.rows, int32(number))
			e.values = append(e.values, math.Float32frombits(values[column]))
		}
	}
}

const perBlock = 8

// findBlocks returns the start of each block of a row that may have an entry.
func (e *entries) findBlocks(row []uint32) []int32 {
	blocks := unsafe.Slice((*[perBlock / 2]uint64)(unsafe.Pointer(&row[0])), len(row)/perBlock)
	e.blocks = slices.Grow(e.blocks[:0], len(blocks)+1)
	starts, count := e.blocks[:len(blocks)+1], 0
	for i := range blocks {
		bits := blocks[i][0] | blocks[i][1] | blocks[i][2] | blocks[i][3]
		starts[count] = int32(i * perBlock)
		count += int((bits | -bits) >> 63)
	}
	starts[count] = int32(len(blocks) * perBlock)
	return starts[:count+1]
}
