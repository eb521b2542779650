package runtime

import (
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/testutil/guard"
)

// inEachSet runs a test on each set of vector instructions that the CPU has.
func inEachSet(t *testing.T, test func(*testing.T, abi.ISA)) {
	for isa := abi.AVX2; isa < abi.NumISAs; isa++ {
		t.Run(isa.String(), func(t *testing.T) {
			if t.Parallel(); !detect().ISA.Runs(isa) {
				t.Skip("this CPU or build lacks it")
			}
			test(t, isa)
		})
	}
}

// positions is the number of edges, and of rows in each array.
const positions = 4

// bench calls kernels on arrays that each touch an inaccessible page.
type bench struct {
	rng    *rand.Rand
	arenas [][]byte
	used   int
	atEnd  bool
}

func (b *bench) memory(bytes int) unsafe.Pointer {
	arena := b.arenas[b.used]
	if b.used++; b.atEnd && bytes > 0 {
		arena = arena[len(arena)-bytes:]
	}
	return unsafe.Pointer(&arena[0])
}

func (b *bench) indices(wide bool, values ...int) unsafe.Pointer {
	list, size := index.Build(len(values), wide, func(i int) int { return values[i] }), 4
	if wide {
		size = 8
	}
	at := b.memory(len(values) * size)
	copy(unsafe.Slice((*byte)(at), len(values)*size), unsafe.Slice((*byte)(list.Pointer(0)), len(values)*size))
	return at
}

// array holds small powers of two, whose sums, products and quotients are exact
// in any order, with or without fused instructions.
func (b *bench) array(t dtype.Type, width int, stream unsafe.Pointer) abi.Operand {
	o := abi.Operand{Base: b.memory(positions * width * t.Size()), Stride: width * t.Size(), Stream: stream}
	for i := range positions * width {
		switch at := unsafe.Add(o.Base, i*t.Size()); t {
		case dtype.I32:
			*(*int32)(at) = b.rng.Int32N(2)
		case dtype.I64:
			*(*int64)(at) = b.rng.Int64N(2)
		default:
			strided.StoreFloat(at, t, []float64{-2, -1, 0.5, 1, 2}[b.rng.IntN(5)])
		}
	}
	return o
}

// run returns what the kernel writes for the given number of runs, and the second state's bytes.
func (b *bench) run(k *abi.Kernel, vector abi.Func, wide bool, args abi.Args, runs int) (out []float64, second []byte) {
	b.rng, b.used = rand.New(rand.NewPCG(uint64(args.Length), 1)), 0
	rows := []int{3, 0, 2, 1}
	if args.Mode&abi.PrefetchFar != 0 {
		rows = append(rows, make([]int, abi.FarLead)...)
	}
	stream := b.indices(wide, rows...)
	runWidth := func(p abi.Port) int {
		if p.Uniform {
			return 1
		}
		return args.Length
	}
	for i, port := range k.Inputs {
		args.In[i] = b.array(port.Type, runs*runWidth(port), stream)
	}
	width := runs * runWidth(k.Output)
	args.Out = [2]abi.Operand{b.array(k.Output.Type, width, stream), b.array(k.Output.Type, width, nil)}
	args.Ends = b.indices(wide, 3, 3, 4, 4)

	if vector != nil {
		vector(&args)
	}
	for run := 0; run < runs && vector == nil; run++ {
		k.Portable(&args)
		for i, port := range k.Inputs {
			if !port.Uniform || !k.Output.Uniform {
				args.In[i].Offset += runWidth(port) * port.Type.Size()
			}
		}
		args.Out[0].Offset += runWidth(k.Output) * k.Output.Type.Size()
	}
	size := k.Output.Type.Size()
	for i := range positions * width {
		out = append(out, strided.LoadFloat(unsafe.Add(args.Out[0].Base, i*size), k.Output.Type))
	}
	return out, slices.Clone(unsafe.Slice((*byte)(args.Out[1].Base), positions*width*size))
}

// lengths lists every run length that the tile accepts, up to a few unrolled loops' worth.
func lengths(k *abi.Kernel, tile abi.Tile) (accepted []int) {
	for length := range 257 {
		anyLength := k.Output.Uniform && tile.Span == 0 && length <= 50
		if anyLength || !k.Output.Uniform && tile.Covers(length) || tile.Span > 0 && length == tile.Span*tile.Lanes {
			accepted = append(accepted, length)
		}
	}
	return accepted
}

// inexact matches the kernels with a series, and the gradients of prod, which divide by sums.
var inexact = regexp.MustCompile(`_(exp|log|elu|sigmoid|tanh|prod|sin|cos|log1p|expm1|erf|atan2|acosh|pow|softplus|gelu)_`)

