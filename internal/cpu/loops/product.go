package loops

import (
	"fmt"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

const depthUnroll = 4

// The registers of the inner loop. Two bases reach six rows with only one stride.
const (
	productArgs Register = iota + 1
	panelsLeft
	depthLeft
	panel
	upperA
	lowerA
	aRow
	aStep
	upperC
	lowerC
	cRow
	nextA
	fourthPanel
	panelStride
)

type product struct {
	Machine
	elementSize int
	vectors     []Vector
}

func newProduct(m Machine, t dtype.Type) product {
	p := product{Machine: m, elementSize: t.Size()}
	_, count := m.Registers()
	for v := range Vector(count) {
		p.vectors = append(p.vectors, v+1)
	}
	m.Argument(productArgs)
	return p
}

// group is the loop for some panels side by side. Its tile has a register for each of their vectors, in each row.
type group struct {
	product
	panels                 int
	sums, columns, factors []Vector
}

func productArg(offset uintptr) Address { return Address{Base: productArgs, Offset: int(offset)} }

// tileRow addresses row i of six, given the first and the fourth.
func tileRow(upper, lower, stride Register, i int) Address {
	address := Address{Base: []Register{upper, lower}[i/3]}
	if i%3 > 0 {
		address.Index = stride
		address.Scale = i % 3
	}
	return address
}

func (p product) pointAtFourthRow(upper, lower, stride Register) {
	p.Locate(lower, Address{Base: upper, Index: stride, Scale: 2})
	p.Change(lower, Plus, stride)
}

// emitProduct writes MatMul's inner loop. It takes the panels in groups of each size that the registers
// hold, for as long as that many are left. All machines add in the same order, and so give the same bits.
func emitProduct(m Machine, t dtype.Type) {
	var args abi.ProductArgs
	p := newProduct(m, t)
	for _, load := range []struct {
		offset uintptr
		to     Register
	}{
		{unsafe.Offsetof(args.ARow), aRow}, {unsafe.Offsetof(args.AStep), aStep}, {unsafe.Offsetof(args.A), nextA},
		{unsafe.Offsetof(args.B), panel}, {unsafe.Offsetof(args.Panels), panelsLeft},
		{unsafe.Offsetof(args.C), upperC}, {unsafe.Offsetof(args.CRow), cRow},
	} {
		p.Move(load.to, productArg(load.offset))
	}
	p.Scale(panelStride, productArg(unsafe.Offsetof(args.Depth)), abi.PanelBytes)
	p.pointAtFourthRow(nextA, lowerA, aRow)
	p.pointAtFourthRow(lowerA, nextA, aRow)
	for _, panels := range []int{4, 2, 1} {
		columns := panels * abi.PanelBytes / p.VectorBytes()
		if (abi.ProductRows+1)*columns+2 > len(p.vectors) {
			continue
		}
		others := p.vectors[abi.ProductRows*columns:]
		group{p, panels, p.vectors[:abi.ProductRows*columns], others[:columns], others[columns:][:2]}.emit()
	}
	p.Return()
}

// emit writes
//
//	for each group of panels {
//		for k := range depth { sums[i][j] += A[i][k] * panels[k][j] }
//		C[i][j] (+)= sums[i][j]
//	}
func (g group) emit() {
	var args abi.ProductArgs
	start := g.label("panels")
	store := g.label("store")
	done := g.label("done")
	g.Place(start)
	g.JumpIf(panelsLeft, Less, Immediate(g.panels), done)
	g.Move(upperA, productArg(unsafe.Offsetof(args.A)))
	g.pointAtFourthRow(upperA, lowerA, aRow)
	g.pointAtFourthRow(upperC, lowerC, cRow)
	if g.panels > 3 {
		g.pointAtFourthRow(panel, fourthPanel, panelStride)
	}
	for n := range abi.ProductRows * g.panels {
		g.Prefetch(tileRow(upperC, lowerC, cRow, n/g.panels).plus((n%g.panels+1)*abi.PanelBytes-1), 1)
	}
	for _, sum := range g.sums {
		g.Zero(sum)
	}
	g.Move(depthLeft, productArg(unsafe.Offsetof(args.Depth)))
	g.depthLoop("unrolled", depthUnroll)
	g.depthLoop("single", 1)

	g.JumpIf(productArg(unsafe.Offsetof(args.Add)), Equal, Immediate(0), store)
	g.eachSum(func(sum Vector, home Address) { g.Apply(sum, Add, sum, home) })
	g.Place(store)
	g.eachSum(func(sum Vector, home Address) { g.MoveVector(home, sum) })

	g.Change(upperC, Plus, Immediate(g.panels*abi.PanelBytes))
	for range g.panels - 1 {
		g.Change(panel, Plus, panelStride)
	}
	for range g.fetchedRows() {
		g.Change(nextA, Plus, aRow)
	}
	g.Change(panelsLeft, Minus, Immediate(g.panels))
	g.Jump(start)
	g.Place(done)
}

func (g group) label(name string) Label {
	return Label(fmt.Sprint(name, "_", g.panels))
}

// fetchedRows is how many of the rows of A that the next call will start on each group prefetches.
func (g group) fetchedRows() int { return min(g.panels, 3) }

// depthLoop takes the given number of steps at a time, while that many are left.
func (g group) depthLoop(name string, steps int) {
	loop := g.label(name)
	done := g.label(name + "_done")
	perPanel := len(g.columns) / g.panels
	g.JumpIf(depthLeft, Less, Immediate(steps), done)
	g.Place(loop)
	if steps > 1 {
		g.prefetchA()
	}
	for step := range steps {
		for j, r := range g.columns {
			row := tileRow(panel, fourthPanel, panelStride, j/perPanel).plus(step * abi.PanelBytes)
			g.MoveVector(r, row.plus(j%perPanel*g.VectorBytes()))
		}
		for i := range abi.ProductRows {
			factor := g.factors[i%len(g.factors)]
			g.LoadFactor(factor, tileRow(upperA, lowerA, aRow, i))
			for j, r := range g.columns {
				g.Apply(g.sums[i*len(g.columns)+j], AddScaled, factor, r)
			}
		}
		g.Change(upperA, Plus, aStep)
		g.Change(lowerA, Plus, aStep)
	}
	g.Change(panel, Plus, Immediate(steps*abi.PanelBytes))
	if g.panels > 3 {
		g.Change(fourthPanel, Plus, Immediate(steps*abi.PanelBytes))
	}
	g.Change(depthLeft, Minus, Immediate(steps))
	g.JumpIf(depthLeft, GreaterOrEqual, Immediate(steps), loop)
	g.Place(done)
}

// prefetchA borrows the register of C's lower rows, which the depth loops do not need.
func (g group) prefetchA() {
	column := Address{Base: nextA, Index: depthLeft, Scale: g.elementSize, Offset: -1}
	if g.fetchedRows() == 1 {
		g.Prefetch(column, 2)
		return
	}
	g.Locate(lowerC, column)
	for i := range g.fetchedRows() {
		g.Prefetch(tileRow(lowerC, 0, aRow, i), 2)
	}
}

func (g group) eachSum(emit func(sum Vector, home Address)) {
	g.pointAtFourthRow(upperC, lowerC, cRow)
	for n, sum := range g.sums {
		emit(sum, tileRow(upperC, lowerC, cRow, n/len(g.columns)).plus(n%len(g.columns)*g.VectorBytes()))
	}
}
