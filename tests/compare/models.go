package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/app/dataset"
	"github.com/edgewise/edgewise/internal/app/train"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// predictedNodes is how many nodes a call predicts, one at a time.
const predictedNodes = 100

func modelGroup() group {
	g := group{title: "Whole models", script: "models"}
	kinds := []nn.Kind{nn.KindGCN, nn.KindSAGE, nn.KindGAT}
	for _, kind := range kinds {
		peers := []peer{pyg, pygSparse}
		if kind != nn.KindSAGE {
			peers = append(peers, pygSparseFeatures)
		}
		g.cases = append(g.cases, benchCase{name: fmt.Sprint("Cora epoch, ", kind), Case: workload.Case{Kernel: "train " + string(kind)},
			peers: peers, prepare: prepareTraining, needsCora: true, repeats: train.Usual(kind).Epochs})
	}
	for _, kind := range kinds {
		g.cases = append(g.cases, benchCase{name: fmt.Sprint("citation inference, ", kind), Case: workload.Case{Kernel: "infer " + string(kind)},
			peers: []peer{pygSparse}, prepare: prepareInference, weighsMemory: true})
	}
	// PyG's GCN gives other logits on a neighbourhood, so it cannot be compared.
	for _, kind := range kinds[1:] {
		for _, name := range []string{"Cora", "citation"} {
			g.cases = append(g.cases, benchCase{name: fmt.Sprintf("one node from two hops, %s on %s", kind, name), Case: workload.Case{Kernel: "predict " + string(kind)},
				peers: []peer{pyg, pygSampler}, prepare: preparePrediction, needsCora: name == "Cora", repeats: predictedNodes})
		}
	}
	return g
}

func kindOf(c benchCase) nn.Kind { return nn.Kind(strings.Fields(c.Kernel)[1]) }

func saveModel(folder string, model *nn.Model, d *train.NodeData, files map[string]*ndarray.Array) error {
	src, dst := d.Graph.Edges()
	files["operand0"] = d.Features
	return cmp.Or(model.Save(filepath.Join(folder, "weights")), saveEdges(folder, narrow(src), narrow(dst)), save(folder, files))
}

func narrow(nodes []int) []int32 {
	all := make([]int32, len(nodes))
	for i, node := range nodes {
		all[i] = int32(node)
	}
	return all
}

// prepareTraining times a whole training, with the preparation of its program.
func prepareTraining(ctx context.Context, a *arena, c benchCase, folder string) (call func() error, nodes int, err error) {
	d, err := train.LoadNodeData(a.cora)
	if err != nil {
		return nil, 0, err
	}
	problem, err := d.Prepare(train.Config{})
	if err != nil {
		return nil, 0, err
	}
	recipe := train.Usual(kindOf(c))
	recipe.Threads = a.threads
	var trainer *train.Trainer
	call = func() (err error) {
		trainer, err = problem.NewStackTrainer(recipe)
		for epoch := 0; epoch < c.repeats && err == nil; epoch++ {
			_, err = trainer.Epoch(ctx)
		}
		return err
	}
	if err := call(); err != nil {
		return nil, 0, err
	}
	logits, err := trainer.Model.Infer(ctx, d.Graph, d.Features, a.threads)
	labels, labelsErr := ndarray.From(d.Labels)
	trained, trainedErr := ndarray.From(dataset.Recast[int64](d.Parts[train.Training]))
	if err := cmp.Or(err, labelsErr, trainedErr); err != nil {
		return nil, 0, err
	}
	return call, d.Graph.NumSrc(), saveModel(folder, trainer.Model, d, map[string]*ndarray.Array{"result0": logits, "labels": labels, "nodes": trained})
}

// onCitation returns a model of 128 features, hidden layers of that width, and 40 classes.
func onCitation(kind nn.Kind, layers int) (*nn.Model, *train.NodeData, error) {
	const width, classes = 128, 40
	recipe := train.Usual(kind)
	recipe.Layers, recipe.Hidden = layers, width/recipe.Heads
	model, modelErr := nn.NewModel(recipe.Settings(width, classes), 0)
	g, graphErr := synthetic.Citation.Graph()
	features, err := synthetic.Features(ndarray.F32, 0, synthetic.Citation.Nodes, width)
	return model, &train.NodeData{Graph: g, Features: features}, cmp.Or(modelErr, graphErr, err)
}

