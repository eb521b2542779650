package abi

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

func TestKeysComeInTheOrderOfTheirSlots(t *testing.T) {
	const ops = 7
	count := 0
	for key := range Keys(ops, dtype.F16, dtype.I64) {
		if key.Slot() != count || key.DType != dtype.F16 || key.Index != dtype.I64 {
			t.Fatalf("key %d is %+v, in slot %d", count, key, key.Slot())
		}
		count++
	}
	if all := count * int(dtype.NumFloats) * int(dtype.NumIndices); all != 48_384 {
		t.Errorf("there are %d combinations", all)
	}
}

func TestAVariantGivesTheBestCodeThatTheCPURuns(t *testing.T) {
	k := &Kernel{Symbol: "sum", Vectors: &[]Vector{{ISA: AVX2}, {ISA: AVX512}}}
	v := Variant{Family: &Family{dtype.F64: {1: k}}}
	for isa, want := range map[ISA]string{Generic: "sum", NEON: "sum", AVX2: "sum_avx2", AVX512: "sum_avx512"} {
		if got := v.Code(dtype.F64, dtype.I64, isa).Name(); got != want {
			t.Errorf("%v gets %s, want %s", isa, got, want)
		}
		if got := ParseISA(isa.String()); got != isa {
			t.Errorf("%v is parsed as %d", isa, got)
		}
	}
	wide := v.Code(dtype.F64, dtype.I64, AVX512)
	if short, long := wide.For(Line-1).ISA, wide.For(Line).ISA; short != AVX2 || long != AVX512 {
		t.Errorf("short runs get %v and long runs %v", short, long)
	}
	if ParseISA("sse") != NumISAs {
		t.Error("an unknown name is parsed")
	}
}

func TestAnAccessSatisfiesThePortsThatAssumeNoMore(t *testing.T) {
	satisfied := map[Access][]Access{
		Gathered: {Gathered}, Ordered: {Gathered, Ordered}, Sequential: {Gathered, Ordered, Sequential},
	}
	for access, ports := range satisfied {
		for port := range satisfied {
			if got := access.Satisfies(port); got != slices.Contains(ports, port) {
				t.Errorf("access %d satisfies port %d: %v", access, port, got)
			}
		}
	}
}

func TestTilesCoverEveryWidth(t *testing.T) {
	var plain, masked Vector
	for _, vectors := range []int{8, 5, 4, 2, 1} {
		plain.Tiles = append(plain.Tiles, Tile{Vectors: vectors, Lanes: 8})
		masked.Tiles = append(masked.Tiles, Tile{Vectors: vectors, Lanes: 16, IsMasked: true})
	}
	plain.Tiles = append(plain.Tiles, Tile{Vectors: 1, Lanes: 1}, Tile{Vectors: 8, Lanes: 8, Span: 2})
	for _, v := range []Vector{plain, masked} {
		for length := 1; length < 400; length++ {
			for remaining := length; remaining > 0; {
				tile, width := v.NextTile(remaining)
				if width > remaining || !v.Tiles[tile].Covers(width) {
					t.Fatalf("of %d columns, %d go to the tile %+v", remaining, width, v.Tiles[tile])
				}
				remaining -= width
			}
		}
	}
	if tile, width := plain.NextTile(37); plain.Tiles[tile].Vectors != 5 || width != 37 {
		t.Errorf("%d of 37 columns go to the tile %+v, want all in 5 vectors", width, plain.Tiles[tile])
	}
}

func TestCachesAreReadFromEitherLeaf(t *testing.T) {
	const intel, amd = 4, 0x8000_001d
	// The first level has 32 KiB, the second 1 MiB and the third 32 MiB, each in 16 ways of 64 bytes.
	sets := []uint32{32, 1024, 32 << 10}
	for listed, want := range map[uint32]Caches{
		intel: {Second: 1 << 20, Last: 32 << 20, SlowLast: true},
		amd:   {Second: 1 << 20, Last: 32 << 20},
		1:     {Second: 512 << 10, Last: 16 << 20},
	} {
		got := ListCaches(func(leaf, level uint32) (eax, ebx, ecx uint32) {
			switch {
			case leaf == listed&0x8000_0000:
				return listed, 0, 0
			case leaf != listed || int(level) >= len(sets):
				return 0, 0, 0
			}
			return (level+1)<<5 | 1, 15<<22 | 63, sets[level] - 1
		})
		if got != want {
			t.Errorf("leaf %#x gives %+v, want %+v", listed, got, want)
		}
	}
}

func TestAlignedMemoryStartsOnALine(t *testing.T) {
	for n := range 200 {
		memory := Aligned(n)
		if address := uintptr(unsafe.Pointer(unsafe.SliceData(memory))); len(memory) != n || address%Line != 0 {
			t.Fatalf("%d bytes are asked for, and %d lie at %#x", n, len(memory), address)
		}
	}
}
