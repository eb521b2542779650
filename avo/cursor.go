package avo

import (
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/expr"
)

// wholeRun stands for a number of bytes that is known only at run time.
const wholeRun = -1

// cursor follows one array from edge to edge.
type cursor struct {
	abi.Port
	// block is the offset of its abi.Operand in the argument block.
	block uintptr
	// row points at the current row. If other cursors share the register, parked holds the pointer between uses.
	row    reg.GPPhysical
	parked operand.Op
	// ahead is the stream, moved on by Args.Ahead entries.
	base, stride, stream, ahead operand.Op
}

func (k *kernel) newCursor(port abi.Port, block uintptr) *cursor {
	return &cursor{Port: port, block: block, row: k.takeRegister()}
}

// setUpCursor loads the cursor's invariants. A sequential cursor starts at the
// first position if perEdge is set, and otherwise at row 0.
func (k *kernel) setUpCursor(c *cursor, perEdge bool) {
	k.MOVQ(k.arg(c.block+operandBase), c.row)
	k.ADDQ(k.arg(c.block+operandOffset), c.row)
	c.stride = k.keep(k.arg(c.block + operandStride))
	if c.Access == abi.Sequential {
		if perEdge {
			k.MOVQ(k.position, k.scratch)
			k.IMULQ(c.stride, k.scratch)
			k.ADDQ(k.scratch, c.row)
		}
		k.parkRow(c)
		return
	}
	c.base = k.keep(c.row)
	c.stream = k.keep(k.arg(c.block + operandStream))
	if c.Access == abi.Gathered {
		k.MOVQ(c.stream, c.row)
		k.MOVQ(k.arg(argAhead), k.scratch)
		k.LEAQ(k.indexAt(c.row, k.scratch), k.scratch)
		c.ahead = k.keep(k.scratch)
	}
}

// seek points the cursor at the current position's row, and prefetches the
// given number of bytes from a later one.
func (k *kernel) seek(c *cursor, bytes int) {
	if c.Access == abi.Gathered {
		k.follow(c, c.ahead, 0, k.scratch)
		k.prefetch(k.PREFETCHT0, c.Type.Size(), bytes)
	}
	if c.Access != abi.Sequential {
		k.follow(c, c.stream, 0, c.row)
		k.parkRow(c)
	}
}

func (k *kernel) parkRow(c *cursor) {
	if c.parked != nil {
		k.MOVQ(c.row, c.parked)
	}
}

func (k *kernel) fetchRow(c *cursor) {
	if c.parked != nil {
		k.MOVQ(c.parked, c.row)
	}
}

// follow emits row = base + stream[position+lead]*stride.
func (k *kernel) follow(c *cursor, stream operand.Op, lead int, row reg.GPPhysical) {
	entries, inRegister := stream.(reg.GPPhysical)
	if !inRegister {
		k.MOVQ(stream, row)
		entries = row
	}
	k.loadIndex(k.indexAt(entries, k.position).Offset(lead*k.body.Index.Size()), row)
	k.IMULQ(c.stride, row)
	k.ADDQ(c.base, row)
}

// advance moves the sequential ones among the cursors to their next row.
func (k *kernel) advance(cursors ...*cursor) {
	for _, c := range cursors {
		if c.Access == abi.Sequential {
			k.fetchRow(c)
			k.ADDQ(c.stride, c.row)
			k.parkRow(c)
		}
	}
}

// inputBytes returns how much of a row of input i the tile reads.
func (k *kernel) inputBytes(i int) int {
	input := k.inputs[i]
	summed := slices.ContainsFunc(k.body.Value.Find(expr.OpSum), func(sum *expr.Expr) bool {
		return sum.Reads(k.body.Vars[i].Name)
	})
	switch {
	case input.Uniform:
		return input.Type.Size()
	case summed && k.tile.Span == 0:
		return wholeRun
	default:
		return k.tile.Vectors * k.tile.Lanes * input.Type.Size()
	}
}

func (k *kernel) resultBytes() int { return k.tile.Vectors * k.tile.Lanes * k.body.Output.Type.Size() }
