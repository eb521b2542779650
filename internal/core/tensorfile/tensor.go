// Package tensorfile reads files of named tensors: safetensors, and those of torch.save and
// torch.export.save. It serves the library and generated models alike, and runs nothing that a file names.
package tensorfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/half"
)

// File holds tensors that are read only on demand, so that a tensor of an unknown type does no harm.
type File struct {
	Tensors  map[string]*Tensor
	Metadata map[string]string
	// StateDicts holds the prefix of each state dict that lies inside a checkpoint.
	StateDicts []string
	// Program is an exported model's graph, and Constants are its tensors beyond the state dict.
	Program   []byte
	Constants map[string]*Tensor
	// isData holds the names of the tensors that are no weights, such as NumPy's arrays in a checkpoint.
	isData map[string]bool
}

// A Limit refuses to spend so many bytes on a part of a file.
type Limit func(bytes float64) error

// MostBytes returns what a file of the given size may expand to by default.
func MostBytes(stored int64) int64 {
	const least, mostExpansion = 256 << 20, 400
	return max(least, mostExpansion*stored)
}

// UsualLimit holds a file to [MostBytes].
func UsualLimit(stored int64) Limit {
	return func(bytes float64) error {
		if bytes > float64(MostBytes(stored)) {
			return fmt.Errorf("it expands beyond the limit of %d bytes", MostBytes(stored))
		}
		return nil
	}
}

// Open reads any of the formats from memory.
func Open(data []byte) (*File, error) {
	content := bytes.NewReader(data)
	size := int64(len(data))
	if bytes.HasPrefix(data, []byte("PK")) || IsLegacy(data) {
		return OpenTorch(content, size, UsualLimit(size), nil)
	}
	return OpenSafetensors(content, size, UsualLimit(size))
}

