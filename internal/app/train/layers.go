package train

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
	"github.com/edgewise/edgewise/shape"
)

// Recipe is how a stack of layers is built and trained.
type Recipe struct {
	Kind nn.Kind
	// Hidden is the width of each of GAT's heads, or of the other kinds' hidden layers.
	Layers, Hidden, Heads int
	Activation            nn.Activation
	Aggregation           nn.Aggregation
	Dropout               float64
	Options
}

// Usual returns the settings with which a kind of model is commonly trained on Cora.
func Usual(kind nn.Kind) Recipe {
	r := Recipe{Kind: kind, Layers: 2, Hidden: 16, Heads: 1, Activation: nn.ReLU, Aggregation: nn.Mean, Dropout: 0.5}
	r.Options = Options{Rate: 0.01, WeightDecay: 5e-4, Epochs: 200}
	if kind == nn.KindGAT {
		r.Hidden, r.Heads, r.Activation, r.Dropout, r.Rate = 8, 8, nn.ELU, 0.6, 0.005
	}
	return r
}

// Settings returns the model with PyG's layout: the last layer averages any heads.
func (r Recipe) Settings(in, out int) nn.Settings {
	layers := slices.Repeat([]nn.LayerSize{{Out: r.Hidden, Heads: r.Heads}}, max(r.Layers-1, 0))
	layers = append(layers, nn.LayerSize{Out: out, Heads: r.Heads, MeanHeads: r.Heads > 1})
	return nn.Settings{
		Kind: r.Kind, In: in, Layers: layers, Activation: r.Activation, Aggregation: r.Aggregation, Dropout: r.Dropout,
	}
}

// layered is a network of package nn. A link's score is the dot product of its ends' outputs, and a graph's their mean.
type layered struct {
	model *nn.Model
	data  *Dataset
	// sparse is set if the features are best taken so, and allEntries once a batch has had them all.
	sparse     *sparseMatrix
	allEntries []autodiff.Arg
	weights    *ndarray.Array

	training, evaluation *autodiff.Session
}

// New returns a trainer for a new stack of layers, whose every bit follows from the seed.
func New(d *Dataset, r Recipe, seed uint64, threads int) (*Trainer, error) {
	r.Seed, r.Threads = seed, threads
	if r.Fanouts != nil && len(r.Fanouts) != r.Layers {
		return nil, fmt.Errorf("there are %d fanouts, want one for each of the %d layers", len(r.Fanouts), r.Layers)
	}
	out := r.Hidden * r.Heads
	if d.Task != Links {
		out = d.Width()
	}
	m, err := nn.NewModel(r.Settings(d.Features.Shape()[1], out), seed)
	if err != nil {
		return nil, err
	}
	if r.Fanouts == nil && d.hasFewNear(r.Layers) {
		r.hops = r.Layers
	}
	n := &layered{model: m, data: d, sparse: sparseOf(d.Features)}
	if err := n.setWeights(r.Options); err != nil {
		return nil, err
	}
	if n.training, err = n.prepare(r.Options, autodiff.Reverse); err != nil {
		return nil, err
	}
	if n.evaluation, err = n.prepare(Options{Threads: threads}, autodiff.Primal); err != nil {
		return nil, err
	}

	t, err := newTrainer(d, n, m.Store(), -1, r.Options)
	if err == nil {
		t.Model = m
	}
	return t, err
}

func (n *layered) setWeights(o Options) error {
	weights, err := o.weightsFor(n.data, n.data.Width())
	if err != nil || weights == nil {
		return err
	}
	if n.weights, err = ndarray.From(weights); err == nil {
		n.weights, err = n.weights.Convert(ndarray.F32)
	}
	return err
}

// hasFewNear reports whether most edges lie too far from the training nodes to change their loss.
func (d *Dataset) hasFewNear(hops int) bool {
	if d.Task != Nodes {
		return false
	}
	sampler := graph.NewSampler(d.Graph)
	sampler.MaxEdges = d.Graph.NumEdges()/2 + 1
	_, err := sampler.Neighbourhood(recast[int](d.Train), hops)
	return err == nil
}

// entries returns the places and the values of some nodes' nonzero features.
func (n *layered) entries(nodes []int, dims shape.Shape) ([]autodiff.Arg, error) {
	if nodes == nil && n.allEntries != nil || n.sparse == nil {
		return n.allEntries, nil
	}
	rows, columns, values := n.sparse.entries(nodes)
	places, placesErr := graph.NewBipartite(dims[1], dims[0], columns, rows)
	nonzero, valuesErr := ndarray.From(values)
	args := []autodiff.Arg{autodiff.GraphArg(places), autodiff.ArrayArg(nonzero)}
	if nodes == nil {
		n.allEntries = args
	}
	return args, cmp.Or(placesErr, valuesErr)
}

// A program's first arguments. The graphs follow, and then any sparse features.
const featuresArg, examplesArg, targetsArg, graphsArg = 0, 1, 2, 3

