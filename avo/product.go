package avo

import (
	"fmt"
	"unsafe"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/space"
)

// Products returns the assembly file with MatMul's inner loops. Those for AVX2
// and for AVX-512 add in the same order, and so give the same bits.
func Products(types []dtype.Type) ([]byte, error) {
	var wide []reg.VecPhysical
	for _, r := range reg.Vector.Registers() {
		if r.Size() == abi.PanelBytes {
			wide = append(wide, r.(reg.VecPhysical))
		}
	}
	ctx := newContext()
	for _, t := range types {
		symbols := space.ProductSymbols(t)
		declare(ctx, symbols[abi.Multiply], "ProductArgs")
		product{ctx, floatOpsFor(ctx, t), vectorRegisters[:]}.emit(1)
		declare(ctx, symbols[abi.MultiplyWide], "ProductArgs")
		product{ctx, floatOpsFor(ctx, t), wide}.emit(4, 2, 1)
		declare(ctx, symbols[abi.Transpose], "ProductArgs")
		product{ctx, floatOpsFor(ctx, t), vectorRegisters[:]}.transpose()
	}
	return render(ctx)
}

const depthUnroll = 4

// The registers of the inner loop. Two bases reach six rows with only one stride.
var (
	productArgs, panelsLeft, depthLeft = reg.RAX, reg.RCX, reg.RDX
	upperA, lowerA, aRow, aStep        = reg.RSI, reg.RDI, reg.R8, reg.R9
	upperC, lowerC, cRow               = reg.R10, reg.R11, reg.R12
	panel, fourthPanel, panelStride    = reg.RBX, reg.R14, reg.R15
	nextA                              = reg.R13
)

type product struct {
	*build.Context
	float   floatOps
	vectors []reg.VecPhysical
}

// group is the loop for some panels side by side. Its tile has a register for each of their vectors, in each row.
type group struct {
	product
	panels                 int
	sums, columns, factors []reg.VecPhysical
}

func productArg(offset uintptr) operand.Mem { return operand.Mem{Base: productArgs, Disp: int(offset)} }

// tileRow addresses row i of six, given the first and the fourth.
func tileRow(upper, lower, stride reg.Register, i int) operand.Mem {
	address := operand.Mem{Base: []reg.Register{upper, lower}[i/3]}
	if i%3 > 0 {
		address = address.Idx(stride, uint8(i%3))
	}
	return address
}

func (p product) pointAtFourthRow(upper, lower, stride reg.Register) {
	p.LEAQ(operand.Mem{Base: upper, Index: stride, Scale: 2}, lower)
	p.ADDQ(stride, lower)
}

func (p product) vectorBytes() int { return int(p.vectors[0].Size()) }

// emit takes the panels in groups of each size in turn, for as long as that many are left.
func (p product) emit(sizes ...int) {
	var args abi.ProductArgs
	p.MOVQ(operand.NewParamAddr("args", 0), productArgs)
	for _, load := range []struct {
		offset uintptr
		to     reg.Register
	}{
		{unsafe.Offsetof(args.ARow), aRow}, {unsafe.Offsetof(args.AStep), aStep}, {unsafe.Offsetof(args.A), nextA},
		{unsafe.Offsetof(args.B), panel}, {unsafe.Offsetof(args.Panels), panelsLeft},
		{unsafe.Offsetof(args.C), upperC}, {unsafe.Offsetof(args.CRow), cRow},
	} {
		p.MOVQ(productArg(load.offset), load.to)
	}
	p.IMUL3Q(operand.U32(abi.PanelBytes), productArg(unsafe.Offsetof(args.Depth)), panelStride)
	p.pointAtFourthRow(nextA, lowerA, aRow)
	p.pointAtFourthRow(lowerA, nextA, aRow)
	for _, panels := range sizes {
		columns := panels * abi.PanelBytes / p.vectorBytes()
		others := p.vectors[abi.ProductRows*columns:]
		group{p, panels, p.vectors[:abi.ProductRows*columns], others[:columns], others[columns:][:2]}.emit()
	}
	p.VZEROUPPER()
	p.RET()
}