// Names returns the names of the tensors, sorted.
func (f *File) Names() []string {
	names := make([]string, 0, len(f.Tensors))
	for name := range f.Tensors {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// StateDict returns the tensors under a key.
// Without a key it finds a checkpoint's only state dict, or takes the whole file.
func (f *File) StateDict(key string) (*File, error) {
	switch {
	case key == "" && len(f.StateDicts) == 0 && len(f.isData) == 0:
		return f, nil
	case key == "" && len(f.StateDicts) == 0:
		return f.weightsUnder(""), nil
	case key == "" && len(f.StateDicts) > 1:
		return nil, fmt.Errorf("it has the state dicts %.300s; choose one", strings.Join(f.StateDicts, ", "))
	case key == "":
		key = f.StateDicts[0]
	}
	part := f.weightsUnder(key + ".")
	if len(part.Tensors) == 0 {
		return nil, fmt.Errorf("it has no state dict %.80q", key)
	}
	return part, nil
}

// weightsUnder returns the tensors whose names have a prefix. Data is left out, unless there is nothing else.
func (f *File) weightsUnder(prefix string) *File {
	weights := map[string]*Tensor{}
	data := map[string]*Tensor{}
	for name, t := range f.Tensors {
		rest, isInside := strings.CutPrefix(name, prefix)
		if isInside && f.isData[name] {
			data[rest] = t
		} else if isInside {
			weights[rest] = t
		}
	}
	if len(weights) == 0 {
		weights = data
	}
	return &File{Tensors: weights, Metadata: f.Metadata}
}

// Tensor is a view of a storage.
type Tensor struct {
	Type dtype.Type
	Dims []int
	// strides and offset count elements. Without strides, the tensor is all of its storage.
	strides []int
	offset  int
	storage *storage
	// isNegated is PyTorch's negative bit: the elements are the negatives of those in the storage.
	isNegated bool
	// problem says why the tensor cannot be read.
	problem error
}

// NewTensor returns a tensor over the size little-endian bytes that open reads. Without strides it is row-major.
func NewTensor(t dtype.Type, dims, strides []int, size int64, open func() (io.ReadCloser, error), limit Limit) *Tensor {
	return &Tensor{Type: t, Dims: dims, strides: strides, storage: &storage{size: size, open: open, limit: limit}}
}

// Unreadable returns a tensor that gives an error once it is asked for.
func Unreadable(problem error) *Tensor { return &Tensor{problem: problem} }

type storage struct {
	size  int64
	open  func() (io.ReadCloser, error)
	limit Limit
	// whole is kept once a tensor has read only a part, since others will read the rest.
	whole []byte
}

func (s *storage) read(to []byte) error {
	r, err := s.open()
	if err != nil {
		return err
	}
	_, err = io.ReadFull(r, to)
	if err == nil {
		_, err = io.Copy(io.Discard, r) // A checksum is verified at the end.
	}
	err = errors.Join(err, r.Close())
	if err != nil {
		return fmt.Errorf("the data is damaged or cut short: %w", err)
	}
	return nil
}

func (s *storage) bytes() ([]byte, error) {
	if s.whole != nil {
		return s.whole, nil
	}
	if err := s.limit(float64(s.size)); err != nil {
		return nil, err
	}
	data := make([]byte, s.size)
	if err := s.read(data); err != nil {
		return nil, err
	}
	s.whole = data
	return data, nil
}

// Is reports whether two tensors are the same elements of one storage, as tied weights are.
func (t *Tensor) Is(other *Tensor) bool {
	return t.storage == other.storage && t.offset == other.offset && t.isNegated == other.isNegated &&
		slices.Equal(t.Dims, other.Dims) && slices.Equal(t.strides, other.strides)
}

// Count checks the tensor against its storage and the limit, and returns the number of its elements.
func (t *Tensor) Count() (int, error) {
	if t.problem != nil {
		return 0, t.problem
	}
	count := 1.0
	last := float64(t.offset)
	size := float64(t.Type.Size())
	hasNegative := slices.ContainsFunc(slices.Concat(t.Dims, t.strides), func(n int) bool { return n < 0 })
	if hasNegative || t.strides != nil && len(t.strides) != len(t.Dims) {
		return 0, fmt.Errorf("it has the shape %v and the strides %v", t.Dims, t.strides)
	}
	for axis, n := range t.Dims {
		count *= float64(n)
		if t.strides != nil {
			last += float64(n-1) * float64(t.strides[axis])
		}
	}
	if slices.Contains(t.Dims, 0) {
		count = 0 // The other lengths may have made it infinite, and so NaN.
	}
	stored := float64(t.storage.size)
	if t.strides == nil && count*size != stored || t.offset < 0 || count != 0 && !((last+1)*size <= stored) {
		return 0, fmt.Errorf("it has %d bytes, which do not hold %v%v", t.storage.size, t.Type, t.Dims)
	}
	return int(count), t.storage.limit(count * size)
}

// Read fills the bytes of Count elements, in row-major order and little-endian.
func (t *Tensor) Read(to []byte) error {
	err := t.readStored(to)
	if t.isNegated {
		negate(to, t.Type)
	}
	return err
}

func negate(elements []byte, t dtype.Type) {
	size := t.Size()
	if t.IsComplex() {
		size /= 2
	}
	for ; len(elements) >= size; elements = elements[size:] {
		if t.IsInteger() {
			var word [8]byte
			copy(word[:size], elements)
			binary.LittleEndian.PutUint64(word[:], -binary.LittleEndian.Uint64(word[:]))
			copy(elements, word[:size])
		} else if t != dtype.Bool {
			elements[size-1] ^= 0x80
		}
	}
}

func (t *Tensor) readStored(to []byte) error {
	isWhole := int64(len(to)) == t.storage.size
	stride := 1
	for axis := len(t.strides) - 1; axis >= 0; axis-- {
		isWhole = isWhole && (t.strides[axis] == stride || t.Dims[axis] == 1)
		stride *= t.Dims[axis]
	}
	switch {
	case len(to) == 0:
		return nil
	case isWhole:
		return t.storage.read(to)
	}
	data, err := t.storage.bytes()
	if err != nil {
		return err
	}
	size := t.Type.Size()
	for i := 0; i*size < len(to); i++ {
		copy(to[i*size:][:size], data[t.place(i)*size:])
	}
	return nil
}

// place returns where in the storage the element with a row-major number lies.
func (t *Tensor) place(element int) int {
	at := t.offset
	for axis := len(t.Dims) - 1; axis >= 0; axis-- {
		at += element % t.Dims[axis] * t.strides[axis]
		element /= t.Dims[axis]
	}
	return at
}

// Values returns the elements in a type that models compute in.
func Values[T float32 | float64 | int64](t *Tensor) ([]T, error) {
	count, err := t.Count()
	if err == nil && t.Type.IsComplex() {
		err = errors.New("it holds complex numbers")
	}
	if err == nil {
		err = t.storage.limit(float64(count) * 8)
	}
	if err != nil {
		return nil, err
	}
	data := make([]byte, count*t.Type.Size())
	values := make([]T, count)
	if err := t.Read(data); err != nil {
		return nil, err
	}
	for i := range values {
		var word [8]byte
		copy(word[:t.Type.Size()], data[i*t.Type.Size():])
		values[i] = decode[T](t.Type, binary.LittleEndian.Uint64(word[:]))
	}
	return values, nil
}

func decode[T float32 | float64 | int64](t dtype.Type, bits uint64) T {
	switch t {
	case dtype.F32:
		return T(math.Float32frombits(uint32(bits)))
	case dtype.F64:
		return T(math.Float64frombits(bits))
	case dtype.F16:
		return T(half.F16(bits).Float32())
	case dtype.BF16:
		return T(half.BF16(bits).Float32())
	case dtype.I8, dtype.I16, dtype.I32, dtype.I64:
		unused := 64 - 8*t.Size()
		return T(int64(bits) << unused >> unused)
	case dtype.Bool:
		return T(min(bits, 1))
	default:
		return T(bits)
	}
}

func unreadable(name string) error {
	return fmt.Errorf("it has the type %.40q, which is not read; convert it to F16, BF16 or F32", name)
}
