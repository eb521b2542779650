package train

import (
	"math"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
	"github.com/edgewise/edgewise/runtime"
)

func newStack(d *NodeData, r Recipe) *Trainer {
	return expect.Must(expect.Must(d.Prepare(Config{})).NewStackTrainer(r))
}

func fit(t *testing.T, d *NodeData, r Recipe, seed uint64, threads int) *Trainer {
	r.Seed, r.Threads = seed, threads
	trainer := newStack(d, r)
	for range r.Epochs {
		expect.Must(trainer.Epoch(t.Context()))
	}
	return trainer
}

func TestTheSeedAloneDecidesTheBits(t *testing.T) {
	data := expect.Must(Communities())
	for _, kind := range []nn.Kind{nn.KindGCN, nn.KindSAGE, nn.KindGAT} {
		recipe := Usual(kind)
		recipe.Epochs = 3
		weights := func(seed uint64, threads int) (all []float64) {
			store := fit(t, data, recipe, seed, threads).Model.Store()
			for _, name := range store.Names() {
				all = append(all, expect.Floats(store.Tensor(name))...)
			}
			return all
		}
		if first := weights(1, 1); !slices.Equal(first, weights(1, 3)) || slices.Equal(first, weights(2, 1)) {
			t.Errorf("%s: the threads change the weights, or the seed does not", kind)
		}
	}
}

// denseAndSparse returns nearly the same data twice. Tiny numbers keep the first dense.
func denseAndSparse() (dense, sparse *NodeData) {
	dense, sparse = expect.Must(Communities()), expect.Must(Communities())
	tiny := expect.Must(ndarray.Data[float32](dense.Features))
	zeros := expect.Must(ndarray.Data[float32](sparse.Features))
	for i := range zeros {
		if i%11 != 0 {
			tiny[i], zeros[i] = 1e-12, 0
		}
	}
	return dense, sparse
}

func isSparse(t *Trainer) bool { return t.feeders[0].sparse != nil }

func TestAnExportedModelTrainsOnSparseSamplesAsOnDenseOnes(t *testing.T) {
	file := expect.Must(formats.Open("../../../../model/testdata/training/decoder.pt2", formats.Options{}))
	defer func() { expect.NoError(t, file.Close()) }()
	lossOn := func(d *NodeData, wantsSparse bool) float64 {
		catalog := expect.Must(dataset.Open("", dataset.Options{}))
		d.AddTo(catalog)
		p := expect.Must(Prepare(expect.Must(model.LoadTrainable(file)), catalog, Config{}))
		trainer := expect.Must(p.NewTrainer(Options{Rate: 0.1, Fanouts: []int{3}}))
		if isSparse(trainer) != wantsSparse {
			t.Errorf("sparse is %v", isSparse(trainer))
		}
		return expect.Must(trainer.Epoch(t.Context()))
	}
	dense, sparse := denseAndSparse()
	if got, want := lossOn(sparse, true), lossOn(dense, false); math.Abs(got-want) > 1e-5 {
		t.Errorf("the loss is %v, want %v", got, want)
	}
}

func TestSparseFeaturesTrainAsDenseOnesDo(t *testing.T) {
	dense, sparse := denseAndSparse()
	for _, kind := range []nn.Kind{nn.KindGCN, nn.KindSAGE, nn.KindGAT} {
		a, b := newStack(dense, Usual(kind)), newStack(sparse, Usual(kind))
		for range 4 {
			want := expect.Must(a.Epoch(t.Context()))
			got := expect.Must(b.Epoch(t.Context()))
			if math.Abs(got-want) > 1e-4 || isSparse(a) || !isSparse(b) {
				t.Fatalf("%s: the loss is %v if sparse is %v, and %v if it is %v",
					kind, got, isSparse(b), want, isSparse(a))
			}
		}
	}
}

func TestCoraAccuracyIsWithinAPointOfPyGs(t *testing.T) {
	if testing.Short() || !expect.Must(runtime.CPU()).ISA.Runs(abi.AVX2) {
		t.Skip("6,000 epochs take too long on the portable kernels")
	}
	data := expect.Must(LoadNodeData(expect.Shared(t, "data/cora")))
	for kind, want := range map[nn.Kind]float64{nn.KindGCN: 81.2, nn.KindSAGE: 79.8, nn.KindGAT: 80.5} {
		const seeds = 10
		mean := 0.0
		for seed := range uint64(seeds) {
			mean += 100 * expect.Must(fit(t, data, Usual(kind), seed, 0).Evaluate(t.Context(), Test))[0].Value / seeds
		}
		t.Logf("%s: %.2f%%", kind, mean)
		if math.Abs(mean-want) > 1 {
			t.Errorf("%s has the mean accuracy %.2f%%, and PyG's is %v%%", kind, mean, want)
		}
	}
}

func TestTheTrainingNodesNeighbourhoodGivesTheWholeGraphsSteps(t *testing.T) {
	d := expect.Must(Communities())
	d.Parts[Training] = d.Parts[Training][:20]
	for _, kind := range []nn.Kind{nn.KindGCN, nn.KindSAGE, nn.KindGAT} {
		recipe := Usual(kind)
		recipe.Dropout = 0
		near, whole := newStack(d, recipe), newStack(d, recipe)
		batcher := whole.feeders[0].batcher.(*nodeBatcher)
		if batcher.sampler == nil {
			t.Fatalf("%s takes the whole graph for 20 nodes", kind)
		}
		batcher.sampler = nil
		for range 4 {
			got := expect.Must(near.Epoch(t.Context()))
			want := expect.Must(whole.Epoch(t.Context()))
			if math.Abs(got-want) > 1e-4 {
				t.Fatalf("%s: the loss is %v on the neighbourhood, and %v on the whole graph", kind, got, want)
			}
		}
	}
}
