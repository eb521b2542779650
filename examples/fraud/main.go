// Fraud trains a model of two relations, with edge features and batch norm, on
// a made-up bank, and tests it on another.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

func main() {
	accuracy, err := run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("accuracy on unseen accounts: %.1f%%, where calling all of them honest gives 80%%\n", 100*accuracy)
}

func run(ctx context.Context) (accuracy float64, err error) {
	store := nn.NewStore(ndarray.F32, 0)
	m := newModel(store)
	known, err := newBank(1)
	if err != nil {
		return 0, err
	}
	if err := fit(ctx, m, store, known); err != nil {
		return 0, err
	}
	unseen, err := newBank(2)
	if err != nil {
		return 0, err
	}
	return evaluate(ctx, m, unseen)
}

func start(f autodiff.Func, mode autodiff.Mode, b *bank) (*autodiff.Session, []autodiff.Arg, error) {
	args, err := b.args()
	if err != nil {
		return nil, nil, err
	}
	program, err := autodiff.Prepare(f, mode, args)
	return program.NewSession(), args, err
}

func fit(ctx context.Context, m model, store *nn.Store, b *bank) error {
	const epochs = 60
	session, args, err := start(m.loss, autodiff.Reverse, b)
	if err != nil {
		return err
	}
	adam, err := nn.NewAdam(store, nn.AdamConfig{Rate: 0.02})
	for epoch := 0; epoch < epochs && err == nil; epoch++ {
		if _, err = session.Gradient(ctx, args...); err == nil {
			err = adam.Step(session)
		}
	}
	return err
}

func evaluate(ctx context.Context, m model, b *bank) (accuracy float64, err error) {
	session, args, err := start(func(s *autodiff.Scope) autodiff.Value { return m.predict(s).ArgMax(1) }, autodiff.Primal, b)
	if err != nil {
		return 0, err
	}
	predicted, err := session.Run(ctx, args...)
	if err != nil {
		return 0, err
	}
	verdicts, err := ndarray.Data[int64](predicted)
	for account, verdict := range verdicts {
		if verdict == b.labels[account] {
			accuracy += 1 / float64(len(verdicts))
		}
	}
	return accuracy, err
}
