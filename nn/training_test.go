package nn_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// training is what testdata/make_training.py wrote.
var training = open("testdata/training.safetensors")

func trained(name string) *ndarray.Array { return expect.Must(training.Array(name)) }

var _ = []nn.Layer{nn.GCN{}, nn.SAGE{}, nn.GAT{}, nn.GIN{}, nn.LayerFunc(nil)}

type loss = func(x, targets, weights autodiff.Value) autodiff.Value

func unweighted(f func(x, targets autodiff.Value) autodiff.Value) loss {
	return func(x, targets, _ autodiff.Value) autodiff.Value { return f(x, targets) }
}

func lossOf(t *testing.T, f loss, arrays ...*ndarray.Array) (value, grad *ndarray.Array, err error) {
	args := []autodiff.Arg{autodiff.ArrayArg(arrays[0]), autodiff.ArrayArg(arrays[1]), autodiff.ArrayArg(arrays[2])}
	traced := func(s *autodiff.Scope) autodiff.Value { return f(s.Arg(0), s.Arg(1), s.Arg(2)) }
	program, err := autodiff.Prepare(traced, autodiff.Reverse, args)
	if err != nil {
		return nil, nil, err
	}
	session := program.NewSession()
	value, err = session.Gradient(t.Context(), args...)
	return value, session.Shadow(0), err
}

func TestLossesMatchPyTorch(t *testing.T) {
	for name, f := range map[string]loss{
		"bce": unweighted(nn.BCEWithLogits), "mse": unweighted(nn.MSE), "l1": unweighted(nn.L1),
		"weighted_bce": nn.WeightedBCEWithLogits, "weighted_cross_entropy": nn.WeightedCrossEntropy,
	} {
		value, grad, err := lossOf(t, f, trained("x"), trained(name+".targets"), trained("weights"))
		expect.NoError(t, err)
		expect.Close(t, name, value, trained(name+".out"), 1e-12)
		expect.Close(t, name+"'s gradient", grad, trained(name+".grad"), 1e-12)
	}
}

func TestLossesRefuseTargetsThatDoNotFit(t *testing.T) {
	of := func(dims []int, values ...float64) *ndarray.Array { return expect.Must(ndarray.From(values, dims...)) }
	column, one := []int{2, 1}, of(nil, 1)
	for want, arrays := range map[string][2]*ndarray.Array{
		"(2, 1) and the targets (2)": {of(nil, 0, 1), one},
		"target 1 is 2":              {of(column, 0, 2), one},
		"no element has a target":    {of(column, math.NaN(), math.NaN()), one},
		"each of the 1 columns":      {of(column, 0, 1), of(nil, 1, 1)},
		"weight 0 is -1":             {of(column, 0, 1), of(nil, -1)},
	} {
		_, _, err := lossOf(t, nn.WeightedBCEWithLogits, of(column, 1, 2), arrays[0], arrays[1])
		expect.Error(t, err, want)
	}
}

type rowLayer = func(*nn.Scope, autodiff.Value) autodiff.Value

// A learner minimises the sum of tanh(layer(x)).
type learner struct {
	*nn.Optimiser
	store   *nn.Store
	session *autodiff.Session
}

func newLearner(store *nn.Store, layer rowLayer, o *nn.Optimiser, x *ndarray.Array) learner {
	traced := func(s *autodiff.Scope) autodiff.Value { return layer(nn.Training(s), s.Arg(0)).Tanh() }
	program := expect.Must(autodiff.Prepare(traced, autodiff.Reverse, []autodiff.Arg{autodiff.ArrayArg(x)}))
	return learner{o, store, program.NewSession()}
}

func (l learner) step(t testing.TB, x *ndarray.Array) {
	expect.Must(l.session.Gradient(t.Context(), autodiff.ArrayArg(x)))
	expect.NoError(t, l.Step(l.session))
}

func (l learner) weights() (all []float64) {
	for _, name := range l.store.Names() {
		all = append(all, expect.Floats(l.store.Tensor(name))...)
	}
	return all
}

