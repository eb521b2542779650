package runtime

import "golang.org/x/sys/cpu"

// hasAVX2 stands for F16C too, which package cpu does not report: it is older
// than AVX2 and FMA on both Intel and AMD processors.
var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasFMA
