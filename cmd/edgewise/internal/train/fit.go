package train

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/edgewise/edgewise/ndarray"
)

// A Run is one call of [Trainer.Fit].
type Run struct {
	// Checkpoint, if set, is written now and then, and at the end. With patience it is that of the best epoch.
	Checkpoint string
	// Stop, once it is closed, ends the run after the present step with a checkpoint and [ErrStopped].
	Stop <-chan struct{}
	// AfterEpoch, if set, is told the loss.
	AfterEpoch func(loss float64)

	// Best is the epoch whose weights the model has afterwards.
	Best int
	// Diverged is set if the run has ended so, after an epoch that patience has kept.
	Diverged error

	best Metric
	// kept has a copy of each tensor at the best epoch.
	kept    map[string]*ndarray.Array
	savedAt time.Time
}

// Fit trains until the last epoch, or until validation has stopped improving.
func (t *Trainer) Fit(ctx context.Context, r *Run) error {
	r.Best = t.Done
	r.savedAt = time.Now()
	if t.Patience > 0 && t.Done > 0 { // A checkpoint holds the best so far.
		if _, err := t.validate(ctx, r); err != nil {
			return err
		}
	}
	for t.Done < t.Epochs && (t.Patience == 0 || t.Done-r.Best < t.Patience) && r.Diverged == nil {
		epoch := t.Done + 1
		err := t.advance(ctx, r)
		_, hasDiverged := errors.AsType[divergence](err)
		switch {
		case errors.Is(err, ErrStopped):
			return t.stop(r)
		case hasDiverged && r.kept != nil:
			r.Diverged = fmt.Errorf("epoch %d: %w", epoch, err)
		case err != nil:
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

// stop leaves a checkpoint of the best epoch in place, since a run goes on from there with the same bits.
func (t *Trainer) stop(r *Run) error {
	if r.Checkpoint == "" {
		return ErrStopped
	}
	if _, err := os.Stat(r.Checkpoint); err != nil || r.kept == nil {
		if err := t.save(r.Checkpoint); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w in epoch %d; --resume %s goes on", ErrStopped, t.Done+1, r.Checkpoint)
}

func (t *Trainer) advance(ctx context.Context, r *Run) error {
	loss, err := t.epoch(ctx, r.Stop)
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
	return t.save(r.Checkpoint)
}

// validate keeps the weights if they are the best so far.
func (t *Trainer) validate(ctx context.Context, r *Run) (isBest bool, err error) {
	metrics, err := t.Evaluate(ctx, Validation)
	if err != nil {
		return false, err
	}
	main := metrics[len(metrics)-1]
	if main.IsOpen {
		return false, fmt.Errorf("--patience needs an %s, and all labels for validation are of one class", main.Name)
	}
	if r.kept != nil && !main.beats(r.best) {
		return false, nil
	}

	r.Best = t.Done
	r.best = main
	if r.kept == nil {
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
