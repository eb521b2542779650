package model_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
	"github.com/edgewise/edgewise/tests/conformance"
)

// served has the hops of each fixture that a predictor takes.
var served = map[string]int{
	"appnp": 11, "arma": 5, "chebyshev": 5, "crystal": 2, "deeper_gcn": 2, "edge_conv": 2, "equivariant": 1, "film": 2,
	"gat": 2, "gat_edges": 2, "gated": 4, "gatv2": 2, "gcn": 3, "gcn_jumping": 4, "gcn_unnormalised": 2,
	"gcn_weighted": 3, "gin": 2, "graph_conv": 2, "light_gcn": 3, "nn_conv": 2, "pna": 2, "res_gated": 2, "rgcn": 2,
	"sage": 2, "sage_max_normalised": 2, "sgc": 5, "shop": 3, "tag": 7, "transformer": 2,
	"map_coordinates": 1, "timestamps": 1,
}

// mirror is a live graph in plain slices, which takes the same updates.
type mirror struct {
	*graph.Live
	random   *rand.Rand
	counts   map[*live.Set]int
	ends     map[*live.Relation]*[2][]int
	features map[*live.Table][]float64
}

func newMirror(g *graph.Live, inputs map[string]*ndarray.Array) *mirror {
	m := &mirror{Live: g, random: rand.New(rand.NewPCG(1, 2))}
	m.counts = map[*live.Set]int{}
	m.ends = map[*live.Relation]*[2][]int{}
	m.features = map[*live.Table][]float64{}
	note := func(s *live.Set) {
		m.counts[s] = s.Count()
		for _, t := range s.Tables {
			m.features[t] = expect.Floats(inputs[t.Name])
		}
	}
	for _, k := range (*live.Graph)(g).Kinds() {
		note(&k.Set)
	}
	for _, r := range (*live.Graph)(g).Relations() {
		note(&r.Set)
		m.ends[r] = new([2][]int)
		for i, node := range expect.Floats(inputs[r.Name]) {
			m.ends[r][i/r.Count()] = append(m.ends[r][i/r.Count()], int(node))
		}
	}
	return m
}

func widthOf(t *live.Table) int { return t.RowBytes / t.Type.Size() }

// draw gives a member of the set new features. It may be the one after the last.
func (m *mirror) draw(s *live.Set, member int) (features []graph.Features) {
	for _, t := range s.Tables {
		floats := make([]float32, widthOf(t))
		integers := make([]int64, widthOf(t))
		if member == m.counts[s] {
			m.features[t] = append(m.features[t], make([]float64, widthOf(t))...)
		}
		for i := range floats {
			floats[i] = 0.1 + m.random.Float32()
			integers[i] = m.random.Int64N(4)
			m.features[t][member*len(floats)+i] = float64(floats[i])
			if !t.Type.IsFloat() {
				m.features[t][member*len(floats)+i] = float64(integers[i])
			}
		}
		switch {
		case t.Type == dtype.F64:
			features = append(features, graph.FeaturesOf(t.Name, m.features[t][member*len(floats):][:len(floats)]))
		case t.Type.IsFloat():
			features = append(features, graph.FeaturesOf(t.Name, floats))
		default:
			features = append(features, graph.FeaturesOf(t.Name, integers))
		}
	}
	return features
}

