package kittest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/half"
	"github.com/edgewise/edgewise/internal/core/kit"
)

// Case is one form of a function.
type Case struct {
	Form       *kit.Form
	Parameters int
	Widths     []int
	// Complete, if set, adds further widths and targets.
	Complete  func(*Problem, *rand.Rand)
	Reference Reference
}

// Call calls a function with its slices in order.
type Call[T kit.Element] func(g *kit.Graph, s [][]T, p *Problem, o ...kit.Option) error

// Check compares a function with its reference, and its gradient, which may be nil, with the reference's slopes.
func Check[T kit.Element](t *testing.T, c Case, forward, gradient Call[T]) {
	best := kit.ISA
	defer func() { kit.ISA = best }()
	for i, width := range append([]int{1, 3, 6, 19, 70}, c.Widths...) {
		r := &run[T]{c: c, random: rand.New(rand.NewPCG(uint64(i), 0))}
		r.prepare(t, 1+i%2, width)
		for kit.ISA = range abi.NumISAs {
			if !best.Runs(kit.ISA) {
				continue
			}
			name := fmt.Sprintf("%d bytes/width=%d/%s", kit.TypeOf[T]().Size(), width, abi.ISANames[kit.ISA])
			t.Run(name, func(t *testing.T) {
				r.checkForward(t, forward)
				if gradient != nil {
					r.checkGradient(t, gradient)
				}
			})
		}
	}
}

type run[T kit.Element] struct {
	c       Case
	random  *rand.Rand
	problem Problem
	graph   *kit.Graph
	// in holds the operands, and stored the same numbers in T.
	in     [][]float64
	stored [][]T
	// Gradients that are asked for together may share work, so if isSplit they come one by one.
	isSplit bool
}

// prepare draws a graph whose last destination has no edge. Every other one is sorted, which has kernels of its own.
func (r *run[T]) prepare(t *testing.T, heads, width int) {
	const numSrc, numDst, numEdges = 7, 6, 20
	src, dst := make([]int, numEdges), make([]int, numEdges)
	r.problem = Problem{
		Counts: []int{numSrc, numDst, numEdges}, Rows: [][]int{src, dst, nil}, Heads: heads, Widths: []int{width},
	}
	for edge := range src {
		src[edge] = r.random.IntN(numSrc)
		dst[edge] = r.random.IntN(numDst - 1)
		if heads == 1 {
			dst[edge] = edge * (numDst - 1) / numEdges
		}
		r.problem.Rows[abi.Edge] = append(r.problem.Rows[abi.Edge], edge)
	}
	r.isSplit = width > 3 && heads == 1
	if r.c.Complete != nil {
		r.c.Complete(&r.problem, r.random)
	}
	var err error
	r.graph, err = kit.NewBipartite(numSrc, numDst, src, dst)
	if err != nil {
		t.Fatal(err)
	}
	for i := range r.c.Parameters {
		r.problem.Parameters = append(r.problem.Parameters, 0.25+float64(i)/8)
	}
	for _, o := range r.c.Form.Operands {
		exact, stored := r.draw(r.problem.size(o))
		if o.IsAbsent {
			exact = nil
			stored = nil
		}
		r.in = append(r.in, exact)
		r.stored = append(r.stored, stored)
	}
}

// draw keeps away from zero, and gives more numbers a positive sign, for the sake of quotients and roots.
func (r *run[T]) draw(n int) (exact []float64, stored []T) {
	for range n {
		x := float32(0.5+r.random.Float64()) * [...]float32{1, 1, -1}[r.random.IntN(3)]
		element := [...]T{T(x), T(x), T(half.ToF16(x)), T(half.ToBF16(x))}[kit.TypeOf[T]()]
		exact = append(exact, widen(element))
		stored = append(stored, element)
	}
	return exact, stored
}

func widen[T kit.Element](x T) float64 {
	switch kit.TypeOf[T]() {
	case dtype.F16:
		return float64(half.F16(x).Float32())
	case dtype.BF16:
		return float64(half.BF16(x).Float32())
	default:
		return float64(x)
	}
}

func (r *run[T]) reference() []float64 {
	return r.c.Reference(&r.problem, r.c.Form.Results[0], r.c.Form.Operands, r.in)
}

// drawResults also returns a slice for each.
func (r *run[T]) drawResults() (exact []float64, stored []T, each [][]T) {
	size := r.problem.size(r.c.Form.Results[0])
	exact, stored = r.draw(size * len(r.c.Form.Results))
	for i := range r.c.Form.Results {
		each = append(each, stored[i*size:][:size])
	}
	return exact, stored, each
}

// agrees allows for rounding, relative to the array's largest element. A number near the type's limit may overflow.
func agrees[T kit.Element](got T, want, largest float64) bool {
	tolerance := [...]float64{dtype.F32: 1e-4, dtype.F64: 1e-6, dtype.F16: 2e-3, dtype.BF16: 1e-2}[kit.TypeOf[T]()]
	limit := [...]float64{dtype.F32: 1e30, dtype.F64: 1e300, dtype.F16: 6e4, dtype.BF16: 1e30}[kit.TypeOf[T]()]
	x := widen(got)
	return x == want || math.IsNaN(x) && math.IsNaN(want) || math.Abs(x-want) <= tolerance*max(largest, 1) ||
		largest > limit
}

func largestFinite(values ...float64) (largest float64) {
	for _, x := range values {
		if !math.IsInf(x, 0) && math.Abs(x) > largest {
			largest = math.Abs(x)
		}
	}
	return largest
}

func (r *run[T]) checkForward(t *testing.T, forward Call[T]) {
	_, out, results := r.drawResults()
	if err := forward(r.graph, append(results, r.stored...), &r.problem, kit.Heads(r.problem.Heads)); err != nil {
		t.Fatal(err)
	}
	want := r.reference()
	largest := largestFinite(want...)
	for i, got := range out {
		if !agrees(got, want[i], largest) {
			t.Fatalf("element %d of the result is %v, want %v", i, widen(got), want[i])
		}
	}
}

func (r *run[T]) checkGradient(t *testing.T, gradient Call[T]) {
	const samples = 6
	seed, _, gradOuts := r.drawResults()
	grads := make([][]T, len(r.in))
	for i, operand := range r.in {
		_, grads[i] = r.draw(len(operand))
	}
	calls := [][][]T{grads}
	for i := 0; r.isSplit && i < len(grads); i++ {
		alone := make([][]T, len(grads))
		alone[i] = grads[i]
		calls = append(calls[:i], alone)
	}
	for _, wanted := range calls {
		args := slices.Concat(wanted, gradOuts, r.stored)
		if err := gradient(r.graph, args, &r.problem, kit.Heads(r.problem.Heads)); err != nil {
			t.Fatal(err)
		}
	}
	middle := r.reference()
	for i, operand := range r.in {
		largest := largestFinite(middle...)
		for _, x := range grads[i] {
			largest = largestFinite(largest, widen(x))
		}
		for sample := 0; sample < samples && operand != nil; sample++ {
			j := r.random.IntN(len(operand))
			if slope, smooth := r.slope(&operand[j], middle, seed); smooth && !agrees(grads[i][j], slope, largest) {
				t.Fatalf("element %d of the gradient of operand %d is %v, want %v", j, i, widen(grads[i][j]), slope)
			}
		}
	}
}

// slope is the slope of seed·result in one element.
// There is none at a kink, or where the result is not finite.
func (r *run[T]) slope(element *float64, middle, seed []float64) (slope float64, smooth bool) {
	const step = 1e-6
	var sides [2]float64
	x := *element
	for side, change := range [...]float64{-step, step} {
		*element = x + change
		for i, y := range r.reference() {
			sides[side] += seed[i] * (y - middle[i]) / change
		}
	}
	*element = x
	slope = (sides[0] + sides[1]) / 2
	return slope, math.Abs(sides[0]-sides[1]) <= 1e-4*math.Abs(slope)+1e-7
}
