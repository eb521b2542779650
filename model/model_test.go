package model_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/race"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
)

func load(name string) *model.Model { return expect.Must(model.Load("testdata/" + name + ".pt2")) }

func array[T ndarray.Element](values []T, dims ...int) *ndarray.Array {
	return expect.Must(ndarray.From(values, dims...))
}

func ones(dims ...int) *ndarray.Array { return expect.Must(ndarray.Ones(ndarray.F32, dims...)) }

func wantValues(t *testing.T, got *ndarray.Array, want ...float64) {
	t.Helper()
	if !slices.EqualFunc(expect.Floats(got), want, func(x, y float64) bool { return math.Abs(x-y) < 1e-3 }) {
		t.Errorf("got %v, want %v", expect.Floats(got), want)
	}
}

// hubbed returns inputs for a graph that takes many tasks, and that has a hub of several pieces.
func hubbed() []model.Input {
	const nodes, edges = 3000, 40_000
	random := rand.New(rand.NewPCG(1, 2))
	src := make([]int, edges)
	dst := make([]int, edges)
	for i := range src {
		src[i] = random.IntN(nodes)
		dst[i] = random.IntN(nodes) * min(i%4, 1)
	}
	x := ones(nodes, 8)
	return []model.Input{
		model.Array("x", expect.Must(x, x.FillUniform(1, -1, 1))),
		model.Graph("edge_index", expect.Must(graph.New(nodes, src, dst))),
	}
}

func TestThreadsAndInstructionSets(t *testing.T) {
	inputs := hubbed()
	names := []string{"gcn", "gatv2", "sage_layer_norm", "edge_conv", "pna", "deeper_gcn"}
	if race.Enabled {
		names = names[:3] // These have each kind of sweep, and the others are slow.
	}
	for _, name := range names {
		m := load("torch2.8/" + name)
		compute := func(threads int) (out *ndarray.Array, grads map[string]*ndarray.Array) {
			s := m.WithThreads(threads).NewSession()
			outs := expect.Must(s.Run(t.Context(), inputs...))
			return outs[0], expect.Must(s.Gradient(t.Context(), outs, inputs...))
		}
		out, grads := compute(1)
		again, gradsAgain := compute(3)
		expect.Close(t, name, again, out, 0)
		for parameter, grad := range grads {
			expect.Close(t, name+" "+parameter, gradsAgain[parameter], grad, 0)
		}
		t.Run(name, func(t *testing.T) {
			t.Setenv("EDGEWISE_ISA", "generic")
			portable, _ := compute(2)
			conformance.Near(t, "out", portable, out, 1)
		})
	}
}

// The guard of the moved product fails for the coordinates, and holds without their offset.
func TestEachRunChoosesItsForm(t *testing.T) {
	m := load("torch2.8/map_coordinates")
	r := conformance.Record("testdata/torch2.8/map_coordinates.pt2", "graph.")
	if !strings.Contains(m.String(), "guard") {
		t.Fatalf("the model has no guard:\n%s", m)
	}
	coordinates := expect.Floats(r.Inputs["utm"])
	centred := make([]float32, len(coordinates))
	for i, x := range coordinates {
		centred[i] = float32(x - coordinates[i%8])
	}
	edges := model.Array("edge_index", r.Inputs["edge_index"])
	onEachInstructionSet(t, func(t *testing.T) {
		s := m.NewSession()
		for _, utm := range slices.Repeat([]*ndarray.Array{r.Inputs["utm"], array(centred, len(centred)/8, 8)}, 2) {
			conformance.Near(t, "out", expect.Must(s.Run(t.Context(), model.Array("utm", utm), edges))[0], r.Out, 1)
			grads := expect.Must(s.Gradient(t.Context(), []*ndarray.Array{r.Out}, model.Array("utm", utm), edges))
			for name, want := range r.Grads {
				conformance.Near(t, name, grads[name], want, r.GradientScale())
			}
		}
	})
}

func TestGoroutinesShareAModel(t *testing.T) {
	m := load("torch2.8/gat")
	large := hubbed()
	sets := [][]model.Input{large, arraysOf(conformance.Record("testdata/torch2.8/gat.pt2", "graph."))}
	want := []*ndarray.Array{expect.Must(m.Run(t.Context(), sets[0]...)), expect.Must(m.Run(t.Context(), sets[1]...))}
	var wg sync.WaitGroup
	for worker := range 6 {
		wg.Go(func() {
			for run := range 3 {
				set := (worker + run) % 2
				expect.Close(t, "out", expect.Must(m.Run(t.Context(), sets[set]...)), want[set], 0)
			}
			expect.Must(m.NewSession().Gradient(t.Context(), want[1:], sets[1]...))
		})
	}
	wg.Wait()
}

func TestARepeatedRunAllocatesNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector allocates")
	}
	eachExported(t, func(t *testing.T, m *model.Model, path string) {
		r := conformance.Record(path, "graph.")
		s := m.NewSession()
		inputs := arraysOf(r)
		seeds := []*ndarray.Array{r.Out}
		if allocations := testing.AllocsPerRun(10, func() {
			expect.Must(s.Run(t.Context(), inputs...))
			if len(r.Grads) > 0 {
				expect.Must(s.Gradient(t.Context(), seeds, inputs...))
			}
		}); allocations > 0 {
			t.Errorf("a run makes %v allocations", allocations)
		}
	})
}

func TestNoMessageIsStored(t *testing.T) {
	eachExported(t, func(t *testing.T, m *model.Model, _ string) {
		if slices.Contains(m.Store().Names(), "matrix") {
			return // It has a family of ops, and returns its messages.
		}
		for _, message := range m.Schedule().StoredMessages() {
			// The attributes of edges are copied when self-loops get theirs.
			const attributes = 3
			isAttributes := tensor.SameShape(message.Inner(), []tensor.Size{tensor.Fixed(attributes)})
			// What follows from the graph alone, such as the counts of RGCN's types, is kept between runs.
			if !isAttributes && message.DependsOn.IsEachRun() {
				t.Errorf("it stores a %v of the shape %v in %s", message.Op, message.Dims, message.Where)
			}
		}
	})
	if m := load("torch2.8/indexing"); len(m.Schedule().StoredMessages()) == 0 {
		t.Errorf("a model that returns messages does not say that it stores them:\n%s", m)
	}
}

func TestAGraphMayChangeBetweenRuns(t *testing.T) {
	s := load("cases/ranker").NewSession()
	x := model.Array("x", ones(3, 8))
	ends := []int32{0, 1}
	edges := model.Array("edge_index", array(ends, 2, 1))
	wantValues(t, expect.Must(s.Run(t.Context(), x, edges))[0], 5, 5, 5.828, 5.828, 5, 5)
	ends[1] = 2
	wantValues(t, expect.Must(s.Run(t.Context(), x, edges))[0], 5, 5, 5, 5, 5.828, 5.828)
	ends[1] = 3
	_, err := s.Run(t.Context(), x, edges)
	expect.Error(t, err, "the index 3 from edge_index is out of range for 3 rows")
	g := expect.Must(graph.New(3, []int{1}, []int{0}))
	wantValues(t, expect.Must(s.Run(t.Context(), x, model.Graph("edge_index", g)))[0], 5.828, 5.828, 5, 5, 5, 5)
}

func TestBadInputs(t *testing.T) {
	m := load("cases/ranker")
	x := model.Array("x", ones(3, 8))
	edges := model.Array("edge_index", array([]int64{0, 1}, 2, 1))
	for want, inputs := range map[string][]model.Input{
		"the input edge_index is missing":                    {x},
		`there is no input "y"; the model has x, edge_index`: {x, edges, model.Array("y", ones(1))},
		"the input x is given twice":                         {x, edges, x},
		"the input x is nil":                                 {model.Array("x", nil), edges},
		"x has the shape [3 7], want [* 8]":                  {model.Array("x", ones(3, 7)), edges},
		"x has the shape [24], want [* 8]":                   {model.Array("x", ones(24)), edges},
		"x is no edge list":                                  {model.Graph("x", new(graph.Graph)), edges},
		"edge_index has the type f32":                        {x, model.Array("edge_index", ones(2, 1))},
		"edge_index has the shape [1 2], want [2 *]": {
			x, model.Array("edge_index", array([]int64{0, 1}, 1, 2)),
		},
		"(SumAggregation): the index -1 from edge_index": {
			x, model.Array("edge_index", array([]int64{-1, 1}, 2, 1)),
		},
		"the index 4294967296 from edge_index is out of range": {
			x, model.Array("edge_index", array([]int64{1 << 32, 1}, 2, 1)),
		},
	} {
		_, err := m.Run(t.Context(), inputs...)
		expect.Error(t, err, want)
		if !errors.Is(err, edgewise.ErrInvalid) {
			t.Errorf("%v does not match ErrInvalid", err)
		}
	}
	_, err := m.NewSession().Gradient(t.Context(), []*ndarray.Array{ones(4, 2)}, x, edges)
	expect.Error(t, err, "the gradient of out has the shape [4 2]")
	_, err = m.WithThreads(-1).Run(t.Context(), x, edges)
	expect.Error(t, err, "threads is -1")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := m.Run(ctx, x, edges); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled run gives %v", err)
	}
	wantValues(t, expect.Must(m.Run(t.Context(), x, edges)), 5, 5, 5.828, 5.828, 5, 5)
}

func TestNilsAreErrors(t *testing.T) {
	for _, m := range []*model.Model{nil, {}} {
		_, err := m.WithThreads(1).Run(t.Context())
		expect.Error(t, err, "the model is nil")
		_, err = m.NewSession().Run(t.Context())
		expect.Error(t, err, "the model is nil")
		if m.Store() != nil || m.Inputs() != nil || m.Outputs() != nil || m.String() != "no model" {
			t.Errorf("%#v describes itself", m)
		}
	}
	_, err := model.LoadFrom(nil)
	expect.Error(t, err, "the file is nil")
}

