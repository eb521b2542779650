package runtime

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/half"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/matmul"
	"github.com/edgewise/edgewise/internal/testutil/guard"
)

// inEachProductCode runs a test on the portable code, and on each set of vector instructions that the CPU has.
func inEachProductCode(t *testing.T, test func(*testing.T, abi.ISA)) {
	t.Run("generic", func(t *testing.T) { test(t, abi.Generic) })
	inEachSet(t, test)
}

// productBench draws products whose arrays each touch an inaccessible page.
type productBench struct {
	bench
	float dtype.Type
	draw  func() float64
}

func newProductBench(t *testing.T) *productBench {
	const arrays, mostBytes = 8, 2 << 20
	b := &productBench{bench: bench{rng: rand.New(rand.NewPCG(5, 6))}}
	for range arrays {
		b.arenas = append(b.arenas, guard.Arena(t, mostBytes))
	}
	return b
}

func (b *productBench) oneOf(values ...int) int { return values[b.rng.IntN(len(values))] }

func (b *productBench) isLucky() bool { return b.rng.IntN(2) == 0 }

func (b *productBench) numbers(count int) unsafe.Pointer {
	base := b.memory(count * b.float.Size())
	for i := range count {
		strided.StoreFloat(unsafe.Add(base, i*b.float.Size()), b.float, b.draw())
	}
	return base
}

// rows may have gaps between them, and may be picked in any order.
func (b *productBench) rows(count, width int) matmul.Rows {
	stride := width + b.oneOf(0, 0, 3)
	rows := matmul.Rows{Base: b.numbers((count-1)*stride + width), Stride: stride * b.float.Size()}
	if order := b.rng.Perm(count); b.rng.IntN(3) == 0 {
		rows.Picks = index.Build(count, b.isLucky(), func(i int) int { return order[i] })
	}
	return rows
}

func (b *productBench) at(rows matmul.Rows, row, column int) float64 {
	return strided.LoadFloat(unsafe.Add(rows.Base, rows.Picks.Map(row)*rows.Stride+column*b.float.Size()), b.float)
}

// productCase is a product together with its matrices as they were before packing.
type productCase struct {
	matmul.Product
	unpacked   matmul.Rows
	transposed bool
}

func (b *productBench) newCase(isa abi.ISA, isBF16 bool) *productCase {
	b.used = 0
	b.atEnd = b.isLucky()
	c := &productCase{transposed: b.isLucky()}
	c.Rows = b.oneOf(1+b.rng.IntN(14), 1+b.rng.IntN(14), 1+b.rng.IntN(14), 200)
	c.Heads = b.oneOf(1, 1, 2)
	m := &matmul.Matrices{Code: ProductCode(b.float, isa), Type: b.float, BF16: isBF16, Heads: b.oneOf(1, c.Heads)}
	m.Depth = b.oneOf(b.rng.IntN(10), b.rng.IntN(10), 16, 35)
	m.Columns = b.oneOf(1+b.rng.IntN(20), 1+b.rng.IntN(140), 16*(1+b.rng.IntN(8)))
	c.Right = m
	b.drawMatrices(c)

	width := c.Heads * m.Columns
	c.Left = b.rows(c.Rows, c.Heads*m.Depth)
	c.Out = b.rows(c.Rows, width)
	for _, optional := range []*matmul.Rows{&c.Addend, &c.Gate, &c.Residual} {
		if b.isLucky() {
			*optional = b.rows(c.Rows, width)
		}
	}
	if b.rng.IntN(4) == 0 {
		c.Addend = c.Out
	}
	if b.isLucky() {
		c.Bias = b.numbers(width)
	}
	c.Activation = abi.Activation(b.rng.IntN(3))
	c.Slope = 0.25
	return c
}