// emit writes
//
//	for each group of panels {
//		for k := range depth { sums[i][j] += A[i][k] * panels[k][j] }
//		C[i][j] (+)= sums[i][j]
//	}
func (g group) emit() {
	var args abi.ProductArgs
	start, store, done := g.label("panels"), g.label("store"), g.label("done")
	g.Label(string(start))
	g.CMPQ(panelsLeft, operand.Imm(uint64(g.panels)))
	g.JLT(done)
	g.MOVQ(productArg(unsafe.Offsetof(args.A)), upperA)
	g.pointAtFourthRow(upperA, lowerA, aRow)
	g.pointAtFourthRow(upperC, lowerC, cRow)
	if g.panels > 3 {
		g.pointAtFourthRow(panel, fourthPanel, panelStride)
	}
	for n := range abi.ProductRows * g.panels {
		g.PREFETCHT0(tileRow(upperC, lowerC, cRow, n/g.panels).Offset((n%g.panels+1)*abi.PanelBytes - 1))
	}
	for _, sum := range g.sums {
		if g.vectorBytes() == space.VectorBytes {
			g.VXORPS(sum.AsX(), sum.AsX(), sum.AsX())
		} else {
			g.VPXORD(sum, sum, sum)
		}
	}
	g.MOVQ(productArg(unsafe.Offsetof(args.Depth)), depthLeft)
	g.depthLoop("unrolled", depthUnroll)
	g.depthLoop("single", 1)

	g.CMPQ(productArg(unsafe.Offsetof(args.Add)), operand.Imm(0))
	g.JEQ(store)
	g.eachSum(func(sum reg.VecPhysical, home operand.Mem) { g.float.add(home, sum, sum) })
	g.Label(string(store))
	g.eachSum(func(sum reg.VecPhysical, home operand.Mem) { g.VMOVUPS(sum, home) })

	g.ADDQ(operand.U32(g.panels*abi.PanelBytes), upperC)
	for range g.panels - 1 {
		g.ADDQ(panelStride, panel)
	}
	for range g.fetchedRows() {
		g.ADDQ(aRow, nextA)
	}
	g.SUBQ(operand.Imm(uint64(g.panels)), panelsLeft)
	g.JMP(start)
	g.Label(string(done))
}

func (g group) label(name string) operand.LabelRef {
	return operand.LabelRef(fmt.Sprint(name, "_", g.panels))
}

// fetchedRows is how many of the rows of A that the next call will start on each group prefetches.
func (g group) fetchedRows() int { return min(g.panels, 3) }

// depthLoop takes the given number of steps at a time, while that many are left.
func (g group) depthLoop(name string, steps int) {
	loop, done, perPanel := g.label(name), g.label(name+"_done"), len(g.columns)/g.panels
	g.CMPQ(depthLeft, operand.Imm(uint64(steps)))
	g.JLT(done)
	g.Label(string(loop))
	if steps > 1 {
		g.prefetchA()
	}
	for step := range steps {
		for j, r := range g.columns {
			g.VMOVUPS(tileRow(panel, fourthPanel, panelStride, j/perPanel).Offset(step*abi.PanelBytes+j%perPanel*g.vectorBytes()), r)
		}
		for i := range abi.ProductRows {
			factor := g.factors[i%len(g.factors)]
			g.float.broadcast(tileRow(upperA, lowerA, aRow, i), factor)
			for j, r := range g.columns {
				g.float.addProduct(r, factor, g.sums[i*len(g.columns)+j])
			}
		}
		g.ADDQ(aStep, upperA)
		g.ADDQ(aStep, lowerA)
	}
	if g.ADDQ(operand.U32(steps*abi.PanelBytes), panel); g.panels > 3 {
		g.ADDQ(operand.U32(steps*abi.PanelBytes), fourthPanel)
	}
	g.SUBQ(operand.Imm(uint64(steps)), depthLeft)
	g.CMPQ(depthLeft, operand.Imm(uint64(steps)))
	g.JGE(loop)
	g.Label(string(done))
}

// prefetchA borrows the register of C's lower rows, which the depth loops do not need.
func (g group) prefetchA() {
	column := operand.Mem{Base: nextA, Index: depthLeft, Scale: uint8(space.VectorBytes / g.float.lanes), Disp: -1}
	if g.fetchedRows() == 1 {
		g.PREFETCHT1(column)
		return
	}
	g.LEAQ(column, lowerC)
	for i := range g.fetchedRows() {
		g.PREFETCHT1(tileRow(lowerC, nil, aRow, i))
	}
}

func (g group) eachSum(emit func(sum reg.VecPhysical, home operand.Mem)) {
	g.pointAtFourthRow(upperC, lowerC, cRow)
	for n, sum := range g.sums {
		emit(sum, tileRow(upperC, lowerC, cRow, n/len(g.columns)).Offset(n%len(g.columns)*g.vectorBytes()))
	}
}
