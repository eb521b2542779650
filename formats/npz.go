package formats

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/memory"
	"github.com/edgewise/edgewise/ndarray"
)

// npzFile decodes a member only when it is asked for, so that one it cannot decode does no harm.
type npzFile struct {
	options Options
	stored  int64
	members map[string]*zip.File
}

// whole returns the file's content in memory.
func (f *File) whole() ([]byte, error) {
	if err := memory.Check(int(min(f.size, 1<<62)), 1); err != nil {
		return nil, err
	}
	data := make([]byte, f.size)
	_, err := io.ReadFull(f.content(), data)
	return data, err
}

func (f *File) openNpz() (archive, error) {
	var content io.ReaderAt = f.stored
	if f.gzipped {
		data, err := f.whole()
		if err != nil {
			return nil, err
		}
		content = bytes.NewReader(data)
	}
	r, err := zip.NewReader(content, f.size)
	if err != nil {
		return nil, fmt.Errorf("the zip archive is damaged or cut short: %w", err)
	}
	z := &npzFile{f.options, f.stored.Size(), map[string]*zip.File{}}
	for _, member := range r.File {
		if name, isArray := strings.CutSuffix(member.Name, ".npy"); isArray {
			z.members[name] = member
		}
	}
	if len(z.members) == 0 {
		return nil, errors.New("it is a zip archive without npy arrays; save a spreadsheet as CSV, and a PyTorch file as safetensors")
	}
	if z.members["format"] != nil && z.members["shape"] != nil && z.members["data"] != nil {
		f.format = SparseNpz
	}
	return z, nil
}

func (z *npzFile) names() []string { return slices.Sorted(maps.Keys(z.members)) }

func (z *npzFile) open(name string) (r io.ReadCloser, size int64, err error) {
	// Deflate cannot do better than this.
	const mostRatio = 1040
	member := z.members[name]
	claimed := float64(member.UncompressedSize64)
	if err := z.options.checkBytes(claimed, z.stored); err != nil {
		return nil, 0, err
	}
	if claimed > mostRatio*float64(member.CompressedSize64) {
		return nil, 0, fmt.Errorf("it claims %.0f bytes, more than its %d can hold", claimed, member.CompressedSize64)
	}
	r, err = member.Open()
	return r, int64(member.UncompressedSize64), err
}

func (z *npzFile) array(name string) (*ndarray.Array, error) {
	r, size, err := z.open(name)
	if err != nil {
		return nil, err
	}
	h, err := readNpyHeader(r, size)
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	a, err := h.read(r)
	if err == nil {
		_, err = io.Copy(io.Discard, r) // The checksum is verified at the end.
	}
	return a, cmp.Or(err, r.Close())
}

// text reads a member that is one short string, in bytes or in UTF-32.
func (z *npzFile) text(name string) (string, error) {
	r, _, err := z.open(name)
	if err != nil {
		return "", err
	}
	var data []byte
	if _, _, err = readNpyPreamble(r); err == nil {
		data, err = io.ReadAll(io.LimitReader(r, 256))
	}
	return strings.ReplaceAll(string(data), "\x00", ""), cmp.Or(err, r.Close())
}
