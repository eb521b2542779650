package papers_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/examples/papers/kernels"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/race"
)

var triangle = expect.Must(kernels.NewGraph(3, []int{0, 1, 2}, []int{2, 2, 0}))

func numbers(n int) []float32 {
	all := make([]float32, n)
	random := rand.New(rand.NewPCG(uint64(n), 0))
	for i := range all {
		all[i] = float32(random.IntN(9)-4) / 4
	}
	return all
}

func Example() {
	g, _ := kernels.NewGraph(2, []int{0, 1}, []int{1, 0})
	entities := []float32{1, 2, 3, 4}
	relations := []float32{1, 1, 0, 10}
	types := []int{1, 0}
	scores, gradRelations := make([]float32, 2), make([]float32, 4)
	if err := kernels.DistMult(g, scores, entities, relations, types, entities, 2); err != nil {
		panic(err)
	}
	if err := kernels.DistMultGrad(g, nil, gradRelations, nil, []float32{1, 2}, entities, relations, types, entities,
		2); err != nil {
		panic(err)
	}
	fmt.Println(scores, gradRelations)
	// Output: [80 11] [6 16 3 8]
}

func TestAnIndexMayChangeBetweenCalls(t *testing.T) {
	ones := []float32{1, 1, 1}
	table := []float32{10, 20}
	types := []int32{0, 0, 1}
	out := make([]float32, 3)
	for _, want := range [][]float32{{10, 10, 20}, {10, 20, 20}} {
		expect.NoError(t, kernels.DistMult(triangle, out, ones, table, types, ones, 1))
		if !slices.Equal(out, want) {
			t.Errorf("got %v, want %v", out, want)
		}
		types[1]++
	}
	expect.Error(t, kernels.DistMult(triangle, out, ones, table, types, ones, 1),
		"DistMult: relationIndex[1] is 2, want at least 0 and less than 2")
	expect.Error(t, kernels.DistMult(triangle, out, ones, table[:1], []int32{0, 0, 1}, ones, 1),
		"relationIndex[2] is 1")
}

func TestBadCalls(t *testing.T) {
	x := numbers(6)
	out := make([]float32, 6)
	types := []int{0, 0, 0}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for want, err := range map[string]error{
		"wIndex[1] is -1":                  kernels.RGCN(triangle, out, x, x[:4], []int{0, -1, 0}, 2, 2),
		"wIndex has 2 entries, want one":   kernels.RGCN(triangle, out, x, x[:4], types[:2], 2, 2),
		"w has 6 elements, want whole row": kernels.RGCN(triangle, out, x, x, types, 2, 2),
		"the width is -2":                  kernels.RGCN(triangle, out, x, x, types, 2, -2),
		"too large for memory":             kernels.RGCN(triangle, out, x, x, types, math.MaxInt32, math.MaxInt32),
		"the graph is nil":                 kernels.RGCN(nil, out, x, x, types, 2, 2),
		"a has 3 elements, want 2":         kernels.GATv2(triangle, out, x, x, x[:3], 2),
		"the gradient of a has 1 elements": kernels.GATv2Grad(triangle, nil, nil, out[:1], x, x, x, x[:2], 2),
		"outMean overlaps outMax":          kernels.PNA(triangle, out, numbers(6), out, x, x, 2),
		"gradOutMin has 0 elements":        kernels.PNAGrad(triangle, out, nil, x, nil, x, x, x, 2),
		"from has 6 elements, want 3 for":  kernels.LennardJones(triangle, numbers(9), x, x, 1, 1),
		"context canceled":                 kernels.GATv2(triangle, out, x, x, x[:2], 2, kernels.Context(cancelled)),
	} {
		expect.Error(t, err, want)
	}
}

func TestEmptyGraphsAndWidths(t *testing.T) {
	x, out, table := numbers(6), numbers(6), numbers(4)
	expect.NoError(t, kernels.RGCN(triangle, out, nil, nil, []int{0, 5, 1}, 2, 0))
	expect.NoError(t, kernels.RGCNGrad(triangle, x, nil, nil, numbers(6), nil, []int{0, 5, 1}, 0, 2))
	expect.NoError(t, kernels.GATv2[float32](triangle, nil, nil, nil, nil, 0))
	bare := expect.Must(kernels.NewGraph[int](3, nil, nil))
	expect.NoError(t, kernels.RGCNGrad(bare, nil, table, numbers(6), numbers(6), numbers(4), []int{}, 2, 2))
	if all := slices.Concat(x, out, table); slices.Max(all) != 0 || slices.Min(all) != 0 {
		t.Errorf("got %v, want zeros", all)
	}
}

