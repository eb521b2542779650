package tensorfile

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// Meta is how an exported model describes a tensor.
type Meta struct {
	DType         int       `json:"dtype"`
	Sizes         []Integer `json:"sizes"`
	Strides       []Integer `json:"strides"`
	StorageOffset Integer   `json:"storage_offset"`
	Layout        int       `json:"layout"`
	RequiresGrad  bool      `json:"requires_grad"`
}

// Integer is a constant, or else a formula of symbols.
type Integer struct {
	Constant int `json:"as_int"`
	Symbolic *struct {
		Formula string `json:"expr_str"`
		// Hint is its value for the inputs that the model was exported with. It is nil if their data decide it.
		Hint *struct {
			Constant int `json:"as_int"`
		} `json:"hint"`
	} `json:"as_expr"`
}

// DenseLayout is the layout of all but sparse tensors.
const DenseLayout = 7

var exportedTypes = map[int]dtype.Type{
	1: dtype.U8, 2: dtype.I8, 3: dtype.I16, 4: dtype.I32, 5: dtype.I64, 6: dtype.F16, 7: dtype.F32, 8: dtype.F64,
	12: dtype.Bool, 13: dtype.BF16, 28: dtype.U16, 34: dtype.U32, 35: dtype.U64,
}

// ExportedType returns the type that has a number in exported models.
func ExportedType(number int) (t dtype.Type, isKnown bool) {
	t, isKnown = exportedTypes[number]
	return t, isKnown
}

func (a *archive) readExport() (f *File, err error) {
	const parsedBytes = 8 // Each byte of JSON takes about so many once it is parsed.
	f = new(File)
	if program := a.storages["models/model.json"]; program != nil {
		err = a.limit(parsedBytes * float64(program.size))
	}
	if err == nil {
		f.Program, err = a.read("models/model.json")
	}
	if err == nil {
		f.Tensors, err = a.readPayload("weights")
	}
	if err == nil {
		f.Constants, err = a.readPayload("constants")
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// readPayload takes a file of torch.save from PyTorch 2.8, and from later versions raw files that JSON describes.
func (a *archive) readPayload(kind string) (map[string]*Tensor, error) {
	folder := "data/" + kind + "/"
	if a.storages[folder+"model.pt"] != nil {
		return a.readNested(folder + "model.pt")
	}
	var payload struct {
		Config map[string]struct {
			Path      string `json:"path_name"`
			UsePickle bool   `json:"use_pickle"`
			Meta      Meta   `json:"tensor_meta"`
		} `json:"config"`
	}
	text, err := a.read(folder + "model_" + kind + "_config.json")
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &payload); err != nil {
		return nil, fmt.Errorf("the list of %s is damaged: %w", kind, err)
	}
	tensors := map[string]*Tensor{}
	for name, entry := range payload.Config {
		t := &Tensor{storage: a.storages[folder+entry.Path], offset: entry.Meta.StorageOffset.Constant}
		t.Dims = constants(entry.Meta.Sizes)
		t.strides = constants(entry.Meta.Strides)
		elementType, isKnown := ExportedType(entry.Meta.DType)
		t.setType(torchDTypes[:], torchDTypes[elementType])
		if !isKnown || entry.UsePickle {
			t.problem = fmt.Errorf("it is not a dense tensor of real numbers (its type has the number %d)",
				entry.Meta.DType)
		}
		tensors[name] = t
	}
	return tensors, nil
}

func (a *archive) readNested(name string) (map[string]*Tensor, error) {
	data, err := a.read(name)
	if err != nil {
		return nil, err
	}
	var saved *File
	nested, err := openArchive(bytes.NewReader(data), int64(len(data)), a.limit)
	if err == nil {
		saved, err = nested.readSaved()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return saved.Tensors, nil
}

func constants(sizes []Integer) []int {
	numbers := []int{}
	for _, size := range sizes {
		numbers = append(numbers, size.Constant)
	}
	return numbers
}
