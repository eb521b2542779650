package sim

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func replaced(old, replacement, body string) string {
	return strings.Replace(probe(body), old, replacement, 1)
}

// NVIDIA's assembler refuses these modules too.
var invalidModules = []struct{ text, want string }{
	{probe("add.u32 %r10, %r0, 1;"), `line 21: "%r10" is not a declared register`},
	{probe("add.u32 %r4, %x0, 1;"), "not a declared register"},
	{probe("{ .reg .b32 inner; } mov.b32 inner, 1;"), "not a declared register"},
	{probe(".reg .b32 %r<4>;"), "declared twice"},
	{probe("frobnicate.u32 %r4, %r0;"), `unknown instruction "frobnicate.u32"`},
	{probe("mul.u32 %r4, %r0, %r0;"), "unknown instruction"},
	{probe("neg.u32 %r4, %r0;"), "unknown instruction"},
	{probe("and.u32 %r4, %r0, 1;"), "unknown instruction"},
	{probe("shl.u32 %r4, %r0, 1;"), "unknown instruction"},
	{probe("setp.lt.b32 %p0, %r0, 1;"), "unknown instruction"},
	{probe("setp.lo.s32 %p0, %r0, 1;"), "unknown instruction"},
	{probe("cvt.f32.s32 %f0, %r0;"), "unknown instruction"},
	{probe("cvt.rn.f64.f32 %g0, %f0;"), "unknown instruction"},
	{probe("min.NaN.f64 %g0, %g0, %g0;"), "unknown instruction"},
	{probe("ld.global.v4.f64 {%g0,%g1,%g2,%g3}, [%d0];"), "unknown instruction"},
	{probe("add.u32 %r4, %d0, 1;"), "does not fit"},
	{probe("add.u64 %d4, %d0, %r0;"), "does not fit"},
	{probe("add.u32 %r4, %f0, 1;"), "does not fit"},
	{probe("mov.u32 %r4, %f0;"), "does not fit"},
	{probe("mul.wide.u32 %r4, %r0, 4;"), "does not fit"},
	{probe("shl.b64 %d4, %d0, %d1;"), "does not fit"},
	{probe("ld.global.u64 %r4, [%d0];"), "does not fit"},
	{probe("ld.global.f32 %g0, [%d0];"), "does not fit"},
	{probe("cvt.f32.f16 %g0, %h0;"), "does not fit"},
	{probe("mov.b64 {%h0,%h1}, %d0;"), "does not fit"},
	{probe("mov.u64 %d4, %tid.x;"), "does not fit"},
	{probe("@%r0 ret;"), "does not fit"},
	{probe("ld.global.u32 %r4, [%r0];"), "does not fit a global address"},
	{probe("add.u32 %r4, %r0, 0f3F800000;"), "does not fit"},
	{probe("add.rn.f32 %f0, %f0, 1;"), "hexadecimal float"},
	{probe("add.u32 %r4, %tid.x, 1;"), "not a declared register"},
	{probe("add.u32 5, %r0, 1;"), "not a declared register"},
	{probe("add.u32 %r4, %r0;"), `expected ","`},
	{probe("add.u32 %r4, %r0, 1"), `expected ";"`},
	{probe("ld.global.u32 %r4, [%d0-4];"), `expected "]"`},
	{probe("ld.global.v2.f32 {%f0}, [%d0];"), `expected ","`},
	{probe("ld.global.u32 %r4, [scratch];"), "not in the global space"},
	{probe("ld.param.u64 %d4, [p2];"), "not a parameter"},
	{probe("bra nowhere;"), "line 21: label nowhere is not defined"},
	{probe("twice: twice:"), "defined twice"},
	{probe("// 2 × 2"), "ASCII"},
	{probe("ld.global.nc.L1::no_allocate.f32 %f0, [%d0];"), "needs .version 7.4"},
	{probe("ld.global.L2::128B.f32 %f0, [%d0];"), "needs .version 7.4"},
	{replaced("sm_80", "sm_75", "cvt.rn.bf16.f32 %h0, %f0;"), "needs .target sm_80"},
	{replaced("sm_80", "sm_75", "max.NaN.f32 %f0, %f0, %f0;"), "needs .target sm_80"},
	{replaced("sm_80", "sm_90", ""), "needs .version 7.8"},
	{replaced("table[2]", "table[1]", ""), "more values"},
	{prologue, `expected "}"`},
	{"", `expected ".version"`},
}

