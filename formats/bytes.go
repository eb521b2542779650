package formats

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/ndarray"
)

var hostIsBigEndian = binary.NativeEndian.Uint16([]byte{0, 1}) == 1

// decode turns the bytes of a file into the array's elements, in place.
func decode(a *ndarray.Array, bigEndian bool) {
	data := (*strided.Array)(a).Bytes()
	if bigEndian != hostIsBigEndian {
		swapBytes(data, a.DType())
	}
	for i := 0; a.DType() == ndarray.Bool && i < len(data); i++ {
		data[i] = min(data[i], 1) // Go knows no other truth values.
	}
}

// encode returns the elements in row-major order, little-endian. It copies only if it must.
func encode(a *ndarray.Array) (data []byte, err error) {
	if !(*strided.Array)(a).Valid() {
		return nil, errors.New("the array is nil")
	}
	if !a.IsContiguous() || hostIsBigEndian {
		if a, err = a.Clone(); err != nil {
			return nil, err
		}
	}
	if data = (*strided.Array)(a).Bytes(); hostIsBigEndian {
		swapBytes(data, a.DType())
	}
	return data, nil
}

func swapBytes(data []byte, t ndarray.DType) {
	size := t.Size()
	if t == ndarray.C64 || t == ndarray.C128 {
		size /= 2
	}
	for number := range slices.Chunk(data, size) {
		slices.Reverse(number)
	}
}
