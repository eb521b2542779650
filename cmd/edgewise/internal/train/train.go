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

	"github.com/edgewise/edgewise/cmd/edgewise/internal/binding"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/nn"
)

// A Trainer takes a model through the epochs of a problem.
type Trainer struct {
	Options
	Store *nn.Store
	// Model is nil for an exported one.
	Model *nn.Model
	// Done counts the epochs so far.
	Done int

	problem   *Problem
	engine    seededEngine
	optimiser *nn.Optimiser
	feeders   [2]*feeder
	// The batches of training and of evaluation have up to so many examples.
	trainingSize, evaluationSize int
	firstLoss                    float64
	// begun is the part of the next epoch that has been done.
	begun progress
	// fixed is the one batch of every epoch, if nothing in it is drawn.
	fixed *job
	// fingerprint identifies the data, once a checkpoint has needed it.
	fingerprint string
}

// progress counts the steps of an epoch, and adds up their losses.
type progress struct {
	steps int
	loss  float64
}

// seededEngine adds the run's seed to that of each step, since an exported model's store has none.
type seededEngine struct {
	*model.Trainer
	seed uint64
}

// SetSeed implements nn.Gradients.
func (e seededEngine) SetSeed(step uint64) { e.Trainer.SetSeed(e.seed<<32 + step) }

// NewTrainer returns a trainer for the exported model that the problem was prepared for.
func (p *Problem) NewTrainer(o Options) (*Trainer, error) {
	return p.newTrainer(p.data.Signature, o)
}

// newTrainer takes the signature of the model itself, which for a stack is not the one that the data were loaded by.
func (p *Problem) newTrainer(s *signature.Signature, o Options) (t *Trainer, err error) {
	t = &Trainer{Options: o, Store: p.model.Store(), problem: p}
	t.trainingSize, t.evaluationSize, err = o.batchSizes(p)
	if err != nil {
		return nil, err
	}
	if o.Negatives != 0 && !p.drawsNegatives() {
		return nil, errors.New("--negatives is for --task link, if the pairs for training have none of their own")
	}
	isSampled, err := t.makeFeeders(s.Reach(p.output, p.dstOutput))
	if err != nil {
		return nil, err
	}
	weights, err := o.weightsFor(p, max(p.width(), p.Width()))
	if err != nil {
		return nil, err
	}

	hasSeveralBatches := t.trainingSize < len(p.Parts[Training])
	t.engine.seed = o.Seed
	t.engine.Trainer, err = p.model.NewTrainer(model.TrainerConfig{
		Loss:      p.Loss,
		Weights:   weights,
		Output:    p.data.Outputs[p.output].Name,
		DstOutput: p.data.Outputs[p.dstOutput].Name,
		Threads:   o.Threads,
		Trim:      isSampled,
		Varies:    o.Fanouts != nil || p.Task == Graphs || isSampled && hasSeveralBatches,
	})
	if err != nil {
		return nil, err
	}
	t.engine.SetSeed(0)
	t.optimiser, err = o.newOptimiser(t.Store)
	return t, err
}

func (p *Problem) drawsNegatives() bool { return p.links != nil && p.links.drawsNegatives }

func (t *Trainer) makeFeeders(reach signature.Reach) (isSampled bool, err error) {
	p := t.problem
	var v *view
	if p.links != nil {
		v = p.links.views[Training]
		err = p.checkTakesLinks()
	} else {
		v, err = p.wholeView()
	}
	if err == nil && p.Task == Graphs {
		err = p.checkCanBeCut()
	}
	if err != nil {
		return false, err
	}
	s, err := t.chooseSampler(v, reach)
	if err != nil {
		return false, err
	}
	sparse, err := p.findSparse()
	if err != nil {
		return false, err
	}

	var graphs *graphBatcher
	if p.Task == Graphs {
		graphs = p.newGraphBatcher(v)
	}
	isLookedUp := p.findLookups(s != nil)
	for i := range t.feeders {
		f := &feeder{
			problem: p, sparse: sparse, isLookedUp: isLookedUp, buffers: make([]binding.Buffer, len(p.data.Inputs)),
		}
		switch p.Task {
		case Graphs:
			f.batcher = graphs
		case Links:
			f.batcher = &linkBatcher{p, s.clone(), p.links.negatives.clone(), cmp.Or(t.Negatives, 1)}
		case Edges:
			f.batcher = edgeBatcher{p}
		default:
			f.batcher = &nodeBatcher{p, v, s.clone()}
		}
		t.feeders[i] = f
	}
	return s != nil, nil
}