func (m *mirror) update() (err error) {
	kinds := (*live.Graph)(m.Live).Kinds()
	relations := (*live.Graph)(m.Live).Relations()
	k := kinds[m.random.IntN(len(kinds))]
	choice := m.random.IntN(10)
	switch {
	case choice == 0:
		_, err = m.AddNodes(k.Name, 1, m.draw(&k.Set, m.counts[&k.Set])...)
		m.counts[&k.Set]++
		return err
	case choice == 1 || len(relations) == 0:
		node := m.random.IntN(m.counts[&k.Set])
		return m.SetFeatures(k.Name, []int{node}, m.draw(&k.Set, node)...)
	}

	r := relations[m.random.IntN(len(relations))]
	ends, count := m.ends[r], m.counts[&r.Set]
	if choice < 6 || count == 0 {
		u := m.random.IntN(m.counts[&r.Kinds[0].Set])
		v := m.random.IntN(m.counts[&r.Kinds[1].Set])
		if choice == 2 {
			u = v % 3
			v %= 3 // Some nodes get several self-loops.
		}
		err = m.AddEdges(r.Name, []int{u}, []int{v}, m.draw(&r.Set, count)...)
		ends[0] = append(ends[0], u)
		ends[1] = append(ends[1], v)
		m.counts[&r.Set] = count + 1
		return err
	}

	chosen := m.random.IntN(count)
	oldest := 0
	src := []int{ends[0][chosen]}
	dst := []int{ends[1][chosen]}
	for ends[0][oldest] != src[0] || ends[1][oldest] != dst[0] {
		oldest++
	}
	if choice == 6 && r.Tables != nil {
		return m.SetEdgeFeatures(r.Name, src, dst, m.draw(&r.Set, oldest)...)
	}
	ends[0] = slices.Delete(ends[0], oldest, oldest+1)
	ends[1] = slices.Delete(ends[1], oldest, oldest+1)
	m.counts[&r.Set]--
	for _, t := range r.Tables {
		m.features[t] = slices.Delete(m.features[t], oldest*widthOf(t), (oldest+1)*widthOf(t))
	}
	return m.RemoveEdges(r.Name, src, dst)
}

// afresh returns the inputs of the whole model. Those that it does not use stay as they were.
func (m *mirror) afresh(first map[string]*ndarray.Array) (inputs []model.Input) {
	for name, a := range first {
		if _, err := (*live.Graph)(m.Live).Relation(name); err != nil && (*live.Graph)(m.Live).Table(name) == nil {
			inputs = append(inputs, model.Array(name, a))
		}
	}
	for r, ends := range m.ends {
		g := expect.Must(graph.NewBipartite(m.counts[&r.Kinds[0].Set], m.counts[&r.Kinds[1].Set], ends[0], ends[1]))
		inputs = append(inputs, model.Graph(r.Name, g))
	}
	for t, values := range m.features {
		a := expect.Must(ndarray.From(values, append([]int{m.counts[t.Of]}, t.Dims...)...))
		inputs = append(inputs, model.Array(t.Name, expect.Must(a.Convert(ndarray.DType(t.Type)))))
	}
	return inputs
}

// checkPredictions asks for each node alone, and for some together.
func checkPredictions(t *testing.T, p *nn.Predictor, whole *ndarray.Array, stride int) {
	t.Helper()
	count := whole.Shape()[0]
	for node := 0; node < count; node += stride {
		for _, nodes := range [][]int{{node}, []int{7 * node % count, node, 3, node}[:node%5]} {
			got, err := p.Predict(t.Context(), nodes)
			expect.NoError(t, err)
			conformance.Near(t, fmt.Sprint(nodes, " out"), got, expect.Must(ndarray.Take(whole, nodes)), 1)
		}
	}
}

func TestPredictionsAreThoseOfTheWholeGraph(t *testing.T) {
	for _, path := range conformance.Exported(t, "testdata/torch*") {
		name := strings.TrimSuffix(filepath.Base(path), ".pt2")
		hops, isServed := served[name]
		isFixture := strings.HasPrefix(path, "testdata")
		if isFixture && !isServed {
			continue
		}
		t.Run(name, func(t *testing.T) {
			m := expect.Must(model.Load(path))
			r := conformance.Record(path, "graph.")
			p, err := m.NewPredictor(nn.PredictorConfig{}, arraysOf(r)...)
			if errors.Is(err, edgewise.ErrInvalid) && !isServed {
				t.Skip(err)
			}
			expect.NoError(t, err)
			if isServed && p.Hops() != hops {
				t.Errorf("it has %d hops, want %d", p.Hops(), hops)
			}
			stride := 1 + r.Out.Shape()[0]/50
			checkPredictions(t, p, r.Out, stride)

			g := newMirror(p.Graph(), r.Inputs)
			for range 3 {
				for range 60 {
					expect.NoError(t, g.update())
				}
				checkPredictions(t, p, expect.Must(m.Run(t.Context(), g.afresh(r.Inputs)...)), stride)
			}
			checkNoAllocation(t, p, r.Out)
		})
	}
}

