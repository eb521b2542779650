package formats

import (
	"cmp"
	"errors"
	"io"

	"github.com/edgewise/edgewise/formats/internal/pickled"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/tensorfile"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/ndarray"
)

// tensorFile is a safetensors file, or one of PyTorch's.
type tensorFile struct {
	*tensorfile.File
	file *File
}

// openTorch also reads the NumPy arrays and PyG's graphs in a file of torch.save.
func openTorch(content io.ReaderAt, size int64, limit tensorfile.Limit) (*tensorfile.File, error) {
	return tensorfile.OpenTorch(content, size, limit, pickled.Data{})
}

func (f *File) openTensors(open func(io.ReaderAt, int64, tensorfile.Limit) (*tensorfile.File, error)) (archive, error) {
	content, err := f.contentAt()
	if err != nil {
		return nil, err
	}
	tensors, err := open(content, f.size, func(bytes float64) error {
		if bytes > float64(f.size) {
			if err := f.options.checkBytes(bytes, f.stored.Size()); err != nil {
				return err
			}
		}
		return memory.Check(int(bytes), 1)
	})
	if err != nil {
		return nil, err
	}
	if tensors.Program != nil {
		f.format = Exported
	}
	return tensorFile{tensors, f}, nil
}

// StateDict returns the part of a PyTorch checkpoint that lies under a key, such as "model", as a file
// of its own. Without a key it finds the only state dict; a file that is no checkpoint is its own.
// The part is valid until f is closed.
func (f *File) StateDict(key string) (*File, error) {
	if f.Format() == 0 {
		return nil, errNotOpen
	}
	whole, hasTensors := f.members.(tensorFile)
	switch {
	case !hasTensors && key == "":
		return f, nil
	case !hasTensors:
		return nil, f.fail(errors.New("it is not a checkpoint with state dicts"))
	}
	tensors, err := whole.StateDict(key)
	if err != nil {
		return nil, f.fail(err)
	}
	part := *f
	part.setMembers(tensorFile{tensors, f})
	// Closing the part must leave f open.
	part.handle = nil
	part.expanded = nil
	return &part, nil
}

func (t tensorFile) names() []string { return t.Names() }

func (t tensorFile) has(name string) bool { return t.Tensors[name] != nil }

// array copies the tensor, since the file need not align it.
func (t tensorFile) array(name string) (*ndarray.Array, error) {
	stored := t.Tensors[name]
	_, err := stored.Count()
	if err := cmp.Or(err, t.file.checkRows(stored.Dims)); err != nil {
		return nil, err
	}
	a, err := ndarray.Zeros(ndarray.DType(stored.Type), stored.Dims...)
	if err == nil {
		err = stored.Read((*strided.Array)(a).Bytes())
	}
	if err != nil {
		return nil, err
	}
	decode(a, false)
	return a, nil
}
