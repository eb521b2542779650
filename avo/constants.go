package avo

import (
	"fmt"
	"math"
	"slices"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/space"
)

// constant is the contents of one vector, with a name for its symbol.
type constant struct {
	name  string
	words [space.VectorBytes / 8]uint64
}

func repeated(word uint64) constant {
	c := constant{name: fmt.Sprintf("all_%016x", word)}
	for i := range c.words {
		c.words[i] = word
	}
	return c
}

// constants declares each piece of read-only data once in a file.
type constants struct {
	ctx      *build.Context
	declared map[string]operand.Mem
}

func newConstants(ctx *build.Context) *constants {
	return &constants{ctx: ctx, declared: map[string]operand.Mem{}}
}

func (t *constants) address(c constant) operand.Mem { return t.declare(c.name, c.words[:]) }

func (t *constants) declare(name string, words []uint64) operand.Mem {
	address, known := t.declared[name]
	if !known {
		address = t.ctx.StaticGlobal(name)
		t.ctx.DataAttributes(attr.RODATA | attr.NOPTR)
		for _, word := range words {
			t.ctx.AppendDatum(operand.U64(word))
		}
		t.declared[name] = address
	}
	return address
}

// constant returns a register or an address that holds c.
func (k *kernel) constant(c constant) operand.Op {
	if r, ok := k.pinned[c]; ok {
		return r
	}
	if !slices.Contains(k.wanted, c) {
		k.wanted = append(k.wanted, c)
	}
	return k.constants.address(c)
}

// integer returns the bits in every lane.
func (k *kernel) integer(bits uint64) operand.Op {
	if k.body.Wide() == dtype.F32 {
		bits |= bits << 32
	}
	return k.constant(repeated(bits))
}

// number returns the value in every lane.
func (k *kernel) number(value float64) operand.Op {
	if k.body.Wide() == dtype.F32 {
		return k.integer(uint64(math.Float32bits(float32(value))))
	}
	return k.integer(math.Float64bits(value))
}
