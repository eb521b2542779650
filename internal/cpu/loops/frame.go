package loops

import (
	"errors"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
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
	free []Register

	args, position, end, scratch Register
	// lastColumn is where the tile's last register starts, unless that is masked.
	lastColumn Register
	// ends walks Args.Ends up to endsLimit.
	ends      Register
	endsLimit Operand
	degree    Address

	inputs, outputs []*cursor
	run             runBounds
}

// setUpFrame gives registers to what must have them and what is left to the
// cursors, whose other values stay in memory.
func (k *kernel) setUpFrame() error {
	if unsafe.Sizeof(uintptr(0)) != 8 {
		return errors.New("the generator needs a 64-bit machine")
	}
	general, _ := k.Registers()
	for r := range Register(general) {
		k.free = append(k.free, r+1)
	}
	b := k.body
	k.args = k.takeRegister()
	k.position = k.takeRegister()
	k.end = k.takeRegister()
	k.scratch = k.takeRegister()
	k.Argument(k.args)
	k.Move(k.position, k.arg(argBegin))
	if !b.Output.Uniform {
		k.lastColumn = k.takeRegister()
	}
	if b.Fold != abi.NoFold {
		k.ends = k.takeRegister()
	}
	if len(b.Value.Contractions()) > 0 {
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
		k.degree = k.Local(k.VectorBytes())
	}
	return nil
}

// placeInputs lets the inputs for which there is no register share the last register.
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
			k.inputs[i].spilledRow = k.Local(8)
		}
	}
}

func (k *kernel) setUpLimit() {
	k.Move(k.end, k.arg(argRows))
	if k.body.Fold == abi.NoFold {
		k.Change(k.end, Plus, k.position)
		return
	}
	k.Move(k.ends, k.arg(argEnds))
	k.endsLimit = k.keepResult(func(to Register) { k.Locate(to, k.indexAt(k.ends, k.end)) })
}

func (k *kernel) arg(offset uintptr) Address { return Address{Base: k.args, Offset: int(offset)} }

func (k *kernel) takeRegister() Register {
	r := k.free[0]
	k.free = k.free[1:]
	return r
}

// keep returns a place that holds the value for the whole call: a register
// while there are any, and otherwise memory.
func (k *kernel) keep(value Operand) Operand {
	var home Operand
	switch {
	case len(k.free) > 0:
		home = k.takeRegister()
	case inMemory(value):
		return value
	default:
		home = k.Local(8)
	}
	k.Move(home, value)
	return home
}

// keepResult is keep for a value that is still to be computed.
func (k *kernel) keepResult(compute func(to Register)) Operand {
	if len(k.free) == 0 {
		compute(k.scratch)
		return k.keep(k.scratch)
	}
	home := k.takeRegister()
	compute(home)
	return home
}

// indexAt addresses entry i of an array of the kernel's index type.
func (k *kernel) indexAt(array, i Register) Address {
	return Address{Base: array, Index: i, Scale: k.body.Index.Size()}
}

// fill returns the value of a row without edges.
func (k *kernel) fill() Address {
	if k.body.Wide() == dtype.F64 {
		return k.arg(argFill64)
	}
	return k.arg(argFill32)
}
