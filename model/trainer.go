package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/ndarray"
)

// A Loss is a mean over the scores of a [Batch].
type Loss string

// The first three take logits. If the model ends in a softmax or a sigmoid, they take what goes into that.
const (
	CrossEntropy  Loss = "cross-entropy"
	BCEWithLogits Loss = "bce"
	// BPR is Bayesian personalised ranking: the mean of softplus(worse - better) over comparisons of two scores.
	BPR Loss = "bpr"
	MSE Loss = "mse"
	L1  Loss = "l1"
)

// TrainerConfig describes a [Trainer].
type TrainerConfig struct {
	Loss Loss
	// Weights, if set, has a weight for each class, or for each column's positives.
	Weights []float64
	// Output names the model's output that is trained. The default is the first.
	Output string
	// DstOutput names the output whose rows the destinations of a batch's Pairs are. The default is Output.
	DstOutput string
	// Trim computes only the first nodes and edges, as far as a batch's Rows or Pairs depend on them. That
	// pays for a sample, which lists them from the targets outwards. It is right for any order.
	Trim bool
	// Varies says that each batch has another graph. Plans then follow it in place, and are not fitted to the caches.
	Varies bool
	// Threads is the most to use, or 0 for all cores.
	Threads int
}

// A Batch is the model's inputs, and what it should give for them.
//
// Its scores are a matrix: the output's rows, with any further axes as one. Rows or Pairs choose among them.
type Batch struct {
	Inputs []Input
	// Sparse, if set, is one more input.
	Sparse *Sparse
	// Lookups are further inputs.
	Lookups []Lookup
	// Rows, if set, is a vector of the rows to score.
	Rows *ndarray.Array
	// Pairs, if set, has the shape [2, pairs]. The score of each is the dot product of two rows.
	Pairs *ndarray.Array
	// Targets holds a class for each row of the scores, or for the other losses
	// a matrix like them. A negative class or NaN masks its score.
	// For BPR it has the shape [2, comparisons], with the rows of the better scores and then those of the worse.
	Targets *ndarray.Array
}

// Sparse is a matrix of floats, such as bags of words, as its nonzero entries. See [Trainable.TakesSparse].
type Sparse struct {
	Name    string
	NumRows int
	// Places has the shape [2, entries], with the rows of the entries and then their columns.
	Places, Values *ndarray.Array
}

// A Lookup is an input that is some rows of a table, as a sample's features are of the whole graph's.
// The model reads those rows where they lie, which saves copying them. See [Trainable.TakesLookup].
type Lookup struct {
	Name  string
	Table *ndarray.Array
	// Rows is a vector of integers.
	Rows *ndarray.Array
}

// A Trainer computes a loss with all its gradients in one pass, for one goroutine. An optimiser's StepFrom takes it.
type Trainer struct {
	model  *Trainable
	config TrainerConfig
	// output and dstOutput are places among the model's results.
	output, dstOutput int
	// parameters holds the places of those among the weights.
	parameters    []int
	weights, seed *ndarray.Array

	programs map[layout]*trainingPass
	// last is the one with gradients, or nil.
	last   *trainingPass
	extras []extra
}

var errNoTrainer = fault.New("model: the trainer is nil, or not from NewTrainer")

// NewTrainer returns a trainer for the model's own weights.
func (m *Trainable) NewTrainer(c TrainerConfig) (*Trainer, error) {
	if !m.valid() {
		return nil, errNoModel
	}
	t := &Trainer{model: m, config: c, parameters: m.parameters(), programs: map[layout]*trainingPass{}}
	var outputErr, dstErr error
	t.output, outputErr = m.trainedOutput(c.Output)
	t.dstOutput, dstErr = m.trainedOutput(cmp.Or(c.DstOutput, c.Output))
	isBad := func(w float64) bool { return !(w >= 0) || math.IsInf(w, 0) } //nolint:staticcheck // NaN is bad too.
	switch {
	case losses[c.Loss] == nil:
		return nil, fault.Errorf("model: the loss is %.40q, want cross-entropy, bce, bpr, mse or l1", c.Loss)
	case outputErr != nil || dstErr != nil:
		return nil, fault.Errorf("model: %w", cmp.Or(outputErr, dstErr))
	case len(t.parameters) == 0:
		return nil, fault.New("model: it has no parameters to train")
	case len(c.Weights) > 0 && !c.Loss.takesWeights():
		return nil, fault.Errorf("model: the loss %s takes no weights", c.Loss)
	case slices.ContainsFunc(c.Weights, isBad):
		return nil, fault.Errorf("model: the weights are %v, want finite numbers from 0 up", c.Weights)
	}

	var err error
	t.seed, err = ndarray.Zeros(ndarray.I64)
	if err == nil && len(c.Weights) > 0 {
		t.weights, err = ndarray.From(slices.Clone(c.Weights))
	}
	return t, err
}

