package avo

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/space"
)

// kernel is the state of emitting one function.
type kernel struct {
	*build.Context
	frame
	body      *space.Body
	float     floatOps
	constants *constants
	stack     stackPool
	shared    map[string]bool

	// The rest is reset for each tile.
	tile    abi.Tile
	vectors vectorPool
	// bound holds the edge's rank and the hoisted expressions, by formula.
	bound map[string]*value
	// pinned holds the constants that live in registers, and wanted lists all that were used.
	pinned map[constant]reg.VecPhysical
	wanted []constant
	labels map[string]int
	// rarely holds the emitters of paths that belong after the return.
	rarely []func()
}

// newKernel writes the set-up that all tiles share.
func newKernel(ctx *build.Context, constants *constants, body *space.Body) (*kernel, error) {
	k := &kernel{Context: ctx, body: body, float: floatOpsFor(ctx, body.Wide()), constants: constants, shared: sharedNodes(body.Value)}
	return k, k.setUpFrame()
}

// emitKernel follows that with a switch on Args.Tile, and a whole loop nest for each tile.
func emitKernel(ctx *build.Context, constants *constants, body *space.Body) error {
	k, err := newKernel(ctx, constants, body)
	if err != nil {
		return err
	}
	k.switchOnTile(0, len(body.Tiles))

	file, err := ctx.Result()
	if err != nil {
		return err
	}
	fn := file.Functions()[len(file.Functions())-1]
	for i, tile := range body.Tiles {
		k.Label(tileLabel(i))
		if k.emitTile(fn, tile); k.vectors.peak > space.VectorRegisters {
			return fmt.Errorf("tile %+v needs %d vector registers", tile, k.vectors.peak)
		}
	}
	// The linker allows only a small frame without a check of the stack.
	if fn.LocalSize > 512 {
		fn.Attributes = 0
	}
	return nil
}

func tileLabel(i int) string { return fmt.Sprint("tile", i) }

// switchOnTile is a binary search among the tiles from lo up to hi.
func (k *kernel) switchOnTile(lo, hi int) {
	if hi-lo == 1 {
		k.JMP(operand.LabelRef(tileLabel(lo)))
		return
	}
	mid := (lo + hi) / 2
	upper := fmt.Sprint("from", mid)
	k.CMPQ(k.arg(argTile), operand.Imm(uint64(mid)))
	if hi-mid == 1 {
		k.JGE(operand.LabelRef(tileLabel(mid)))
		k.switchOnTile(lo, mid)
		return
	}
	k.JGE(operand.LabelRef(upper))
	k.switchOnTile(lo, mid)
	k.Label(upper)
	k.switchOnTile(mid, hi)
}

// emitTile writes the loops once to learn which constants they use and how many
// registers they leave free, then again with constants in those registers.
func (k *kernel) emitTile(fn *ir.Function, tile abi.Tile) {
	start := len(fn.Nodes)
	k.emitLoops(tile, nil)
	if spare := min(space.VectorRegisters-k.vectors.peak, len(k.wanted)); spare > 0 {
		fn.Nodes = fn.Nodes[:start]
		k.emitLoops(tile, k.wanted[:spare])
	}
}

func (k *kernel) emitLoops(tile abi.Tile, pin []constant) {
	k.tile, k.vectors, k.wanted = tile, vectorPool{}, nil
	k.bound, k.pinned, k.labels = map[string]*value{}, map[constant]reg.VecPhysical{}, map[string]int{}
	k.Comment(k.describeTile())
	for _, c := range pin {
		k.pinned[c] = k.vectors.take()
		k.VMOVUPS(k.constants.address(c), k.pinned[c])
	}
	if k.overlaps() {
		k.MOVQ(k.arg(argWidth), k.lastColumn)
		k.SUBQ(operand.Imm(uint64(tile.Lanes)), k.lastColumn)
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
	case t.Vectors == 1:
		return fmt.Sprintf("Width %d.", t.Lanes)
	default:
		return fmt.Sprintf("Width %d to %d.", (t.Vectors-1)*t.Lanes, t.Vectors*t.Lanes)
	}
}

// newLabel returns a label that is unique in the function.
func (k *kernel) newLabel(name string) operand.LabelRef {
	label := fmt.Sprintf("%s_%dx%d", name, k.tile.Vectors, k.tile.Lanes)
	if k.tile.Span > 0 {
		label += fmt.Sprint("_by", k.tile.Span)
	}
	label += [...]string{abi.FetchLines: "_aligned", abi.FetchEnds: "_cached"}[k.tile.Fetch]
	if k.labels[name]++; k.labels[name] > 1 {
		label += fmt.Sprint("_", k.labels[name])
	}
	return operand.LabelRef(label)
}

func (k *kernel) place(label operand.LabelRef) { k.Label(string(label)) }

// overlaps reports whether the tile's last register starts at a column known only at run time.
func (k *kernel) overlaps() bool { return k.tile.Span == 0 && k.tile.Vectors > 1 }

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
	if k.overlaps() {
		all[len(all)-1] = columns{index: k.lastColumn, lanes: k.tile.Lanes}
	}
	return all
}
