package space

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/kernelname"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/frontend/gosource"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

func newTestSubset(types ...dtype.Type) *Subset {
	return NewSubset(Choices{Types: types, Indices: []dtype.Type{dtype.I32}, ISAs: []abi.ISA{abi.AVX2}})
}

// examples holds the marked functions of the two examples, by name.
var examples = sync.OnceValue(func() map[string]*Function {
	s := newTestSubset(dtype.F32, dtype.BF16)
	for _, folder := range []string{"messages", "papers"} {
		for _, k := range expect.Must(gosource.Load(filepath.Join("..", "..", "..", "examples", folder))) {
			if err := s.AddMarked(k.Name, k.Function, k.Message); err != nil {
				panic(err)
			}
		}
	}
	byName := map[string]*Function{}
	for _, f := range s.Functions {
		byName[f.Name] = f
	}
	return byName
})

func sweepsOverEdges(p *Program) (count int) {
	for _, step := range p.Schedule.Steps {
		if step.IsSweep() && step.First().DependsOn.IsEachRun() &&
			step.Rows().Equal(step.First().Inputs[abi.Edge].AsSize()) {
			count++
		}
	}
	return count
}

func TestAResultTakesOneSweepAndItsGradientsTwo(t *testing.T) {
	for name, f := range examples() {
		forward := f.Marked.Forward
		gradient := f.Marked.Gradient
		if sweepsOverEdges(forward) != 1 || sweepsOverEdges(gradient) > 2 {
			t.Errorf("%s has the schedules\n%v\n%v", name, forward.Schedule, gradient.Schedule)
		}
	}
}

func TestOnlyOutputsHaveAVectorForEachEdge(t *testing.T) {
	for name, f := range examples() {
		for _, p := range f.Marked.Programs() {
			for _, n := range p.Schedule.StoredMessages() {
				if !slices.Contains(p.Outputs, slices.Index(p.Nodes, n)) {
					t.Errorf("%s stores a message in\n%v", name, p.Schedule)
				}
			}
		}
	}
}

func TestGradientsTakeTheirShortcuts(t *testing.T) {
	for name, want := range map[string]program.Op{
		"EdgeConv": program.Scatter, "PNA": program.Send, "DistMult": program.Total, "RGCN": program.Outer,
	} {
		if ops := StageOps(examples()[name].Marked.Gradient); !slices.Contains(ops, want) {
			t.Errorf("the gradient of %s has the ops %v, want %v among them", name, ops, want)
		}
	}
	for name, want := range map[string]bool{"GINE": true, "TransE": true, "GatedGCN": true, "Transformer": false} {
		if got := examples()[name].Marked.Overwriting != nil; got != want {
			t.Errorf("that %s reads a gradient back is %v, want %v", name, got, want)
		}
	}
}

func TestGradientsSkipSweepsAndSums(t *testing.T) {
	if p := examples()["RGCN"].Marked.Gradient; sweepsOverEdges(p) != 1 {
		t.Errorf("the gradient of RGCN's matrices has a sweep of its own:\n%v", p.Schedule)
	}
	// The destinations' gradient is the negative of what the winners get.
	if p := examples()["EdgeConv"].Marked.Gradient; strings.Count(p.Describe(), "sum of") != 2 {
		t.Errorf("want two sums in\n%s", p.Describe())
	}
}

func TestRowsOfEdgesAreScatteredByVectors(t *testing.T) {
	s := newTestSubset(dtype.F32)
	for _, k := range expect.Must(gosource.Load(filepath.Join("..", "..", "..", "examples", "messages"))) {
		expect.NoError(t, s.AddMarked(k.Name, k.Function, k.Message))
	}
	expect.NoError(t, s.Finish())
	scatter := s.Helpers[abi.Store][1].Of.Bodies[dtype.F32][0]
	if tiles := scatter.Units[0].Tiles; scatter.Output.Access == abi.Sequential || !slices.ContainsFunc(tiles, isWide) {
		t.Errorf("%s has the tiles %v", scatter.Symbol, tiles)
	}
}

func isWide(tile abi.Tile) bool { return tile.Vectors*tile.Lanes >= 64 }

func TestWorkOnOneRowLeavesTheEdges(t *testing.T) {
	for name, hoisted := range map[string]string{"RotatE": "sin(", "Poincare": "sum(u * u)"} {
		p := examples()[name].Marked.Forward
		isHoisted := func(note string) bool { return strings.Contains(note, hoisted) }
		last := len(p.Notes) - 1
		if !slices.ContainsFunc(slices.Concat(p.Notes[:last]...), isHoisted) {
			t.Errorf("%s does not compute %s before its last sweep: %v", name, hoisted, p.Notes)
		}
	}
}

func TestOnlyOnePlainFoldTakesTheShortWay(t *testing.T) {
	for name, want := range map[string]bool{"GINE": true, "EdgeConv": true, "Force2Vec": false, "PNA": false} {
		if got := examples()[name].Short != nil; got != want {
			t.Errorf("that %s takes the short way is %v, want %v", name, got, want)
		}
	}
}

func TestOnlyTheCallersArraysHave16Bits(t *testing.T) {
	p := examples()["Force2Vec"].Marked.Forward
	weightedSum := p.Variants[len(p.Variants)-1][0].Of.Bodies[dtype.BF16][0]
	for _, port := range weightedSum.Inputs {
		if isWeight := port.Uniform; (port.Type == dtype.F32) != isWeight {
			t.Errorf("%s has the inputs %v, want rows of bf16 and a weight of f32", weightedSum.Symbol,
				weightedSum.Inputs)
		}
	}
}

func TestEqualFormulasShareABody(t *testing.T) {
	s := newTestSubset(dtype.F32)
	s.ForwardOnly = true
	for _, name := range []string{"u_add_e_sum", "e_add_u_sum", "u_add_e_max"} {
		expect.NoError(t, s.AddBuiltIn(expect.Must(kernelname.Parse(name, Ops()))))
	}
	body := func(function int) *Body { return s.Functions[function].Forms[0].Forward[0].Of.Bodies[dtype.F32][0] }
	if body(0) != body(1) || body(0) == body(2) {
		t.Errorf("the bodies are %s, %s and %s, want only the first two equal", body(0).Symbol, body(1).Symbol,
			body(2).Symbol)
	}
}

func TestANamedWidthGetsATileOfItsOwn(t *testing.T) {
	const width = 104
	for _, widths := range [][]int{nil, {width}} {
		s := newTestSubset(dtype.F32)
		s.Widths = widths
		expect.NoError(t, s.AddBuiltIn(expect.Must(kernelname.Parse("copy_u_sum", Ops()))))
		expect.NoError(t, s.Finish())
		tiles := s.Functions[0].Forms[0].Forward[0].Of.Bodies[dtype.F32][0].Units[0].Tiles
		fits := func(tile abi.Tile) bool { return tile.Vectors*tile.Lanes == width }
		if slices.ContainsFunc(tiles, fits) != (widths != nil) {
			t.Errorf("with the widths %v, the tiles are %v", widths, tiles)
		}
	}
}
