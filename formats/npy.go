package formats

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/ndarray"
)

var hostIsBigEndian = binary.NativeEndian.Uint16([]byte{0, 1}) == 1

// ReadNpy reads an array in NumPy's format, in any version, order of axes and order of bytes.
func ReadNpy(r io.Reader) (*ndarray.Array, error) {
	h, err := readNpyHeader(r)
	if err != nil {
		return nil, err
	}
	if h.fortran {
		slices.Reverse(h.dims)
	}
	a, err := ndarray.Zeros(h.dtype, h.dims...)
	if err != nil {
		return nil, err
	}
	data := (*strided.Array)(a).Bytes()
	if n, err := io.ReadFull(r, data); err != nil {
		return nil, fmt.Errorf("the file has %d bytes of data, but its header promises %d: %w", n, len(data), err)
	}
	if h.bigEndian != hostIsBigEndian {
		swapBytes(data, h.dtype)
	}
	for i := 0; h.dtype == ndarray.Bool && i < len(data); i++ {
		data[i] = min(data[i], 1) // Go knows no other truth values.
	}
	if !h.fortran {
		return a, nil
	}
	transposed, err := a.Permute()
	if err != nil {
		return nil, err
	}
	return transposed.Clone()
}

// WriteNpy writes an array in NumPy's format, which has no bfloat16.
func WriteNpy(w io.Writer, a *ndarray.Array) error {
	if !(*strided.Array)(a).Valid() {
		return errors.New("the array is nil")
	}
	header, err := encodeNpyHeader(a)
	if err == nil && (!a.IsContiguous() || hostIsBigEndian) {
		a, err = a.Clone()
	}
	if err != nil {
		return err
	}
	data := (*strided.Array)(a).Bytes()
	if hostIsBigEndian {
		swapBytes(data, a.DType())
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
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
