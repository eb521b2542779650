package train

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/nn"
)

// Options say how any network is trained.
type Options struct {
	Epochs int
	// Patience, if positive, ends training after so many epochs without a better validation.
	// The best weights are kept.
	Patience int

	// Optimiser is adam, which is the default, adamw or sgd.
	Optimiser         string
	Rate, WeightDecay float64
	// Cosine lowers the rate along half a cosine, to 0 after the last epoch.
	Cosine bool
	// MaxNorm, if positive, clips the gradient.
	MaxNorm float64
	// ClassWeights has a weight for each class, or for each column's positives. Balanced derives the weights.
	ClassWeights []float64
	Balanced     bool

	// Fanouts, if set, trains on samples. Without a BatchSize, a step takes all nodes or links, or a usual number.
	Fanouts   []int
	BatchSize int
	// Negatives is the number to draw for each link. The default is 1.
	Negatives float64
	// TopK is the length of the lists whose recall is measured. The default is 10.
	TopK int

	Seed    uint64
	Threads int
}

func (o Options) newOptimiser(store *nn.Store) (optimiser *nn.Optimiser, err error) {
	adam := nn.AdamConfig{Rate: o.Rate, WeightDecay: o.WeightDecay}
	switch o.Optimiser {
	case "sgd":
		optimiser, err = nn.NewSGD(store, nn.SGDConfig{Rate: o.Rate, Momentum: 0.9, WeightDecay: o.WeightDecay})
	case "adamw":
		optimiser, err = nn.NewAdamW(store, adam)
	default:
		optimiser, err = nn.NewAdam(store, adam)
	}
	if err != nil {
		return nil, err
	}
	return optimiser, optimiser.SetMaxNorm(o.MaxNorm)
}

// rateIn takes an epoch counted from 0.
func (o Options) rateIn(epoch int) float64 {
	if !o.Cosine {
		return o.Rate
	}
	return o.Rate * (1 + math.Cos(math.Pi*float64(epoch)/float64(o.Epochs))) / 2
}

// batchSizes returns the sizes of the batches for training and for evaluation.
func (o Options) batchSizes(p *Problem) (training, evaluation int, err error) {
	const usualGraphs, usualTargets, evaluatedGraphs = 32, 1024, 256
	switch rows := p.trained().Dims[0]; {
	case p.Task == Edges && o.Fanouts != nil:
		return 0, 0, errors.New("--fanouts cannot sample for an output on edges; export a model that takes pairs")
	case p.Task != Graphs && o.Fanouts == nil:
		return cmp.Or(o.BatchSize, math.MaxInt), math.MaxInt, nil
	case p.Task != Graphs:
		return cmp.Or(o.BatchSize, usualTargets), math.MaxInt, nil
	case o.Fanouts != nil:
		return 0, 0, errors.New("--fanouts samples within one graph, and --task graph takes whole ones")
	case rows < 0:
		return cmp.Or(o.BatchSize, usualGraphs), max(o.BatchSize, evaluatedGraphs), nil
	case o.BatchSize > rows || rows == 0:
		return 0, 0, fmt.Errorf("the model was exported to pool into %d graphs, fewer than a --batch-size of %d; "+
			"export it with that size=, or with one that is dynamic", rows, o.BatchSize)
	default:
		return cmp.Or(o.BatchSize, rows), rows, nil
	}
}

// weightsFor returns the loss's weights, or nil, for scores of the given width.
func (o Options) weightsFor(p *Problem, width int) ([]float64, error) {
	if p.Loss != model.CrossEntropy {
		width = p.Width()
	}
	switch {
	case !o.Balanced && o.ClassWeights == nil:
		return nil, nil
	case isRegression(p.Loss) || p.Loss == model.BPR:
		return nil, fmt.Errorf("--class-weights needs classes, and the loss is %s", p.Loss)
	case o.Balanced:
		return o.balance(p, width)
	case p.Loss == model.BCEWithLogits && width == 1 && len(o.ClassWeights) == 2 && o.ClassWeights[0] > 0:
		return []float64{o.ClassWeights[1] / o.ClassWeights[0]}, nil
	case len(o.ClassWeights) != width:
		return nil, fmt.Errorf("--class-weights has %d numbers, want %d", len(o.ClassWeights), width)
	}
	return o.ClassWeights, nil
}

// balance makes each class count as much as the others, or each column's positives as much as its negatives.
func (o Options) balance(p *Problem, width int) ([]float64, error) {
	counts := make([]float64, width)
	others := make([]float64, width)
	switch {
	case p.drawsNegatives() && p.Loss == model.CrossEntropy:
		return []float64{1, cmp.Or(o.Negatives, 1)}, nil
	case p.drawsNegatives():
		return []float64{cmp.Or(o.Negatives, 1)}, nil
	case p.Loss == model.CrossEntropy:
		others = slices.Repeat([]float64{float64(len(p.Parts[Training])) / float64(width)}, width)
		for _, label := range dataset.Pick(p.classes, p.Parts[Training]) {
			counts[label]++
		}
	default:
		all, err := dataset.Floats(p.targets)
		if err != nil {
			return nil, err
		}
		for _, example := range p.Parts[Training] {
			for column, y := range all[example*width:][:width] {
				if !math.IsNaN(y) {
					counts[column] += y
					others[column] = others[column] + 1 - y
				}
			}
		}
	}
	for i := range counts {
		counts[i] = others[i] / max(counts[i], 1)
	}
	return counts, nil
}
