package kit

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/half"
)

func triangle(t *testing.T) *Graph {
	g, err := NewGraph(3, []int{0, 1, 2}, []int{2, 2, 0})
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if text == "" && err != nil || text != "" && !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}

// weighted has the arrays of u_mul_e_sum, whose weight may be a scalar.
var weighted = Function{Name: "Weighted", Forms: []Form{weightedForm([]int{0}), weightedForm(nil)}}

func weightedForm(weightAxes []int) Form {
	return Form{
		Results: []Array{{Name: "out", Target: abi.Dst, Axes: []int{0}}},
		Operands: []Array{
			{Name: "x", Target: abi.Src, Axes: []int{0}}, {Name: "w", Target: abi.Edge, Axes: weightAxes},
		},
	}
}

func checkWeighted(g *Graph, width int, options []Option, slices ...[]float32) (*Form, error) {
	c := newCall(&weighted, g, options, slices)
	c.key.layout.Widths[0] = width
	err := c.check()
	return c.key.form, err
}

func floats(count int) []float32 { return make([]float32, count) }

func TestTheLengthsChooseTheForm(t *testing.T) {
	for i, weights := range []int{6, 3} {
		form, err := checkWeighted(triangle(t), 2, nil, floats(6), floats(6), floats(weights))
		if err != nil || form != &weighted.Forms[i] {
			t.Errorf("%d weights do not choose form %d; the error is %v", weights, i, err)
		}
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	x := floats(6)
	for want, c := range map[string]struct {
		width   int
		options []Option
		slices  [][]float32
	}{
		"x has 5 elements, want 2 for each of the 3 sources": {2, nil, [][]float32{floats(6), x[:5], x}},
		"out overlaps x":                  {2, nil, [][]float32{x, x, floats(6)}},
		"the width is -1":                 {-1, nil, [][]float32{x, x, x}},
		"too large for memory":            {math.MaxInt / 2, nil, [][]float32{x, x, x}},
		"got 2 strides":                   {2, []Option{Strides(0, 0)}, [][]float32{floats(6), x, x}},
		"its stride is 1":                 {2, []Option{Strides(1, 0, 0)}, [][]float32{floats(6), x, x}},
		"the gradient of w has 1 element": {2, nil, [][]float32{nil, floats(1), x, x, x}},
	} {
		_, err := checkWeighted(triangle(t), c.width, c.options, c.slices...)
		wantError(t, err, want)
	}
}

func TestNoOverlapIsMissed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	memory := floats(64)
	draw := func() (s slice, elements []int) {
		start := random.IntN(16)
		s = slice{base: unsafe.Pointer(&memory[start]), rows: 1 + random.IntN(4), width: 1 + random.IntN(3)}
		s.stride = s.width + random.IntN(4)
		for i := range s.rows * s.width {
			elements = append(elements, start+i/s.width*s.stride+i%s.width)
		}
		return s, elements
	}
	interleaved := 0
	for range 2000 {
		a, first := draw()
		b, second := draw()
		meet := slices.ContainsFunc(first, func(i int) bool { return slices.Contains(second, i) })
		if meet && !overlap(a, b, 4) {
			t.Fatalf("the elements %v and %v pass for disjoint", first, second)
		}
		if !overlap(a, b, 4) && first[0] < second[0] && second[0] < slices.Max(first) {
			interleaved++
		}
	}
	if interleaved == 0 {
		t.Error("no two sets of columns of one matrix are allowed")
	}
}

var lookedUp = Marked{
	Function: Function{Name: "LookedUp", Forms: []Form{{
		Results: []Array{{Name: "out", Target: abi.Dst, Axes: []int{0}}},
		Operands: []Array{
			{Name: "table", Target: abi.Shared + 1, Axes: []int{0}},
		},
	}}},
	Axes:   []Axis{{Name: "width", Least: 2}},
	Tables: []abi.Target{abi.Shared + 1},
}

func TestATableIsMeasuredAndItsIndexChecked(t *testing.T) {
	for _, c := range []struct {
		width, length int
		index         []int32
		want          string
	}{
		{2, 4, []int32{0, 1, 1}, ""},
		{2, 4, []int32{0, 2, 1}, "tableIndex[1] is 2"},
		{2, 4, []int32{0, 1}, "tableIndex has 2 entries"},
		{2, 5, []int32{0, 1, 1}, "want whole rows of 2"},
		{1, 4, []int32{0, 1, 1}, "the function reads column 1"},
	} {
		call := newCall(&lookedUp.Function, triangle(t), nil, [][]float32{floats(3 * c.width), floats(c.length)})
		lookups := []Lookup{NewLookup(c.index)}
		err := call.checkMarked(&lookedUp, []int{c.width}, lookups)
		if err == nil {
			_, err = call.checkLookups(&lookedUp, lookups)
		}
		wantError(t, err, c.want)
	}
}

func TestAFillIsRoundedOnce(t *testing.T) {
	// By way of the nearest float32, this number would become a tie and round down.
	const justAboveTie = 1 + 0x1p-8 + 0x1p-40
	if got := filled(half.BF16(0), justAboveTie, false).Float32(); got != 1+0x1p-7 {
		t.Errorf("got %v, want %v", got, 1+0x1p-7)
	}
	if got := filled(float32(2), 0.5, true); got != 2.5 {
		t.Errorf("adding gives %v, want 2.5", got)
	}
}

func TestAGraphKeepsItsLatestPlans(t *testing.T) {
	g := triangle(t)
	for threads := range mostIdle + 1 {
		g.returnPlan(&plan{key: key{threads: threads}})
	}
	if g.takePlan(&key{threads: 0}) != nil || g.takePlan(&key{threads: 1}) == nil {
		t.Error("the oldest plan is kept, or the second is not")
	}
	if g.takePlan(&key{threads: 1}) != nil {
		t.Error("a plan is handed out twice")
	}
}

func TestBadGraphsAreRefused(t *testing.T) {
	_, outside := NewGraph(2, []int{0}, []int{2})
	_, uneven := NewGraph(2, []int{0}, []int{})
	_, descending := FromCSC(2, 2, []int32{0, 2, 1}, []int32{0})
	for _, err := range []error{outside, uneven, descending} {
		if err == nil {
			t.Fatalf("only these fail: %v", errors.Join(outside, uneven, descending))
		}
	}
}
