package ptx

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
)

// These tests are of the decisions that shape a kernel. The tests of run_test.go check its results.

const sharedLimit = 100 << 10

// sweepBuilder makes a sweep of f32 whose stages take whole rows.
type sweepBuilder struct{ Sweep }

func (b *sweepBuilder) value(place Place, width int) int {
	v := Value{Place: place, Type: dtype.F32, Stride: width, Width: width, Alignment: anyAlignment}
	b.Values = append(b.Values, v)
	return len(b.Values) - 1
}

// add appends a stage that sums its inputs, and returns its result.
func (b *sweepBuilder) add(op Op, place Place, inputs ...int) int {
	width := b.Values[inputs[0]].Width
	stage := Stage{Op: op, Formula: firstInput, Combine: abi.FoldSum, Out: Whole(b.value(place, width), width)}
	for i, in := range inputs {
		stage.In = append(stage.In, Whole(in, width))
		if i > 0 {
			stage.Formula = expr.Add(stage.Formula, expr.Var(string(flow.Role(i)), false))
		}
	}
	b.Stages = append(b.Stages, stage)
	b.Lists = 1
	return stage.Out.Value
}

func (b *sweepBuilder) product(vectors, columns int) int {
	depth := b.Values[vectors].Width
	b.Stages = append(b.Stages, Stage{
		Op: Product,
		In: []Use{
			{Value: vectors, Dims: []int{1, depth}, Strides: []int{0, 1}},
			{Value: b.value(Shared, depth*columns), Dims: []int{1, depth, columns}, Strides: []int{0, columns, 1}},
		},
		Out: Use{Value: b.value(Scratch, columns), Dims: []int{1, columns}, Strides: []int{columns, 1}},
	})
	return len(b.Values) - 1
}

func (b *sweepBuilder) emit(t *testing.T) *Kernel {
	k, err := Emit(b.Sweep, Tuning{}, sharedLimit)
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func TestAPieceComputesScratchAgainInEachRoundThatReadsIt(t *testing.T) {
	var b sweepBuilder
	scores := b.add(Map, Scratch, b.value(Listed, 4))
	peaks := b.add(Fold, ByGroup, scores)
	shifted := b.add(Map, Scratch, scores, peaks)
	totals := b.add(Fold, ByGroup, shifted)
	b.add(Map, InOrder, shifted, totals)

	k := b.emit(t)
	var rounds []uint32
	for _, work := range k.Work {
		rounds = append(rounds, work.rounds)
	}
	if want := []uint32{0b111, 0b001, 0b110, 0b010, 0b100}; k.Rounds != 3 || !slices.Equal(rounds, want) {
		t.Errorf("there are %d rounds, and the stages run in %03b, want %03b", k.Rounds, rounds, want)
	}
}

func TestAMapBecomesTheEpilogueOfItsProduct(t *testing.T) {
	for readers, wantStages := range map[int]int{1: 2, 2: 4} {
		var b sweepBuilder
		product := b.product(b.add(Map, Scratch, b.value(InOrder, 16)), 8)
		for range readers {
			b.add(Map, InOrder, product, b.value(Shared, 8))
		}
		if k := b.emit(t); len(k.Work) != wantStages {
			t.Errorf("with %d readers there are %d stages, want %d", readers, len(k.Work), wantStages)
		}
	}
}

func TestAnEpilogueWaitsForItsOtherInputs(t *testing.T) {
	var b sweepBuilder
	x := b.add(Map, Scratch, b.value(InOrder, 16))
	b.add(Map, InOrder, b.product(x, 8), b.product(x, 8))
	if work := b.emit(t).Work; len(work) != 3 || work[1].Epilogue != nil || work[2].Epilogue == nil {
		t.Errorf("the stages are %+v, want the sum after the second product", work)
	}
}

func TestScratchThatIsLiveAtOnceNeverOverlaps(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 1))
		var b sweepBuilder
		var scratch []int
		for range 2 + rng.IntN(12) {
			from := b.value(InOrder, 1+rng.IntN(40))
			if len(scratch) > 0 && rng.IntN(2) == 0 {
				from = scratch[rng.IntN(len(scratch))]
			}
			scratch = append(scratch, b.add(Map, Scratch, from))
		}

		k := &kernel{Sweep: b.Sweep}
		rowBytes, _ := k.placeScratch()
		for i, value := range scratch {
			own := k.regions[value]
			for _, later := range scratch[i+1 : own.lastUse+1] {
				other := k.regions[later]
				if own.offset < other.offset+other.size && other.offset < own.offset+own.size {
					t.Fatalf("seed %d: %+v overlaps %+v", seed, own, other)
				}
			}
			if own.size < 4*b.Values[value].Width || own.offset+own.size > rowBytes || own.offset%vectorBytes != 0 {
				t.Fatalf("seed %d: a row of %d floats has %+v of %d bytes", seed, b.Values[value].Width, own, rowBytes)
			}
		}
	}
}

func TestAMapIsInlinedIntoItsOnlyReader(t *testing.T) {
	for width, wantStages := range map[int]int{4: 2, 32: 1} {
		var b sweepBuilder
		x := b.value(Listed, width)
		b.add(Fold, ByGroup, x, b.add(Map, Scratch, x, b.value(InOrder, width)))
		if work := b.emit(t).Work; len(work) != wantStages || len(work[0].In) != 2 {
			t.Errorf("with %d columns the stages are %v, want %d", width, work, wantStages)
		}
	}
}

func TestScratchSpillsOnlyIfAFewRowsDoNotFit(t *testing.T) {
	for width, wantSpill := range map[int]bool{128: false, 512: false, 16384: true} {
		var b sweepBuilder
		messages := b.add(Map, Scratch, b.value(Listed, width))
		b.add(Fold, ByGroup, messages)
		b.add(Fold, ByGroup, messages)
		k := b.emit(t)
		bytes := k.SharedBytes + k.SpillBytes
		if k.SharedBytes > sharedLimit || k.SpillBytes > 0 != wantSpill || bytes < 4*width*k.TaskRows {
			t.Errorf("rows of %d floats get %d shared bytes, and %+v", width, k.SharedBytes, k.Geometry)
		}
	}
}

func TestLoadsAreAsWideAsTheirAlignmentAllows(t *testing.T) {
	for width, want := range map[int]string{128: "nc.v4.f32", 602: "nc.v2.f32", 41: "nc.f32"} {
		var b sweepBuilder
		b.add(Fold, ByGroup, b.value(Listed, width))
		if text := b.emit(t).Text; !strings.Contains(text, "ld.global."+want) || strings.Contains(text, "bar.sync") {
			t.Errorf("a sum of %d columns lacks %s, or has a barrier:\n%s", width, want, text)
		}
	}
}