// NVIDIA's assembler accepts these modules too.
var validModules = []string{
	probe("mov.b32 %f0, %r0; mov.b32 %r4, %f0; mov.f32 %r4, %f0; mov.b64 %g0, %d0; mov.b32 %r4, 0f3F800000;"),
	probe("mov.b32 {%h0,%h1}, %f0; mov.b32 %r4, {%h1,%h0}; mov.b64 {_,%r4}, %g0; mov.b64 %d4, {%r4,%f0};"),
	probe("mov.pred %p0, 0; mov.pred %p1, 1; @!%p0 selp.f64 %g0, 0d3FF0000000000000, %g1, %p1;"),
	probe("ld.global.u16 %r4, [%d0+-2]; st.global.b16 [%d1], %r4; cvt.u32.u16 %r4, %r4; ld.global.s32 %d4, [%d0];"),
	probe("ld.global.cs.nc.v2.f64 {%g0,%g1}, [%d0]; st.global.cg.v4.b32 [%d1], {%r0,%r1,%r2,0};"),
	probe("shfl.sync.down.b32 %f0|%p0, %f1, 1, 0x1f, 0xffffffff; ld.const.u64 %d4, [table+8];"),
	probe("cvt.f32.f16 %f0, %r0; cvt.rn.f16.f32 %r4, %f0;"),
	probe("{ .reg .f64 %r<2>; mov.f64 %r1, %g0; } mov.u32 %r1, 4U;"),
	replaced("7.1", "7.4", "ld.global.nc.L1::no_allocate.L2::128B.f32 %f0, [%d0];"),
	everyInstruction(),
}

// everyInstruction returns a module that uses each form that the simulator knows.
func everyInstruction() string {
	var body strings.Builder
	for _, opcode := range slices.Sorted(maps.Keys(knownInstructions())) {
		var operands []string
		for _, rule := range knownInstructions()[opcode].operands {
			operands = append(operands, exampleOperand(rule))
		}
		fmt.Fprintf(&body, "@%%p9 %s %s;\n", opcode, strings.Join(operands, ", "))
	}
	return replaced(".param .u64 p1", ".param .u64 p1, .param .align 16 .b8 p2[16]", body.String()+"end:")
}

func exampleOperand(rule operandRule) string {
	switch rule.role {
	case labelRole:
		return "end"
	case barrierRole:
		return "0"
	case addressRole:
		return pick(rule.space == parameterSpace, "[p2]", "[%d0]")
	}
	prefixes := map[uint64]string{1: "%p", 8: "%h", 16: "%h", 32: "%r", 64: "%d"}
	if rule.dataType.kind == floatKind {
		prefixes = map[uint64]string{32: "%f", 64: "%g"}
	}
	registers := sequence(rule.elements, func(i int) string { return fmt.Sprint(prefixes[rule.dataType.bits], 4+i) })
	return pick(rule.elements == 1, registers[0], "{"+strings.Join(registers, ",")+"}")
}

func TestInvalidModulesAreRefused(t *testing.T) {
	onSimulator(t, NewWith(Options{}), func(r rig) {
		for _, test := range invalidModules {
			_, err := r.Load(test.text, "probe", 0)
			wantError(t, err, "CUDA_ERROR_INVALID_PTX", test.want)
		}
	})
}

func TestValidModulesLoad(t *testing.T) {
	for i, text := range validModules {
		if _, err := parse(text, 90); err != nil {
			t.Errorf("module %d: %v", i, err)
		}
	}
}

func TestUnspecifiedResultsAreRefused(t *testing.T) {
	for _, body := range []string{"add.f32 %f0, %f0, %f0;", "mul.f64 %g0, %g0, %g0;", "ex2.approx.f32 %f0, %f0;"} {
		_, err := parse(probe(body), 90)
		wantError(t, err, "unknown instruction")
	}
}

func TestAssemblerAgrees(t *testing.T) {
	ptxas := cudaTool(t, "bin/ptxas")
	folder := t.TempDir()
	assemble := func(text string) ([]byte, error) {
		path := filepath.Join(folder, "probe.ptx")
		must(t, os.WriteFile(path, []byte(text), 0o600))
		return exec.Command(ptxas, "-arch=sm_90", "-O0", "-o", path+".cubin", path).CombinedOutput()
	}
	for i, text := range validModules {
		if log, err := assemble(text); err != nil {
			t.Errorf("valid module %d: %v\n%s", i, err, log)
		}
	}
	for _, test := range invalidModules {
		if _, err := assemble(test.text); err == nil {
			t.Errorf("ptxas accepts:\n%s", strings.TrimPrefix(test.text, prologue))
		}
	}
}

// Damaged PTX must end in an error or in a launch, never in a panic or a hang.
func TestDamagedModules(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 12))
	refused, launched := 0, 0
	for range 5000 {
		test := plantedFaults[random.IntN(len(plantedFaults))]
		text := probe(strings.ReplaceAll(test.body, "?", test.correct))
		at, from := random.IntN(len(text)-8), random.IntN(len(text)-8)
		text = text[:at] + text[from:from+random.IntN(3)] + text[at+random.IntN(3):]
		if random.IntN(10) == 0 {
			text = text[:from]
		}
		onSimulator(t, NewWith(Options{WarpInstructions: 1000}), func(r rig) {
			k, err := r.Load(text, "probe", 256)
			if err != nil {
				refused++
				return
			}
			if r.Launch(k, 2, 64, []uint64{put(r, make([]uint32, 128)), r.allocate(512)}) == nil {
				launched++
			}
		})
	}
	if refused < 1000 || launched < 500 {
		t.Errorf("%d modules were refused and %d ran, which leaves one side barely tested", refused, launched)
	}
}
