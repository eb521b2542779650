//go:build amd64 || arm64

package sim

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"testing"

	"github.com/edgewise/edgewise/internal/core/half"
)

// A compiledRig runs the kernels of testdata/kernels.cu.
type compiledRig struct {
	rig
	ptx    string
	random *rand.Rand
}

func (r compiledRig) run(entry string, blocks, threads int, parameters ...uint64) {
	r.t.Helper()
	must(r.t, r.Launch(r.load(r.ptx, entry, 256), blocks, threads, parameters))
}

func (r compiledRig) normals(count int) []float32 {
	return sequence(count, func(int) float32 { return float32(r.random.NormFloat64()) })
}

func (r compiledRig) indices(count int, limit int32) []int32 {
	return sequence(count, func(int) int32 { return r.random.Int32N(limit) })
}

func TestKernelsCompiledFromC(t *testing.T) {
	ptx := compileC(t, "testdata/kernels.cu")
	for name, check := range map[string]func(r compiledRig){
		"csrSum":       checkCSRSum,
		"edgeDot":      checkEdgeDot,
		"shuffles":     checkShuffles,
		"tiledProduct": checkTiledProduct,
		"doubles":      checkDoubles,
		"singles":      checkSingles,
		"halves":       checkHalves,
		"integers":     checkIntegers,
		"collatz":      checkCollatz,
	} {
		t.Run(name, func(t *testing.T) {
			onSimulator(t, NewWith(Options{}), func(r rig) {
				check(compiledRig{r, ptx, rand.New(rand.NewPCG(1, 2))})
			})
		})
	}
}

func checkCSRSum(r compiledRig) {
	const rows, width = 50, 77
	offsets := []int32{0}
	for row := range rows {
		offsets = append(offsets, offsets[row]+r.random.Int32N(12))
	}
	columns := r.indices(int(offsets[rows]), rows)
	x := r.normals(rows * width)
	out := r.allocate(4 * rows * width)
	r.run("csrSum", rows, 48, put(r.rig, offsets), put(r.rig, columns), put(r.rig, x), out, width)

	want := sequence(rows*width, func(i int) (sum float32) {
		for _, column := range columns[offsets[i/width]:offsets[i/width+1]] {
			sum += x[int(column)*width+i%width]
		}
		return sum
	})
	wantValues(r.t, "sums", get[float32](r.rig, out, len(want)), want)
}

func checkEdgeDot(r compiledRig) {
	const nodes, edges = 20, 101
	from, to := r.indices(edges, nodes), r.indices(edges, nodes)
	x := r.normals(nodes * 32)
	out := r.allocate(4 * edges)
	r.run("edgeDot", 7, 128, put(r.rig, from), put(r.rig, to), put(r.rig, x), out, edges)

	want := sequence(edges, func(edge int) float32 {
		var p [8]float32
		for c := range int32(32) {
			p[c/4] += float32(x[from[edge]*32+c] * x[to[edge]*32+c])
		}
		return (p[0] + p[4] + (p[2] + p[6])) + (p[1] + p[5] + (p[3] + p[7]))
	})
	wantValues(r.t, "dots", get[float32](r.rig, out, edges), want)
}

// checkShuffles follows the CUDA guide's description of the intrinsics, not PTX's of the instructions.
func checkShuffles(r compiledRig) {
	out := r.allocate(16 * 64)
	for _, width := range []int32{2, 8, 32} {
		for _, selector := range []int32{0, 1, 5, 8, 31} {
			r.run("shuffles", 1, 64, out, uint64(selector), uint64(width))
			var want []int32
			for self := range int32(64) {
				start := self / width * width
				results := []int32{start + selector%width, self, self, self}
				if self-selector >= start {
					results[1] = self - selector
				}
				if self+selector < start+width {
					results[2] = self + selector
				}
				if self^selector < start+width {
					results[3] = self ^ selector
				}
				want = append(want, results...)
			}
			wantValues(r.t, fmt.Sprint("width ", width, ", selector ", selector), get[int32](r.rig, out, 256), want)
		}
	}
}

func checkTiledProduct(r compiledRig) {
	const n = 21
	a, b := r.normals(n*n), r.normals(n*n)
	out := r.allocate(4 * n * n)
	r.run("tiledProduct", 9, 64, put(r.rig, a), put(r.rig, b), out, n)

	want := sequence(n*n, func(i int) (sum float32) {
		for k := range n {
			sum = exactFMA(a[i/n*n+k], b[k*n+i%n], sum)
		}
		return sum
	})
	wantValues(r.t, "product", get[float32](r.rig, out, n*n), want)
}

var awkwardValues = []float64{
	0, math.Copysign(0, -1), 1, -1.5, 2.5, -0.3, 1e-40, -3e-310, 65520, 6e-8, 1e300, -3e38, 1 + 1.0/(1<<24),
	math.Inf(1), math.Inf(-1), math.NaN(),
}

