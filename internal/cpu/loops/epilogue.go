package loops

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// This file writes what a product does to a tile of sums before it stores them.

// Outside the loops along the depth, their registers find the rows of one operand at a time.
const (
	tilePicks    = aOffset
	operandStart = panel
	operandRow   = fourthPanel
	tileRows     = panelStride
	// tailColumn counts the columns of a partial panel that are done.
	tailColumn = depthLeft
)

// startRows readies the registers for findRow, but for operandStart.
func (l *innerLoop) startRows(o operandFields) {
	l.Move(tileRows, l.rowsLeft)
	l.Move(tilePicks, o.picks)
	l.Change(tilePicks, Plus, l.pickOffset)
}

func (l *innerLoop) findRow(to Register, o operandFields, i int) {
	l.Move(to, Address{Base: tilePicks, Offset: i * pickBytes})
	l.MultiplyAdd(to, o.stride, operandStart)
}

// epilogue finishes sums that lie in registers.
type epilogue struct {
	*innerLoop
	// name makes the labels unique.
	name Label
	sums [][]Vector
	// spare has at least four registers.
	spare []Vector
	// lanes is the number of columns in each register: all that it holds, or 1.
	lanes int
	// isInTail adds tailColumn to each address.
	isInTail bool
}

// finishSums takes the group's tile through the epilogue. Nothing is read or written beyond the last column.
func (g group) finishSums() {
	whole := epilogue{innerLoop: g.innerLoop, name: g.label("whole"), sums: g.sums, lanes: g.lanes()}
	whole.spare = g.vectors[abi.ProductRows*len(g.columns):]
	if g.masksTails() {
		g.maskLastPanel()
		whole.emit()
		return
	}
	partial := g.label("partial")
	finished := g.label("finished")
	g.JumpIf(g.columnsLeft, Less, Immediate(g.panels*g.panelColumns()), partial)
	whole.emit()
	g.Jump(finished)
	g.Place(partial)
	g.finishPartialPanels()
	g.Place(finished)
}

func (g group) maskLastPanel() {
	counted := g.label("counted")
	g.Move(tailColumn, g.columnsLeft)
	g.Change(tailColumn, Minus, Immediate((g.panels-1)*g.panelColumns()))
	g.JumpIf(tailColumn, LessOrEqual, Immediate(g.panelColumns()), counted)
	g.Move(tailColumn, Immediate(g.panelColumns()))
	g.Place(counted)
	g.MaskTail(tailColumn, operandRow)
}

// finishPartialPanels is for a machine without masks. It puts the sums on the stack, and takes them from there
// through the epilogue, first a vector of each row at a time and then a single column.
func (g group) finishPartialPanels() {
	rowBytes := g.panels * abi.PanelBytes
	// Each local is aligned to its size, so the rows are a local each, and follow each other.
	var saved []Address
	for _, row := range g.sums {
		home := g.Local(rowBytes)
		saved = append(saved, home)
		for j, sum := range row {
			g.MoveVector(home.plus(j*g.VectorBytes()), sum)
		}
	}

	g.Move(tailColumn, Immediate(0))
	for _, lanes := range []int{g.lanes(), 1} {
		e := epilogue{innerLoop: g.innerLoop, name: g.label(fmt.Sprint("lanes", lanes)), lanes: lanes, isInTail: true}
		e.spare = g.vectors[abi.ProductRows:]
		done := e.label("done")
		g.Place(e.name)
		g.Move(operandRow, g.columnsLeft)
		g.Change(operandRow, Minus, tailColumn)
		g.JumpIf(operandRow, Less, Immediate(lanes), done)
		g.Locate(operandRow, saved[0])
		for i, home := range saved {
			at := Address{Base: operandRow, Index: tailColumn, Scale: g.float.Size()}
			g.Load(g.vectors[i], at.plus(home.Offset-saved[0].Offset), g.float, lanes, nil)
			e.sums = append(e.sums, g.vectors[i:i+1])
		}
		e.emit()
		g.Change(tailColumn, Plus, Immediate(lanes))
		g.Jump(e.name)
		g.Place(done)
	}
}

func (e epilogue) label(name string) Label { return e.name + "_" + Label(name) }