func comparison(k *abi.Kernel) func(a, b float64) bool {
	tolerance := 0.0
	if inexact.MatchString(k.Symbol) {
		tolerance = map[int]float64{4: 0x1p-15, 8: 0x1p-44}[k.Output.Type.Size()]
	}
	return func(a, b float64) bool {
		return a == b || math.IsNaN(a) && math.IsNaN(b) || math.Abs(a-b) <= tolerance*max(1, math.Abs(b))
	}
}

// everyKernel tells of each whether it serves int64 indices.
func everyKernel(catalog *abi.Table) map[*abi.Kernel]bool {
	variants := slices.Concat(catalog.Helpers[:]...)
	for _, op := range catalog.Ops {
		variants = slices.Concat(variants, op.Parts.ForwardPart().Variants, op.Parts.GradientPart().Variants)
	}
	for _, f := range catalog.Functions {
		variants = append(variants, f.Variants...)
	}
	isWide := map[*abi.Kernel]bool{}
	for _, v := range variants {
		for _, byIndex := range v.Family {
			isWide[byIndex[0]], isWide[byIndex[1]] = false, true
			if twin := byIndex[0].Rounding; twin != nil {
				isWide[twin] = false
			}
		}
	}
	return isWide
}

// TestEveryVectorLoopMatchesPortableCode runs each tile of each body, whether or not the planner would pick it.
func TestEveryVectorLoopMatchesPortableCode(t *testing.T) { inEachSet(t, compareEveryLoop) }

func compareEveryLoop(t *testing.T, isa abi.ISA) {
	b := &bench{}
	for range abi.MaxInputs + 4 {
		b.arenas = append(b.arenas, guard.Arena(t, 1<<14))
	}
	for k, isWide := range everyKernel(&generated.Table) {
		code := (&abi.Variant{Family: &abi.Family{{k}}}).Code(dtype.F32, dtype.I32, isa)
		if code.ISA != isa {
			continue
		}
		for shape, tile := range code.Tiles {
			for _, length := range lengths(k, tile) {
				args := abi.Args{Rows: positions, Tile: shape, Length: length, Width: length, Fill32: 7, Fill64: 7}
				for i, mode := range []abi.Mode{0, abi.Average, abi.Resume | abi.PrefetchFar} {
					args.Mode, b.atEnd = mode, i != 1
					want, wantSecond := b.run(k, nil, isWide, args, tile.Runs())
					got, second := b.run(k, code.Call, isWide, args, tile.Runs())
					if !slices.EqualFunc(got, want, comparison(k)) || !slices.Equal(second, wantSecond) {
						t.Fatalf("%s, tile %+v, length %d, mode %d:\n got %v %v\nwant %v %v", k.Symbol, tile, length, mode, got, second, want, wantSecond)
					}
				}
			}
		}
	}
}

// runMap applies a vector map kernel to one long row of each input.
func runMap(code abi.Code, out unsafe.Pointer, n int, inputs map[abi.Role]unsafe.Pointer) {
	tile := code.Tiles[0]
	width, zeros := tile.Vectors*tile.Lanes, make([]int32, n)
	args := abi.Args{Rows: n / width, Length: width, Width: width}
	args.Out[0] = abi.Operand{Base: out, Stride: width * code.Output.Type.Size()}
	for i, role := range code.Roles {
		args.In[i] = abi.Operand{Base: inputs[role], Stride: width * code.Inputs[i].Type.Size(), Stream: unsafe.Pointer(&zeros[0])}
	}
	code.Call(&args)
}

func TestVectorRoundingMatchesPortableCode(t *testing.T) { inEachSet(t, compareRounding) }

func compareRounding(t *testing.T, isa abi.ISA) {
	// Every 16-bit prefix meets every kind of remainder of both formats.
	var bits []uint32
	for high := range uint32(1 << 16) {
		for _, low := range []uint32{0, 1, 0xfff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001, 0xffff} {
			bits = append(bits, high<<16|low)
		}
	}
	for _, data := range []dtype.Type{dtype.F16, dtype.BF16} {
		got := make([]uint16, len(bits))
		runMap(generated.ArrayNarrow.Variants[0].Code(data, dtype.I32, isa), unsafe.Pointer(&got[0]), len(bits),
			map[abi.Role]unsafe.Pointer{abi.LHS: unsafe.Pointer(&bits[0])})
		for i := range bits {
			var want uint16
			x := float64(math.Float32frombits(bits[i]))
			strided.StoreFloat(unsafe.Pointer(&want), data, x)
			if got[i] != want && (!math.IsNaN(x) || !math.IsNaN(strided.LoadFloat(unsafe.Pointer(&got[i]), data))) {
				t.Fatalf("%#08x rounds to %#04x in %v, want %#04x", bits[i], got[i], data, want)
			}
		}
	}
}
