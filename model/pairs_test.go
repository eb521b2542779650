package model_test

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/serving"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
	"github.com/edgewise/edgewise/tests/conformance"
)

// checkPairs compares the scores and the ranking of a source with the whole graph's scores for all destinations.
func checkPairs(t *testing.T, p *nn.Predictor, src int, want []float64, columns func(rows int) []graph.Features) {
	t.Helper()
	tolerance := 1e-4 * max(slices.Max(want), -slices.Min(want), 1e-3)
	check := func(what string, node int, got float64) {
		t.Helper()
		if !(math.Abs(got-want[node]) <= tolerance) {
			t.Fatalf("%s of %d and %d is %v, want %v", what, src, node, got, want[node])
		}
	}

	dst := []int{src * 7 % len(want), len(want) - 1}
	scores, err := p.Score(t.Context(), []int{src, src}, dst, columns(2)...)
	expect.NoError(t, err)
	for i, got := range expect.Floats(scores) {
		check("the score", dst[i], got)
	}
	if src%3 == 0 { // The others leave some rows stale for later.
		return
	}

	nodes, ranked, err := p.Rank(t.Context(), nn.Query{Src: src, K: math.MaxInt, Features: columns(1)})
	expect.NoError(t, err)
	for i, node := range nodes {
		check("the ranked score", node, ranked[i])
	}
	isDescending := slices.IsSortedFunc(ranked, func(a, b float64) int { return cmp.Compare(b, a) })
	if distinct := slices.Compact(slices.Sorted(slices.Values(nodes))); len(distinct) != len(want) || !isDescending {
		t.Fatalf("the ranking of %d candidates is %v, with the scores %v", len(want), nodes, ranked)
	}
}

func noColumns(int) []graph.Features { return nil }

// thinned keeps so few edges that an update reaches only some of the nodes.
func thinned(m *model.Model, inputs map[string]*ndarray.Array) map[string]*ndarray.Array {
	thin := maps.Clone(inputs)
	for _, list := range m.Inputs() {
		if list.DType != ndarray.I64 || !slices.Equal(list.Dims, []int{2, -1}) {
			continue
		}
		edges := inputs[list.Name].Shape()[1]
		thin[list.Name] = expect.Must(expect.Must(inputs[list.Name].Slice(1, 0, edges/3)).Clone())
		for name, a := range inputs {
			if name != list.Name && a.Shape()[0] == edges {
				thin[name] = expect.Must(a.Slice(0, 0, edges/3))
			}
		}
	}
	return thin
}

func asInputs(arrays map[string]*ndarray.Array) (inputs []model.Input) {
	for name, a := range arrays {
		inputs = append(inputs, model.Array(name, a))
	}
	return inputs
}

func TestKeptEmbeddingsFollowUpdates(t *testing.T) {
	inputsOf := map[string]string{}
	for _, name := range []string{"both_ways", "wide_heads", "voted"} {
		inputsOf["testdata/serving/"+name] = "testdata/torch2.8/gcn"
	}
	for name := range served {
		inputsOf["testdata/torch2.8/"+name] = "testdata/torch2.8/" + name
	}
	for path, recorded := range inputsOf {
		t.Run(path, func(t *testing.T) {
			m := expect.Must(model.Load(path + ".pt2"))
			inputs := thinned(m, conformance.Record(recorded+".pt2", "graph.").Inputs)
			p, err := m.NewDotPredictor(nn.PredictorConfig{}, asInputs(inputs)...)
			expect.NoError(t, err)

			g := newMirror(p.Graph(), inputs)
			for round := range 40 {
				out := expect.Must(m.Run(t.Context(), g.afresh(inputs)...))
				rows := slices.Collect(slices.Chunk(expect.Floats(out), out.Shape()[1]))
				src := g.random.IntN(len(rows))
				want := make([]float64, len(rows))
				for node, row := range rows {
					for column, x := range row {
						want[node] += x * rows[src][column]
					}
				}
				checkPairs(t, p, src, want, noColumns)
				for range 1 + round%2 {
					expect.NoError(t, g.update())
				}
			}
		})
	}
}

