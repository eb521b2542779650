package tensorfile

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

// A generated package embeds its weights as bare little-endian elements, which take no time to parse.

// Elements returns the bytes of a tensor's elements as f32, f64 or int64, in the machine's order.
func (t *Tensor) Elements(as dtype.Type) ([]byte, error) {
	switch as {
	case dtype.F32:
		return bytesOf(Values[float32](t))
	case dtype.F64:
		return bytesOf(Values[float64](t))
	default:
		return bytesOf(Values[int64](t))
	}
}

// AppendElements writes the result of [Tensor.Elements].
func AppendElements(to, elements []byte, t dtype.Type) []byte {
	start := len(to)
	to = append(to, elements...)
	swapOnBigEndian(to[start:], t)
	return to
}

// CutElements reads so many elements from the start of a text, if the text is long enough.
func CutElements(text string, t dtype.Type, count int) (elements []byte, rest string, isWhole bool) {
	size := count * t.Size()
	if size > len(text) {
		return nil, "", false
	}
	elements = abi.Aligned(size + 1)[:size]
	copy(elements, text)
	swapOnBigEndian(elements, t)
	return elements, text[size:], true
}

func bytesOf[T float32 | float64 | int64](values []T, err error) ([]byte, error) {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0)))), err
}

func swapOnBigEndian(data []byte, t dtype.Type) {
	for ; binary.NativeEndian.Uint16([]byte{1, 0}) != 1 && len(data) > 0; data = data[t.Size():] {
		slices.Reverse(data[:t.Size()])
	}
}
