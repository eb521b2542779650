package loops

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// wholeRun stands for a number of bytes that is known only at run time.
const wholeRun = -1

// cursor follows one array from edge to edge.
type cursor struct {
	abi.Port
	// block is the offset of its abi.Operand in the argument block.
	block uintptr
	// row points at the current row. If cursors share that register, spilledRow holds the pointer between uses.
	row        Register
	spilledRow Operand
	// ahead is the stream, moved on by Args.Ahead entries.
	base, stride, stream, ahead Operand
}

func (k *kernel) newCursor(port abi.Port, block uintptr) *cursor {
	return &cursor{Port: port, block: block, row: k.takeRegister()}
}

// setUpCursor loads the cursor's invariants. A sequential cursor starts at the
// first position if perEdge is set, and otherwise at row 0.
func (k *kernel) setUpCursor(c *cursor, perEdge bool) {
	locate := func(to Register) {
		k.Move(to, k.arg(c.block+operandBase))
		k.Change(to, Plus, k.arg(c.block+operandOffset))
	}
	c.stride = k.keep(k.arg(c.block + operandStride))
	if c.Access == abi.Sequential {
		locate(c.row)
		if perEdge {
			k.Move(k.scratch, k.position)
			k.Change(k.scratch, Times, c.stride)
			k.Change(c.row, Plus, k.scratch)
		}
		k.spillRow(c)
		return
	}
	c.base = k.keepResult(locate)
	c.stream = k.keep(k.arg(c.block + operandStream))
	if c.Access == abi.Gathered {
		c.ahead = k.keepResult(func(to Register) {
			k.Move(to, k.arg(argAhead))
			k.Locate(to, k.indexAt(k.inRegister(c.stream, c.row), to))
		})
	}
}

// inRegister returns the value's own register, or else loads it into the spare register.
func (k *kernel) inRegister(value Operand, spare Register) Register {
	if own, has := value.(Register); has {
		return own
	}
	k.Move(spare, value)
	return spare
}

// seek points the cursor at the current position's row, and prefetches the
// given number of bytes from a later row.
func (k *kernel) seek(c *cursor, bytes int) {
	if c.Access == abi.Gathered {
		k.fetchAhead(c, bytes)
	}
	if c.Access != abi.Sequential {
		k.indexRow(c, c.stream, 0, c.row)
		k.spillRow(c)
	}
}

func (k *kernel) fetchAhead(c *cursor, bytes int) {
	k.indexRow(c, c.ahead, 0, k.scratch)
	k.prefetch(1, c.Type.Size(), bytes)
}

func (k *kernel) spillRow(c *cursor) {
	if c.spilledRow != nil {
		k.Move(c.spilledRow, c.row)
	}
}

func (k *kernel) reloadRow(c *cursor) {
	if c.spilledRow != nil {
		k.Move(c.row, c.spilledRow)
	}
}

// indexRow emits row = base + stream[position+lead]*stride.
func (k *kernel) indexRow(c *cursor, stream Operand, lead int, row Register) {
	entries := k.inRegister(stream, row)
	k.LoadIndex(row, k.indexAt(entries, k.position).plus(lead*k.body.Index.Size()), k.body.Index)
	k.MultiplyAdd(row, c.stride, c.base)
}

// advance moves the sequential cursors to their next row.
func (k *kernel) advance(cursors ...*cursor) {
	for _, c := range cursors {
		if c.Access == abi.Sequential {
			k.reloadRow(c)
			k.Change(c.row, Plus, c.stride)
			k.spillRow(c)
		}
	}
}

// inputBytes returns how much of a row of input i the tile reads.
func (k *kernel) inputBytes(i int) int {
	input := k.inputs[i]
	summed := slices.ContainsFunc(k.body.Value.Contractions(), func(sum *expr.Expr) bool {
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