// trainedOutput returns the place of the named output, or of the first, which must have scores with a gradient.
func (m *Trainable) trainedOutput(name string) (int, error) {
	i := slices.IndexFunc(m.training.Results, func(p aten.Port) bool { return p.Name == name || name == "" })
	if i < 0 {
		return 0, fmt.Errorf("there is no output %.40q", name)
	}
	result := m.training.Results[i]
	if result.Node.IsInteger() || result.Node.Rank() == 0 {
		return 0, errors.New("the output holds integers or is one number, want a row of scores for each target")
	}
	return i, result.CheckGradient()
}

func (l Loss) takesWeights() bool { return l == CrossEntropy || l == BCEWithLogits }

func (l Loss) takesLogits() bool { return l.takesWeights() || l == BPR }

func (t *Trainer) valid() bool { return t != nil && t.model != nil }

// SetSeed decides the dropout masks of the runs that follow.
func (t *Trainer) SetSeed(seed uint64) {
	if t.valid() {
		// Each mask adds its number, so neighbouring seeds must lie far apart.
		*(*uint64)((*strided.Array)(t.seed).Base()) = seed * 0x9e3779b97f4a7c15
	}
}

// Gradient returns the loss in training mode, and updates the buffers, such as batch norm's running statistics.
// A loss that is not finite leaves the buffers as they are.
func (t *Trainer) Gradient(ctx context.Context, b Batch) (loss float64, err error) {
	if !t.valid() {
		return 0, errNoTrainer
	}
	t.last = nil
	p, err := t.run(ctx, b, true)
	if err != nil {
		return 0, err
	}
	value := (*strided.Array)(p.outputs[0])
	loss = strided.LoadFloat(value.Base(), value.Type())
	t.last = p
	if math.IsNaN(loss) || math.IsInf(loss, 0) {
		return loss, nil
	}
	for i, weight := range p.updated {
		if err := deliver(t.model.weights[weight], p.outputs[1+len(t.parameters)+i]); err != nil {
			return 0, err
		}
	}
	return loss, nil
}

// Grad returns a tensor's gradient from the last call of [Trainer.Gradient], or nil. It lasts until the next.
func (t *Trainer) Grad(parameter *ndarray.Array) *ndarray.Array {
	if !t.valid() || t.last == nil {
		return nil
	}
	i := slices.IndexFunc(t.parameters, func(weight int) bool { return t.model.weights[weight] == parameter })
	if i < 0 || !t.last.isReached[i] {
		return nil
	}
	return t.last.outputs[1+i]
}

// Scores returns a batch's scores in evaluation mode, which needs no targets. The scores last until the next call.
func (t *Trainer) Scores(ctx context.Context, b Batch) (*ndarray.Array, error) {
	if !t.valid() {
		return nil, errNoTrainer
	}
	p, err := t.run(ctx, b, false)
	if err != nil {
		return nil, err
	}
	return p.outputs[0], nil
}

func (t *Trainer) run(ctx context.Context, b Batch, isTraining bool) (p *trainingPass, err error) {
	l := layout{isTraining: isTraining, hasRows: b.Rows != nil, hasPairs: b.Pairs != nil}
	given := [numRoles]*ndarray.Array{
		rowsRole: b.Rows, pairsRole: b.Pairs, targetsRole: b.Targets, weightsRole: t.weights, seedRole: t.seed,
	}
	if s := b.Sparse; s != nil {
		l.sparse = s.Name
		given[placesRole] = s.Places
		given[valuesRole] = s.Values
		given[hollowRole], err = ndarray.Zeros(ndarray.F32, s.NumRows, 0)
		if err != nil {
			return nil, err
		}
	}
	for _, lookup := range b.Lookups {
		l.lookups += strconv.Quote(lookup.Name)
	}
	if t.programs[l] == nil {
		t.programs[l], err = t.compile(l, b.Lookups)
		if err != nil {
			return nil, fault.Errorf("model: %w", err)
		}
	}

	p, t.extras = t.programs[l], t.extras[:0]
	for role, input := range p.inputs {
		if input != nil {
			t.extras = append(t.extras, extra{input.Position, given[role]})
		}
	}
	for i, lookup := range p.lookups {
		t.extras = append(t.extras, extra{lookup.Table.Position, b.Lookups[i].Table},
			extra{lookup.Rows.Position, b.Lookups[i].Rows})
	}
	defer clear(t.extras)
	return p, p.run(ctx, t.config.Threads, b.Inputs, t.extras)
}

// deliver copies a buffer's new value over its old one.
func deliver(to, from *ndarray.Array) error {
	a, b := (*strided.Array)(to), (*strided.Array)(from)
	if a.Type() != b.Type() || !slices.Equal(a.Dims(), b.Dims()) {
		return fmt.Errorf("the model gives %v%v for a buffer of %v%v", from.DType(), from.Shape(), to.DType(), to.Shape())
	}
	copy(a.Bytes(), b.Bytes())
	return nil
}