func TestHeadsMayShareAnOperand(t *testing.T) {
	const heads, width = 2, 4
	x := numbers(3 * heads * width)
	points := numbers(3 * heads * 3)
	centres := numbers(2)
	w := numbers(width * 2)
	gradient := func(centres, w []float32) (gradX, gradCentres, gradW []float32) {
		gradX = make([]float32, len(x))
		gradCentres = make([]float32, len(centres))
		gradW = make([]float32, len(w))
		expect.NoError(t, kernels.SchNetGrad(triangle, gradX, nil, nil, gradCentres, gradW, x, x, points, points,
			centres, w, 9, width, 2, kernels.Heads(heads)))
		return gradX, gradCentres, gradW
	}
	added := func(each []float32) (sums []float32) {
		for i, first := range each[:len(each)/heads] {
			sums = append(sums, first+each[len(each)/heads+i])
		}
		return sums
	}
	gradX, gradCentres, gradW := gradient(slices.Repeat(centres, heads), slices.Repeat(w, heads))
	want := slices.Concat(gradX, added(gradCentres), added(gradW))
	gradX, gradCentres, gradW = gradient(centres, w)
	if got := slices.Concat(gradX, gradCentres, gradW); !slices.EqualFunc(got, want, func(a, b float32) bool {
		return math.Abs(float64(a-b)) < 1e-5
	}) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOptionsReachEveryResult(t *testing.T) {
	x := []float32{1, 2, 3}
	rows := slices.Repeat([]float32{100}, 9)
	options := []kernels.Option{kernels.Strides(3, 3, 3, 0, 0), kernels.Accumulate(), kernels.Fill(-1)}
	expect.NoError(t, kernels.PNA(triangle, rows, rows[1:], rows[2:], x, x, 1, options...))
	if want := []float32{104, 104, 104, 99, 99, 99, 104.5, 104, 105}; !slices.Equal(rows, want) {
		t.Errorf("got %v, want %v", rows, want)
	}
	// Both ends add to one gradient, and the table has gaps.
	entities := []float32{10, 10, 10}
	table := []float32{10, 7, 10}
	options = []kernels.Option{kernels.Strides(0, 2, 0, 0, 0, 2, 0), kernels.Accumulate()}
	expect.NoError(t, kernels.DistMultGrad(triangle, entities, table, entities, []float32{1, 1, 1}, x,
		[]float32{1, 0, 2}, []int{0, 1, 1}, x, 1, options...))
	if got, want := slices.Concat(entities, table), []float32{19, 16, 17, 13, 7, 19}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNothingHasTheSizeOfEdgesTimesWidth(t *testing.T) {
	if race.Enabled {
		t.Skip("it would take minutes, and measures only memory")
	}
	const nodes, edges, width = 50, 100_000, 256
	src, dst, types := make([]int32, edges), make([]int32, edges), make([]int32, edges)
	for edge := range int32(edges) {
		src[edge] = edge % nodes
		dst[edge] = edge % 7
		types[edge] = edge % 2
	}
	g := expect.Must(kernels.NewGraph(nodes, src, dst))
	x := numbers(nodes * width)
	d := [2][]float32{numbers(nodes * width), numbers(nodes * width)}
	points := numbers(nodes * 3)
	centres := numbers(2)
	w := numbers(2 * 2 * width)
	gradW := numbers(2 * 2 * width)
	for name, call := range map[string]func() error{
		"GATv2":   func() error { return kernels.GATv2Grad(g, d[0], d[1], gradW[:width], x, x, x, x[:width], width) },
		"Crystal": func() error { return kernels.CrystalGrad(g, d[0], nil, nil, d[1], x, x, x, x, x, width) },
		"RGCN": func() error {
			return kernels.RGCNGrad(g, d[0][:2*nodes], gradW, x, x[:2*nodes], w, types, width, 2)
		},
		"SchNet": func() error {
			return kernels.SchNetGrad(g, d[0], d[1][:3*nodes], nil, nil, gradW[:2*width], x, x, points, points,
				centres, w[:2*width], 9, width, 2)
		},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		expect.NoError(t, call())
		runtime.ReadMemStats(&after)
		if after.TotalAlloc-before.TotalAlloc > edges*width*4/5 {
			t.Errorf("%s allocates %d bytes", name, after.TotalAlloc-before.TotalAlloc)
		}
		if allocations := testing.AllocsPerRun(1, func() { expect.NoError(t, call()) }); allocations > 0 {
			t.Errorf("%s allocates %v times when it runs again", name, allocations)
		}
	}
}

func TestSentGradientsAreAddedToo(t *testing.T) {
	x := numbers(6)
	apart := [2][]float32{numbers(6), numbers(6)}
	expect.NoError(t, kernels.PNAGrad(triangle, apart[0], apart[1], x, x, x, x, x, 2))
	both := slices.Repeat([]float32{100}, 6)
	expect.NoError(t, kernels.PNAGrad(triangle, both, both, x, x, x, x, x, 2, kernels.Accumulate()))
	for i, got := range both {
		if want := 100 + apart[0][i] + apart[1][i]; got != want {
			t.Errorf("element %d is %v, want %v", i, got, want)
		}
	}
}
