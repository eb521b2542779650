package pickled

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/tensorfile"
)

// NumPyTypes holds the types by NumPy's codes for them, without a byte order.
var NumPyTypes = map[string]dtype.Type{
	"f2": dtype.F16, "f4": dtype.F32, "f8": dtype.F64,
	"i1": dtype.I8, "i2": dtype.I16, "i4": dtype.I32, "i8": dtype.I64,
	"u1": dtype.U8, "u2": dtype.U16, "u4": dtype.U32, "u8": dtype.U64,
	"b1": dtype.Bool, "c8": dtype.C64, "c16": dtype.C128,
}

var errArray = errors.New("the NumPy array is damaged")

type elementType struct {
	dtype.Type
	isBigEndian bool
}

// array returns the array or scalar that a call would make, or nil if the call is not NumPy's.
func (s *simplifier) array(call *object) *tensorfile.Tensor {
	var descriptor, shape, data *object
	isFortran := false
	switch strings.TrimPrefix(strings.TrimPrefix(call.Text, "numpy.core."), "numpy._core.") {
	case "multiarray._reconstruct": // The state is (version, shape, dtype, is Fortran, data).
		shape = item(call.State, 1)
		descriptor = item(call.State, 2)
		isFortran = item(call.State, 3).Number != 0
		data = item(call.State, 4)
	case "numeric._frombuffer":
		data = item(call, 0)
		descriptor = item(call, 1)
		shape = item(call, 2)
		order := item(call, 3).Text
		if order != "C" && order != "F" {
			return tensorfile.Unreadable(errors.New("the array's axes are permuted; save np.ascontiguousarray of it"))
		}
		isFortran = order == "F"
	case "multiarray.scalar":
		descriptor = item(call, 0)
		data = item(call, 1)
		shape = &object{Kind: tensorfile.ListObject}
	default:
		return nil
	}
	element, err := elementTypeOf(descriptor)
	if err != nil {
		return tensorfile.Unreadable(err)
	}
	dims, err := dimsOf(shape)
	if err != nil {
		return tensorfile.Unreadable(err)
	}
	return s.tensor(element, dims, isFortran, data)
}

// elementTypeOf reads a call of numpy.dtype, whose state has the byte order.
func elementTypeOf(descriptor *object) (elementType, error) {
	code := item(descriptor, 0).Text
	t, isKnown := NumPyTypes[code[:min(len(code), 8)]]
	switch {
	case descriptor.Text != "numpy.dtype":
		return elementType{}, errArray
	case strings.HasPrefix(code, "O"):
		return elementType{}, errors.New("the array holds Python objects, want numbers")
	case !isKnown:
		return elementType{}, fmt.Errorf("the array has the NumPy type %.20q, want numbers", code)
	}
	return elementType{Type: t, isBigEndian: item(descriptor.State, 1).Text == ">"}, nil
}

func dimsOf(shape *object) ([]int, error) {
	const mostAxes = 64
	if shape.Kind != tensorfile.ListObject || len(shape.Items) > mostAxes {
		return nil, errArray
	}
	dims := make([]int, len(shape.Items))
	for axis, n := range shape.Items {
		if n.Kind != tensorfile.IntegerObject {
			return nil, errArray
		}
		dims[axis] = n.Number
	}
	return dims, nil
}

// tensor returns a tensor that decodes an object of bytes when it is read.
func (s *simplifier) tensor(element elementType, dims []int, isFortran bool, data *object) *tensorfile.Tensor {
	// Protocol 2 has no bytes. It writes them as text to be encoded in Latin-1, or as bytes() if there are none.
	isLatin1 := data.Text == "_codecs.encode" && item(data, 1).Text == "latin1"
	var stored string
	size := 0
	switch {
	case data.Kind == tensorfile.TextObject:
		stored = data.Text
		size = len(stored)
	case isLatin1:
		stored = item(data, 0).Text
		size = s.latin1Size(item(data, 0))
	case data.Kind != tensorfile.CallObject || len(data.Items) > 0:
		return tensorfile.Unreadable(errArray)
	}
	open := func() (io.ReadCloser, error) {
		if !isLatin1 && !element.isBigEndian {
			return io.NopCloser(strings.NewReader(stored)), nil
		}
		if err := s.limit(float64(size)); err != nil {
			return nil, err
		}
		elements, err := decode(stored, size, isLatin1, element)
		return io.NopCloser(bytes.NewReader(elements)), err
	}
	var strides []int
	if isFortran {
		count := 1
		for _, n := range dims {
			strides = append(strides, count)
			count *= n
		}
		if count*element.Size() != size { // Tensor.Count checks the rest, such as an overflow.
			return tensorfile.Unreadable(errArray)
		}
	}
	return tensorfile.NewTensor(element.Type, dims, strides, int64(size), open, s.limit)
}

// latin1Size counts each text once, however many arrays share it.
func (s *simplifier) latin1Size(encoded *object) int {
	size, isKnown := s.latin1Sizes[encoded]
	if !isKnown {
		size = utf8.RuneCountInString(encoded.Text)
		s.latin1Sizes[encoded] = size
	}
	return size
}

// decode returns the little-endian bytes of the elements.
func decode(stored string, size int, isLatin1 bool, element elementType) ([]byte, error) {
	elements := make([]byte, 0, size)
	if isLatin1 {
		for _, r := range stored {
			if r > 0xff {
				return nil, errArray
			}
			elements = append(elements, byte(r))
		}
	} else {
		elements = append(elements, stored...)
	}
	if element.isBigEndian {
		wordSize := element.Size()
		if element.IsComplex() {
			wordSize /= 2
		}
		for word := range slices.Chunk(elements, wordSize) {
			slices.Reverse(word)
		}
	}
	return elements, nil
}