func (b *productBench) drawMatrices(c *productCase) {
	m := c.Right
	keys := b.oneOf(1, 1, 3, 20)
	if keys > 1 {
		c.Keys = index.Build(c.Rows, b.isLucky(), func(int) int { return b.rng.IntN(keys) })
	}
	elements := m.Heads * m.Depth * m.Columns
	c.unpacked = matmul.Rows{Base: b.numbers(keys * elements), Stride: elements * b.float.Size()}
	m.Base = b.memory(keys * m.Bytes())
	var w matmul.Worker
	for key := range keys {
		if from := unsafe.Add(c.unpacked.Base, key*c.unpacked.Stride); b.isLucky() {
			m.Pack(key, from, b.float, c.transposed)
		} else {
			w.Pack(m, key, from, b.float, c.transposed)
		}
	}
}

// expected computes one element of the result in plain loops.
func (b *productBench) expected(c *productCase, row, column int) float64 {
	m := c.Right
	factor := func(x float64) float64 { return x }
	if m.UsesBF16() {
		factor = func(x float64) float64 { return float64(half.ToBF16(float32(x)).Float32()) }
	}
	key := 0
	if !c.Keys.Absent() {
		key = c.Keys.At(row)
	}
	head := column / m.Columns
	sum := 0.0
	for k := range m.Depth {
		place := k*m.Columns + column%m.Columns
		if c.transposed {
			place = column%m.Columns*m.Depth + k
		}
		weight := b.at(c.unpacked, key, head%m.Heads*m.Depth*m.Columns+place)
		sum += factor(b.at(c.Left, row, head*m.Depth+k)) * factor(weight)
	}

	if c.Bias != nil {
		sum += b.at(matmul.Rows{Base: c.Bias}, 0, column)
	}
	if c.Addend.Base != nil {
		sum += b.at(c.Addend, row, column)
	}
	switch {
	case c.Activation == abi.ReLU:
		sum = max(sum, 0)
	case c.Activation == abi.LeakyReLU && sum < 0:
		sum *= c.Slope
	}
	if c.Gate.Base != nil && b.at(c.Gate, row, column) <= 0 {
		sum = 0
	}
	if c.Residual.Base != nil {
		sum += b.at(c.Residual, row, column)
	}
	return sum
}

func eachElement(c *productCase, element func(row, column int) float64) (all []float64) {
	for row := range c.Rows {
		for column := range c.Heads * c.Right.Columns {
			all = append(all, element(row, column))
		}
	}
	return all
}

func (b *productBench) results(c *productCase) []float64 {
	return eachElement(c, func(row, column int) float64 { return b.at(c.Out, row, column) })
}

// gaps returns the numbers between the rows of the result.
func (b *productBench) gaps(c *productCase) (all []float64) {
	inOrder := matmul.Rows{Base: c.Out.Base, Stride: c.Out.Stride}
	for row := range c.Rows - 1 {
		for column := c.Heads * c.Right.Columns; column < c.Out.Stride/b.float.Size(); column++ {
			all = append(all, b.at(inOrder, row, column))
		}
	}
	return all
}

func sameNumber(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }

func (b *productBench) check(t *testing.T, w *matmul.Worker, c *productCase) {
	t.Helper()
	want := eachElement(c, func(row, column int) float64 { return b.expected(c, row, column) })
	gaps := b.gaps(c)
	w.Multiply(&c.Product)
	if got := b.results(c); !slices.EqualFunc(got, want, sameNumber) {
		t.Fatalf("%+v by %+v:\n got %v\nwant %v", c.Product, c.Right, got, want)
	}
	if !slices.EqualFunc(b.gaps(c), gaps, sameNumber) {
		t.Fatalf("%+v by %+v wrote between the rows", c.Product, c.Right)
	}
}

func TestProductsMatchPlainLoops(t *testing.T) {
	inEachProductCode(t, func(t *testing.T, isa abi.ISA) {
		b := newProductBench(t)
		// Sums of small whole numbers are exact.
		b.draw = func() float64 {
			if b.rng.IntN(2000) == 0 {
				return math.NaN()
			}
			return float64(b.rng.IntN(19) - 9)
		}
		var w matmul.Worker
		for i := range 400 {
			b.float = []dtype.Type{dtype.F32, dtype.F64}[i%2]
			b.check(t, &w, b.newCase(isa, false))
		}
	})
}