func TestRefusedFiles(t *testing.T) {
	for name, want := range map[string][]string{
		"unknown.pt2": {
			"aten.erfinv.default in odd (Odd)", "aten.lgamma.default in odd (Odd)",
			"aten.rand_like.default in odd (Odd)",
			"aten.embedding.default with the attribute scale_grad_by_freq in table (Embedding)",
		},
		"dropout.pt2":           {"aten.dropout.default in 0 (Dropout)", "export model.eval()"},
		"statistics.pt2":        {"0 (BatchNorm1d)", "export model.eval()"},
		"retrained.pt":          {"it holds no graph", "torch.export.save"},
		"retrained.safetensors": {"it holds no graph"},
		"code.pt":               {"posix.system"},
	} {
		_, err := model.Load("testdata/cases/" + name)
		expect.Error(t, err, append(want, name)...)
	}
	file, err := formats.Open("testdata/torch2.8/gat.pt2", formats.Options{MaxBytes: 10_000})
	if err == nil {
		_, err = model.LoadFrom(file)
	}
	if !errors.Is(err, edgewise.ErrTooLarge) {
		t.Errorf("a graph beyond the limit gives %v", err)
	}
}

func TestLengthsStayWithinWhatWasExported(t *testing.T) {
	bounded := load("cases/bounded")
	for rows, want := range map[int]string{3: "at least 4 long", 7: "at most 6 long"} {
		_, err := bounded.Run(t.Context(), model.Array("input", ones(rows, 8)))
		expect.Error(t, err, "axis 0 of input", want)
	}
	expect.Must(bounded.Run(t.Context(), model.Array("input", ones(6, 8))))

	// This one was exported in f16, and without dynamic shapes.
	fixed := load("cases/fixed")
	edges := model.Array("edge_index", array([]int64{0, 1, 2, 0, 1, 2}, 2, 3))
	wantValues(t, expect.Must(fixed.Run(t.Context(), model.Array("x", ones(5, 8)), edges)),
		slices.Repeat([]float64{5}, 10)...)
	_, err := fixed.Run(t.Context(), model.Array("x", ones(6, 8)), edges)
	expect.Error(t, err, "want [5 8]", "exported as dynamic")
}

func TestTiedWeightsAndNamedOutputs(t *testing.T) {
	m := load("cases/tied")
	got := m.Outputs()
	if len(got) != 3 || got[0].Name != "scores" || got[0].DType != ndarray.F64 || got[1].DType != ndarray.I64 {
		t.Errorf("the outputs are %v", got)
	}
	if got := m.Store().Names(); !slices.Equal(got, []string{"first.weight", "second.weight"}) {
		t.Errorf("the store has %v", got)
	}
	s := m.NewSession()
	inputs := []model.Input{
		model.Array("X", array([]float32{1, 4, 2}, 3, 1)), model.Array("mask", array([]bool{true, false, true})),
	}
	outs := expect.Must(s.Run(t.Context(), inputs...))
	wantValues(t, outs[0], 10, 19)
	wantValues(t, outs[1], 1)
	wantValues(t, outs[2], 1, 4, 2)
	grads := expect.Must(s.Gradient(t.Context(), []*ndarray.Array{ones(2, 1), nil, nil}, inputs...))
	wantValues(t, grads["first.weight"], 18)
	wantValues(t, grads["second.weight"], 18)

	_, err := s.Gradient(t.Context(), []*ndarray.Array{ones(3, 1), nil, nil}, inputs...)
	expect.Error(t, err, "the gradient of scores has the wrong shape")
	_, err = s.Gradient(t.Context(), []*ndarray.Array{nil, ones(1), nil}, inputs...)
	expect.Error(t, err, "best holds integers")
}

func TestRetrainedWeightsLoad(t *testing.T) {
	for _, name := range []string{"retrained.pt", "retrained.safetensors", "checkpoint.pt"} {
		m := load("cases/ranker")
		inputs := []model.Input{model.Array("x", ones(1, 8)), model.Graph("edge_index", new(graph.Graph))}
		wantValues(t, expect.Must(m.Run(t.Context(), inputs...)), 5, 5)
		expect.NoError(t, m.Store().Load("testdata/cases/"+name))
		wantValues(t, expect.Must(m.Run(t.Context(), inputs...)), 6, 6)
	}
	view := expect.Must(formats.Open("testdata/cases/view.pt", formats.Options{}))
	wantValues(t, expect.Must(view.Array("")), 1, 5, 9, 2, 6, 10, 3, 7, 11)
	expect.NoError(t, view.Close())
}

func TestAnOutputCanBeTheNextInput(t *testing.T) {
	m := load("torch2.8/equivariant")
	r := conformance.Record("testdata/torch2.8/equivariant.pt2", "graph.")
	s := m.NewSession()
	for range 3 {
		want := expect.Must(m.Run(t.Context(), arraysOf(r)...))
		r.Inputs["x"] = expect.Must(s.Run(t.Context(), arraysOf(r)...))[0]
		expect.Close(t, "out", r.Inputs["x"], want, 0)
	}
}
