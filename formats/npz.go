package formats

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/ndarray"
)

// npzFile decodes a member only when it is asked for, so that one it cannot decode does no harm.
type npzFile struct {
	file    *File
	members map[string]*zip.File
}

func (f *File) openNpz() (archive, error) {
	content, err := f.contentAt()
	if err != nil {
		return nil, err
	}
	r, err := openZip(content, f.size)
	if err != nil {
		return nil, err
	}
	z := &npzFile{f, map[string]*zip.File{}}
	for _, member := range r.File {
		if name, isArray := strings.CutSuffix(member.Name, ".npy"); isArray && !strings.HasPrefix(name, "__MACOSX/") {
			z.members[name] = member
		}
	}
	if len(z.members) == 0 {
		return nil, errors.New("it is a zip archive without npy arrays inside a compressed file; unpack it")
	}
	if z.members["format"] != nil && z.members["shape"] != nil && z.members["data"] != nil {
		f.format = SparseNpz
	}
	return z, nil
}

func (z *npzFile) names() []string { return slices.Sorted(maps.Keys(z.members)) }

func (z *npzFile) has(name string) bool { return z.members[name] != nil }

func (z *npzFile) open(name string) (r io.ReadCloser, size int64, err error) {
	// Deflate cannot do better than this.
	const mostRatio = 1040
	member := z.members[name]
	claimed := float64(member.UncompressedSize64)
	if err := z.file.options.checkBytes(claimed, z.file.stored.Size()); err != nil {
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
	h, err := z.file.readNpyHeader(r, size)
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
