package train

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/edgewise/edgewise/ndarray"
)

// A Run is one call of [Trainer.Fit].
type Run struct {
	// Checkpoint, if set, is written now and then, and at the end. With patience it is that of the best epoch.
	Checkpoint string
	// AfterEpoch, if set, is told the loss.
	AfterEpoch func(loss float64)

	// Best is the epoch whose weights the model has afterwards.
	Best int
	best Metric
	// kept has a copy of each tensor at that epoch.
	kept    map[string]*ndarray.Array
	savedAt time.Time
}

// Fit trains until the last epoch, or until validation has stopped improving.
func (t *Trainer) Fit(ctx context.Context, r *Run) error {
	r.Best, r.savedAt = t.Done, time.Now()
	if t.Patience > 0 && t.Done > 0 { // A checkpoint holds the best so far.
		if _, err := t.validate(ctx, r); err != nil {
			return err
		}
	}
	for t.Done < t.Epochs && (t.Patience == 0 || t.Done-r.Best < t.Patience) {
		epoch := t.Done + 1
		if err := t.advance(ctx, r); err != nil {
			return fmt.Errorf("epoch %d: %w", epoch, err)
		}
	}
	for name, kept := range r.kept {
		if err := ndarray.Copy(t.Store.Tensor(name), kept); err != nil {
			return err
		}
	}
	return nil
}

func (t *Trainer) advance(ctx context.Context, r *Run) error {
	loss, err := t.Epoch(ctx)
	if err != nil {
		return err
	}
	if r.AfterEpoch != nil {
		r.AfterEpoch(loss)
	}

	const interval = 10 * time.Second
	isDue := t.Done == t.Epochs || time.Since(r.savedAt) > interval
	switch {
	case t.Patience > 0:
		isDue, err = t.validate(ctx, r)
	case isDue && r.Checkpoint != "":
		_, err = t.Evaluate(ctx, Validation) // A model that has diverged must not replace a good one.
	}
	if t.Patience == 0 {
		r.Best = t.Done
	}
	if err != nil || !isDue || r.Checkpoint == "" {
		return err
	}
	r.savedAt = time.Now()
	return t.optimiser.Save(r.Checkpoint, map[string]string{
		epochKey: strconv.Itoa(t.Done), firstLossKey: fmt.Sprint(t.firstLoss), settingsKey: t.settings(),
	})
}

// validate keeps the weights if they are the best so far.
func (t *Trainer) validate(ctx context.Context, r *Run) (isBest bool, err error) {
	metrics, err := t.Evaluate(ctx, Validation)
	if err != nil {
		return false, err
	}
	main := metrics[len(metrics)-1]
	if math.IsNaN(main.Value) {
		return false, fmt.Errorf("--patience needs an %s, and all labels for validation are the same", main.Name)
	}
	if r.kept != nil && !main.beats(r.best) {
		return false, nil
	}

	if r.Best, r.best = t.Done, main; r.kept == nil {
		r.kept = map[string]*ndarray.Array{}
	}
	for _, name := range t.Store.Names() {
		if r.kept[name] == nil {
			r.kept[name], err = t.Store.Tensor(name).Clone()
		} else {
			err = ndarray.Copy(r.kept[name], t.Store.Tensor(name))
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

// The trainer's metadata in a checkpoint.
const epochKey, firstLossKey, settingsKey = "epoch", "first_loss", "settings"

// settings lists those that a run must keep when it resumes. The rate, its clipping and the epochs may change.
func (t *Trainer) settings() string {
	text := fmt.Sprintf("--task %s --loss %s --seed %d --weight-decay %v", t.data.Task, t.data.Loss, t.Seed, t.WeightDecay)
	if t.trainingSize < math.MaxInt {
		text += fmt.Sprint(" --batch-size ", t.trainingSize)
	}
	if t.Fanouts != nil {
		text += fmt.Sprint(" --fanouts ", t.Fanouts)
	}
	if t.data.lacksNegatives {
		text += fmt.Sprint(" --negatives ", cmp.Or(t.Negatives, 1))
	}
	return text
}

// Resume goes on from a checkpoint of [Trainer.Fit], with the bits of a run that was never broken off.
func (t *Trainer) Resume(path string) error {
	metadata, err := t.optimiser.Resume(path, t.network.gradients())
	if err != nil {
		return err
	}
	epoch, epochErr := strconv.Atoi(metadata[epochKey])
	firstLoss, lossErr := strconv.ParseFloat(metadata[firstLossKey], 64)
	switch {
	case cmp.Or(epochErr, lossErr) != nil || epoch < 0:
		return fmt.Errorf("%s is a checkpoint of another program, without a count of epochs", path)
	case metadata[settingsKey] != t.settings():
		return fmt.Errorf("%s is of a run with %.200q, and this one has %q", path, metadata[settingsKey], t.settings())
	case epoch >= t.Epochs:
		return fmt.Errorf("%s has had %d epochs, so --epochs must be more than that", path, epoch)
	}
	t.Done, t.firstLoss = epoch, firstLoss
	return t.optimiser.SetMaxNorm(t.MaxNorm)
}
