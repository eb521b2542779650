package dense

import (
	"fmt"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

// Gather sets row i of dst to row index[i] of src. All three are contiguous.
func (r *Run) Gather(dst, src, index *strided.Array) error {
	to, from := dst.Bytes(), src.Bytes()
	bytes := strided.Product(src.Dims()[1:]) * src.Type().Size()
	return r.eachEntry(index, src.Dims()[0], func(i, row int) { copy(to[i*bytes:][:bytes], from[row*bytes:]) })
}

// Scatter sets dst to zeros, and adds row i of src to its row index[i]. Sums of 16 bits are rounded once.
func (r *Run) Scatter(dst, src, index *strided.Array) error {
	switch src.Type() {
	case dtype.F32:
		return addRows(r, floats[float32](dst), src, index, dst.Dims()[0])
	case dtype.F64:
		return addRows(r, floats[float64](dst), src, index, dst.Dims()[0])
	}
	memory, err := r.temporary(2, dst.Size(), dtype.F32)
	if err != nil {
		return err
	}
	sums := unsafe.Slice((*float32)(memory), dst.Size())
	err = addRows(r, sums, src, index, dst.Dims()[0])
	for i, sum := range sums {
		strided.StoreFloat(dst.Element(i), dst.Type(), float64(sum))
	}
	return err
}

func floats[T abi.Wide](a *strided.Array) []T { return unsafe.Slice((*T)(a.Base()), a.Size()) }

func addRows[T abi.Wide](r *Run, sums []T, src, index *strided.Array, rows int) error {
	clear(sums)
	width := strided.Product(src.Dims()[1:])
	isHalf := src.Type() != src.Type().Wide()
	return r.eachEntry(index, rows, func(i, row int) {
		to := sums[row*width:][:width]
		if isHalf {
			for c := range to {
				to[c] += T(strided.LoadFloat(src.Element(i*width+c), src.Type()))
			}
			return
		}
		for c, x := range floats[T](src)[i*width:][:width] {
			to[c] += x
		}
	})
}

// eachEntry visits a list of row numbers in order, and checks each as it reads it.
func (r *Run) eachEntry(index *strided.Array, rows int, visit func(i, row int)) error {
	const entriesPerLook = 1024
	for i := range index.Size() {
		if i%entriesPerLook == 0 && r.ctx.Err() != nil {
			return r.ctx.Err()
		}
		var row int64
		if index.Type() == dtype.I32 {
			row = int64(*(*int32)(index.Element(i)))
		} else {
			row = *(*int64)(index.Element(i))
		}
		if row < 0 || row >= int64(rows) {
			return fmt.Errorf("index[%d] is %d, outside the %d rows", i, row, rows)
		}
		visit(i, int(row))
	}
	return nil
}