// awkwardPairs returns every pair of awkward values, which is enough for 256 threads.
func awkwardPairs[F float32 | float64]() (a, b []F) {
	for _, x := range awkwardValues {
		for _, y := range awkwardValues {
			a = append(a, F(x))
			b = append(b, F(y))
		}
	}
	return a, b
}

// ignoringNaN returns result, unless one of the operands is a NaN, and then the other.
func ignoringNaN[F float32 | float64](x, y, result F) F {
	return pick(math.IsNaN(float64(x)), y, pick(math.IsNaN(float64(y)), x, result))
}

func checkDoubles(r compiledRig) {
	a, b := awkwardPairs[float64]()
	out := r.allocate(8 * 12 * len(a))
	r.run("doubles", 2, 128, put(r.rig, a), put(r.rig, b), out)

	coefficients := []float64{0.1, -2.5, 1e10, 3}
	var want []float64
	for i, x := range a {
		y := b[i]
		want = append(want, float64(x*y)-x, math.FMA(x, y, coefficients[i%4]), x/y, math.Sqrt(math.Abs(x)), 1/x,
			math.Floor(x), math.RoundToEven(x), math.Trunc(x), float64(float32(x)), math.Copysign(x, y),
			ignoringNaN(x, y, min(x, y)), pick(x >= y, -x, y))
	}
	wantValues(r.t, "results", get[float64](r.rig, out, len(want)), want)
}

func checkSingles(r compiledRig) {
	a, b := awkwardPairs[float32]()
	out := r.allocate(4 * 10 * len(a))
	r.run("singles", 2, 128, put(r.rig, a), put(r.rig, b), out)

	var want []float32
	for i, x := range a {
		y := b[i]
		wide := float64(x)
		flags := pick(x < y, 1, 0) + pick(x <= y, 0, 2) + pick(x == y, 8, 4) + pick(math.IsNaN(wide), 16, 0)
		want = append(want, ignoringNaN(x, y, min(x, y)), ignoringNaN(x, y, max(x, y)), min(x, y), max(x, y),
			float32(math.Copysign(wide, float64(y))), float32(x*y)-x, x/y, float32(math.Sqrt(wide)),
			float32(math.Ceil(wide)), float32(flags))
	}
	wantValues(r.t, "results", get[float32](r.rig, out, len(want)), want)
}

func checkHalves(r compiledRig) {
	x := r.normals(64)
	for i, value := range awkwardValues {
		x[i] = float32(value)
	}
	packed, out := r.allocate(4*64), r.allocate(8*64)
	r.run("halves", 1, 64, put(r.rig, x), packed, out)

	var wantPacked []uint32
	var want []float32
	for _, value := range x {
		h := half.ToF16(value)
		b := half.ToBF16(value)
		wantPacked = append(wantPacked, pick(math.IsNaN(float64(value)), 0x7fff7fff, uint32(h)|uint32(b)<<16))
		want = append(want, h.Float32(), b.Float32())
	}
	wantValues(r.t, "words", get[uint32](r.rig, packed, 64), wantPacked)
	wantValues(r.t, "round trips", get[float32](r.rig, out, 128), want)
}

func checkIntegers(r compiledRig) {
	const count, divisor = 256, 12345
	keys := sequence(count, func(int) uint64 { return r.random.Uint64() })
	out := r.allocate(8 * 10 * count)
	r.run("integers", 4, 64, put(r.rig, keys), out, divisor)

	var want []uint64
	for i, z := range keys {
		z += 0x9e3779b97f4a7c15
		z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
		z = (z ^ z>>27) * 0x94d049bb133111eb
		z ^= z >> 31
		high := int32(z >> 32)
		want = append(want, z, z%1000003, uint64(int64(z)/7), uint64(int64(z)%divisor), uint64(int32(z)/10),
			uint64(uint32(z)/divisor), uint64(int64(z)>>(i&63)), uint64(bits.LeadingZeros64(z>>(i&63))),
			uint64(int16(z)), uint64(min(int32(z), max(high, -high))))
	}
	wantValues(r.t, "results", get[uint64](r.rig, out, len(want)), want)
}

func checkCollatz(r compiledRig) {
	const count, limit = 192, 1000
	out := r.allocate(4 * count)
	r.run("collatz", 2, 96, out, limit)

	want := sequence(count, func(i int) (steps int32) {
		for n := (i ^ 1) + 1; n != 1; steps++ {
			if n%2 == 1 && n > limit {
				return -steps
			}
			n = pick(n%2 == 0, n/2, 3*n+1)
		}
		return steps
	})
	wantValues(r.t, "steps", get[int32](r.rig, out, count), want)
}
