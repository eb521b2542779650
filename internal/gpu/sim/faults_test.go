package sim

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/gpu/driver"
)

// Each body has a hole, marked by "?". One filling gives a correct kernel, and the other plants a fault.
// Two blocks of 64 threads run it, with a word of input, output and shared memory for each thread.
var plantedFaults = []struct {
	name, body, correct, faulty, want string
}{
	{"global load past the end", "ld.global.u32 %r4, [%d2+?];", "0", "4", "out of bounds: global load"},
	{"global load before the start", "ld.global.nc.u32 %r4, [%d2+?];", "0", "-4", "at offset -4 of the 512 bytes"},
	{"global store past the end", "st.global.u32 [%d3+?], %r0;", "0", "4", "out of bounds: global store"},
	{"wrapped 32-bit offset", "add.u64 %d4, %d2, ?; ld.global.u32 %r4, [%d4];", "0", "0x100000000", "out of bounds"},
	{"null address", "mov.u64 %d4, ?; ld.global.u32 %r4, [%d4];", "%d0", "0", "nothing is allocated"},
	{"unset address", "ld.global.u32 %r4, [?];", "%d2", "%d9", "out of bounds"},
	{"prefetch", "prefetch.global.L2 [%d9]; ? ld.global.u32 %r4, [%d9];", "//", "", "out of bounds"},
	{"shared store past the end", "st.shared.u32 [%r3+?], %r0;", "0", "4", "out of bounds: shared store"},
	{"shared load before the start", "? ld.shared.u32 %r4, [scratch+-4];", "//", "", "out of bounds: shared load"},
	{"constant past the end", "mov.u64 %d4, table; ld.const.f64 %g0, [%d4+?];", "8", "16", "out of bounds: const"},

	{"misaligned word", "ld.global.u32 %r4, [%d0+?];", "4", "2", "misaligned: global load"},
	{"misaligned vector", "ld.global.v4.f32 {%f0,%f1,%f2,%f3}, [%d0+?];", "16", "8", "misaligned"},
	{"misaligned in a later lane", "mad.wide.u32 %d4, %r0, ?, %d0; ld.global.u64 %d5, [%d4];", "8", "4", "misaligned"},
	{
		"misaligned shared vector",
		"setp.eq.u32 %p0, %r0, 0; @%p0 st.shared.v2.f32 [%r3+?], {%f0,%f1};", "8", "4", "misaligned: shared store",
	},

	{"unwritten global", "? ld.global.u32 %r4, [%d3];", "st.global.u32 [%d3], 1;", "", "unwritten memory: global"},
	{"half-written word", "st.global.? [%d3], %r0; ld.global.u32 %r4, [%d3];", "b32", "b16", "unwritten memory"},
	{"unwritten nc", "ld.global.nc.u32 %r4, [?];", "%d2", "%d3", "unwritten memory"},
	{"unwritten shared", "? ld.shared.u32 %r4, [%r3];", "st.shared.u32 [%r3], 1;", "", "unwritten memory: shared"},
	{
		"shared written by another block",
		"setp.le.u32 %p0, %r1, ?; @%p0 st.shared.u32 [%r3], 1; ld.shared.u32 %r4, [%r3];", "1", "0", "unwritten memory",
	},

	{"two lanes write", "st.global.u32 [?], %r0;", "%d3", "%d1", "race: global store"},
	{"two blocks write", "mad.wide.u32 %d4, ?, 4, %d1; st.global.u32 [%d4], 1;", "%r2", "%r0", "another block wrote"},
	{
		"a block writes what another reads",
		`xor.b32 %r4, %r2, ?; mad.wide.u32 %d4, %r4, 4, %d0; ld.global.u32 %r5, [%d4];
		bar.sync 0; st.global.u32 [%d2], %r5;`, "32", "64", "which another block",
	},
	{
		"a write after everyone has read",
		"ld.global.u32 %r4, [%d2]; and.b64 %d4, %d2, -8; ld.global.u32 %r4, [%d4]; ? st.global.u32 [%d2], 1;",
		"bar.sync 0;", "", "several threads read",
	},
	{
		"a read of another warp's write",
		`st.shared.u32 [%r3], 1; bar.sync 0; st.shared.u32 [%r3], 2; ?
		xor.b32 %r4, %r3, 128; ld.shared.b32 %r5, [%r4];`,
		"bar.sync 0;", "", "race: shared",
	},
	{
		"a read of another lane's write",
		"st.shared.u32 [%r3], 1; ? xor.b32 %r4, %r3, 4; ld.shared.u32 %r5, [%r4];", "bar.sync 0;", "", "race: shared",
	},
	{
		"a write over another lane's read",
		"st.shared.u32 [%r3], 1; bar.sync 0; xor.b32 %r4, %r3, 4; ld.shared.u32 %r5, [%r4]; ? st.shared.u32 [%r3], 2;",
		"bar.sync 0;", "", "race: shared store",
	},
	{"a write after nc", "ld.global?.u32 %r4, [%d2]; bar.sync 0; st.global.u32 [%d2], 1;", "", ".nc", "nc read"},
	{"nc after a write", "st.global.u32 [%d2], 1; bar.sync 0; ld.global?.u32 %r4, [%d2];", "", ".nc", "nc may not"},

	{
		"a member has exited",
		"and.b32 %r4, %r0, 16; setp.ne.u32 %p0, %r4, 0; @%p0 ret; shfl.sync.bfly.b32 %r5, %r0, 1, 31, ?;",
		"0xffff", "-1", "divergent shuffle: lanes 0xffff0000",
	},
	{
		"a member is guarded off",
		"setp.lt.u32 %p0, %r0, ?; @%p0 shfl.sync.idx.b32 %r5, %r0, 0, 31, -1;", "32", "31", "divergent shuffle",
	},
	{
		"a lane is no member",
		"setp.lt.u32 %p0, %r0, ?; @%p0 shfl.sync.idx.b32 %r5, %r0, 0, 31, 0xff;", "8", "9", "executing lane 8",
	},
	{
		"a source is no member",
		"setp.lt.u32 %p0, %r0, 8; @%p0 shfl.sync.bfly.b32 %r5, %r0, ?, 31, 0xff;", "4", "8", "omits the source lane 8",
	},

	{"a lane skips", "setp.lt.u32 %p0, %r0, ?; @%p0 bar.sync 0;", "64", "63", "thread 63: divergent barrier"},
	{"a warp exits early", "setp.ge.u32 %p0, %r0, ?; @%p0 ret; bar.sync 0;", "64", "32", "divergent barrier"},
	{
		"two barriers",
		"setp.eq.u32 %p0, ?, 0; @%p0 bra other; bar.sync 0; ret; other: bar.sync 0;", "%r1", "%r0", "divergent barrier",
	},
	{"a false promise", "setp.eq.u32 %p0, ?, 0; @%p0 bra.uni done; done:", "%r1", "%r0", "divergent branch"},

	{
		"an endless loop",
		`mov.u32 %r4, 0; again: .pragma "nounroll"; add.u32 %r4, %r4, 2; setp.ne.u32 %p0, %r4, ?; @%p0 bra again;`,
		"100", "101", "runaway loop",
	},
	{"an endless loop with a barrier", "again: bar.sync 0; ? bra again;", "//", "", "runaway loop"},
}

