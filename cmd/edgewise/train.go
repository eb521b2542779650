package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/statedict"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/train"
	"github.com/edgewise/edgewise/internal/sys/atomicfile"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/nn"
)

// training is one run of the train command.
type training struct {
	reader
	recipe                      train.Recipe
	config                      train.Config
	save, plot, schedule        string
	weights, checkpoint, resume string

	trainer *train.Trainer
	// read lists the files that no output may replace.
	read   []role
	losses plotter.XYs
	// report collects the lines that are printed once all has gone well.
	report strings.Builder
}

func extensionOf(path string) string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
}

func (t *training) run(cmd *cobra.Command, name string) error {
	if t.save == standardOutput {
		t.save = "./-" // Only results go to the standard output by that name.
	}
	ctx := cmd.Context()
	for _, step := range []func() error{
		func() error { return t.prepare(name) },
		t.protect,
		t.restore,
		func() error { return t.fit(ctx) },
		func() error { return t.finish(ctx) },
	} {
		if err := step(); err != nil {
			return err
		}
	}

	out := cmd.OutOrStdout()
	if t.save != "" && isStandardOutput(t.save) {
		out = cmd.ErrOrStderr()
	}
	_, err := io.WriteString(out, t.report.String())
	return err
}

func (t *training) printf(format string, args ...any) { _, _ = fmt.Fprintf(&t.report, format, args...) }

// prepare reads the model and the data set, and makes the trainer.
func (t *training) prepare(name string) error {
	isExported := !slices.Contains(modelKinds, name)
	if _, err := os.Stat(name); isExported && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the model is %q, want gcn, sage, gat, or a file from torch.export.save that exists", name)
	}
	if err := t.checkFlags(isExported); err != nil {
		return err
	}
	var m *model.Trainable
	if isExported {
		t.read = append(t.read, role{path: name, holds: "the exported model"})
		err := t.with(name, func(s source) (err error) {
			m, err = model.LoadTrainable(s.File)
			return err
		})
		if err != nil {
			return err
		}
	}

	problem, err := t.load(m)
	if err != nil {
		return err
	}
	t.complete(nn.Kind(name), problem.Task)
	t.printf("data: %v\n", problem)
	if isExported {
		t.printf("model: %s, with the loss %s\n", name, problem.Loss)
		t.trainer, err = problem.NewTrainer(t.recipe.Options)
		return err
	}
	if t.trainer, err = problem.NewStackTrainer(t.recipe); err == nil {
		t.printf("%s", describeModel(t.trainer.Model))
	}
	return err
}

// load takes the built-in graph if there are no data at all.
func (t *training) load(m *model.Trainable) (*train.Problem, error) {
	catalog, err := t.openData()
	if err != nil {
		return nil, err
	}
	if t.data == "" && t.config.Inputs == nil {
		if m != nil || t.config.Task == train.Graphs || t.config.Loss != "" && t.config.Task != train.Links {
			return nil, errors.New("it needs --data, since the built-in graph has only the classes of nodes, and their links")
		}
		communities, err := train.Communities()
		if err != nil {
			return nil, err
		}
		communities.AddTo(catalog)
	}
	problem, err := train.Prepare(m, catalog, t.config)
	t.read = rolesOf(catalog, t.read)
	return problem, errors.Join(err, catalog.Close())
}

// protect finds any fault in the outputs' paths before the time for training is spent.
func (t *training) protect() error {
	const checkpoint = "a checkpoint"
	inputs := []role{
		{path: locate(t.weights).path, holds: "the first weights"},
		{path: t.resume, holds: checkpoint, format: checkpoint},
	}
	outputs := []role{
		{path: t.save, holds: "the model"},
		{path: t.plot, holds: "the plot"},
		{path: t.checkpoint, holds: checkpoint, format: checkpoint},
	}
	if t.checkpoint != "" && isStream(t.checkpoint) {
		return errors.New("--checkpoint is written again and again, so it must be a file")
	}
	if err := checkOutputs(outputs, append(inputs, t.read...)); err != nil {
		return err
	}
	if old, err := os.Stat(t.checkpoint); err == nil && old.Size() > 0 && !isSameFile(t.checkpoint, t.resume) {
		return fmt.Errorf("%s exists, and a new run would replace it; give --resume %[1]s to go on with that run, "+
			"or choose another path", t.checkpoint)
	}
	if t.save == "" {
		return nil
	}

	store, bytes := t.trainer.Store, 0
	for _, name := range store.Names() {
		bytes += len(raw(store.Tensor(name)).Bytes())
	}
	return atomicfile.Check(t.save, int64(bytes))
}

