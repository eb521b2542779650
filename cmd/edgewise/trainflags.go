package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/train"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/nn"
)

func trainCommand() *cobra.Command {
	var t training
	cmd := &cobra.Command{
		Use:   "train MODEL.pt2|gcn|sage|gat [--data DIR] [--task node|link|graph] [--save FILE]",
		Short: "Train a model on nodes, links or whole graphs",
		Long: `Train a model from torch.export.save, with its dropout on, or a new gcn, sage or gat.

The data set has a table for each kind of node and for each relation, joined by ids:

  nodes/user.csv                 id, features, label, split
  edges/user__rates__movie.csv   src, dst, and columns such as amount, label or time

It may also be one of OGB, TUDataset, DGL, PyG, Neo4j or Neptune as it is unpacked.
Or it is a flat folder with these files, or one archive with such members:

  features.* or x.*
  edges.* or edge_index.*
  labels.* or y.*     a class or some numbers for each node or graph; links need none
  batch.*             for --task graph, the graph that each node is in
  split.*             train, val and test as numbers or masks (default: a random split)
  NAME.*              any other input of the model, such as edge_attr

Without --data, gcn, sage and gat take a built-in graph of five communities.`,
		Example: `  edgewise train gcn
  edgewise train gat --data cora --seed 3 --save gat.safetensors --plot loss.svg
  edgewise train encoder.pt2 --data cora --task link --patience 20 --save encoder.pt
  edgewise train rec.pt2 --data cinema --fanouts 10,5 --loss bpr --save rec.pt
  edgewise train sage.pt2 --data products --fanouts 15,10 --batch-size 1024 --epochs 10`,
		Args: oneArgument("a model: a .pt2 file, gcn, sage or gat"),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return modelKinds, cobra.ShellCompDirectiveDefault
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			t.console = newConsole(cmd)
			defer t.end()
			return t.run(cmd, args[0])
		},
	}
	cmd.Flags().SortFlags = false
	t.addFileFlags(cmd)
	t.addTaskFlags(cmd)
	t.addOptimiserFlags(cmd)
	t.addLayerFlags(cmd)
	cmd.Flags().IntVar(&t.recipe.Threads, "threads", 0, "most threads to use (default: all cores)")
	t.addGraphFlags(cmd)
	t.addWeightFlag(cmd)
	t.addTableFlags(cmd)
	return cmd
}

func (t *training) addFileFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	t.addDataFlags(cmd)
	addInputFlag(cmd, &t.config.Inputs)
	flags.StringVar(&t.save, "save", "", "file for the state dict: safetensors, or an exported model's .pt for torch.load")
	flags.StringVar(&t.plot, "plot", "", "svg, png or pdf file for a plot of the loss")
	flags.StringVar(&t.weights, "weights", "", "a state dict to start from")
	flags.StringVar(&t.checkpoint, "checkpoint", "", "file that keeps the weights and the optimiser's state so far")
	flags.StringVar(&t.resume, "resume", "", "a checkpoint to go on from")
}

func (t *training) addTaskFlags(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &t.recipe.Options
	addChoice(cmd, (*string)(&t.config.Task), "task",
		"what is predicted (default: node, or what the model's output shows)", "node", "edge", "link", "graph")
	addChoice(cmd, (*string)(&t.config.Loss), "loss", "what is minimised (default: by the labels and the model's width)",
		"cross-entropy", "bce", "bpr", "mse", "l1")
	flags.StringVar(&t.config.Output, "output", "", "which of several outputs to train (default: the first)")
	flags.StringVar(&t.config.Relation, "relation", "", "which of several relations' links to predict")
	flags.StringVar(&t.config.TimeColumn, "time-col", "",
		"the edges' column of times, by which links are split and sampled, or none (default: time or timestamp)")
	flags.Func("class-weights", "`weights` of the classes with commas between, or balanced", t.setClassWeights)
	flags.IntSliceVar(&o.Fanouts, "fanouts", nil, "train on samples, with so many neighbours at each hop, or -1 for all")
	flags.IntVar(&o.BatchSize, "batch-size", 0, "examples in a step (default: all, 1024 with --fanouts, or 32 graphs)")
	flags.Float64Var(&o.Negatives, "negatives", 0, "negatives to draw for each link (default: 1)")
	flags.IntVar(&o.TopK, "top-k", 10, "the k of recall@k, for links")
	flags.Uint64Var(&o.Seed, "seed", 0, "seed of dropout, of the samples, and of the first weights of gcn, sage and gat")
}

func (t *training) setClassWeights(text string) error {
	o := &t.recipe.Options
	if o.Balanced, o.ClassWeights = text == "balanced", nil; o.Balanced {
		return nil
	}
	for word := range strings.SplitSeq(text, ",") {
		weight, err := strconv.ParseFloat(strings.TrimSpace(word), 64)
		if err != nil || !isNatural(weight) {
			return errors.New("want balanced, or numbers from 0 up with commas between")
		}
		o.ClassWeights = append(o.ClassWeights, weight)
	}
	return nil
}