func TestBF16ProductsRoundBothFactors(t *testing.T) {
	if ProductCode(dtype.F32, detect().ISA).MultiplyBF16 == nil {
		t.Skip("this CPU or build does not multiply bfloat16")
	}
	b := newProductBench(t)
	b.float = dtype.F32
	// Odd numbers beyond 256 are ties in bfloat16, and the sums of their products still fit an f32.
	b.draw = func() float64 { return float64(b.rng.IntN(601) - 300) }
	var w matmul.Worker
	for range 300 {
		c := b.newCase(abi.AVX512, true)
		c.Slope = 2
		b.check(t, &w, c)
	}
}

func TestARowOfAProductHasTheSameBitsAtAnyPlace(t *testing.T) {
	inEachProductCode(t, func(t *testing.T, isa abi.ISA) {
		b := newProductBench(t)
		b.float = dtype.F32
		b.draw = b.rng.NormFloat64
		var w matmul.Worker
		for i := range 60 {
			c := b.newCase(isa, i%2 == 0)
			c.Addend = matmul.Rows{}
			w.Multiply(&c.Product)
			together := b.results(c)
			for first := 0; first < c.Rows; {
				end := min(first+1+b.rng.IntN(7), c.Rows)
				w.Multiply(someRows(c.Product, first, end))
				first = end
			}
			if !slices.Equal(b.results(c), together) {
				t.Fatalf("%+v by %+v differs in parts", c.Product, c.Right)
			}
		}
	})
}

func someRows(p matmul.Product, first, end int) *matmul.Product {
	p.Rows = end - first
	for _, rows := range []*matmul.Rows{&p.Left, &p.Gate, &p.Residual, &p.Out} {
		rows.Picks = index.Build(p.Rows, false, func(i int) int { return rows.Picks.Map(first + i) })
	}
	if !p.Keys.Absent() {
		p.Keys = p.Keys.Range(first, end)
	}
	return &p
}

func BenchmarkProduct(b *testing.B) {
	cpu, err := CPU()
	if err != nil {
		b.Fatal(err)
	}
	zeros := func(bytes int) unsafe.Pointer { return unsafe.Pointer(&abi.Aligned(bytes)[0]) }
	rowsOf := func(count, width int) matmul.Rows {
		memory := abi.Aligned(4 * count * width)
		clear(memory) // Untouched pages would all be one page.
		return matmul.Rows{Base: unsafe.Pointer(&memory[0]), Stride: 4 * width}
	}
	for _, shape := range [][3]int{
		{1, 96, 96}, {3, 96, 96}, {40, 96, 96}, {40, 32, 32}, {40, 64, 64}, {40, 128, 128}, {40, 96, 192},
		{90, 3, 96}, {90, 16, 64}, {300, 64, 1}, {300, 64, 7}, {300, 64, 40},
		{200_000, 64, 64}, {20_000, 384, 384},
	} {
		for _, isBF16 := range []bool{false, true} {
			rows, depth, columns := shape[0], shape[1], shape[2]
			b.Run(fmt.Sprintf("%dx%dx%d/bf16=%v", rows, depth, columns, isBF16), func(b *testing.B) {
				m := matmul.Matrices{Code: ProductCode(dtype.F32, cpu.ISA), Type: dtype.F32, BF16: isBF16}
				m.Depth = depth
				m.Columns = columns
				m.Base = zeros(m.Bytes())
				m.Pack(0, zeros(4*depth*columns), dtype.F32, false)
				p := matmul.Product{
					Rows: rows, Left: rowsOf(rows, depth), Right: &m, Out: rowsOf(rows, columns),
					Bias: zeros(4 * columns), Activation: abi.ReLU,
				}
				var w matmul.Worker
				for b.Loop() {
					w.Multiply(&p)
				}
				b.ReportMetric(2*float64(rows*depth*columns)*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "Gop/s")
			})
		}
	}
}