func (t *training) restore() error {
	switch {
	case t.resume != "":
		return t.trainer.Resume(t.resume)
	case t.weights == "":
		return nil
	}
	return t.with(t.weights, func(s source) error {
		weights, err := s.StateDict(s.member)
		if err != nil {
			return err
		}
		return t.trainer.Store.LoadFrom(weights)
	})
}

func (t *training) fit(ctx context.Context) error {
	run := train.Run{Checkpoint: t.checkpoint, AfterEpoch: func(loss float64) {
		t.losses = append(t.losses, plotter.XY{X: float64(t.trainer.Done), Y: loss})
		t.step()
	}}
	if t.checkpoint != "" {
		var stopListening func()
		run.Stop, stopListening = atomicfile.DeferExit()
		defer stopListening()
	}
	start := time.Now()
	t.begin("training", t.recipe.Epochs-t.trainer.Done)
	if err := t.trainer.Fit(ctx, &run); err != nil {
		return err
	}
	t.end()

	if run.Diverged != nil {
		t.note("training", "it ends here, and keeps the best weights: "+reason(run.Diverged))
	}
	if epochs := len(t.losses); epochs > 0 {
		perEpoch := time.Since(start).Seconds() * 1e3 / float64(epochs)
		t.printf("%d epochs of %.2f ms, loss from %.4f to %.4f\n", epochs, perEpoch, t.losses[0].Y, t.losses[epochs-1].Y)
	}
	if t.recipe.Patience > 0 {
		t.printf("kept epoch %d, which had the best validation\n", run.Best)
	}
	return nil
}

// finish saves a model that has not diverged before it is tested, so that nothing later can lose it.
func (t *training) finish(ctx context.Context) error {
	t.begin("evaluating", unknownSteps)
	validation, err := t.trainer.Evaluate(ctx, train.Validation)
	if err != nil {
		return err
	}
	if err := t.write(ctx); err != nil {
		return err
	}
	test, err := t.trainer.Evaluate(ctx, train.Test)
	if err != nil {
		return err
	}
	validationRanks, validationErr := t.trainer.Rank(ctx, train.Validation)
	testRanks, testErr := t.trainer.Rank(ctx, train.Test)
	if err := cmp.Or(validationErr, testErr); err != nil {
		return err
	}
	t.end()

	t.printMetrics(validationRanks, testRanks)
	t.printMetrics(validation, test)
	return nil
}

func (t *training) printMetrics(validation, test []train.Metric) {
	for i := range min(len(validation), len(test)) {
		t.printf("validation %v\ntest %v\n", validation[i], test[i])
	}
}

func (t *training) write(ctx context.Context) (err error) {
	store := t.trainer.Store
	switch {
	case t.save == "":
	case t.trainer.Model != nil:
		err = t.trainer.Model.Save(t.save)
	case slices.Contains([]string{"pt", "pth"}, extensionOf(t.save)):
		write := func(w io.Writer) error { return statedict.Write(w, store) }
		err = atomicfile.WriteAll(ctx, atomicfile.File{Path: t.save, Write: write})
	default:
		err = store.Save(t.save, nil)
	}
	if err != nil || t.plot == "" || len(t.losses) == 0 {
		return err
	}
	write := func(w io.Writer) error { return plotLoss(w, t.losses, extensionOf(t.plot)) }
	return atomicfile.WriteAll(ctx, atomicfile.File{Path: t.plot, Write: write})
}

func plotLoss(w io.Writer, losses plotter.XYs, format string) error {
	line, err := plotter.NewLine(losses)
	if err != nil {
		return err
	}
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text, p.Y.Min = "epoch", "training loss", 0
	p.Add(plotter.NewGrid(), line)
	picture, err := p.WriterTo(16*vg.Centimeter, 10*vg.Centimeter, format)
	if err == nil {
		_, err = picture.WriteTo(w)
	}
	return err
}
