package avo

import (
	"unsafe"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/space"
)

// Products returns the assembly file with MatMul's inner loops.
func Products(types []dtype.Type) ([]byte, error) {
	ctx := newContext()
	for _, t := range types {
		declare(ctx, space.ProductSymbol(t), "ProductArgs")
		product{ctx, floatOpsFor(ctx, t)}.emit()
	}
	return render(ctx)
}

const (
	panelVectors = abi.PanelBytes / space.VectorBytes
	depthUnroll  = 4
)

// The registers of the inner loop. Two bases reach six rows with only one stride.
var (
	productArgs, panelsLeft, depthLeft = reg.RAX, reg.RCX, reg.RDX
	upperA, lowerA, aRow, aStep        = reg.RSI, reg.RDI, reg.R8, reg.R9
	panel, upperC, lowerC, cRow        = reg.RBX, reg.R10, reg.R11, reg.R12
	nextA                              = reg.R13

	sums     = vectorRegisters[:abi.ProductRows*panelVectors]
	panelRow = vectorRegisters[len(sums):][:panelVectors]
	factors  = vectorRegisters[len(sums)+panelVectors:]
)

type product struct {
	*build.Context
	float floatOps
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

// emit writes
//
//	for each panel {
//		for k := range depth { sums[i][j] += A[i][k] * panel[k][j] }
//		C[i][j] (+)= sums[i][j]
//	}
func (p product) emit() {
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
	p.pointAtFourthRow(nextA, lowerA, aRow)
	p.pointAtFourthRow(lowerA, nextA, aRow)

	p.Label("panel")
	p.MOVQ(productArg(unsafe.Offsetof(args.A)), upperA)
	p.pointAtFourthRow(upperA, lowerA, aRow)
	p.pointAtFourthRow(upperC, lowerC, cRow)
	for i := range abi.ProductRows {
		p.PREFETCHT0(tileRow(upperC, lowerC, cRow, i).Offset(abi.PanelBytes - 1))
	}
	for _, sum := range sums {
		p.VXORPS(sum.AsX(), sum.AsX(), sum.AsX())
	}
	p.MOVQ(productArg(unsafe.Offsetof(args.Depth)), depthLeft)
	p.depthLoop("unrolled", depthUnroll)
	p.depthLoop("single", 1)

	p.CMPQ(productArg(unsafe.Offsetof(args.Add)), operand.Imm(0))
	p.JEQ(operand.LabelRef("store"))
	p.eachSum(func(sum reg.VecPhysical, home operand.Mem) { p.float.add(home, sum, sum) })
	p.Label("store")
	p.eachSum(func(sum reg.VecPhysical, home operand.Mem) { p.VMOVUPS(sum, home) })

	p.ADDQ(operand.Imm(abi.PanelBytes), upperC)
	p.ADDQ(aRow, nextA)
	p.DECQ(panelsLeft)
	p.JNE(operand.LabelRef("panel"))
	p.VZEROUPPER()
	p.RET()
}

// depthLoop takes the given number of steps at a time, while that many are left.
func (p product) depthLoop(label string, steps int) {
	done := label + "_done"
	p.CMPQ(depthLeft, operand.Imm(uint64(steps)))
	p.JLT(operand.LabelRef(done))
	p.Label(label)
	if steps > 1 {
		// Each panel fetches one of the rows of A that the next call will start on.
		p.PREFETCHT1(operand.Mem{Base: nextA, Index: depthLeft, Scale: uint8(space.VectorBytes / p.float.lanes), Disp: -1})
	}
	for step := range steps {
		for j, r := range panelRow {
			p.VMOVUPS(operand.Mem{Base: panel, Disp: step*abi.PanelBytes + j*space.VectorBytes}, r)
		}
		for i := range abi.ProductRows {
			factor := factors[i%len(factors)]
			p.float.broadcast(tileRow(upperA, lowerA, aRow, i), factor)
			for j, r := range panelRow {
				p.float.addProduct(r, factor, sums[i*panelVectors+j])
			}
		}
		p.ADDQ(aStep, upperA)
		p.ADDQ(aStep, lowerA)
	}
	p.ADDQ(operand.U32(steps*abi.PanelBytes), panel)
	p.SUBQ(operand.Imm(uint64(steps)), depthLeft)
	p.CMPQ(depthLeft, operand.Imm(uint64(steps)))
	p.JGE(operand.LabelRef(label))
	p.Label(done)
}

func (p product) eachSum(emit func(sum reg.VecPhysical, home operand.Mem)) {
	for n, sum := range sums {
		emit(sum, tileRow(upperC, lowerC, cRow, n/panelVectors).Offset(n%panelVectors*space.VectorBytes))
	}
}
