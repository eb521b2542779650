package sim

import (
	"fmt"
	"strings"
	"testing"
)

// unrolled returns a kernel as an emitter writes it: straight code with a fresh register for every value.
func unrolled(steps int) string {
	var body strings.Builder
	fmt.Fprintf(&body, ".reg .f32 %%v<%d>; .reg .b64 %%a<%d>;\nmov.f32 %%v0, 0f00000000;\n", 4*steps+1, steps)
	for i := range steps {
		v := 4 * i
		fmt.Fprintf(&body, "\tadd.u64 %%a%d, %%d2, %d;\n", i, i%64*4)
		fmt.Fprintf(&body, "\tld.global.nc.f32 %%v%d, [%%a%d];\n", v+1, i)
		fmt.Fprintf(&body, "\tmul.rn.f32 %%v%d, %%v%d, 0f3F000001;\n", v+2, v+1)
		fmt.Fprintf(&body, "\tfma.rn.f32 %%v%d, %%v%d, %%v%d, %%v%d;\n", v+3, v+2, v+1, v)
		fmt.Fprintf(&body, "\tsetp.lt.f32 %%p0, %%v%d, %%v%d;\n", v+3, v+1)
		fmt.Fprintf(&body, "\tselp.f32 %%v%d, %%v%d, %%v%d, %%p0;\n", v+4, v+1, v+3)
	}
	fmt.Fprintf(&body, "\tst.global.f32 [%%d3], %%v%d;", 4*steps)
	return probe(body.String())
}

// tiled is the inner loop of a product, in which shared memory takes the largest part.
var tiled = probe(`
	ld.global.f32 %f0, [%d2]; st.shared.f32 [%r3], %f0; bar.sync 0;
	mov.u32 %r4, 0; mov.u32 %r5, scratch;
again:
	ld.shared.v4.f32 {%f1,%f2,%f3,%f4}, [%r5]; ld.shared.f32 %f5, [%r3];
	fma.rn.f32 %f0, %f1, %f5, %f0; fma.rn.f32 %f0, %f2, %f5, %f0;
	fma.rn.f32 %f0, %f3, %f5, %f0; fma.rn.f32 %f0, %f4, %f5, %f0;
	add.u32 %r5, %r5, 16; add.u32 %r4, %r4, 1; setp.lt.u32 %p0, %r4, 32; @%p0 bra again;
	st.global.f32 [%d3], %f0;`)

func BenchmarkLaunch(b *testing.B) {
	for name, text := range map[string]string{"unrolled": unrolled(1000), "tiled": tiled} {
		b.Run(name, func(b *testing.B) {
			s := NewWith(Options{})
			onSimulator(b, s, func(r rig) {
				k := r.load(text, "probe", 512)
				input := put(r, sequence(2048, func(i int) float32 { return 1 / float32(i+3) }))
				parameters := []uint64{input, r.allocate(4 * 1024)}
				for b.Loop() {
					must(b, r.Launch(k, 8, 128, parameters))
				}
			})
			b.ReportMetric(float64(s.Instructions())/b.Elapsed().Seconds()/1e6, "Minstructions/s")
		})
	}
}

func BenchmarkParse(b *testing.B) {
	text := unrolled(1000)
	for b.Loop() {
		_, err := parse(text, 90)
		must(b, err)
	}
	b.ReportMetric(float64(b.N*strings.Count(text, "\n"))/b.Elapsed().Seconds()/1e6, "Mlines/s")
}
