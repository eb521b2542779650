package formats

import (
	"io"

	"github.com/nlpodyssey/safetensors"

	"github.com/edgewise/edgewise/internal/core/tensorfile"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/mapped"
	"github.com/edgewise/edgewise/ndarray"
)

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
func WriteSafetensors(w io.Writer, arrays map[string]*ndarray.Array, metadata map[string]string) (err error) {
	defer mapped.Arm().Catch(&err)
	if w == nil || arrays[tensorfile.MetadataName] != nil {
		return fault.New("formats: the writer is nil, or an array has the reserved name __metadata__")
	}
	tensors := map[string]tensor{}
	for name, a := range arrays {
		data, err := encode(a)
		if err != nil {
			return fault.Errorf("formats: %s: %w", name, err)
		}
		if int(a.DType()) >= len(tensorfile.SafetensorsTypes) {
			return fault.Errorf("formats: %s: safetensors has no type for %v", name, a.DType())
		}
		t := tensor{dims: []uint64{}, data: data}
		if t.dtype, err = safetensors.ParseDType(tensorfile.SafetensorsTypes[a.DType()]); err != nil {
			return err
		}
		for _, n := range a.Shape() {
			t.dims = append(t.dims, uint64(n))
		}
		tensors[name] = t
	}
	return safetensors.SerializeToWriter(tensors, metadata, w)
}