// A decoderCase is a fixture that scores pairs. It takes those in one input or in two, and perhaps a column.
type decoderCase struct {
	pairs  []string
	column string
}

// randomInputs gives each input that is no part of the pairs nine rows, or 14 edges.
func (c decoderCase) randomInputs(m *model.Model, edgeColumn string) map[string]*ndarray.Array {
	const nodes, edges = 9, 14
	random := rand.New(rand.NewPCG(3, 4))
	inputs := map[string]*ndarray.Array{}
	for _, port := range m.Inputs() {
		dims := append([]int{nodes}, port.Dims[1:]...)
		switch {
		case slices.Contains(c.pairs, port.Name) || port.Name == c.column:
			continue
		case port.Name == edgeColumn:
			dims[0] = edges
		case port.Dims[0] == 2:
			dims = []int{2, edges}
		}
		values := make([]float64, expect.Must(ndarray.Zeros(ndarray.F64, dims...)).Size())
		for i := range values {
			values[i] = random.Float64() * nodes
		}
		inputs[port.Name] = expect.Must(expect.Must(ndarray.From(values, dims...)).Convert(port.DType))
	}
	return inputs
}

// allPairs returns the inputs that pair a source with each destination.
func (c decoderCase) allPairs(m *model.Model, src, destinations int) (inputs []model.Input) {
	ends := slices.Repeat([]int64{int64(src)}, destinations)
	for node := range destinations {
		ends = append(ends, int64(node))
	}
	list := expect.Must(ndarray.From(ends, 2, destinations))
	for side, name := range c.pairs {
		a := list
		if len(c.pairs) == 2 {
			a = expect.Must(list.Index(0, side))
		}
		inputs = append(inputs, model.Array(name, a))
	}
	for _, port := range m.Inputs() {
		if port.Name == c.column {
			inputs = append(inputs, model.Array(c.column, expect.Must(ndarray.Full(port.DType, 2, destinations))))
		}
	}
	return inputs
}

func (c decoderCase) columns(p *serving.Pairs) func(rows int) []graph.Features {
	return func(rows int) []graph.Features {
		switch {
		case c.column == "":
			return nil
		case p.Columns.Tables[0].Type.IsFloat():
			return []graph.Features{graph.FeaturesOf(c.column, slices.Repeat([]float32{2}, rows))}
		}
		return []graph.Features{graph.FeaturesOf(c.column, slices.Repeat([]int64{2}, rows))}
	}
}

const signatureFixtures = "../cmd/edgewise/internal/signature/testdata/"

func TestPairsGetTheModelsOwnDecoder(t *testing.T) {
	labelled := decoderCase{pairs: []string{"edge_label_index"}}
	for path, c := range map[string]decoderCase{
		"testdata/torch2.8/links":          {pairs: []string{"pairs"}},
		"testdata/training/decoder":        labelled,
		"testdata/serving/biased":          labelled,
		"testdata/serving/typed_pairs":     {pairs: []string{"edge_label_index"}, column: "edge_label_type"},
		signatureFixtures + "recommender":  labelled,
		signatureFixtures + "shop":         labelled,
		signatureFixtures + "decoder":      labelled,
		signatureFixtures + "embedding":    labelled,
		signatureFixtures + "misnamed":     {pairs: []string{"edge_index"}, column: "batch"},
		signatureFixtures + "two_vectors":  {pairs: []string{"a", "b"}, column: "age"},
		signatureFixtures + "both_ends":    {pairs: []string{"wanted"}},
		signatureFixtures + "factorised":   {pairs: []string{"wanted"}},
		signatureFixtures + "whole_weight": {pairs: []string{"wanted"}},
	} {
		t.Run(path, func(t *testing.T) {
			m := expect.Must(model.Load(path + ".pt2"))
			inputs := c.randomInputs(m, map[string]string{"batch": "x"}[c.column])
			p, err := m.NewPredictor(nn.PredictorConfig{}, asInputs(inputs)...)
			expect.NoError(t, err)
			pairs := expect.Must((*serving.Predictor)(p).Pairs())

			// The whole model has no input for the rows that nodes have of its weights, so those must stay.
			var g *mirror
			if (*live.Graph)(p.Graph()).Table("weight_row") == nil {
				g = newMirror(p.Graph(), inputs)
			}
			for round := range 40 {
				src := round % 9
				whole := asInputs(inputs)
				if g != nil {
					expect.NoError(t, g.update())
					whole = g.afresh(inputs)
				}
				whole = append(whole, c.allPairs(m, src, p.Graph().NumNodes(pairs.Kinds[1].Name))...)
				checkPairs(t, p, src, expect.Floats(expect.Must(m.Run(t.Context(), whole...))), c.columns(pairs))
			}
		})
	}
}

