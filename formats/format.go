package formats

import (
	"bytes"
	"errors"
	"fmt"
)

// A Format is a kind of file.
type Format uint8

// The formats.
const (
	// Text is an edge list or a table.
	Text Format = iota + 1
	MatrixMarket
	Npy
	// Npz is NumPy's archive of named arrays.
	Npz
	// SparseNpz is a matrix from SciPy's save_npz.
	SparseNpz
	Safetensors
)

// String returns the format's usual name.
func (f Format) String() string {
	if f < Text || f > Safetensors {
		return fmt.Sprintf("Format(%d)", uint8(f))
	}
	return [...]string{"text", "Matrix Market", "npy", "npz", "SciPy sparse npz", "safetensors"}[f-Text]
}

// foreign lists formats that are not read, for a better message than "binary".
var foreign = []struct{ magic, name string }{
	{"PAR1", "Parquet"}, {"ARROW1", "Arrow"}, {"\x89HDF", "HDF5"}, {"MATLAB ", "MATLAB"}, {"\xd0\xcf\x11\xe0", "Excel"},
	{"\x28\xb5\x2f\xfd", "zstd"}, {"BZh9", "bzip2"}, {"\xfd7zXZ", "xz"}, {gzipMagic, "twice gzipped"},
	{"\x80\x02", "pickle"}, {"\x80\x03", "pickle"}, {"\x80\x04", "pickle"}, {"\x80\x05", "pickle"},
}

func (f *File) recognise() (Format, error) {
	head := f.head()
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case len(head) == 0:
		return 0, errors.New("the file is empty")
	case starts(npyMagic):
		return Npy, nil
	case starts("PK\x03\x04") || starts("PK\x05\x06"):
		return Npz, nil
	case len(head) > 8 && head[8] == '{' && head[7] == 0:
		return Safetensors, nil
	}
	const want = "want text, Matrix Market, npy, npz or safetensors"
	for _, other := range foreign {
		if starts(other.magic) {
			return 0, fmt.Errorf("it is a %s file, %s", other.name, want)
		}
	}
	if bytes.IndexByte(head, 0) >= 0 && !starts("\xff\xfe") && !starts("\xfe\xff") {
		return 0, errors.New("it has NUL bytes, as binary files and UTF-16 without a byte-order mark do; " + want)
	}
	if banner(f.lines()) != nil {
		return MatrixMarket, nil
	}
	return Text, nil
}
