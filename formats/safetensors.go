package formats

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/nlpodyssey/safetensors"

	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/ndarray"
)

var tensorTypes = map[safetensors.DType]ndarray.DType{
	safetensors.F16: ndarray.F16, safetensors.BF16: ndarray.BF16, safetensors.F32: ndarray.F32, safetensors.F64: ndarray.F64,
	safetensors.I8: ndarray.I8, safetensors.I16: ndarray.I16, safetensors.I32: ndarray.I32, safetensors.I64: ndarray.I64,
	safetensors.U8: ndarray.U8, safetensors.U16: ndarray.U16, safetensors.U32: ndarray.U32, safetensors.U64: ndarray.U64,
	safetensors.BOOL: ndarray.Bool,
}

type tensorFile struct {
	header  safetensors.Metadata
	tensors map[string]*safetensors.TensorInfo
	data    []byte
}

func (f *File) openSafetensors() (archive, error) {
	data, err := f.whole()
	if err != nil {
		return nil, err
	}
	headerBytes, header, err := safetensors.ReadMetadata(data)
	if err != nil {
		return nil, fmt.Errorf("the safetensors header is damaged, or does not match the file's %d bytes: %w", len(data), err)
	}
	t := &tensorFile{header, header.Tensors(), data[8+headerBytes:]}
	for name, info := range t.tensors {
		if info.DataOffsets[1] > uint64(len(t.data)) { // The library's own check can overflow.
			return nil, fmt.Errorf("the tensor %q ends beyond the file's %d bytes", name, len(data))
		}
	}
	return t, nil
}

func (t *tensorFile) names() []string { return slices.Sorted(maps.Keys(t.tensors)) }

// array copies the tensor, since the file need not align it.
func (t *tensorFile) array(name string) (*ndarray.Array, error) {
	info := t.tensors[name]
	dims := make([]int, len(info.Shape))
	for i, n := range info.Shape {
		dims[i] = int(min(n, math.MaxInt))
	}
	a, err := ndarray.Zeros(tensorTypes[info.DType], dims...)
	if err != nil {
		return nil, err
	}
	copy((*strided.Array)(a).Bytes(), t.data[info.DataOffsets[0]:info.DataOffsets[1]])
	decode(a, false)
	return a, nil
}

// tensor is a safetensors.View. The library's own refuses a tensor without axes.
type tensor struct {
	dtype safetensors.DType
	dims  []uint64
	data  []byte
}

func (t tensor) DType() safetensors.DType { return t.dtype }
func (t tensor) Shape() []uint64          { return t.dims }
func (t tensor) Data() []byte             { return t.data }
func (t tensor) DataLen() uint64          { return uint64(len(t.data)) }

// WriteSafetensors writes named arrays, with metadata that may be nil. The format has no complex numbers.
func WriteSafetensors(w io.Writer, arrays map[string]*ndarray.Array, metadata map[string]string) error {
	if w == nil || arrays["__metadata__"] != nil {
		return errors.New("formats: the writer is nil, or an array has the reserved name __metadata__")
	}
	tensors := map[string]tensor{}
	for name, a := range arrays {
		data, err := encode(a)
		if err != nil {
			return fmt.Errorf("formats: %s: %w", name, err)
		}
		t, known := tensor{dims: []uint64{}, data: data}, false
		for stored, ours := range tensorTypes {
			if ours == a.DType() {
				t.dtype, known = stored, true
			}
		}
		if !known {
			return fmt.Errorf("formats: %s: safetensors has no type for %v", name, a.DType())
		}
		for _, n := range a.Shape() {
			t.dims = append(t.dims, uint64(n))
		}
		tensors[name] = t
	}
	return safetensors.SerializeToWriter(tensors, metadata, w)
}
