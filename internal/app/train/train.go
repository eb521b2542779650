package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// A network computes for batches.
type network interface {
	// feed gathers a batch's inputs into the lane's memory. It may run while the network computes for another lane.
	feed(b *batch, l *lane) (computation, error)
	gradients() nn.Gradients
}

// A computation is a network with a batch.
type computation interface {
	// learn returns the loss in training mode, and leaves its gradients.
	learn(ctx context.Context) (loss float64, err error)
	// score returns a row for each example in evaluation mode, which lasts until the next call.
	score(ctx context.Context) (*ndarray.Array, error)
}

// A lane is the memory of one batch. With two, the next is made while the network learns from this one.
type lane struct {
	task  task
	rooms map[string]*room
}

func (l *lane) room(input string) *room {
	if l.rooms[input] == nil {
		l.rooms[input] = new(room)
	}
	return l.rooms[input]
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
	lanes     [2]lane
	network   network
	optimiser *nn.Optimiser
	// The batches of training and of evaluation have up to so many examples.
	trainingSize, evaluationSize int
	firstLoss                    float64
	// fixed is the one batch of every epoch, if nothing in it is drawn.
	fixed *job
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
	for i, task := range newTasks(d, rows, o) {
		t.lanes[i] = lane{task, map[string]*room{}}
	}
	t.optimiser, err = o.newOptimiser(store)
	return t, err
}

func newTasks(d *Dataset, rows int, o Options) (tasks [2]task) {
	if d.Task == Graphs {
		shared := newGraphTask(d, rows)
		return [...]task{shared, shared}
	}
	for i := range tasks {
		tasks[i] = &nodeTask{d, graph.NewSampler(d.Graph), o.fanouts()}
		if d.Task == Links {
			sampler := graph.NewLinkSampler(d.views[Training].graph)
			tasks[i] = &linkTask{Dataset: d, sampler: sampler, fanouts: o.Fanouts, negatives: cmp.Or(o.Negatives, 1)}
		}
	}
	return tasks
}

// A job is a batch on its way to the network.
type job struct {
	computation
	targets *ndarray.Array
	err     error
	ready   sync.WaitGroup
}

func (t *Trainer) prepare(j *job, l *lane, part Part, examples []int64, seed uint64) {
	var b *batch
	if b, j.err = l.task.batch(part, examples, seed); j.err == nil {
		j.targets = b.targets
		j.computation, j.err = t.network.feed(b, l)
	}
}

// Epoch takes a step for each batch, and returns the mean of their losses. The seed and its number decide it.
func (t *Trainer) Epoch(ctx context.Context) (float64, error) {
	if err := t.optimiser.SetRate(t.rateIn(t.Done)); err != nil {
		return 0, err
	}
	examples, random := t.data.Train, rand.NewPCG(t.Seed, uint64(t.Done))
	if t.trainingSize < len(examples) {
		examples = slices.Clone(examples)
		shuffle(examples, random)
	}

	batches := slices.Collect(slices.Chunk(examples, min(t.trainingSize, len(examples))))
	start := func(i int) *job {
		if t.fixed != nil {
			return t.fixed
		}
		j, seed := new(job), random.Uint64()
		prepare := func() { t.prepare(j, &t.lanes[i%2], Training, batches[i], seed) }
		if i == 0 || t.Threads == 1 {
			prepare()
		} else {
			j.ready.Go(prepare)
		}
		return j
	}

	sum, next := 0.0, start(0)
	defer func() { next.ready.Wait() }()
	if len(batches) == 1 && t.Fanouts == nil && !t.data.lacksNegatives {
		t.fixed = next
	}
	for i, some := range batches {
		this := next
		this.ready.Wait()
		if i+1 < len(batches) {
			next = start(i + 1)
		}
		loss, err := t.step(ctx, this)
		if err != nil {
			return 0, err
		}
		sum += loss * float64(len(some))
	}
	t.Done++
	return sum / float64(len(examples)), nil
}

func (t *Trainer) step(ctx context.Context, j *job) (float64, error) {
	if j.err != nil {
		return 0, j.err
	}
	loss, err := j.learn(ctx)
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
		var j job
		t.prepare(&j, &t.lanes[1], part, some, 0) // The first may hold a fixed batch.
		if j.err != nil {
			return nil, j.err
		}
		scores, err := j.score(ctx)
		if err == nil {
			err = r.add(scores, j.targets)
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