// A job is a batch on its way to the model.
type job struct {
	model.Batch
	err   error
	ready sync.WaitGroup
}

func (j *job) prepare(f *feeder, part Part, examples []int, seed uint64) {
	b, err := f.batch(part, examples, seed)
	if err != nil {
		j.err = err
		return
	}
	j.Batch, j.err = f.feed(b)
}

// Epoch takes a step for each batch, and returns the mean of their losses. The seed and its number decide it.
func (t *Trainer) Epoch(ctx context.Context) (float64, error) { return t.epoch(ctx, nil) }

// ErrStopped says that training was asked to stop between two steps.
var ErrStopped = errors.New("interrupted")

// epoch goes on where the last call was stopped.
func (t *Trainer) epoch(ctx context.Context, stop <-chan struct{}) (float64, error) {
	if err := t.optimiser.SetRate(t.rateIn(t.Done)); err != nil {
		return 0, err
	}
	batches, seeds := t.planEpoch()
	start := func(i int) *job {
		if t.fixed != nil {
			return t.fixed
		}
		j := new(job)
		prepare := func() { j.prepare(t.feeders[i%2], Training, batches[i], seeds[i]) }
		if i == t.begun.steps || t.Threads == 1 {
			prepare()
		} else {
			j.ready.Go(prepare)
		}
		return j
	}
	if t.begun.steps >= len(batches) {
		return 0, fmt.Errorf("the checkpoint is after step %d, and an epoch has %d", t.begun.steps, len(batches))
	}

	next := start(t.begun.steps)
	defer func() { next.ready.Wait() }()
	if len(batches) == 1 && t.Fanouts == nil && !t.problem.drawsNegatives() {
		t.fixed = next
	}
	for i := t.begun.steps; i < len(batches); i++ {
		select {
		case <-stop:
			return 0, ErrStopped
		default:
		}
		this := next
		this.ready.Wait()
		if i+1 < len(batches) {
			next = start(i + 1)
		}
		loss, err := t.step(ctx, this)
		if err != nil {
			return 0, err
		}
		t.begun.steps++
		t.begun.loss += loss * float64(len(batches[i]))
	}

	mean := t.begun.loss / float64(len(t.problem.Parts[Training]))
	t.begun = progress{}
	t.Done++
	return mean, nil
}

// planEpoch returns the examples of each step, and the seed of what it draws.
func (t *Trainer) planEpoch() (batches [][]int, seeds []uint64) {
	examples := t.problem.Parts[Training]
	random := rand.NewPCG(t.Seed, uint64(t.Done))
	if t.trainingSize < len(examples) {
		examples = slices.Clone(examples)
		shuffle(examples, random)
	}
	for some := range slices.Chunk(examples, min(t.trainingSize, len(examples))) {
		batches = append(batches, some)
		seeds = append(seeds, random.Uint64())
	}
	return batches, seeds
}

func (t *Trainer) step(ctx context.Context, j *job) (float64, error) {
	if j.err != nil {
		return 0, j.err
	}
	loss, err := t.engine.Gradient(ctx, j.Batch)
	if err != nil {
		return 0, err
	}
	if math.IsNaN(loss) || math.IsInf(loss, 0) {
		return 0, divergence{fmt.Errorf("the loss is %v: %s", loss, t.problem.causeOfDivergence())}
	}
	t.firstLoss = cmp.Or(t.firstLoss, loss)
	err = t.optimiser.StepFrom(t.engine)
	if errors.Is(err, nn.ErrNotFinite) {
		return 0, divergence{fmt.Errorf("a gradient is not finite: %s", t.problem.causeOfDivergence())}
	}
	return loss, err
}

// A divergence ends a run, but does not spoil the weights of its earlier epochs.
type divergence struct{ error }

func (d divergence) Unwrap() error { return d.error }
