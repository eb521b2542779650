package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/edgewise/edgewise/internal/app/train"
	"github.com/edgewise/edgewise/internal/sys/atomicfile"
	"github.com/edgewise/edgewise/nn"
)

// training is one run of the train command.
type training struct {
	reader
	recipe           train.Recipe
	data, save, plot string
	seed             uint64
	threads          int
}

func trainCommand() *cobra.Command {
	var t training
	cmd := &cobra.Command{
		Use:   "train gcn|sage|gat [--data DIR] [--seed N] [--save FILE]",
		Short: "Train a model to classify nodes",
		Long: `Train a model to classify nodes, with Adam on the whole graph.

The folder holds four files, in any format that the command reads: edges.*,
features.*, labels.*, and split.* with train, val and test as node numbers or masks.
Without --data, a built-in graph of five communities is used.`,
		Example: `  edgewise train gcn
  edgewise train gat --data cora --seed 3 --save gat.safetensors --plot loss.svg`,
		Args:      oneArgument("a model: gcn, sage or gat"),
		ValidArgs: modelKinds,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := t.complete(nn.Kind(args[0]), cmd.Flags().Changed); err != nil {
				return err
			}
			return t.run(cmd)
		},
	}
	flags, usual := cmd.Flags(), train.Usual(nn.KindGCN)
	flags.SortFlags = false
	flags.StringVar(&t.data, "data", "", "folder of the data set")
	flags.Uint64Var(&t.seed, "seed", 0, "seed of the first weights and of dropout")
	flags.StringVar(&t.save, "save", "", "safetensors file for the trained model")
	flags.StringVar(&t.plot, "plot", "", "svg, png or pdf file for a plot of the loss")
	flags.IntVar(&t.recipe.Epochs, "epochs", usual.Epochs, "steps to take")
	flags.IntVar(&t.recipe.Layers, "layers", usual.Layers, "number of layers")
	flags.IntVar(&t.recipe.Hidden, "hidden", 0, "width of the hidden layers, or of each head (default: 16, or 8 for gat)")
	flags.IntVar(&t.recipe.Heads, "heads", 0, "gat's heads (default: 8)")
	flags.Float64Var(&t.recipe.Dropout, "dropout", 0, "dropout rate (default: 0.5, or 0.6 for gat)")
	flags.Float64Var(&t.recipe.Rate, "lr", 0, "learning rate (default: 0.01, or 0.005 for gat)")
	flags.Float64Var(&t.recipe.WeightDecay, "weight-decay", usual.WeightDecay, "L2 penalty")
	addModelFlags(cmd, &t.recipe.Activation, &t.recipe.Aggregation, "relu, or elu for gat")
	flags.IntVar(&t.threads, "threads", 0, "most threads to use (default: all cores)")
	t.addGraphFlags(cmd)
	t.addTableFlags(cmd)
	return cmd
}

// complete fills in the defaults that depend on the kind.
func (t *training) complete(kind nn.Kind, given func(string) bool) error {
	r, usual := &t.recipe, train.Usual(kind)
	if given("hidden") && r.Hidden < 1 || given("heads") && r.Heads < 1 || given("lr") && r.Rate <= 0 || r.Epochs < 1 || r.Layers < 1 || r.Layers > 1000 {
		return errors.New("--epochs, --hidden, --heads and --lr must be positive, and --layers from 1 to 1000")
	}
	r.Kind, r.Activation = kind, cmp.Or(r.Activation, usual.Activation)
	r.Hidden, r.Heads, r.Rate = cmp.Or(r.Hidden, usual.Hidden), cmp.Or(r.Heads, usual.Heads), cmp.Or(r.Rate, usual.Rate)
	if !given("dropout") {
		r.Dropout = usual.Dropout
	}
	if t.plot != "" && !slices.Contains([]string{"svg", "png", "pdf"}, t.plotFormat()) {
		return fmt.Errorf("--plot is %s, want a name ending in .svg, .png or .pdf", t.plot)
	}
	return t.protectInputs()
}

func (t *training) protectInputs() (err error) {
	var paths []string
	if t.data != "" {
		if paths, err = train.Files(t.data); err != nil {
			return err
		}
	}
	var inputs []role
	for _, path := range paths {
		inputs = append(inputs, role{path: path, holds: "a part of the data set"})
	}
	if t.save == standardOutput {
		t.save = "./-" // Only results go to the standard output by that name.
	}
	return checkOutputs([]role{{path: t.save, holds: "the model"}, {path: t.plot, holds: "the plot"}}, inputs)
}

func (t *training) reserve(store *nn.Store) error {
	if t.save == "" {
		return nil
	}
	bytes := 0
	for _, name := range store.Names() {
		bytes += len(raw(store.Tensor(name)).Bytes())
	}
	return atomicfile.Check(t.save, int64(bytes))
}

func (t *training) plotFormat() string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(t.plot), "."))
}

func (t *training) dataset() (*train.Dataset, error) {
	if t.data == "" {
		return train.Communities()
	}
	loader := train.Loader{Limits: t.limits, Edges: t.edgeFlags(), Features: t.tableFlags(), Note: t.note}
	return loader.Load(t.data)
}

func (t *training) run(cmd *cobra.Command) error {
	t.console = newConsole(cmd)
	defer t.end()
	data, err := t.dataset()
	if err != nil {
		return err
	}
	trainer, err := train.New(data, t.recipe, t.seed, t.threads)
	if err == nil {
		err = t.reserve(trainer.Model.Store())
	}
	if err != nil {
		return err
	}
	start := time.Now()
	t.begin("training", t.recipe.Epochs)
	var losses plotter.XYs
	for epoch := range t.recipe.Epochs {
		loss, err := trainer.Epoch(cmd.Context())
		if err != nil {
			return fmt.Errorf("epoch %d: %w", epoch+1, err)
		}
		losses = append(losses, plotter.XY{X: float64(epoch + 1), Y: loss})
		t.step()
	}
	t.end()
	perEpoch := time.Since(start).Seconds() * 1e3 / float64(len(losses))

	validation, test, err := trainer.Accuracy(cmd.Context())
	if err == nil && t.save != "" {
		err = trainer.Model.Save(t.save)
	}
	if err == nil && t.plot != "" {
		err = atomicfile.WriteAll(cmd.Context(), atomicfile.File{Path: t.plot, Write: func(w io.Writer) error { return plotLoss(w, losses, t.plotFormat()) }})
	}
	if err != nil {
		return err
	}
	report := cmd.OutOrStdout()
	if t.save != "" && isStandardOutput(t.save) {
		report = cmd.ErrOrStderr()
	}
	_, err = fmt.Fprintf(report, "data: a %v, %d classes\n%s%d epochs of %.2f ms, loss from %.4f to %.4f\nvalidation accuracy: %.1f%%\ntest accuracy: %.1f%%\n",
		data.Graph, data.Classes(), describeModel(trainer.Model), len(losses), perEpoch, losses[0].Y, losses[len(losses)-1].Y, 100*validation, 100*test)
	return err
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