func prepareInference(ctx context.Context, a *arena, c benchCase, folder string) (call func() error, nodes int, err error) {
	model, d, err := onCitation(kindOf(c), 3)
	if err != nil {
		return nil, 0, err
	}
	args := []autodiff.Arg{autodiff.GraphArg(d.Graph), autodiff.ArrayArg(d.Features)}
	program, err := autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
		return model.Forward(nn.Inference(s), s.Arg(1), s.Graph(0))
	}, autodiff.Primal, args)
	if err != nil {
		return nil, 0, err
	}
	session, files := program.NewSession(), map[string]*ndarray.Array{}
	session.SetThreads(a.threads)
	call = func() (err error) {
		files["result0"], err = session.Run(ctx, args...)
		return err
	}
	if err := call(); err != nil {
		return nil, 0, err
	}
	return call, d.Graph.NumSrc(), saveModel(folder, model, d, files)
}

func preparePrediction(ctx context.Context, a *arena, c benchCase, folder string) (call func() error, nodes int, err error) {
	model, d, err := onCitation(kindOf(c), 2)
	if c.needsCora && err == nil {
		if d, err = train.LoadNodeData(a.cora); err == nil {
			model, err = nn.NewModel(train.Usual(kindOf(c)).Settings(d.Features.Shape()[1], int(slices.Max(d.Labels))+1), 0)
		}
	}
	if err != nil {
		return nil, 0, err
	}
	predictor, err := livePredictor(model, d, a.threads)
	targets, rows := rand.New(rand.NewPCG(0, 0)).Perm(d.Graph.NumSrc())[:predictedNodes], make([]*ndarray.Array, predictedNodes)
	for i := 0; i < len(targets) && err == nil; i++ {
		rows[i], err = predictor.Predict(ctx, targets[i:i+1])
	}
	if err != nil {
		return nil, 0, err
	}
	call = func() (err error) {
		for i := 0; i < len(targets) && err == nil; i++ {
			_, err = predictor.PredictInto(ctx, rows[i], targets[i:i+1])
		}
		return err
	}
	logits, err := ndarray.Concat(0, rows...)
	asked, askedErr := ndarray.From(narrow(targets))
	if err := cmp.Or(err, askedErr); err != nil {
		return nil, 0, err
	}
	return call, d.Graph.NumSrc(), saveModel(folder, model, d, map[string]*ndarray.Array{"result0": logits, "nodes": asked})
}

// livePredictor is the kind that edgewise serve has.
func livePredictor(model *nn.Model, d *train.NodeData, threads int) (*nn.Predictor, error) {
	values, dataErr := ndarray.Data[float32](d.Features)
	x := graph.FeaturesOf("x", values, model.Settings().In)
	g, err := graph.NewLive(
		[]graph.NodeSet{{Count: d.Graph.NumSrc(), Features: []graph.Features{x}}},
		[]graph.EdgeSet{{Name: "edges", Edges: d.Graph}})
	if err := cmp.Or(dataErr, err); err != nil {
		return nil, err
	}
	forward := func(s *nn.Scope) autodiff.Value { return model.Forward(s, s.Arg(0), s.Graph(1)) }
	return nn.NewLivePredictor(forward, g, []string{"x", "edges"}, nn.PredictorConfig{Threads: threads})
}

// inferFrom is the inference that prepareInference left in a folder, from its files.
func inferFrom(ctx context.Context, folder string) error {
	file, err := formats.Open(filepath.Join(folder, "weights"), formats.Options{})
	if err != nil {
		return err
	}
	model, err := nn.LoadModel(file, nn.Settings{})
	features, featuresErr := load(folder, "operand0")
	g, graphErr := loadGraph(folder, synthetic.Citation.Nodes)
	if err := cmp.Or(err, file.Close(), featuresErr, graphErr); err != nil {
		return err
	}
	_, err = model.Infer(ctx, g, features, 0)
	return err
}
