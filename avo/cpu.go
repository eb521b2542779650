package avo

import (
	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/edgewise/edgewise/internal/space"
)

// CPUCheck returns an assembly file with the function that reports whether the
// CPU and the system can run a subset's vector code. With it, a user's package
// needs no module but the standard library.
func CPUCheck(s *space.Subset) ([]byte, error) {
	const (
		fma, osxsave, avx, f16c = 1 << 12, 1 << 27, 1 << 28, 1 << 29
		savesXMMAndYMM, avx2    = 0b110, 1 << 5
	)
	ctx, missing := newContext(), operand.LabelRef("missing")
	ctx.Function(s.CPUCheck)
	ctx.Attributes(attr.NOSPLIT)
	ctx.SignatureExpr("func() bool")
	result := operand.NewParamAddr("ret", 0)
	cpuid := func(leaf uint32) {
		ctx.MOVL(operand.U32(leaf), reg.EAX)
		ctx.XORL(reg.ECX, reg.ECX)
		ctx.CPUID()
	}
	require := func(bits uint32, in reg.Register) {
		ctx.ANDL(operand.U32(bits), in)
		ctx.CMPL(in, operand.U32(bits))
		ctx.JNE(missing)
	}
	ctx.MOVB(operand.U8(0), result)
	cpuid(0)
	ctx.CMPL(reg.EAX, operand.U32(7))
	ctx.JLT(missing)
	cpuid(1)
	require(fma|osxsave|avx|f16c, reg.ECX)
	ctx.XORL(reg.ECX, reg.ECX)
	ctx.XGETBV()
	require(savesXMMAndYMM, reg.EAX)
	cpuid(7)
	require(avx2, reg.EBX)
	ctx.MOVB(operand.U8(1), result)
	ctx.Label(string(missing))
	ctx.RET()
	return render(ctx)
}