func isNatural(x float64) bool { return x >= 0 && !math.IsInf(x, 0) }

func (t *training) addOptimiserFlags(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &t.recipe.Options
	flags.IntVar(&o.Epochs, "epochs", train.Usual(nn.KindGCN).Epochs, "passes over the training set")
	flags.IntVar(&o.Patience, "patience", 0, "stop after so many epochs without a better validation, and keep the best")
	addChoice(cmd, &o.Optimiser, "optimizer", "how steps are taken; sgd has a momentum of 0.9 (default: adam)",
		"adam", "adamw", "sgd")
	flags.Float64Var(&o.Rate, "lr", 0, "learning rate (default: 0.01, or 0.005 for gat)")
	addChoice(cmd, &t.schedule, "schedule", "how the rate changes (default: constant)", "constant", "cosine")
	flags.Float64Var(&o.WeightDecay, "weight-decay", 0, "L2 penalty, or adamw's decay (default: 0.0005 for nodes, else 0)")
	flags.Float64Var(&o.MaxNorm, "clip", 0, "greatest norm of the gradient (default: none)")
}

var layerFlags = []string{"layers", "hidden", "heads", "dropout", "activation", "aggr"}

func (t *training) addLayerFlags(cmd *cobra.Command) {
	flags, r := cmd.Flags(), &t.recipe
	flags.IntVar(&r.Layers, "layers", 0, "layers of gcn, sage or gat (default: 2, or one for each fanout)")
	flags.IntVar(&r.Hidden, "hidden", 0, "width of the hidden layers, or of each head (default: 16, or 8 for gat)")
	flags.IntVar(&r.Heads, "heads", 0, "gat's heads (default: 8)")
	flags.Float64Var(&r.Dropout, "dropout", 0, "dropout rate (default: 0.5, or 0.6 for gat)")
	addModelFlags(cmd, &r.Activation, &r.Aggregation, "relu, or elu for gat")
}

func (t *training) checkFlags(isExported bool) error {
	r := &t.recipe
	for _, f := range []struct {
		name  string
		value float64
	}{
		{"epochs", float64(r.Epochs)}, {"layers", float64(r.Layers)}, {"hidden", float64(r.Hidden)},
		{"heads", float64(r.Heads)}, {"batch-size", float64(r.BatchSize)}, {"patience", float64(r.Patience)},
		{"top-k", float64(r.TopK)}, {"lr", r.Rate}, {"negatives", r.Negatives}, {"clip", r.MaxNorm},
	} {
		if t.given(f.name) && (f.value == 0 || !isNatural(f.value)) {
			return fmt.Errorf("--%s is %v, and must be positive", f.name, f.value)
		}
	}

	const mostLayers = 1000
	layerFlag := slices.IndexFunc(layerFlags, t.given)
	switch {
	case max(r.Layers, len(r.Fanouts)) > mostLayers:
		return fmt.Errorf("there must be from 1 to %d --layers and --fanouts", mostLayers)
	case t.given("fanouts") && (len(r.Fanouts) == 0 || slices.Min(r.Fanouts) < graph.AllEdges):
		return fmt.Errorf("--fanouts is %v, want a number of neighbours for each hop, or -1 for all", r.Fanouts)
	case isExported && layerFlag >= 0:
		return fmt.Errorf("--%s is for gcn, sage and gat; an exported model has its own", layerFlags[layerFlag])
	case !isExported && t.config.Output != "":
		return errors.New("--output is for an exported model")
	case t.weights != "" && t.resume != "":
		return errors.New("--resume takes the checkpoint's weights, so it does not go with --weights")
	case extensionOf(t.save) == "pt2":
		return fmt.Errorf("--save writes a state dict and no graph, so %s should end in .safetensors or .pt", t.save)
	case t.plot != "" && !slices.Contains([]string{"svg", "png", "pdf"}, extensionOf(t.plot)):
		return fmt.Errorf("--plot is %s, want a name ending in .svg, .png or .pdf", t.plot)
	}
	return nil
}

// complete fills in the defaults that depend on the kind of model and on the task.
func (t *training) complete(kind nn.Kind, task train.Task) {
	r, usual := &t.recipe, train.Usual(kind)
	r.Kind, r.Activation, r.Cosine = kind, cmp.Or(r.Activation, usual.Activation), t.schedule == "cosine"
	r.Layers, r.Rate = cmp.Or(r.Layers, len(r.Fanouts), usual.Layers), cmp.Or(r.Rate, usual.Rate)
	r.Hidden, r.Heads = cmp.Or(r.Hidden, usual.Hidden), cmp.Or(r.Heads, usual.Heads)
	if !t.given("dropout") {
		r.Dropout = usual.Dropout
	}
	if !t.given("weight-decay") && task == train.Nodes {
		r.WeightDecay = usual.WeightDecay
	}
}
