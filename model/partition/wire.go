package partition

import (
	"encoding/binary"
	"math"
	"strconv"
	"unsafe"
)

// This file has what messages are made of: varints, ids, and rows as they lie in memory.

func appendInts(data []byte, values ...int) []byte {
	for _, n := range values {
		data = binary.AppendUvarint(data, uint64(n))
	}
	return data
}

// reader returns zeros after its first error.
type reader struct {
	data []byte
	err  error
}

func (r *reader) more() bool { return r.err == nil && len(r.data) > 0 }

func (r *reader) uint() uint64 {
	n, length := binary.Uvarint(r.data)
	if length <= 0 {
		r.data, r.err = nil, errDamaged
		return 0
	}
	r.data = r.data[length:]
	return n
}

func (r *reader) int() int { return int(r.uint() & math.MaxInt) }

func (r *reader) bytes(n int) []byte {
	if n > len(r.data) {
		r.data, r.err = nil, errDamaged
		return nil
	}
	taken := r.data[:n:n]
	r.data = r.data[n:]
	return taken
}

// An id is an even varint for an integer, or an odd one with the length of the text that follows.
// Equal text gives equal bytes, whichever type it had in its shard.
type id []byte

const largestShortID = 1<<62 - 1

func appendID(data, text []byte) []byte {
	if n, isInteger := integerIn(text); isInteger && -largestShortID <= n && n <= largestShortID {
		return binary.AppendUvarint(data, uint64(n<<1^n>>63)<<1)
	}
	return append(appendInts(data, len(text)<<1|1), text...)
}

// integerIn takes only the way in which a program would write the number, so that 007 stays apart from 7.
func integerIn(text []byte) (n int64, isInteger bool) {
	digits := text
	if len(text) > 1 && text[0] == '-' {
		digits = text[1:]
	}
	if len(digits) == 0 || digits[0]-'0' > 9 || digits[0] == '0' && len(text) > 1 {
		return 0, false
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	return n, err == nil
}

func (r *reader) id() id {
	start := r.data
	if head := r.uint(); head&1 == 1 {
		r.bytes(int(head >> 1 & math.MaxInt))
	}
	return start[:len(start)-len(r.data)]
}

func (i id) String() string {
	head, length := binary.Uvarint(i)
	if head&1 == 1 {
		return string(i[length:])
	}
	return strconv.FormatInt(int64(head>>2)^-int64(head>>1&1), 10)
}

// owner is FNV-1a, with a finish that spreads it over the high bits.
func (i id) owner(partitions int) int {
	hash := uint64(0xcbf29ce484222325)
	for _, c := range i {
		hash = (hash ^ uint64(c)) * 0x100000001b3
	}
	hash = (hash ^ hash>>32) * 0x9e3779b97f4a7c15
	return int(hash >> 32 * uint64(partitions) >> 32)
}

type element interface{ float32 | float64 | int64 }

func bytesOf[T element](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}

// elementsOf takes memory that starts where its allocation does, and so is aligned.
func elementsOf[T element](data []byte) []T {
	if len(data) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), len(data)/int(unsafe.Sizeof(T(0))))
}

// appendRows appends some rows of a table, each so many bytes long.
func appendRows(data, table []byte, length int, rows []int32) []byte {
	for _, row := range rows {
		data = append(data, table[int(row)*length:][:length]...)
	}
	return data
}