func launchProbe(t *testing.T, seed uint64, body string) (err error) {
	onSimulator(t, NewWith(Options{WarpInstructions: 1000, Seed: seed}), func(r rig) {
		input := put(r, make([]uint32, 128))
		output := r.allocate(4 * 128)
		err = r.Launch(r.load(probe(body), "probe", 4*64), 2, 64, []uint64{input, output})
	})
	return err
}

func TestPlantedFaults(t *testing.T) {
	for _, test := range plantedFaults {
		t.Run(test.name, func(t *testing.T) {
			for seed := range uint64(4) {
				must(t, launchProbe(t, seed, strings.ReplaceAll(test.body, "?", test.correct)))
				wantError(t, launchProbe(t, seed, strings.ReplaceAll(test.body, "?", test.faulty)), test.want)
			}
		})
	}
}

func TestFaultSaysWhereItHappened(t *testing.T) {
	err := launchProbe(t, 0, "/* two\nlines */ // and one\nld.global.u32 %r4, [%d2+4];")
	line := strings.Count(prologue, "\n") + 3
	place := fmt.Sprintf("kernel probe, line %d, block 1, thread 63: out of bounds", line)
	wantError(t, err, "CUDA_ERROR_ILLEGAL_ADDRESS", place, "4 bytes at offset 512 of the 512 bytes")
}

func TestFaultSpoilsTheContextUntilItIsReleased(t *testing.T) {
	lib := New()
	c := open(t, lib)
	wantError(t, c.Do(func() error {
		r := rig{t, c}
		k := r.load(probe("st.global.u32 [%d3], 1;"), "probe", 0)
		freed := r.allocate(4)
		must(t, r.Free(driver.Address(freed)))
		return r.Launch(k, 1, 1, []uint64{0, freed})
	}), "out of bounds")
	wantError(t, c.Do(c.Synchronize), "out of bounds")

	must(t, c.Close())
	c = open(t, lib)
	must(t, c.Do(c.Synchronize))
}

// Stamps must mean the same after the clock is rewound: old writes stay written, and race with nothing.
func TestLaunchesAreOrderedAcrossARewind(t *testing.T) {
	s := NewWith(Options{})
	onSimulator(t, s, func(r rig) {
		const reverse = "sub.u32 %r4, 127, %r2; mad.wide.u32 %d4, %r4, 4, %d0; ld.global.nc.u32 %r5, [%d4];"
		k := r.load(probe(reverse+"st.global.u32 [%d3], %r5;"), "probe", 0)
		a := put(r, sequence(128, func(i int) uint32 { return uint32(i) }))
		b := r.allocate(4 * 128)
		for range 2 {
			must(t, r.Launch(k, 2, 64, []uint64{a, b}))
			s.devices[0].clock.next = math.MaxUint32 - 10
			must(t, r.Launch(k, 2, 64, []uint64{b, a}))
		}
		if got := get[uint32](r, a, 128); !slices.IsSorted(got) || got[127] != 127 {
			t.Errorf("four reversals give %v", got)
		}
		wantError(t, r.Launch(k, 2, 64, []uint64{r.allocate(4 * 128), b}), "unwritten memory")
	})
}
