package avo

import (
	"errors"
	"unsafe"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/expr"
	"github.com/edgewise/edgewise/internal/space"
)

// Offsets in the argument block. They are the generator's own, so it must run on a 64-bit machine.
const (
	argBegin  = unsafe.Offsetof(abi.Args{}.Begin)
	argRows   = unsafe.Offsetof(abi.Args{}.Rows)
	argEnds   = unsafe.Offsetof(abi.Args{}.Ends)
	argAhead  = unsafe.Offsetof(abi.Args{}.Ahead)
	argTile   = unsafe.Offsetof(abi.Args{}.Tile)
	argLength = unsafe.Offsetof(abi.Args{}.Length)
	argColumn = unsafe.Offsetof(abi.Args{}.Column)
	argWidth  = unsafe.Offsetof(abi.Args{}.Width)
	argMode   = unsafe.Offsetof(abi.Args{}.Mode)
	argFill64 = unsafe.Offsetof(abi.Args{}.Fill64)
	argFill32 = unsafe.Offsetof(abi.Args{}.Fill32)
	argOut    = unsafe.Offsetof(abi.Args{}.Out)
	argIn     = unsafe.Offsetof(abi.Args{}.In)

	operandSize   = unsafe.Sizeof(abi.Operand{})
	operandBase   = unsafe.Offsetof(abi.Operand{}.Base)
	operandOffset = unsafe.Offsetof(abi.Operand{}.Offset)
	operandStride = unsafe.Offsetof(abi.Operand{}.Stride)
	operandStream = unsafe.Offsetof(abi.Operand{}.Stream)
)

// frame says where a function keeps its scalars.
type frame struct {
	free []reg.GPPhysical

	args, position, end, scratch reg.GPPhysical
	// lastColumn is where the tile's last register starts.
	lastColumn reg.GPPhysical
	// ends walks Args.Ends up to endsLimit.
	ends      reg.GPPhysical
	endsLimit operand.Op
	degree    operand.Mem

	inputs, outputs []*cursor
	run             runBounds
}

// setUpFrame gives registers to what must have them and what is left to the
// cursors, whose other values stay in memory. BP is kept for the profiler.
func (k *kernel) setUpFrame() error {
	if unsafe.Sizeof(uintptr(0)) != 8 {
		return errors.New("the generator needs a 64-bit machine")
	}
	k.free = []reg.GPPhysical{
		reg.RAX, reg.RCX, reg.RDX, reg.RBX, reg.RSI, reg.RDI,
		reg.R8, reg.R9, reg.R10, reg.R11, reg.R12, reg.R13, reg.R14, reg.R15,
	}
	b := k.body
	k.args, k.position, k.end, k.scratch = k.takeRegister(), k.takeRegister(), k.takeRegister(), k.takeRegister()
	k.MOVQ(operand.NewParamAddr("args", 0), k.args)
	k.MOVQ(k.arg(argBegin), k.position)
	if !b.Output.Uniform {
		k.lastColumn = k.takeRegister()
	}
	if b.Fold != abi.NoFold {
		k.ends = k.takeRegister()
	}
	if len(b.Value.Find(expr.OpSum)) > 0 {
		k.setUpRun()
	}
	for i := range b.Steps {
		k.outputs = append(k.outputs, k.newCursor(b.Output, argOut+uintptr(i)*operandSize))
	}
	k.placeInputs()

	for _, input := range k.inputs {
		k.setUpCursor(input, true)
	}
	for _, output := range k.outputs {
		k.setUpCursor(output, b.Fold == abi.NoFold)
	}
	k.setUpLimit()
	if b.Fold == abi.FoldSum {
		k.degree = k.AllocLocal(space.VectorBytes)
	}
	return nil
}

// placeInputs lets the inputs for which there is no register share the last one.
func (k *kernel) placeInputs() {
	own := len(k.body.Inputs)
	if own > len(k.free) {
		own = len(k.free) - 1
	}
	for i, port := range k.body.Inputs {
		block := argIn + uintptr(i)*operandSize
		if i <= own {
			k.inputs = append(k.inputs, k.newCursor(port, block))
		} else {
			k.inputs = append(k.inputs, &cursor{Port: port, block: block, row: k.inputs[own].row})
		}
		if i >= own {
			k.inputs[i].parked = k.AllocLocal(8)
		}
	}
}

func (k *kernel) setUpLimit() {
	k.MOVQ(k.arg(argRows), k.end)
	if k.body.Fold == abi.NoFold {
		k.ADDQ(k.position, k.end)
		return
	}
	k.MOVQ(k.arg(argEnds), k.ends)
	k.LEAQ(k.indexAt(k.ends, k.end), k.scratch)
	k.endsLimit = k.keep(k.scratch)
}

func (k *kernel) arg(offset uintptr) operand.Mem { return operand.Mem{Base: k.args, Disp: int(offset)} }

func (k *kernel) takeRegister() reg.GPPhysical {
	r := k.free[0]
	k.free = k.free[1:]
	return r
}

// keep returns a place that holds the value for the whole call: a register
// while there are any, and otherwise memory.
func (k *kernel) keep(value operand.Op) operand.Op {
	var home operand.Op
	switch {
	case len(k.free) > 0:
		home = k.takeRegister()
	case operand.IsMem(value):
		return value
	default:
		home = k.AllocLocal(8)
	}
	k.MOVQ(value, home)
	return home
}

// indexAt addresses entry i of an array of the kernel's index type.
func (k *kernel) indexAt(array, i reg.Register) operand.Mem {
	return operand.Mem{Base: array, Index: i, Scale: uint8(k.body.Index.Size())}
}

// loadIndex zero-extends, since indices are never negative.
func (k *kernel) loadIndex(from operand.Mem, to reg.GPPhysical) {
	if k.body.Index == dtype.I32 {
		k.MOVL(from, to.As32())
	} else {
		k.MOVQ(from, to)
	}
}
