package avo

import (
	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/edgewise/edgewise/internal/cpu/space"
)

// CPUCheck returns an assembly file with the instructions that say what the CPU and
// the system support. So a user's package needs no module but the standard library.
func CPUCheck() ([]byte, error) {
	f := newFile()
	f.Function(space.XGETBV)
	f.Attributes(attr.NOSPLIT)
	f.SignatureExpr("func() uint32")
	f.XORL(reg.ECX, reg.ECX)
	f.XGETBV()
	f.MOVL(reg.EAX, operand.NewParamAddr("ret", 0))
	f.RET()
	f.cpuid()
	return f.Render()
}

func (f file) cpuid() {
	f.Function(space.CPUID)
	f.Attributes(attr.NOSPLIT)
	f.SignatureExpr("func(leaf, subleaf uint32) (eax, ebx, ecx uint32)")
	f.MOVL(operand.NewParamAddr("leaf", 0), reg.EAX)
	f.MOVL(operand.NewParamAddr("subleaf", 4), reg.ECX)
	f.CPUID()
	f.MOVL(reg.EAX, operand.NewParamAddr("eax", 8))
	f.MOVL(reg.EBX, operand.NewParamAddr("ebx", 12))
	f.MOVL(reg.ECX, operand.NewParamAddr("ecx", 16))
	f.RET()
}
