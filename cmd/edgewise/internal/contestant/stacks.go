package main

import (
	"cmp"
	"context"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/train"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/workload/exchange"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// This file has the cases of the built-in stacks. The request's kernel is the kind of stack.

// predictedNodes is how many nodes a call predicts, one at a time.
const predictedNodes = 100

func saveModel(folder string, model *nn.Model, d *train.NodeData, files map[string]*ndarray.Array) error {
	src, dst := d.Graph.Edges()
	files["operand0"] = d.Features
	return cmp.Or(
		model.Save(filepath.Join(folder, "weights")),
		exchange.SaveEdges(folder, exchange.Int32s(src), exchange.Int32s(dst)),
		exchange.Save(folder, files))
}

// prepareTraining times a whole training, with the preparation of its program.
func prepareTraining(ctx context.Context, r exchange.Request) (call func() error, reply exchange.Reply, err error) {
	d, err := train.LoadNodeData(r.Cora)
	if err != nil {
		return nil, reply, err
	}
	problem, err := d.Prepare(train.Config{})
	if err != nil {
		return nil, reply, err
	}
	recipe := train.Usual(nn.Kind(r.Kernel))
	recipe.Threads = r.Threads
	var trainer *train.Trainer
	call = func() (err error) {
		trainer, err = problem.NewStackTrainer(recipe)
		for epoch := 0; epoch < recipe.Epochs && err == nil; epoch++ {
			_, err = trainer.Epoch(ctx)
		}
		return err
	}
	if err := call(); err != nil {
		return nil, reply, err
	}
	logits, err := trainer.Model.Infer(ctx, d.Graph, d.Features, r.Threads)
	labels, labelsErr := ndarray.From(d.Labels)
	trained, trainedErr := ndarray.From(dataset.Recast[int64](d.Parts[train.Training]))
	if err := cmp.Or(err, labelsErr, trainedErr); err != nil {
		return nil, reply, err
	}
	files := map[string]*ndarray.Array{"result0": logits, "labels": labels, "nodes": trained}
	reply = exchange.Reply{Nodes: d.Graph.NumSrc(), Repeats: recipe.Epochs}
	return call, reply, saveModel(r.Folder, trainer.Model, d, files)
}

// onCitation returns a model of 128 features, hidden layers of that width, and 40 classes.
func onCitation(kind nn.Kind, layers int) (*nn.Model, *train.NodeData, error) {
	const width, classes = 128, 40
	recipe := train.Usual(kind)
	recipe.Layers = layers
	recipe.Hidden = width / recipe.Heads
	model, modelErr := nn.NewModel(recipe.Settings(width, classes), 0)
	g, graphErr := synthetic.Citation.Graph()
	features, err := synthetic.Features(ndarray.F32, 0, synthetic.Citation.Nodes, width)
	return model, &train.NodeData{Graph: g, Features: features}, cmp.Or(modelErr, graphErr, err)
}

// twoLayers returns a model for Cora, or for the graph citation if there is no folder of Cora.
func twoLayers(kind nn.Kind, cora string) (*nn.Model, *train.NodeData, error) {
	if cora == "" {
		return onCitation(kind, 2)
	}
	d, err := train.LoadNodeData(cora)
	if err != nil {
		return nil, nil, err
	}
	classes := int(slices.Max(d.Labels)) + 1
	model, err := nn.NewModel(train.Usual(kind).Settings(d.Features.Shape()[1], classes), 0)
	return model, d, err
}

func prepareInference(ctx context.Context, r exchange.Request) (call func() error, reply exchange.Reply, err error) {
	model, d, err := onCitation(nn.Kind(r.Kernel), 3)
	if err != nil {
		return nil, reply, err
	}
	args := []autodiff.Arg{autodiff.GraphArg(d.Graph), autodiff.ArrayArg(d.Features)}
	program, err := autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
		return model.Forward(nn.Inference(s), s.Arg(1), s.Graph(0))
	}, autodiff.Primal, args)
	if err != nil {
		return nil, reply, err
	}
	session := program.NewSession()
	session.SetThreads(r.Threads)
	files := map[string]*ndarray.Array{}
	call = func() (err error) {
		files["result0"], err = session.Run(ctx, args...)
		return err
	}
	if err := call(); err != nil {
		return nil, reply, err
	}
	return call, exchange.Reply{Nodes: d.Graph.NumSrc()}, saveModel(r.Folder, model, d, files)
}

// targetsOf returns the nodes whose classes are asked for.
func targetsOf(d *train.NodeData) []int {
	return rand.New(rand.NewPCG(0, 0)).Perm(d.Graph.NumSrc())[:predictedNodes]
}

func preparePrediction(ctx context.Context, r exchange.Request) (call func() error, reply exchange.Reply, err error) {
	model, d, err := twoLayers(nn.Kind(r.Kernel), r.Cora)
	if err != nil {
		return nil, reply, err
	}
	predictor, err := livePredictor(model, d, r.Threads)
	targets := targetsOf(d)
	rows := make([]*ndarray.Array, len(targets))
	for i := 0; i < len(targets) && err == nil; i++ {
		rows[i], err = predictor.Predict(ctx, targets[i:i+1])
	}
	if err != nil {
		return nil, reply, err
	}
	call = func() (err error) {
		for i := 0; i < len(targets) && err == nil; i++ {
			_, err = predictor.PredictInto(ctx, rows[i], targets[i:i+1])
		}
		return err
	}
	logits, err := ndarray.Concat(0, rows...)
	asked, askedErr := ndarray.From(exchange.Int32s(targets))
	if err := cmp.Or(err, askedErr); err != nil {
		return nil, reply, err
	}
	reply = exchange.Reply{Nodes: d.Graph.NumSrc(), Repeats: len(targets)}
	return call, reply, saveModel(r.Folder, model, d, map[string]*ndarray.Array{"result0": logits, "nodes": asked})
}

// livePredictor returns the kind of predictor that edgewise serve has.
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