func (n *layered) prepare(o Options, mode autodiff.Mode) (*autodiff.Session, error) {
	d, some := n.data, shape.UpTo(math.MaxInt32)
	anyGraph := autodiff.BoundedGraph(some, some, some)
	args := []autodiff.Arg{
		featuresArg: autodiff.BoundedArray(ndarray.F32, some, shape.Fixed(d.Features.Shape()[1])).Constant(),
		examplesArg: anyGraph,
		targetsArg:  autodiff.BoundedArray(ndarray.I64, some),
	}
	if d.Task == Nodes {
		args[examplesArg] = autodiff.BoundedArray(ndarray.I64, some)
	}
	if d.Loss != model.CrossEntropy {
		args[targetsArg] = autodiff.BoundedArray(ndarray.F32, some, shape.Fixed(d.Width())).Constant()
	}
	numGraphs, isSparse := max(len(o.fanouts()), 1), n.sparse != nil
	args = append(args, slices.Repeat([]autodiff.Arg{anyGraph}, numGraphs)...)
	if isSparse {
		args = append(args, anyGraph, autodiff.BoundedArray(ndarray.F32, some).Constant())
	}

	program, err := autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
		scope := nn.Inference(s)
		if mode == autodiff.Reverse {
			scope = nn.Training(s)
		}
		if isSparse {
			scope.Sparse(s.Arg(featuresArg), s.Graph(graphsArg+numGraphs), s.Arg(graphsArg+numGraphs+1))
		}
		if mode == autodiff.Primal {
			return n.scores(scope, numGraphs)
		}
		return n.loss(s, n.scores(scope, numGraphs))
	}, mode, args)
	session := program.NewSession()
	session.SetThreads(o.Threads)
	return session, err
}

func (n *layered) scores(s *nn.Scope, numGraphs int) autodiff.Value {
	graphs := make([]autodiff.Graph, numGraphs)
	for i := range graphs {
		graphs[i] = s.Graph(graphsArg + i)
	}
	out := n.model.Forward(s, s.Arg(featuresArg), graphs...)
	switch n.data.Task {
	case Links:
		return autodiff.Apply(s.Graph(examplesArg), autodiff.Dot(autodiff.Src(out), autodiff.Dst(out)))
	case Graphs:
		return nn.ReadOut(s, s.Graph(examplesArg), nn.Mean, out)
	default:
		return out.Gather(s.Arg(examplesArg))
	}
}

func (n *layered) loss(s *autodiff.Scope, scores autodiff.Value) autodiff.Value {
	switch targets, loss := s.Arg(targetsArg), n.data.Loss; {
	case loss == model.MSE:
		return nn.MSE(scores, targets)
	case loss == model.L1:
		return nn.L1(scores, targets)
	case loss == model.BCEWithLogits && n.weights == nil:
		return nn.BCEWithLogits(scores, targets)
	case loss == model.BCEWithLogits:
		return nn.WeightedBCEWithLogits(scores, targets, s.State(n.weights))
	case n.weights == nil:
		return nn.CrossEntropy(scores, targets)
	default:
		return nn.WeightedCrossEntropy(scores, targets, s.State(n.weights))
	}
}

func (n *layered) feed(b *batch, l *lane) (computation, error) {
	x, err := takeRows(l.room("features"), n.data.Features, b.nodes)
	if err != nil {
		return nil, err
	}
	entries, entriesErr := n.entries(b.nodes, x.Shape())
	examples, examplesErr := n.examples(b)
	args := []autodiff.Arg{autodiff.ArrayArg(x), examples, autodiff.ArrayArg(b.targets)}
	for _, block := range b.blocks {
		args = append(args, autodiff.GraphArg(block.Graph))
	}
	if b.blocks == nil {
		args = append(args, autodiff.GraphArg(b.graph))
	}
	return layeredBatch{n, append(args, entries...)}, cmp.Or(entriesErr, examplesErr)
}

// examples returns the rows to score, or a graph that joins the pairs, or the nodes to their graphs.
func (n *layered) examples(b *batch) (autodiff.Arg, error) {
	switch n.data.Task {
	case Links:
		last := b.graph
		if b.blocks != nil {
			last = b.blocks[len(b.blocks)-1].Graph
		}
		pairs, err := graph.New(last.NumDst(), b.src, b.dst)
		return autodiff.GraphArg(pairs), err
	case Graphs:
		segments, err := graph.FromGroups(len(b.graphs), b.owners)
		return autodiff.GraphArg(segments), err
	default:
		rows, err := ndarray.From(b.rows)
		return autodiff.ArrayArg(rows), err
	}
}

func (n *layered) gradients() nn.Gradients { return n.training }

type layeredBatch struct {
	*layered
	args []autodiff.Arg
}

func (b layeredBatch) learn(ctx context.Context) (loss float64, err error) {
	value, err := b.training.Gradient(ctx, b.args...)
	if err != nil {
		return 0, err
	}
	single, err := ndarray.At[float32](value)
	return float64(single), err
}

func (b layeredBatch) score(ctx context.Context) (*ndarray.Array, error) {
	return b.evaluation.Run(ctx, b.args...)
}
