package serving

import (
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/live"
)

// entries lists the nonzero ones of some rows of features, such as bags of words.
type entries struct {
	rows, columns []int32
	values        []float32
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

// find passes over a cache line of zeros at a time.
func (e *entries) find(data []byte, width int, rows []int32) {
	const perLine = abi.Line / 4
	all := unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/4)
	e.rows, e.columns, e.values = e.rows[:0], e.columns[:0], e.values[:0]
	for number, row := range rows {
		values, first := all[int(row)*width:][:width], len(e.columns)
		found, count := slices.Grow(e.columns, width)[:first+width], first
		for column := 0; column < width; column += perLine {
			line := values[column:min(column+perLine, width)]
			if len(line) == perLine && isZero((*[perLine]uint32)(unsafe.Pointer(&line[0]))) {
				continue
			}
			for i, bits := range unsafe.Slice((*uint32)(unsafe.Pointer(&line[0])), len(line)) {
				if found[count] = int32(column + i); bits != 0 {
					count++
				}
			}
		}

		e.columns = found[:count]
		for _, column := range found[first:count] {
			e.rows, e.values = append(e.rows, int32(number)), append(e.values, values[column])
		}
	}
}

func isZero(w *[16]uint32) bool {
	return w[0]|w[1]|w[2]|w[3]|w[4]|w[5]|w[6]|w[7]|w[8]|w[9]|w[10]|w[11]|w[12]|w[13]|w[14]|w[15] == 0
}
