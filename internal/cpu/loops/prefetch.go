package loops

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// prefetch touches the lines that the tile's Fetch asks for, of the row that scratch points at.
func (k *kernel) prefetch(level, elementSize, bytes int) {
	if bytes == wholeRun {
		k.prefetchRun(level, elementSize)
		return
	}
	for offset := 0; offset < bytes; offset += abi.Line {
		if k.tile.Fetch != abi.FetchEnds || offset == 0 || offset+abi.Line >= bytes {
			k.Prefetch(Address{Base: k.scratch, Offset: offset}, level)
		}
	}
	switch {
	case bytes == elementSize || k.tile.Fetch != abi.FetchAll:
	case k.overlaps():
		k.Prefetch(columns{first: k.tile.Lanes - 1, index: k.lastColumn}.in(k.scratch, elementSize), level)
	default:
		k.Prefetch(Address{Base: k.scratch, Offset: bytes - 1}, level)
	}
}

func (k *kernel) prefetchRun(level, elementSize int) {
	line := k.newLabel("prefetch")
	at := columns{index: k.run.column}
	k.Move(k.run.column, k.run.start)
	k.Place(line)
	k.Prefetch(at.in(k.scratch, elementSize), level)
	k.Change(k.run.column, Plus, Immediate(abi.Line/elementSize))
	k.JumpIf(k.run.column, Less, k.run.stop, line)
	k.Move(k.run.column, k.run.stop)
	k.Prefetch(at.in(k.scratch, elementSize).plus(-1), level)
}

// farPrefetch starts an edge with the prefetching for abi.PrefetchFar. That mode waits for memory
// anyway, so its code lies out of the loop's way.
func (k *kernel) farPrefetch() {
	isNarrow := !k.body.Output.Uniform && k.tile.Vectors*k.tile.Lanes*k.body.Wide().Size() < abi.Line
	gathersRows := slices.ContainsFunc(k.body.Inputs, abi.Port.GathersRows)
	if isNarrow || !gathersRows || !k.supportsMode(abi.PrefetchFar) || k.tile.Fetch == abi.FetchEnds {
		return
	}
	far, back := k.newLabel("far"), k.newLabel("near")
	k.jumpIfMode(abi.PrefetchFar, far)
	k.Place(back)
	k.coldPaths = append(k.coldPaths, func() {
		k.Place(far)
		for i, c := range k.inputs {
			if c.GathersRows() {
				k.indexRow(c, c.ahead, abi.FarLead, k.scratch)
				k.prefetch(2, c.Type.Size(), k.inputBytes(i))
			}
		}
		k.Jump(back)
	})
}