func checkNoAllocation(t *testing.T, p *nn.Predictor, like *ndarray.Array) {
	out := expect.Must(ndarray.Take(like, []int{0}))
	nodes := []int{0}
	allocations := testing.AllocsPerRun(3, func() {
		for nodes[0] = 0; nodes[0] < 20; nodes[0]++ {
			expect.Must(p.PredictInto(t.Context(), out, nodes))
		}
	})
	if allocations > 0 {
		t.Errorf("20 predictions allocate %v times", allocations)
	}
}

func TestUnusualModelsAreServed(t *testing.T) {
	r := conformance.Record("testdata/torch2.8/gcn.pt2", "graph.")
	x := model.Array("x", r.Inputs["x"])
	edges := model.Array("edge_index", r.Inputs["edge_index"])
	shift := model.Array("shift", expect.Must(r.Inputs["x"].Index(0, 0)))
	for name, c := range map[string]struct {
		output string
		inputs []model.Input
	}{
		"both_ways":  {"out", []model.Input{x, edges}},
		"wide_heads": {"out", []model.Input{x, edges}},
		"embedded":   {"out", []model.Input{edges}},
		"shifted":    {"label", []model.Input{x, edges, shift}},
	} {
		m := expect.Must(model.Load("testdata/serving/" + name + ".pt2"))
		p, err := m.NewPredictorOf(c.output, nn.PredictorConfig{}, c.inputs...)
		expect.NoError(t, err)
		outputs := expect.Must(m.NewSession().Run(t.Context(), c.inputs...))
		checkPredictions(t, p, outputs[len(outputs)-1], 1)
	}
}

func TestANewNodeNamesItsRowOfTheWeights(t *testing.T) {
	m := expect.Must(model.Load("testdata/serving/embedded.pt2"))
	none := model.Graph("edge_index", new(graph.Graph))
	g := expect.Must(m.NewPredictor(nn.PredictorConfig{}, none)).Graph()
	twin := expect.Must(g.AddNodes("", 1, graph.FeaturesOf("weight_row", []int64{15})))
	onLive := expect.Must(m.NewPredictor(nn.PredictorConfig{}, model.Live(g)))
	got := expect.Must(onLive.Predict(t.Context(), []int{twin}))
	conformance.Near(t, "out", got, expect.Must(ndarray.Take(expect.Must(m.Run(t.Context(), none)), []int{15})), 1)
}

func TestAPredictorSaysWhyItRefuses(t *testing.T) {
	for name, want := range map[string]string{
		"torch2.8/sage_layer_norm": "norms.0 (LayerNorm), reduces over all nodes",
		"torch2.8/molecule":        "depends on the whole graph",
		"serving/shifted":          "depends on the whole graph",
		"cases/fixed":              "dynamic_shapes",
		"cases/ranker":             "the input x is missing",
	} {
		_, err := expect.Must(model.Load("testdata/" + name + ".pt2")).NewPredictor(nn.PredictorConfig{})
		expect.Error(t, err, want)
		if !errors.Is(err, edgewise.ErrInvalid) {
			t.Errorf("%v does not match ErrInvalid", err)
		}
	}

	r := conformance.Record("testdata/torch2.8/sage.pt2", "graph.")
	plain := expect.Must(model.Load("testdata/torch2.8/sage.pt2"))
	g := expect.Must(plain.NewPredictor(nn.PredictorConfig{}, arraysOf(r)...)).Graph()
	weighted := expect.Must(model.Load("testdata/torch2.8/graph_conv.pt2"))
	_, err := weighted.NewPredictor(nn.PredictorConfig{}, model.Live(g))
	expect.Error(t, err, "no features edge_weight")
	_, err = weighted.NewPredictor(nn.PredictorConfig{}, append(arraysOf(r), model.Live(g))...)
	expect.Error(t, err, "beside a live graph")
}
