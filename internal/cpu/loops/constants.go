package loops

import (
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// Constant implements [Supply].
func (k *kernel) Constant(name string, words ...uint64) Operand {
	at := k.Data(name, slices.Repeat(words, k.VectorBytes()/8/len(words)))
	if register, isPinned := k.pinned[at]; isPinned {
		return register
	}
	if !slices.Contains(k.wanted, at) {
		k.wanted = append(k.wanted, at)
	}
	return at
}

// Splat returns a constant with the word in each place.
func Splat(s Supply, word uint64) Operand {
	return s.Constant(fmt.Sprintf("all_%016x", word), word)
}

// integer returns the bits in every lane.
func (k *kernel) integer(bits uint64) Operand {
	if k.body.Wide() == dtype.F32 {
		bits |= bits << 32
	}
	return Splat(k, bits)
}

// number returns the value in every lane.
func (k *kernel) number(value float64) Operand { return k.integer(k.bitsOf(value)) }

// bitsOf returns the bits of the value in the kernel's float type.
func (k *kernel) bitsOf(value float64) uint64 {
	if k.body.Wide() == dtype.F32 {
		return uint64(math.Float32bits(float32(value)))
	}
	return math.Float64bits(value)
}

func (k *kernel) signBit() Operand { return k.number(math.Copysign(0, -1)) }

// magnitudeBits has all bits but the sign.
func (k *kernel) magnitudeBits() Operand { return k.integer(1<<(8*k.body.Wide().Size()-1) - 1) }
