package formats

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/ndarray"
)

// archive is a file of named arrays.
type archive interface {
	names() []string
	has(name string) bool
	array(name string) (*ndarray.Array, error)
}

// Members returns the sorted names of the arrays in an archive: npz, safetensors or PyTorch's.
// A name in a checkpoint is the keys that lead to the tensor, joined by dots.
func (f *File) Members() []string {
	if f == nil || f.members == nil {
		return nil
	}
	return f.members.names()
}

// Metadata returns a safetensors file's metadata.
func (f *File) Metadata() map[string]string {
	if f.Format() != Safetensors {
		return nil
	}
	return maps.Clone(f.members.(tensorFile).Metadata)
}

// Array reads the named member of an archive. With an empty name it reads the
// file's only array: a sparse matrix becomes a dense one in f64, and text or Parquet a table in f32.
func (f *File) Array(member string) (a *ndarray.Array, err error) {
	switch {
	case f.Format() == 0:
		return nil, errNotOpen
	case f.members != nil && (member != "" || f.format != SparseNpz):
		a, err = f.member(member)
	case member != "":
		err = fmt.Errorf("it is a %v file, which has no member %q", f.format, member)
	case f.format == Npy:
		a, err = f.readNpy()
	case f.format.HasColumns():
		var t *Table
		if t, err = f.readTable(TableOptions{}); err == nil {
			if a = t.Values; t.IDs != nil && !countsFrom(0, t.IDs) {
				err = errors.New("its rows have ids, but rows in the order of the nodes are needed here")
			}
		}
	case f.format == GraphML:
		err = errors.New("it is a GraphML file, of which only the edges and their weights are read")
	default:
		a, err = f.densify()
	}
	if err != nil {
		return nil, f.fail(err)
	}
	return a, nil
}

func (f *File) member(name string) (*ndarray.Array, error) {
	if !f.members.has(name) {
		names := f.members.names()
		if name != "" || len(names) != 1 {
			return nil, fmt.Errorf("it has the members %.300s; choose one with the option Member", strings.Join(names, ", "))
		}
		name = names[0]
	}
	a, err := f.members.array(name)
	if err != nil {
		return nil, fmt.Errorf("member %q: %w", name, err)
	}
	return a, nil
}

// firstMember returns the first of the names that the file has, or "".
func (f *File) firstMember(names ...string) string {
	if f.members == nil {
		return ""
	}
	if i := slices.IndexFunc(names, f.members.has); i >= 0 {
		return names[i]
	}
	return ""
}

// floats returns an array's elements in row-major order.
func floats(a *ndarray.Array) ([]float64, error) {
	wide, err := a.Convert(ndarray.F64)
	if err != nil {
		return nil, err
	}
	return ndarray.Data[float64](wide)
}
