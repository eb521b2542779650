package formats

import (
	"fmt"
	"io"
	"math"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/mapped"
	"github.com/edgewise/edgewise/ndarray"
)

func (f *File) readNpy() (*ndarray.Array, error) {
	r := f.content()
	h, err := f.readNpyHeader(r, f.size)
	if err != nil {
		return nil, err
	}
	asStored := !h.fortran && h.bigEndian == hostIsBigEndian && h.dtype != ndarray.Bool && h.bytes%h.dtype.Size() == 0
	if f.options.Map && f.handle != nil && f.compression == nil && asStored && int64(h.bytes) < f.size && f.size <= math.MaxInt {
		data, unmapped := mapped.Read(f.handle, int(f.size))
		if unmapped == nil {
			return (*ndarray.Array)(strided.Wrap(unsafe.Pointer(&data[h.bytes]), dtype.Type(h.dtype), h.dims).Frozen()), nil
		}
		// Where mapping fails, reading may still work.
		a, err := h.read(r)
		if err != nil {
			return nil, fmt.Errorf("%w (mapping it failed too: %w)", err, unmapped)
		}
		return a, nil
	}
	return h.read(r)
}

// read returns the array that follows the header, in row-major order.
func (h npyHeader) read(r io.Reader) (*ndarray.Array, error) {
	if h.fortran {
		slices.Reverse(h.dims)
	}
	a, err := ndarray.Zeros(h.dtype, h.dims...)
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(r, (*strided.Array)(a).Bytes()); err != nil {
		return nil, fmt.Errorf("the data is damaged or cut short: %w", err)
	}
	if decode(a, h.bigEndian); !h.fortran {
		return a, nil
	}
	transposed, err := a.Permute()
	if err != nil {
		return nil, err
	}
	return transposed.Clone()
}

// WriteNpy writes an array in NumPy's format, which has no bfloat16.
func WriteNpy(w io.Writer, a *ndarray.Array) (err error) {
	defer mapped.Arm().Catch(&err)
	if w == nil {
		return fault.New("formats: the writer is nil")
	}
	data, err := encode(a)
	if err != nil {
		return fault.Errorf("formats: %w", err)
	}
	header, err := encodeNpyHeader(a)
	if err != nil {
		return fault.Errorf("formats: %w", err)
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}
