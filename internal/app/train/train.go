package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// A network computes for a batch.
type network interface {
	// learn returns the loss in training mode, and leaves its gradients.
	learn(ctx context.Context, b *batch) (loss float64, err error)
	gradients() nn.Gradients
	// score returns a row for each example in evaluation mode, which lasts until the next call.
	score(ctx context.Context, b *batch) (*ndarray.Array, error)
}

// A Trainer takes a network through the epochs of a data set.
type Trainer struct {
	Options
	Store *nn.Store
	// Model is nil for an exported one.
	Model *nn.Model
	// Done counts the epochs so far.
	Done int

	data      *Dataset
	task      task
	network   network
	optimiser *nn.Optimiser
	// The batches of training and of evaluation have up to so many examples.
	trainingSize, evaluationSize int
	firstLoss                    float64
}

// newTrainer takes the rows of the network's output, or -1 if they vary.
func newTrainer(d *Dataset, n network, store *nn.Store, rows int, o Options) (t *Trainer, err error) {
	t = &Trainer{Options: o, Store: store, data: d, network: n}
	if t.trainingSize, t.evaluationSize, err = o.batchSizes(d, rows); err != nil {
		return nil, err
	}
	if o.Negatives != 0 && !d.lacksNegatives {
		return nil, errors.New("--negatives is for --task link, if the pairs for training have none of their own")
	}
	switch d.Task {
	case Links:
		t.task = &linkTask{d, graph.NewLinkSampler(d.views[Training].graph), o.Fanouts, cmp.Or(o.Negatives, 1)}
	case Graphs:
		t.task = newGraphTask(d, rows)
	default:
		t.task = &nodeTask{d, graph.NewSampler(d.Graph), o.Fanouts}
	}
	t.optimiser, err = o.newOptimiser(store)
	return t, err
}

// Epoch takes a step for each batch, and returns the mean of their losses. Its draws follow from the seed and its number.
func (t *Trainer) Epoch(ctx context.Context) (float64, error) {
	if err := t.optimiser.SetRate(t.rateIn(t.Done)); err != nil {
		return 0, err
	}
	examples, random := t.data.Train, rand.NewPCG(t.Seed, uint64(t.Done))
	if t.trainingSize < len(examples) {
		examples = slices.Clone(examples)
		shuffle(examples, random)
	}

	var sum float64
	for some := range slices.Chunk(examples, min(t.trainingSize, len(examples))) {
		b, err := t.task.batch(Training, some, random.Uint64())
		if err != nil {
			return 0, err
		}
		loss, err := t.step(ctx, b)
		if err != nil {
			return 0, err
		}
		sum += loss * float64(len(some))
	}
	t.Done++
	return sum / float64(len(examples)), nil
}

func (t *Trainer) step(ctx context.Context, b *batch) (float64, error) {
	loss, err := t.network.learn(ctx, b)
	if err != nil {
		return 0, err
	}
	if math.IsNaN(loss) || math.IsInf(loss, 0) {
		return 0, fmt.Errorf("the loss is %v: the features are not finite, or the rate is too high", loss)
	}
	t.firstLoss = cmp.Or(t.firstLoss, loss)
	return loss, t.optimiser.StepFrom(t.network.gradients())
}

// errDiverged comes from the last step, whose effect no epoch has seen.
var errDiverged = errors.New("the model has diverged: the rate is too high")

// Evaluate measures the model on a part, with all neighbours. The last metric is the main one.
// It fails if the loss is far beyond the first step's, which is that of a model that knows nothing.
func (t *Trainer) Evaluate(ctx context.Context, part Part) ([]Metric, error) {
	var r results
	examples := *t.data.part(part)
	for some := range slices.Chunk(examples, min(t.evaluationSize, len(examples))) {
		b, err := t.task.batch(part, some, 0)
		if err != nil {
			return nil, err
		}
		scores, err := t.network.score(ctx, b)
		if err == nil {
			err = r.add(scores, b.targets)
		}
		if err != nil {
			return nil, err
		}
	}

	const mostGrowth = 1000
	isBounded := r.roughLoss(t.data.Loss) <= mostGrowth*max(t.firstLoss, r.scale(), 1)
	if !isBounded {
		return nil, errDiverged
	}
	return r.metrics(t.data.Loss), nil
}
