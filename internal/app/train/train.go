package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// Recipe is how a model is built and trained.
type Recipe struct {
	Kind nn.Kind
	// Hidden is the width of each of GAT's heads, or of the other kinds' hidden layers.
	Layers, Hidden, Heads      int
	Activation                 nn.Activation
	Aggregation                nn.Aggregation
	Dropout, Rate, WeightDecay float64
	Epochs                     int
}

// Usual returns the settings with which a kind of model is commonly trained on Cora.
func Usual(kind nn.Kind) Recipe {
	r := Recipe{Kind: kind, Layers: 2, Hidden: 16, Heads: 1, Activation: nn.ReLU, Aggregation: nn.Mean, Dropout: 0.5, Rate: 0.01, WeightDecay: 5e-4, Epochs: 200}
	if kind == nn.KindGAT {
		r.Hidden, r.Heads, r.Activation, r.Dropout, r.Rate = 8, 8, nn.ELU, 0.6, 0.005
	}
	return r
}

// Settings returns the model with PyG's layout: the last layer averages any heads.
func (r Recipe) Settings(in, classes int) nn.Settings {
	layers := slices.Repeat([]nn.LayerSize{{Out: r.Hidden, Heads: r.Heads}}, max(r.Layers-1, 0))
	layers = append(layers, nn.LayerSize{Out: classes, Heads: r.Heads, MeanHeads: r.Heads > 1})
	return nn.Settings{Kind: r.Kind, In: in, Layers: layers, Activation: r.Activation, Aggregation: r.Aggregation, Dropout: r.Dropout}
}

// Trainer runs full-batch epochs with Adam.
type Trainer struct {
	Model     *nn.Model
	data      *Dataset
	threads   int
	session   *autodiff.Session
	args      []autodiff.Arg
	optimiser *nn.Optimiser
	firstLoss float64
}

// New returns a trainer whose every bit follows from the seed.
func New(d *Dataset, r Recipe, seed uint64, threads int) (*Trainer, error) {
	model, err := nn.NewModel(r.Settings(d.Features.Shape()[1], d.Classes()), seed)
	if err != nil {
		return nil, err
	}
	labels, err := ndarray.From(d.Labels)
	if err == nil {
		labels, err = nn.MaskLabels(labels, d.Train)
	}
	if err != nil {
		return nil, err
	}
	t := &Trainer{Model: model, data: d, threads: threads}
	t.args = []autodiff.Arg{autodiff.GraphArg(d.Graph), autodiff.ArrayArg(d.Features).Constant(), autodiff.ArrayArg(labels)}
	sparse, err := sparseArgs(d.Features)
	if err != nil {
		return nil, err
	}
	t.args = append(t.args, sparse...)
	program, err := autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
		scope := nn.Training(s)
		if sparse != nil {
			scope.Sparse(s.Arg(1), s.Graph(3), s.Arg(4))
		}
		return nn.CrossEntropy(model.Forward(scope, s.Arg(1), s.Graph(0)), s.Arg(2))
	}, autodiff.Reverse, t.args)
	if err != nil {
		return nil, err
	}
	t.session = program.NewSession()
	t.session.SetThreads(threads)
	t.optimiser, err = nn.NewAdam(model.Store(), nn.AdamConfig{Rate: r.Rate, WeightDecay: r.WeightDecay})
	return t, err
}

// sparseArgs returns the places and the values of the nonzero features, if they are few enough to pay.
func sparseArgs(features *ndarray.Array) ([]autodiff.Arg, error) {
	const oneIn = 8
	all, err := ndarray.Data[float32](features)
	const bytesPerEntry = 48 // Its place and value, in lists that grow.
	if err := cmp.Or(err, memory.Check(len(all)/oneIn, bytesPerEntry)); err != nil {
		return nil, nil //nolint:nilerr // The dense features serve as well.
	}
	dims := features.Shape()
	var columns, rows []int
	var values []float32
	for i, x := range all {
		if x == 0 {
			continue
		}
		if columns, rows, values = append(columns, i%dims[1]), append(rows, i/dims[1]), append(values, x); len(values) > len(all)/oneIn {
			return nil, nil
		}
	}
	places, placesErr := graph.NewBipartite(dims[1], dims[0], columns, rows)
	nonzero, valuesErr := ndarray.From(values)
	return []autodiff.Arg{autodiff.GraphArg(places), autodiff.ArrayArg(nonzero).Constant()}, cmp.Or(placesErr, valuesErr)
}

// Epoch takes one step, and returns the loss before it.
func (t *Trainer) Epoch(ctx context.Context) (float64, error) {
	value, err := t.session.Gradient(ctx, t.args...)
	if err != nil {
		return 0, err
	}
	loss, err := ndarray.At[float32](value)
	if err != nil {
		return 0, err
	}
	if math.IsNaN(float64(loss)) || math.IsInf(float64(loss), 0) {
		return 0, fmt.Errorf("the loss is %v: the features are not finite, or the rate is too high", loss)
	}
	t.firstLoss = cmp.Or(t.firstLoss, float64(loss))
	return float64(loss), t.optimiser.Step(t.session)
}

// errDiverged comes from the last step, whose effect no epoch has seen.
var errDiverged = errors.New("the model has diverged: the rate is too high")

// checkLoss compares the loss without dropout to the first epoch's, which is that of a model that knows nothing.
func (t *Trainer) checkLoss(logits *ndarray.Array) error {
	const mostGrowth = 1000
	values, err := ndarray.Data[float32](logits)
	if err != nil {
		return err
	}
	classes, loss := logits.Shape()[1], 0.0
	for _, node := range t.data.Train {
		row := values[int(node)*classes:][:classes]
		loss += float64(slices.Max(row)) - float64(row[t.data.Labels[node]]) // This is within log(classes) of it.
	}
	isBounded := loss/float64(len(t.data.Train)) <= mostGrowth*max(t.firstLoss, 1)
	if !isBounded || (*strided.Array)(logits).NextNonFinite(0) >= 0 {
		return errDiverged
	}
	return nil
}

// Accuracy returns the shares of the validation and test nodes whose highest logit is their label's.
// It fails if the model has diverged.
func (t *Trainer) Accuracy(ctx context.Context) (validation, test float64, err error) {
	logits, err := t.Model.Infer(ctx, t.data.Graph, t.data.Features, t.threads)
	if err == nil {
		err = t.checkLoss(logits)
	}
	if err == nil {
		logits, err = logits.ArgMax(1)
	}
	if err != nil {
		return 0, 0, err
	}
	classes, err := ndarray.Data[int64](logits)
	share := func(nodes []int64) float64 {
		wrong := slices.DeleteFunc(slices.Clone(nodes), func(node int64) bool { return classes[node] == t.data.Labels[node] })
		return 1 - float64(len(wrong))/float64(len(nodes))
	}
	if err != nil {
		return 0, 0, err
	}
	return share(t.data.Validation), share(t.data.Test), nil
}
