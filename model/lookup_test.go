package model_test

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/race"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
)

// scatteredIn returns a lookup for an array, in a table whose other rows are NaN.
func scatteredIn(t *testing.T, name string, a *ndarray.Array) model.Lookup {
	dims := a.Shape()
	count := dims[0]
	dims[0] = 2*count + 1
	table := expect.Must(ndarray.Full(a.DType(), math.NaN(), dims...))
	rows := make([]int64, count)
	for i, row := range rand.New(rand.NewPCG(3, 4)).Perm(dims[0])[:count] {
		rows[i] = int64(row)
		expect.NoError(t, ndarray.Copy(expect.Must(table.Slice(0, row, row+1)), expect.Must(a.Slice(0, i, i+1))))
	}
	return model.Lookup{Name: name, Table: table, Rows: array(rows, count)}
}

func TestLookupsChangeNoScoreAndNoGradient(t *testing.T) {
	tried := 0
	for _, path := range conformance.Exported(t, "testdata/torch2.8") {
		recorded := conformance.Record(path, "graph.")
		if len(recorded.Grads) < 2 || len(recorded.Out.Shape()) != 2 {
			continue
		}
		m := expect.Must(model.LoadTrainable(inMemory(path)))
		rows := []int64{0, int64(recorded.Out.Shape()[0] / 2)}
		copied := model.Batch{Rows: array(rows, 2), Targets: ones(2, recorded.Out.Shape()[1])}
		lookedUp := copied
		copied.Inputs = arraysOf(recorded)
		for name, a := range recorded.Inputs {
			if m.TakesLookup(name) {
				lookedUp.Lookups = append(lookedUp.Lookups, scatteredIn(t, name, a))
			} else {
				lookedUp.Inputs = append(lookedUp.Inputs, model.Array(name, a))
			}
		}
		if lookedUp.Lookups == nil {
			continue
		}

		tried++
		t.Run(filepath.Base(path), func(t *testing.T) {
			config := model.TrainerConfig{Loss: model.MSE, Trim: true, Varies: true}
			want := expect.Must(m.NewTrainer(config))
			got := expect.Must(m.NewTrainer(config))
			scores := expect.Must(want.Scores(t.Context(), copied))
			expect.Close(t, "the scores", expect.Must(got.Scores(t.Context(), lookedUp)), scores, 1e-5)
			expect.Must(want.Gradient(t.Context(), copied))
			expect.Must(got.Gradient(t.Context(), lookedUp))
			for _, name := range m.Store().Names() {
				if p := m.Store().Tensor(name); want.Grad(p) != nil {
					expect.Close(t, name, got.Grad(p), want.Grad(p), 1e-5)
				}
			}
		})
	}
	if tried == 0 || tried < 25 && !race.Enabled {
		t.Errorf("only %d models take a lookup", tried)
	}
}

func TestLookupsThatDoNotFitAreRefused(t *testing.T) {
	m := trainable("by_degree")
	width := m.Inputs()[0].Dims[1]
	good := model.Lookup{Name: "x", Table: ones(5, width), Rows: array([]int64{4, 2}, 2)}
	for want, lookups := range map[string][]model.Lookup{
		`no input "y"`:             {{Name: "y", Table: good.Table, Rows: good.Rows}},
		`no input "edge_index"`:    {{Name: "edge_index", Table: good.Table, Rows: good.Rows}},
		"given twice":              {good, good},
		"is nil":                   {{Name: "x", Rows: good.Rows}},
		"index 5 ":                 {{Name: "x", Table: good.Table, Rows: array([]int64{5, 2}, 2)}},
		"index -1 ":                {{Name: "x", Table: good.Table, Rows: array([]int64{-1, 2}, 2)}},
		"out of range for 1 rows":  {{Name: "x", Table: good.Table, Rows: array([]int64{4}, 1)}},
		"x has the shape [5 1001]": {{Name: "x", Table: ones(5, 1001), Rows: good.Rows}},
	} {
		batch := model.Batch{Lookups: lookups, Rows: array([]int64{0}, 1), Targets: ones(1, 2)}
		batch.Inputs = []model.Input{model.Array("edge_index", array([]int64{0, 1, 1, 0}, 2, 2))}
		trainer := expect.Must(m.NewTrainer(model.TrainerConfig{Loss: model.MSE}))
		_, err := trainer.Gradient(t.Context(), batch)
		expect.Error(t, err, want)
	}
}
