package loops

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// kernel is the state of emitting one function.
type kernel struct {
	Machine
	frame
	body *space.Unit
	// lanes is the number of floats in a vector.
	lanes  int
	stack  []Address
	shared map[string]bool
	// angleFrame is nil until a sine needs it.
	angleFrame *angleFrame

	// The rest is reset for each tile.
	tile abi.Tile
	vectorPool
	interleaving
	// bound holds the edge's rank and the hoisted expressions, by formula.
	bound map[string]*value
	// pinned holds the constants that live in registers, and wanted lists all that were used.
	pinned map[Address]Vector
	wanted []Address
	labels map[string]int
	// coldPaths holds the emitters of paths that belong after the return.
	coldPaths  []func()
	angleCalls angleCalls
}

// newKernel writes the set-up that all tiles share.
func newKernel(m Machine, body *space.Unit) (*kernel, error) {
	k := &kernel{
		Machine:      m,
		body:         body,
		lanes:        m.VectorBytes() / body.Wide().Size(),
		shared:       sharedNodes(body.Value),
		interleaving: notInterleaved,
	}
	return k, k.setUpFrame()
}

// emitKernel writes a whole function: the set-up, a switch on Args.Tile, and a whole loop nest for each tile.
func emitKernel(m Machine, body *space.Unit) error {
	m.Comment(body.Formula())
	k, err := newKernel(m, body)
	if err != nil {
		return err
	}
	k.switchOnTile(0, len(body.Tiles))
	for i, tile := range body.Tiles {
		k.Place(tileLabel(i))
		k.emitTile(tile)
		if k.spare() < 0 {
			return fmt.Errorf("tile %+v needs %d vector registers", tile, k.peak)
		}
	}
	return nil
}

func tileLabel(i int) Label { return Label(fmt.Sprint("tile", i)) }

// switchOnTile searches among the tiles from lo up to hi, and falls through for tile 0.
func (k *kernel) switchOnTile(lo, hi int) {
	const longestChain = 5
	if mid := (lo + hi) / 2; hi-lo > longestChain {
		lower := Label(fmt.Sprint("below", mid))
		k.JumpIf(k.arg(argTile), Less, Immediate(mid), lower)
		k.switchOnTile(mid, hi)
		k.Place(lower)
		k.switchOnTile(lo, mid)
		return
	}
	for i := lo + 1; i < hi; i++ {
		k.JumpIf(k.arg(argTile), Equal, Immediate(i), tileLabel(i))
	}
	if lo > 0 {
		k.Jump(tileLabel(lo))
	}
}

// emitTile writes the loops once to learn which constants they use and how many
// registers they leave free, then again with constants in those registers.
func (k *kernel) emitTile(tile abi.Tile) {
	rewind := k.Mark()
	k.tile = tile
	for _, candidate := range k.interleavings() {
		k.interleaving = candidate
		rewind()
		k.emitLoops(tile, nil)
		if k.spare() >= 0 {
			break
		}
	}
	if spare := min(k.spare(), len(k.wanted)); spare > 0 {
		rewind()
		k.emitLoops(tile, k.wanted[:spare])
	}
}

func (k *kernel) emitLoops(tile abi.Tile, pin []Address) {
	_, vectors := k.Registers()
	k.tile = tile
	k.vectorPool = vectorPool{busy: make([]bool, vectors), alternates: k.body.ISA == abi.NEON}
	k.wanted = nil
	k.bound = map[string]*value{}
	k.pinned = map[Address]Vector{}
	k.labels = map[string]int{}
	k.angleCalls = angleCalls{}
	k.Comment(k.describeTile())
	for _, constant := range pin {
		k.pinned[constant] = k.Take()
		k.MoveVector(k.pinned[constant], constant)
	}
	if tile.IsMasked {
		k.Move(k.lastColumn, k.arg(argWidth))
		k.Change(k.lastColumn, Minus, Immediate((tile.Vectors-1)*tile.Lanes))
		k.MaskTail(k.lastColumn, k.scratch)
	}
	if k.overlaps() {
		k.Move(k.lastColumn, k.arg(argWidth))
		k.Change(k.lastColumn, Minus, Immediate(tile.Lanes))
	}
	if k.body.Fold == abi.NoFold {
		k.mapLoop()
	} else {
		k.foldLoop()
	}
}

func (k *kernel) describeTile() string {
	t := k.tile
	switch {
	case t.Span > 0:
		return fmt.Sprintf("%d x %d columns.", t.Runs(), t.Span*t.Lanes)
	case k.body.Output.Uniform:
		return "A run of any length."
	case t.IsMasked:
		return fmt.Sprintf("Width %d to %d.", (t.Vectors-1)*t.Lanes+1, t.Vectors*t.Lanes)
	case t.Vectors == 1:
		return fmt.Sprintf("Width %d.", t.Lanes)
	default:
		return fmt.Sprintf("Width %d to %d.", (t.Vectors-1)*t.Lanes, t.Vectors*t.Lanes)
	}
}

// newLabel returns a label that is unique in the function.
func (k *kernel) newLabel(name string) Label {
	label := fmt.Sprintf("%s_%dx%d", name, k.tile.Vectors, k.tile.Lanes)
	if k.tile.Span > 0 {
		label += fmt.Sprint("_by", k.tile.Span)
	}
	label += [...]string{abi.FetchLines: "_aligned", abi.FetchEnds: "_cached"}[k.tile.Fetch]
	k.labels[name]++
	if k.labels[name] > 1 {
		label += fmt.Sprint("_", k.labels[name])
	}
	return Label(label)
}

// overlaps reports whether the tile's width is known only at run time. lastColumn is then a vector short of it.
func (k *kernel) overlaps() bool { return k.tile.Span == 0 && k.tile.Vectors > 1 || k.tile.IsMasked }

// columns is the part of a row that one register holds: lanes columns from first + index.
type columns struct {
	first, lanes int
	index        Register
	// run counts the tile's runs, and so the elements of a uniform input.
	run int
	// isTail leaves out the lanes beyond the row.
	isTail bool
}

func (c columns) in(row Register, elementSize int) Address {
	return Address{Base: row, Index: c.index, Scale: elementSize, Offset: c.first * elementSize, IsTail: c.isTail}
}

// resultColumns returns where each register of the result lies in the output row.
func (k *kernel) resultColumns() []columns {
	if k.body.Output.Uniform {
		return []columns{{lanes: k.tile.Runs()}}
	}
	all := make([]columns, k.tile.Vectors)
	for i := range all {
		all[i] = columns{first: i * k.tile.Lanes, lanes: k.tile.Lanes}
		if k.tile.Span > 0 {
			all[i].run = i / k.tile.Span
		}
	}
	if k.tile.IsMasked {
		all[len(all)-1].isTail = true
	} else if k.overlaps() {
		all[len(all)-1] = columns{index: k.lastColumn, lanes: k.tile.Lanes}
	}
	return all
}