func TestStepsMatchPyTorch(t *testing.T) {
	for name, create := range map[string]func(*nn.Store) (rowLayer, *nn.Optimiser){
		"adamw": func(s *nn.Store) (rowLayer, *nn.Optimiser) {
			c := nn.MLPConfig{Widths: []int{3, 4, 4, 2}, Activation: nn.ELU, Norm: nn.NormBatch, NoBias: true}
			return nn.NewMLP(s, c).Forward, expect.Must(nn.NewAdamW(s, nn.AdamConfig{WeightDecay: 0.1}))
		},
		"clipped": func(s *nn.Store) (rowLayer, *nn.Optimiser) {
			mlp := nn.NewMLP(s, nn.MLPConfig{Widths: []int{3, 4, 2}, Norm: nn.NormLayer, ActivateLast: true})
			sgd := expect.Must(nn.NewSGD(s, nn.SGDConfig{WeightDecay: 0.1}))
			expect.NoError(t, sgd.SetMaxNorm(0.01))
			return mlp.Forward, sgd
		},
		"embedding": func(s *nn.Store) (rowLayer, *nn.Optimiser) {
			table := nn.NewEmbedding(s, nn.EmbeddingConfig{Rows: 12, Width: 3})
			return table.Forward, expect.Must(nn.NewAdam(s, nn.AdamConfig{Epsilon: 1e-30}))
		},
	} {
		store, batches := nn.NewStore(ndarray.F64, 0).Sub(name+".before"), trained(name+".x")
		layer, optimiser := create(store)
		expect.NoError(t, store.LoadFrom(training))
		l := newLearner(store, layer, optimiser, expect.Must(batches.Index(0, 0)))
		for step := range batches.Shape()[0] {
			expect.NoError(t, l.SetRate(0.1/float64(step+1)))
			l.step(t, expect.Must(batches.Index(0, step)))
		}
		for _, tensor := range store.Names() {
			expect.Close(t, name+" "+tensor, store.Tensor(tensor), trained(name+".after."+tensor), 1e-10)
		}
	}
}

func TestATableThatIsAlsoUsedWholeGetsOneGradient(t *testing.T) {
	ids := expect.Must(ndarray.From([]int32{2, 0, 2}))
	var results [][]float64
	for _, order := range []string{"gather", "lookup first", "lookup last"} {
		store := nn.NewStore(ndarray.F64, 0)
		table := store.Parameter("table", 1, 4, 2)
		l := newLearner(store, func(s *nn.Scope, ids autodiff.Value) autodiff.Value {
			switch order {
			case "gather":
				return s.Param(table).Gather(ids).Mul(s.Param(table).Sum(0))
			case "lookup first":
				return s.Lookup(table, ids).Mul(s.Param(table).Sum(0))
			}
			return s.Param(table).Sum(0).Mul(s.Lookup(table, ids))
		}, expect.Must(nn.NewSGD(store, nn.SGDConfig{Rate: 1})), ids)
		l.step(t, ids)
		if results = append(results, l.weights()); !slices.Equal(results[0], l.weights()) {
			t.Errorf("%s: the table is %v, want %v", order, l.weights(), results[0])
		}
	}
}

var resumedIDs = expect.Must(ndarray.From([]int64{3, 1, 3, 0}))

// resumable has all that a checkpoint must hold: dropout, running statistics, and moments of used and unused rows.
func resumable(seed uint64, create func(*nn.Store, nn.AdamConfig) (*nn.Optimiser, error)) learner {
	store := nn.NewStore(ndarray.F32, seed)
	table := nn.NewEmbedding(store.Sub("table"), nn.EmbeddingConfig{Rows: 5, Width: 3})
	mlp := nn.NewMLP(store.Sub("mlp"), nn.MLPConfig{Widths: []int{3, 4, 2}, Norm: nn.NormBatch, Dropout: 0.5})
	layer := func(s *nn.Scope, ids autodiff.Value) autodiff.Value { return mlp.Forward(s, table.Forward(s, ids)) }
	return newLearner(store, layer, expect.Must(create(store, nn.AdamConfig{WeightDecay: 0.1})), resumedIDs)
}

