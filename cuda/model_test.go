package cuda

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/gpu/sim"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
)

func load(name string) *model.Model {
	return expect.Must(model.Load("../model/testdata/" + name + ".pt2"))
}

// sample is a random graph with features, on the host and on a device.
type sample struct {
	host     []model.Input
	x, graph Input
}

func newSample(d *Device, seed, nodes, edges int) sample {
	drawn := conformance.RandomGraph(conformance.Seeded(seed), nodes, nodes, edges)
	g := expect.Must(graph.New(nodes, drawn.Src, drawn.Dst))
	x := expect.Must(ndarray.Zeros(ndarray.F32, nodes, 8))
	expect.Must(x, x.FillUniform(uint64(seed), -1, 1))
	return sample{
		host: []model.Input{model.Array("x", x), model.Graph("edge_index", g)},
		x:    ArrayInput("x", expect.Must(d.Upload(x))), graph: GraphInput("edge_index", expect.Must(d.UploadGraph(g))),
	}
}

func (s sample) check(t *testing.T, host *model.Model, m *Model) {
	t.Helper()
	out := expect.Must(m.Run(t.Context(), s.x, s.graph))
	expect.Close(t, "out", expect.Must(out.Download()), expect.Must(host.Run(t.Context(), s.host...)), 1e-4)
	expect.NoError(t, out.Close())
}

func TestAModelFollowsItsGraphsAndItsWeights(t *testing.T) {
	d, s := simulated(t, sim.Options{})
	host := load("torch2.8/gat")
	samples := []sample{newSample(d, 1, 20, 90), newSample(d, 2, 20, 90), newSample(d, 3, 50, 700)}
	inputs := s.Allocations()
	m := expect.Must(d.UploadModel(host))
	allocations := 0
	for range 3 {
		for _, sample := range samples {
			sample.check(t, host, m)
		}
		if allocations != 0 && s.Allocations() != allocations {
			t.Errorf("another round of the same graphs has %d allocations, after %d", s.Allocations(), allocations)
		}
		allocations = s.Allocations()
	}

	for _, name := range host.Store().Names() {
		expect.NoError(t, host.Store().Tensor(name).FillUniform(5, -1, 1))
	}
	expect.NoError(t, m.UploadWeights())
	samples[2].check(t, host, m)
	expect.NoError(t, m.Close())
	if s.Allocations() != inputs {
		t.Errorf("the closed model has left %d allocations", s.Allocations()-inputs)
	}
}

func TestAModelFollowsAnEdgeListThatChangesInPlace(t *testing.T) {
	d, _ := simulated(t, sim.Options{})
	host := load("torch2.8/gcn")
	x := newSample(d, 1, 4, 1)
	m, edges := expect.Must(d.UploadModel(host)), expect.Must(d.Zeros(ndarray.I32, 2, 2))
	for _, ends := range [][]int32{{0, 1, 2, 3}, {3, 3, 0, 1}, {0, 9, 0, 1}, {3, 3, 0, 1}} {
		list := expect.Must(ndarray.From(ends, 2, 2))
		expect.NoError(t, edges.Set(list))
		x.host[1], x.graph = model.Array("edge_index", list), ArrayInput("edge_index", edges)
		if ends[1] < 4 {
			x.check(t, host, m)
			continue
		}
		for range 2 {
			_, err := m.Run(t.Context(), x.x, x.graph)
			expect.Error(t, err, "the index 9 from edge_index is out of range")
		}
	}
}

func TestWideRowsSpillFromSharedMemory(t *testing.T) {
	d, _ := simulated(t, sim.Options{SharedBytes: 64})
	for _, name := range []string{"edge_conv", "gatv2"} {
		host := load("torch2.8/" + name)
		newSample(d, 4, 30, 200).check(t, host, expect.Must(d.UploadModel(host)))
	}
}

func TestAModelThatGathersBF16(t *testing.T) {
	d, _ := simulated(t, sim.Options{})
	host := expect.Must(load("torch2.8/sage").WithBF16())
	newSample(d, 5, 30, 200).check(t, host, expect.Must(d.UploadModel(host)))
}

// The guard of the moved product fails for the coordinates, so the run starts again with the fallback.
func TestAFailedGuardFallsBack(t *testing.T) {
	d, _ := simulated(t, sim.Options{})
	r := conformance.Record("../model/testdata/torch2.8/map_coordinates.pt2", "graph.")
	m := expect.Must(d.UploadModel(load("torch2.8/map_coordinates")))
	edges := ArrayInput("edge_index", expect.Must(d.Upload(r.Inputs["edge_index"])))
	utm := expect.Must(d.Upload(r.Inputs["utm"]))
	out := expect.Must(m.Run(t.Context(), ArrayInput("utm", utm), edges))
	conformance.Near(t, "out", expect.Must(out.Download()), r.Out, 1)
	if host := m.session.forward.runner.Host; host.Latest() == host {
		t.Error("the guard has held")
	}
}

