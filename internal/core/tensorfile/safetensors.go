package tensorfile

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// MetadataName is the name that a safetensors file keeps for its metadata.
const MetadataName = "__metadata__"

// SafetensorsTypes holds the format's name for each type that it has.
var SafetensorsTypes = [...]string{
	dtype.F32: "F32", dtype.F64: "F64", dtype.F16: "F16", dtype.BF16: "BF16",
	dtype.I8: "I8", dtype.I16: "I16", dtype.I32: "I32", dtype.I64: "I64",
	dtype.U8: "U8", dtype.U16: "U16", dtype.U32: "U32", dtype.U64: "U64", dtype.Bool: "BOOL",
}

type headerEntry struct {
	DType   string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

// OpenSafetensors reads a file's header.
func OpenSafetensors(content io.ReaderAt, size int64, limit Limit) (*File, error) {
	f := &File{Tensors: map[string]*Tensor{}}
	if err := f.readHeader(content, size, limit); err != nil {
		const format = "the safetensors header is damaged, or does not match the file's %d bytes: %w"
		return nil, fmt.Errorf(format, size, err)
	}
	return f, nil
}

func (f *File) readHeader(content io.ReaderAt, size int64, limit Limit) error {
	const lengthBytes, longest = 8, 100_000_000 // The format sets this limit.
	var length uint64
	if err := binary.Read(io.NewSectionReader(content, 0, size), binary.LittleEndian, &length); err != nil {
		return err
	}
	if length > min(longest, uint64(size-lengthBytes)) {
		return fmt.Errorf("it claims %d bytes", length)
	}
	if err := limit(8 * float64(length)); err != nil {
		return err
	}
	var entries map[string]json.RawMessage
	if err := json.NewDecoder(io.NewSectionReader(content, lengthBytes, int64(length))).Decode(&entries); err != nil {
		return err
	}
	start := lengthBytes + int64(length)
	var offsets [][2]int64
	for name, text := range entries {
		var entry headerEntry
		var err error
		if name == MetadataName {
			err = json.Unmarshal(text, &f.Metadata)
		} else {
			err = json.Unmarshal(text, &entry)
			f.Tensors[name] = entry.tensor(content, start, limit)
			offsets = append(offsets, entry.Offsets)
		}
		if err != nil {
			return fmt.Errorf("%.80q: %w", name, err)
		}
	}
	return checkOffsets(offsets, size-start)
}

func (e headerEntry) tensor(content io.ReaderAt, start int64, limit Limit) *Tensor {
	size := e.Offsets[1] - e.Offsets[0]
	open := func() (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(content, start+e.Offsets[0], size)), nil
	}
	t := slices.Index(SafetensorsTypes[:], e.DType)
	if t < 0 {
		return &Tensor{problem: unreadable(e.DType)}
	}
	return &Tensor{Type: dtype.Type(t), Dims: e.Shape, storage: &storage{size: size, open: open, limit: limit}}
}

// checkOffsets makes sure that the tensors follow one another, and fill the file.
func checkOffsets(offsets [][2]int64, size int64) error {
	end := int64(0)
	slices.SortFunc(offsets, func(a, b [2]int64) int { return slices.Compare(a[:], b[:]) })
	for _, span := range offsets {
		if span[0] != end || span[1] < end {
			return fmt.Errorf("a tensor has the offsets %v, want it to start at %d", span, end)
		}
		end = span[1]
	}
	if end != size {
		return fmt.Errorf("the tensors have %d bytes", end)
	}
	return nil
}