func TestARunResumesWithTheSameBits(t *testing.T) {
	path := filepath.Join(t.TempDir(), "checkpoint")
	for _, before := range []int{0, 3} {
		unbroken, resumed := resumable(1, nn.NewAdamW), resumable(2, nn.NewAdamW)
		expect.NoError(t, unbroken.SetRate(0.03))
		expect.NoError(t, unbroken.SetMaxNorm(0.5))
		for range before {
			unbroken.step(t, resumedIDs)
		}
		expect.NoError(t, unbroken.Save(path, map[string]string{"epoch": "3"}))

		resumed.step(t, resumedIDs)
		metadata := expect.Must(resumed.Resume(path, resumed.session))
		for range 3 {
			unbroken.step(t, resumedIDs)
			resumed.step(t, resumedIDs)
		}
		if !slices.Equal(resumed.weights(), unbroken.weights()) || fmt.Sprint(metadata) != "map[epoch:3]" {
			t.Errorf("after %d steps: got %v with %v, want %v", before, resumed.weights(), metadata, unbroken.weights())
		}
	}
}

// The fixture is that of resumable(1, nn.NewAdamW) after two steps at the rate 0.03. It is never written again.
func TestCheckpointVersion1Opens(t *testing.T) {
	unbroken, resumed := resumable(1, nn.NewAdamW), resumable(2, nn.NewAdamW)
	expect.NoError(t, unbroken.SetRate(0.03))
	unbroken.step(t, resumedIDs)
	unbroken.step(t, resumedIDs)
	expect.Must(resumed.Resume("testdata/checkpoint1.safetensors", resumed.session))

	unbroken.step(t, resumedIDs)
	resumed.step(t, resumedIDs)
	for _, name := range []string{"table.weight", "mlp.lins.1.weight"} {
		expect.Close(t, name, resumed.store.Tensor(name), unbroken.store.Tensor(name), 1e-4)
	}
}

func TestOtherCheckpointsAreRefusedAndChangeNothing(t *testing.T) {
	l, other := resumable(5, nn.NewAdam), filepath.Join(t.TempDir(), "other")
	before, store := l.weights(), nn.NewStore(ndarray.F32, 0)
	store.Parameter("stranger", 1, 2)
	expect.NoError(t, expect.Must(nn.NewAdam(store, nn.AdamConfig{Rate: 7})).Save(other, nil))
	for path, want := range map[string]string{
		"testdata/checkpoint1.safetensors": `of "AdamW", and the optimiser is Adam`,
		"testdata/gcn.safetensors":         "no checkpoint",
		other:                              "is missing",
	} {
		_, err := l.Resume(path, l.session)
		expect.Error(t, err, want)
	}
	if !slices.Equal(l.weights(), before) || l.Rate() != 0.001 {
		t.Errorf("the weights have changed, or the rate is %v", l.Rate())
	}
	expect.Error(t, l.SetRate(math.NaN()), "the rate is NaN")
	expect.Error(t, new(nn.Optimiser).Save(other, nil), "not from a constructor")
}

// BenchmarkEmbeddingStep draws new ids for each step, so that the large table's rows come from memory.
func BenchmarkEmbeddingStep(b *testing.B) {
	const batch, width = 1024, 64
	for _, rows := range []int{10_000, 1_000_000} {
		store, ids := nn.NewStore(ndarray.F32, 0), make([]int64, batch)
		table, x := nn.NewEmbedding(store, nn.EmbeddingConfig{Rows: rows, Width: width}), expect.Must(ndarray.From(ids))
		l := newLearner(store, table.Forward, expect.Must(nn.NewAdam(store, nn.AdamConfig{})), x)
		ids = expect.Must(ndarray.Data[int64](x))
		b.Run(fmt.Sprint(rows, " rows"), func(b *testing.B) {
			for b.Loop() {
				for i := range ids {
					ids[i] = rand.Int64N(int64(rows))
				}
				l.step(b, x)
			}
		})
	}
}