func TestASessionsResultsAreReadOnlyAndEnd(t *testing.T) {
	d, _ := simulated(t, sim.Options{})
	m := expect.Must(d.UploadModel(load("torch2.8/gcn")))
	small := newSample(d, 6, 10, 30)
	large := newSample(d, 7, 40, 90)
	s := m.NewSession()
	first := expect.Must(s.Run(t.Context(), small.x, small.graph))[0]
	expect.Error(t, first.Set(expect.Must(first.Download())), "read-only")

	second := expect.Must(s.Run(t.Context(), large.x, large.graph))[0]
	_, err := first.Download()
	expect.Error(t, err, "its session has run again")
	expect.NoError(t, s.Close())
	_, err = second.Download()
	expect.Error(t, err, "is gone")
}

func TestAModelRefusesBadInputs(t *testing.T) {
	d, _ := simulated(t, sim.Options{})
	m := expect.Must(d.UploadModel(load("torch2.8/gcn")))
	in := newSample(d, 8, 10, 30)
	features := func(t ndarray.DType, columns int) Input {
		return ArrayInput("x", expect.Must(d.Zeros(t, 10, columns)))
	}
	for want, inputs := range map[string][]Input{
		"the input edge_index is missing": {in.x},
		`there is no input "y"`:           {ArrayInput("y", in.x.array)},
		"the input x is given twice":      {in.x, in.x},
		"the input x is nil":              {ArrayInput("x", nil), in.graph},
		"x has the type f64, want f32":    {features(ndarray.F64, 8), in.graph},
		"x has the shape [10 3]":          {features(ndarray.F32, 3), in.graph},
		"x is no edge list":               {GraphInput("x", in.graph.graph)},
		"edge_index has the type f32":     {in.x, ArrayInput("edge_index", in.x.array)},
		"is out of range for 10 rows":     {in.x, newSample(d, 9, 40, 90).graph},
	} {
		_, err := m.Run(t.Context(), inputs...)
		expect.Error(t, err, want)
	}
	_, wrongCount := m.NewSession().Gradient(t.Context(), nil, in.x, in.graph)
	_, noModel := d.UploadModel(nil)
	expect.Error(t, errors.Join(wrongCount, noModel), "0 gradients for 1 outputs", "the model is nil")
	in.check(t, load("torch2.8/gcn"), m)
}

// storedMessages lists the arrays of a program that have several numbers for each of the edges that a sweep folds.
func storedMessages(p *flow.Program) (arrays []int) {
	var edgeCounts []flow.Size
	for _, step := range p.Steps {
		isFolded := func(v flow.Value) bool { return v.Place == flow.Folded }
		if step.Sweep != nil && slices.ContainsFunc(step.Sweep.Values, isFolded) {
			edgeCounts = append(edgeCounts, step.Sweep.Rows)
		}
	}
	isLong := func(length flow.Size) bool { return !length.Equal(flow.Size{{Factor: 1}}) }
	for number, a := range p.Arrays[len(p.Inputs):] {
		if len(a.Dims) > 1 && slices.ContainsFunc(edgeCounts, a.Dims[0].Equal) &&
			slices.ContainsFunc(a.Dims[1:], isLong) {
			arrays = append(arrays, number)
		}
	}
	return arrays
}

func TestNoMessageIsStored(t *testing.T) {
	d, _ := simulated(t, sim.Options{})
	for name := range strings.FieldsSeq("gcn gatv2 edge_conv res_gated deeper_gcn pna nn_conv transformer") {
		m := expect.Must(d.UploadModel(load("torch2.8/" + name)))
		gradient := expect.Must(m.differentiate([]bool{true})).Program
		stored := slices.Concat(storedMessages(&m.forward.Program), storedMessages(&gradient.Program))
		if stored != nil {
			t.Errorf("%s stores the messages %v", name, stored)
		}
	}

	// The gradient of an edge's operand is a message that must be stored.
	x := upload(d, []float32{1, 2, 3, 4, 5, 6}, 3, 2)
	plan := expect.Must(PlanReduce(triangle(d), edgewise.Sum, Mul(Src(x), Edge(x))))
	both := expect.Must(plan.compileGradient(gradientKey{operands: 0b11}))
	if stored := storedMessages(both.Host.Program()); len(stored) != 1 {
		t.Errorf("the gradient of a product stores the messages %v, want one", stored)
	}
}

func TestAResultCanBeAnInputOfTheNextRun(t *testing.T) {
	d, _ := simulated(t, sim.Options{})
	host := load("torch2.8/equivariant")
	in := newSample(d, 11, 20, 80)
	positions := expect.Must(ndarray.Ones(ndarray.F32, 20, 3))
	pos := ArrayInput("pos", expect.Must(d.Upload(positions)))
	s := expect.Must(d.UploadModel(host)).NewSession()
	for range 3 {
		want := expect.Must(host.Run(t.Context(), append(in.host, model.Array("pos", positions))...))
		got := expect.Must(s.Run(t.Context(), in.x, pos, in.graph))[0]
		expect.Close(t, "out", expect.Must(got.Download()), want, 1e-4)
		in.host[0], in.x = model.Array("x", want), ArrayInput("x", got)
	}
}
