//go:build !wasm

package state

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// An array is a bucket of rows of one width, at any indices.
// Narrow rows share an entry, which makes them quick to read.
//
// The key of a chunk is the index of a row over the rows that a chunk may have. Its value is a mask of 64 bits for the
// rows that it does have, followed by those rows.
type array struct {
	*transaction
	name            string
	width, perChunk int

	// chunk is the chunk that is being changed, or nil. It has had the value stored under its key.
	chunk, stored []byte
	key           int64
}

const maskBytes = 8

func (t *transaction) array(name string, width int) *array {
	const chunkBytes = 1024
	if t.arrays[name] == nil {
		perChunk := min(max(chunkBytes/max(width, 1), 1), 8*maskBytes)
		t.arrays[name] = &array{transaction: t, name: name, width: width, perChunk: perChunk}
	}
	return t.arrays[name]
}

// open returns the bit of an index in its chunk, whether that is set, and where the row is or belongs.
func (a *array) open(index int64) (bit uint64, isSet bool, offset int) {
	if key := index / int64(a.perChunk); a.chunk == nil || key != a.key {
		a.flush()
		a.key = key
		a.stored = a.get(a.name, key)
		a.chunk = make([]byte, maskBytes, maskBytes+a.perChunk*a.width)
		if a.stored != nil {
			a.chunk = append(a.chunk[:0], a.stored...)
		}
	}
	bit = 1 << (index % int64(a.perChunk))
	return bit, a.mask()&bit != 0, maskBytes + bits.OnesCount64(a.mask()&(bit-1))*a.width
}

func (a *array) mask() uint64 { return binary.LittleEndian.Uint64(a.chunk) }

func (a *array) set(index int64, row []byte) {
	bit, isSet, offset := a.open(index)
	if isSet {
		copy(a.chunk[offset:], row)
		return
	}
	a.chunk = slices.Insert(a.chunk, offset, row...)
	binary.LittleEndian.PutUint64(a.chunk, a.mask()|bit)
}

func (a *array) remove(index int64) {
	if bit, isSet, offset := a.open(index); isSet {
		a.chunk = slices.Delete(a.chunk, offset, offset+a.width)
		binary.LittleEndian.PutUint64(a.chunk, a.mask()&^bit)
	}
}

func (a *array) flush() {
	switch {
	case a.chunk == nil:
	case a.mask() == 0:
		a.replace(a.name, a.key, a.stored, nil)
	default:
		a.replace(a.name, a.key, a.stored, a.chunk)
	}
	a.chunk = nil
}

// rows yields each with its index, in ascending order.
func (a *array) rows(yield func(int64, []byte) bool) {
	for key, chunk := range a.entries(a.name) {
		offset := maskBytes
		for mask := binary.LittleEndian.Uint64(chunk); mask != 0; mask &= mask - 1 {
			index := key*int64(a.perChunk) + int64(bits.TrailingZeros64(mask))
			if !yield(index, chunk[offset:offset+a.width]) {
				return
			}
			offset += a.width
		}
	}
}

func (a *array) indices(yield func(int64) bool) {
	for index := range a.rows {
		if !yield(index) {
			return
		}
	}
}