func TestEachKindHasItsOutput(t *testing.T) {
	encoder := expect.Must(model.Load(signatureFixtures + "hetero_encoder.pt2"))
	inputs := asInputs(decoderCase{}.randomInputs(encoder, ""))
	want := expect.Must(encoder.NewSession().Run(t.Context(), inputs...))

	// The recommender was made from the same seed, and so has the same encoder.
	for _, m := range []*model.Model{encoder, expect.Must(model.Load(signatureFixtures + "recommender.pt2"))} {
		p := expect.Must(m.NewPredictor(nn.PredictorConfig{}, inputs...))
		for i, kind := range []string{"x_dict_user", "x_dict_movie"} {
			got := expect.Must(p.PredictKind(t.Context(), kind, []int{4, 1}))
			conformance.Near(t, kind, got, expect.Must(ndarray.Take(want[i], []int{4, 1})), 1)
		}
	}
}

func TestEdgesMayBeTwoVectorsOrManyLists(t *testing.T) {
	for _, name := range []string{"apart", "chain"} {
		m := expect.Must(model.Load(signatureFixtures + name + ".pt2"))
		inputs := asInputs(decoderCase{}.randomInputs(m, ""))
		p, err := m.NewPredictor(nn.PredictorConfig{}, inputs...)
		expect.NoError(t, err)
		checkPredictions(t, p, expect.Must(m.Run(t.Context(), inputs...)), 1)
	}
}

func TestPairsThatCannotBeServed(t *testing.T) {
	for name, want := range map[string]string{
		"edge_classes": "also passes messages",
		"triples":      "in no edge list",
	} {
		_, err := expect.Must(model.Load(signatureFixtures + name + ".pt2")).NewPredictor(nn.PredictorConfig{})
		expect.Error(t, err, want)
	}

	m := expect.Must(model.Load(signatureFixtures + "two_vectors.pt2"))
	c := decoderCase{pairs: []string{"a", "b"}, column: "age"}
	p := expect.Must(m.NewPredictor(nn.PredictorConfig{}, asInputs(c.randomInputs(m, ""))...))
	age := []graph.Features{graph.FeaturesOf("age", []float32{1})}
	one := []int{1}
	rank := func(q nn.Query) error {
		_, _, err := p.Rank(t.Context(), q)
		return err
	}
	score := func(src, dst []int, features ...graph.Features) error {
		_, err := p.Score(t.Context(), src, dst, features...)
		return err
	}
	for want, err := range map[string]error{
		"age are missing":     score(one, one),
		"want 1 like src":     score(one, nil, age...),
		"dst[0] is 9":         score(one, []int{9}, age...),
		"src is 9":            rank(nn.Query{Src: 9, Features: age}),
		"k is -1":             rank(nn.Query{K: -1, Features: age}),
		`no relation "likes"`: rank(nn.Query{Except: "likes", Features: age}),
		"want 1 row":          rank(nn.Query{Features: []graph.Features{graph.FeaturesOf("age", []float32{1, 2})}}),
	} {
		expect.Error(t, err, want)
		if !errors.Is(err, edgewise.ErrInvalid) {
			t.Errorf("%v does not match ErrInvalid", err)
		}
	}
}
