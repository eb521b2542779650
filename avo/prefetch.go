package avo

import (
	"slices"

	"github.com/mmcloughlin/avo/operand"

	"github.com/edgewise/edgewise/internal/abi"
)

const cacheLine = 64

// prefetch touches the lines that the tile's Fetch asks for, of the row that scratch points at.
func (k *kernel) prefetch(touch func(operand.Op), elementSize, bytes int) {
	if bytes == wholeRun {
		k.prefetchRun(touch, elementSize)
		return
	}
	for offset := 0; offset < bytes; offset += cacheLine {
		if k.tile.Fetch != abi.FetchEnds || offset == 0 || offset+cacheLine >= bytes {
			touch(operand.Mem{Base: k.scratch, Disp: offset})
		}
	}
	switch {
	case bytes == elementSize || k.tile.Fetch != abi.FetchAll:
	case k.overlaps():
		touch(columns{first: k.tile.Lanes - 1, index: k.lastColumn}.in(k.scratch, elementSize))
	default:
		touch(operand.Mem{Base: k.scratch, Disp: bytes - 1})
	}
}

func (k *kernel) prefetchRun(touch func(operand.Op), elementSize int) {
	line, at := k.newLabel("prefetch"), columns{index: k.run.column}
	k.MOVQ(k.run.start, k.run.column)
	k.place(line)
	touch(at.in(k.scratch, elementSize))
	k.ADDQ(operand.Imm(uint64(cacheLine/elementSize)), k.run.column)
	k.CMPQ(k.run.column, k.run.stop)
	k.JLT(line)
	k.MOVQ(k.run.stop, k.run.column)
	touch(at.in(k.scratch, elementSize).Offset(-1))
}

// relay starts an edge with the prefetching for abi.Relay. That waits for memory
// anyway, so its code lies out of the loop's way.
func (k *kernel) relay() {
	narrow := !k.body.Output.Uniform && k.tile.Vectors*k.tile.Lanes*k.body.Wide().Size() < cacheLine
	if narrow || k.tile.Fetch == abi.FetchEnds || !slices.ContainsFunc(k.body.Inputs, abi.Port.GathersRows) {
		return
	}
	far, back := k.newLabel("relay"), k.newLabel("near")
	k.jumpIfMode(abi.Relay, far)
	k.place(back)
	k.rarely = append(k.rarely, func() {
		k.place(far)
		for i, c := range k.inputs {
			if c.GathersRows() {
				k.follow(c, c.ahead, abi.RelayLead, k.scratch)
				k.prefetch(k.PREFETCHT1, c.Type.Size(), k.inputBytes(i))
			}
		}
		k.JMP(back)
	})
}
