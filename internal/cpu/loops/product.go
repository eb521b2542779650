package loops

import (
	"fmt"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// The registers of the inner loop. Two bases reach four panels with only one stride.
const (
	productArgs Register = iota + 1
	// aOffset is the present step's distance from the start of each row of A.
	aOffset
	panel
	fourthPanel
	panelStride
	depthLeft
	firstLookahead
	secondLookahead
	// firstRowOfA starts a register for each row of the tile.
	firstRowOfA
)

var lookaheads = [...]Register{firstLookahead, secondLookahead}

// offsetsOf is there for unsafe.Offsetof.
var offsetsOf abi.ProductArgs

func productArg(offset uintptr) Address { return Address{Base: productArgs, Offset: int(offset)} }

// operandFields addresses the fields of an abi.ProductOperand.
type operandFields struct{ base, stride, picks Address }

func productOperand(offset uintptr) operandFields {
	var o abi.ProductOperand
	return operandFields{
		base:   productArg(offset + unsafe.Offsetof(o.Base)),
		stride: productArg(offset + unsafe.Offsetof(o.Stride)),
		picks:  productArg(offset + unsafe.Offsetof(o.Picks)),
	}
}

// pickBytes is the size of an entry of abi.ProductOperand.Picks.
const pickBytes = 8

// product emits functions of an abi.ProductArgs.
type product struct {
	Machine
	float   dtype.Type
	vectors []Vector
}

func newProduct(m Machine, t dtype.Type) product {
	p := product{Machine: m, float: t}
	_, count := m.Registers()
	for v := range Vector(count) {
		p.vectors = append(p.vectors, v+1)
	}
	m.Argument(productArgs)
	return p
}

func (p product) lanes() int { return p.VectorBytes() / p.float.Size() }

// masksTails is true of a machine whose vector is a whole panel.
func (p product) masksTails() bool { return p.VectorBytes() == abi.PanelBytes }

// innerLoop is the function that multiplies. Its counters lie on the stack, since the registers go to the depth.
type innerLoop struct {
	product
	// multiplyAdd adds the products of a factor from A and a vector from B to a sum.
	multiplyAdd func(sum, factor, column Vector)
	parts       space.Epilogue

	// rowsLeft and columnsLeft include those of the present tile.
	rowsLeft, columnsLeft Address
	// pickOffset is the tile's place in each list of picks, and columnOffset its place in a row. Both count bytes.
	pickOffset, columnOffset Address
	firstPanel               Address
	lookaheadSteps           [len(lookaheads)]Address
}

// emitProduct writes the inner loop. All machines add in the same order, and so give the same bits.
func emitProduct(m Machine, t dtype.Type, parts space.Epilogue) {
	multiplyAdd := func(sum, factor, column Vector) { m.Apply(sum, AddScaled, factor, column) }
	newInnerLoop(m, t, multiplyAdd, parts).emit()
}

func newInnerLoop(m Machine, t dtype.Type, multiplyAdd func(_, _, _ Vector), parts space.Epilogue) *innerLoop {
	l := &innerLoop{product: newProduct(m, t), multiplyAdd: multiplyAdd, parts: parts}
	for _, local := range []*Address{
		&l.rowsLeft, &l.columnsLeft, &l.pickOffset, &l.columnOffset, &l.firstPanel,
		&l.lookaheadSteps[0], &l.lookaheadSteps[1],
	} {
		*local = m.Local(8)
	}
	return l
}

// emit writes
//
//	for each tile of rows {
//		for each group of 4, 2 or 1 panels, as far as the registers hold so many {
//			for k := range depth { sums[i][j] += A[i][k] * B[k][j] }
//			C[i][j] = epilogue(sums[i][j])
//		}
//	}
func (l *innerLoop) emit() {
	const tile = Label("tile")
	l.copyWord(l.rowsLeft, productArg(unsafe.Offsetof(offsetsOf.Rows)))
	l.copyWord(l.pickOffset, Immediate(0))
	for i, lookahead := range lookaheads {
		l.Move(lookahead, lookaheadArg(i, unsafe.Offsetof(abi.Lookahead{}.Address)))
	}

	l.Place(tile)
	l.findRowsOfA()
	l.copyWord(l.columnsLeft, productArg(unsafe.Offsetof(offsetsOf.Columns)))
	l.copyWord(l.columnOffset, Immediate(0))
	l.copyWord(l.firstPanel, productArg(unsafe.Offsetof(offsetsOf.B)))
	for _, panels := range []int{4, 2, 1} {
		if g, fits := l.newGroup(panels); fits {
			g.emit()
		}
	}

	l.Comment("Go on to the next rows.")
	l.changeLocal(l.pickOffset, Plus, Immediate(abi.ProductRows*pickBytes))
	l.changeLocal(l.rowsLeft, Minus, Immediate(abi.ProductRows))
	l.JumpIf(depthLeft, Greater, Immediate(0), tile)
	l.Return()
}

func lookaheadArg(i int, field uintptr) Address {
	return productArg(unsafe.Offsetof(offsetsOf.Lookaheads) + uintptr(i)*unsafe.Sizeof(abi.Lookahead{}) + field)
}

// copyWord goes by way of depthLeft.
func (l *innerLoop) copyWord(to Address, from Operand) {
	l.Move(depthLeft, from)
	l.Move(to, depthLeft)
}

// changeLocal leaves the new value in depthLeft too.
func (l *innerLoop) changeLocal(local Address, op IntegerOp, x Operand) {
	l.Move(depthLeft, local)
	l.Change(depthLeft, op, x)
	l.Move(local, depthLeft)
}

// findRowsOfA points the rows beyond the last at the tile's first row. Their sums are never stored.
func (l *innerLoop) findRowsOfA() {
	const found = Label("found_rows")
	a := productOperand(unsafe.Offsetof(offsetsOf.A))
	l.Comment("Find the tile's rows of A.")
	l.startRows(a)
	l.Move(operandStart, a.base)
	for i := range Register(abi.ProductRows) {
		if i > 0 {
			l.JumpIf(tileRows, LessOrEqual, Immediate(i), found)
		}
		l.findRow(firstRowOfA+i, a, int(i))
		for later := i + 1; i == 0 && later < abi.ProductRows; later++ {
			l.Move(firstRowOfA+later, firstRowOfA)
		}
	}
	l.Place(found)
}

// group is the loop for some panels side by side. Its tile has a register for each of their vectors, in each row.
type group struct {
	*innerLoop
	panels int
	sums   [][]Vector
	// columns hold a row of the panels, and factors take turns to hold an element of A.
	columns, factors []Vector
}

func (l *innerLoop) newGroup(panels int) (g group, fits bool) {
	const factors = 2
	width := panels * abi.PanelBytes / l.VectorBytes()
	if (abi.ProductRows+1)*width+factors > len(l.vectors) {
		return g, false
	}
	g = group{innerLoop: l, panels: panels}
	for i := range abi.ProductRows {
		g.sums = append(g.sums, l.vectors[i*width:][:width])
	}
	g.columns = l.vectors[abi.ProductRows*width:][:width]
	g.factors = l.vectors[(abi.ProductRows+1)*width:][:factors]
	return g, true
}

func (g group) label(name string) Label { return Label(fmt.Sprint(name, "_", g.panels)) }

func (g group) panelColumns() int { return abi.PanelBytes / g.float.Size() }

// emit takes groups for as long as the columns reach into the last panel of one.
func (g group) emit() {
	start := g.label("panels")
	done := g.label("done")
	g.Place(start)
	g.Comment(fmt.Sprintf("Multiply by %d columns at a time.", g.panels*g.panelColumns()))
	g.JumpIf(g.columnsLeft, LessOrEqual, Immediate((g.panels-1)*g.panelColumns()), done)
	g.prefetchResults()
	g.startSums()
	g.addProducts()
	g.finishSums()

	g.Scale(panelStride, productArg(unsafe.Offsetof(offsetsOf.BPanel)), g.panels)
	g.changeLocal(g.firstPanel, Plus, panelStride)
	g.changeLocal(g.columnOffset, Plus, Immediate(g.panels*abi.PanelBytes))
	g.changeLocal(g.columnsLeft, Minus, Immediate(g.panels*g.panelColumns()))
	g.Jump(start)
	g.Place(done)
}

// prefetchResults fetches the tile's lines of C while the sums build up, if that takes long enough to pay.
func (g group) prefetchResults() {
	const leastDepth = 24
	c := productOperand(unsafe.Offsetof(offsetsOf.C))
	done := g.label("prefetched")
	g.JumpIf(productArg(unsafe.Offsetof(offsetsOf.Depth)), Less, Immediate(leastDepth), done)
	g.JumpIf(g.rowsLeft, Less, Immediate(abi.ProductRows), done)
	g.startRows(c)
	g.Move(operandStart, c.base)
	g.Change(operandStart, Plus, g.columnOffset)
	for i := range abi.ProductRows {
		g.findRow(operandRow, c, i)
		for j := range g.panels {
			g.Prefetch(Address{Base: operandRow, Offset: (j+1)*abi.PanelBytes - 1}, 1)
		}
	}
	g.Place(done)
}

func (g group) startSums() {
	for i, step := range g.lookaheadSteps {
		g.Scale(depthLeft, lookaheadArg(i, unsafe.Offsetof(abi.Lookahead{}.Step)), g.panels)
		g.Move(step, depthLeft)
	}
	g.Move(panel, g.firstPanel)
	g.Move(panelStride, productArg(unsafe.Offsetof(offsetsOf.BPanel)))
	if g.panels > 3 {
		g.Locate(fourthPanel, Address{Base: panel, Index: panelStride, Scale: 2})
		g.Change(fourthPanel, Plus, panelStride)
	}
	g.Move(aOffset, Immediate(0))
	g.Move(depthLeft, productArg(unsafe.Offsetof(offsetsOf.Depth)))
	for _, row := range g.sums {
		for _, sum := range row {
			g.Zero(sum)
		}
	}
}

// addProducts has loops for fewer rows too, as long as those have enough sums to hide the latency of an addition.
func (g group) addProducts() {
	const fewestSums = 8
	summed := g.label("summed")
	var shortTiles []int
	for rows := 2; rows < abi.ProductRows; rows += 2 {
		if rows*len(g.columns) >= fewestSums {
			shortTiles = append(shortTiles, rows)
			g.JumpIf(g.rowsLeft, LessOrEqual, Immediate(rows), g.label(fmt.Sprint("rows", rows)))
		}
	}
	g.depthLoop("unrolled", abi.ProductRows, abi.ProductUnroll)
	g.depthLoop("single", abi.ProductRows, 1)
	for _, rows := range shortTiles {
		g.Jump(summed)
		g.Place(g.label(fmt.Sprint("rows", rows)))
		g.depthLoop(fmt.Sprint("short", rows), rows, 1)
	}
	g.Place(summed)
}

// depthLoop takes the given number of steps at a time, while that many are left.
func (g group) depthLoop(name string, rows, steps int) {
	loop := g.label(name)
	done := g.label(name + "_done")
	g.JumpIf(depthLeft, Less, Immediate(steps), done)
	g.Place(loop)
	for i, lookahead := range lookaheads {
		if steps == abi.ProductUnroll {
			g.Prefetch(Address{Base: lookahead}, 2)
			g.Change(lookahead, Plus, g.lookaheadSteps[i])
		}
	}
	for range steps {
		g.step(rows)
	}
	g.Change(depthLeft, Minus, Immediate(steps))
	g.JumpIf(depthLeft, GreaterOrEqual, Immediate(steps), loop)
	g.Place(done)
}

// step multiplies one column of A by one row of the panels.
func (g group) step(rows int) {
	perPanel := len(g.columns) / g.panels
	for j, column := range g.columns {
		g.MoveVector(column, panelRow(j/perPanel).plus(j%perPanel*g.VectorBytes()))
	}
	for i, sums := range g.sums[:rows] {
		factor := g.factors[i%len(g.factors)]
		g.LoadFactor(factor, Address{Base: firstRowOfA + Register(i), Index: aOffset, Scale: 1})
		for j, column := range g.columns {
			g.multiplyAdd(sums[j], factor, column)
		}
	}
	bStep := productArg(unsafe.Offsetof(offsetsOf.BStep))
	g.Change(aOffset, Plus, productArg(unsafe.Offsetof(offsetsOf.AStep)))
	g.Change(panel, Plus, bStep)
	if g.panels > 3 {
		g.Change(fourthPanel, Plus, bStep)
	}
}

// panelRow addresses the present row of one of four panels.
func panelRow(j int) Address {
	switch j {
	case 0:
		return Address{Base: panel}
	case 3:
		return Address{Base: fourthPanel}
	}
	return Address{Base: panel, Index: panelStride, Scale: j}
}