func (e epilogue) emit() {
	add := func(sum Vector, at Address) { e.Apply(sum, Add, sum, e.read(at)) }
	zero := e.spare[1]
	if e.parts.Bias {
		e.addBias()
	}
	e.withOperand("addend", unsafe.Offsetof(offsetsOf.Addend), add)
	if e.parts.ReLU || e.parts.LeakyReLU || e.parts.Gate {
		e.Zero(zero)
	}
	if e.parts.ReLU || e.parts.LeakyReLU {
		e.activate(zero)
	}
	if e.parts.Gate {
		e.withOperand("gate", unsafe.Offsetof(offsetsOf.Gate), func(sum Vector, at Address) {
			isOpen := e.spare[0]
			e.Load(isOpen, at, e.float, e.lanes, nil)
			e.Apply(isOpen, Exceeds, isOpen, zero)
			e.Apply(sum, And, sum, isOpen)
		})
	}
	if e.parts.Residual {
		e.withOperand("residual", unsafe.Offsetof(offsetsOf.Residual), add)
	}
	e.withOperand("result", unsafe.Offsetof(offsetsOf.C), func(sum Vector, at Address) {
		e.Store(at, sum, e.lanes*e.float.Size())
	})
}

// read returns an operand for the columns at an address. It may overwrite the first spare register.
func (e epilogue) read(at Address) Operand {
	if e.lanes > 1 {
		return at
	}
	e.Load(e.spare[0], at, e.float, e.lanes, nil)
	return e.spare[0]
}

// column addresses one of a row's registers.
func (e epilogue) column(row Register, j int) Address {
	return Address{Base: row, Offset: j * e.VectorBytes(), IsTail: e.masksTails() && j == len(e.sums[0])-1}
}

// findColumns points operandStart at the tile's columns in an operand, or jumps if the operand is absent.
func (e epilogue) findColumns(base Address, absent Label) {
	e.Move(operandStart, base)
	e.JumpIf(operandStart, Equal, Immediate(0), absent)
	e.Change(operandStart, Plus, e.columnOffset)
	if e.isInTail {
		e.Locate(operandStart, Address{Base: operandStart, Index: tailColumn, Scale: e.float.Size()})
	}
}

func (e epilogue) addBias() {
	done := e.label("bias_done")
	e.Comment("The bias.")
	e.findColumns(productArg(unsafe.Offsetof(offsetsOf.Bias)), done)
	for j := range e.sums[0] {
		e.Load(e.spare[0], e.column(operandStart, j), e.float, e.lanes, nil)
		for _, row := range e.sums {
			e.Apply(row[j], Add, row[j], e.spare[0])
		}
	}
	e.Place(done)
}

// withOperand visits each sum of the rows that exist, together with its place in an operand, unless that is absent.
func (e epilogue) withOperand(name string, offset uintptr, visit func(sum Vector, at Address)) {
	o := productOperand(offset)
	done := e.label(name + "_done")
	e.Comment("The " + name + ".")
	e.findColumns(o.base, done)
	e.startRows(o)
	for i, row := range e.sums {
		if i > 0 {
			e.JumpIf(tileRows, LessOrEqual, Immediate(i), done)
		}
		e.findRow(operandRow, o, i)
		for j, sum := range row {
			visit(sum, e.column(operandRow, j))
		}
	}
	e.Place(done)
}

// activate keeps a NaN and the sign of a zero, as PyTorch does.
func (e epilogue) activate(zero Vector) {
	activation := productArg(unsafe.Offsetof(offsetsOf.Activation))
	leaky := e.label("leaky")
	done := e.label("activation_done")
	sums := slices.Concat(e.sums...)
	e.Comment("The activation.")
	e.JumpIf(activation, Equal, Immediate(abi.NoActivation), done)
	if e.parts.LeakyReLU {
		e.JumpIf(activation, Equal, Immediate(abi.LeakyReLU), leaky)
	}
	for _, sum := range sums {
		e.Extreme(sum, Max, sum, zero, 0, nil)
	}
	if e.parts.LeakyReLU {
		e.Jump(done)
		e.Place(leaky)
		e.scaleNegatives(sums, zero)
	}
	e.Place(done)
}

func (e epilogue) scaleNegatives(sums []Vector, zero Vector) {
	isPositive, slope, scaled := e.spare[0], e.spare[2], e.spare[3]
	e.Broadcast(slope, productArg(unsafe.Offsetof(offsetsOf.Slope)))
	for _, sum := range sums {
		e.Apply(isPositive, Exceeds, sum, zero)
		e.Apply(scaled, Mul, sum, slope)
		e.Select(sum, isPositive, sum, scaled)
	}
}
