package tensorfile

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// A generated package embeds its weights as bare little-endian elements, which take no time to parse.

// AppendValues writes them.
func AppendValues[T float32 | float64 | int64](to []byte, values []T) []byte {
	start := len(to)
	to = append(to, bytesOf(values)...)
	swapOnBigEndian[T](to[start:])
	return to
}

// CutValues reads so many from the start of a text, if it has them.
func CutValues[T float32 | float64 | int64](text string, count int) (values []T, rest string, isWhole bool) {
	size := count * int(unsafe.Sizeof(T(0)))
	if size > len(text) {
		return nil, "", false
	}
	memory := abi.Aligned(size + 1)
	swapOnBigEndian[T](memory[:copy(memory, text[:size])])
	return unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), count), text[size:], true
}

func bytesOf[T float32 | float64 | int64](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}

func swapOnBigEndian[T float32 | float64 | int64](data []byte) {
	size := int(unsafe.Sizeof(T(0)))
	for ; binary.NativeEndian.Uint16([]byte{1, 0}) != 1 && len(data) > 0; data = data[size:] {
		slices.Reverse(data[:size])
	}
}
