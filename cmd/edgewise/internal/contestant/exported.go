package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/statedict"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/train"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/workload/exchange"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// This file trains the models that PyG has exported into the case's folder. The request's kernel is the task.

// prepareFit trains the model of each seed, replies with their mean score, and times further epochs of the last.
func prepareFit(ctx context.Context, r exchange.Request) (call func() error, reply exchange.Reply, err error) {
	var options train.Options
	settings, err := os.ReadFile(filepath.Join(r.Folder, "settings.json"))
	if err := cmp.Or(err, json.Unmarshal(settings, &options)); err != nil {
		return nil, reply, err
	}
	if r.Seeds < 1 {
		return nil, reply, errors.New("there is no seed to train with")
	}
	options.Threads = r.Threads

	var trainer *train.Trainer
	var m *model.Trainable
	for seed := range r.Seeds {
		options.Seed = uint64(seed)
		m, trainer, err = fit(ctx, r.Folder, train.Task(r.Kernel), options)
		if err != nil {
			return nil, reply, err
		}
		metrics, err := trainer.Evaluate(ctx, train.Test)
		if err != nil {
			return nil, reply, err
		}
		last := metrics[len(metrics)-1]
		reply.Metric = last.Name
		reply.Score += last.Value / float64(r.Seeds)
	}

	trainer.Cosine = false // The rate has reached 0.
	call = func() error {
		_, err := trainer.Epoch(ctx)
		return err
	}
	return call, reply, saveTrained(ctx, m, r.Folder)
}

func saveCora(source, folder string) error {
	d, err := train.LoadNodeData(source)
	if err != nil {
		return err
	}
	src, dst := d.Graph.Edges()
	edges, edgesErr := ndarray.From(dataset.Recast[int64](slices.Concat(src, dst)), 2, len(src))
	labels, labelsErr := ndarray.From(d.Labels)
	if err := cmp.Or(edgesErr, labelsErr); err != nil {
		return err
	}
	files := map[string]*ndarray.Array{"cora_x": d.Features, "cora_edge_index": edges, "cora_y": labels}
	return exchange.Save(folder, files)
}

func fit(
	ctx context.Context, folder string, task train.Task, o train.Options,
) (*model.Trainable, *train.Trainer, error) {
	file, err := formats.Open(filepath.Join(folder, fmt.Sprintf("model%d.pt2", o.Seed)), formats.Options{})
	if err != nil {
		return nil, nil, err
	}
	m, err := model.LoadTrainable(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, nil, err
	}
	catalog, err := dataset.Open(filepath.Join(folder, "data.safetensors"), dataset.Options{})
	if err != nil {
		return nil, nil, err
	}
	problem, err := train.Prepare(m, catalog, train.Config{Task: task})
	if err := errors.Join(err, catalog.Close()); err != nil {
		return nil, nil, err
	}
	trainer, err := problem.NewTrainer(o)
	if err != nil {
		return nil, nil, err
	}
	return m, trainer, trainer.Fit(ctx, new(train.Run))
}

// saveTrained writes the state dict, and the model's output for a small graph, which PyG must then give as well.
func saveTrained(ctx context.Context, m *model.Trainable, folder string) error {
	var inputs []model.Input
	files := map[string]*ndarray.Array{}
	for _, port := range m.Inputs() {
		a, err := probe(port)
		if err != nil {
			return err
		}
		files["probe_"+port.Name] = a
		inputs = append(inputs, model.Array(port.Name, a))
	}

	var state bytes.Buffer
	out, err := m.Run(ctx, inputs...)
	if err := cmp.Or(err, statedict.Write(&state, m.Store())); err != nil {
		return err
	}
	files["result0"] = out
	return cmp.Or(os.WriteFile(filepath.Join(folder, "trained.pt"), state.Bytes(), 0o600), exchange.Save(folder, files))
}

// probe returns a random input that belongs to a small graph.
func probe(port model.Port) (*ndarray.Array, error) {
	const nodes, edges = 60, 200
	rows := nodes
	if port.Name == "edge_index" {
		rows = edges
	}
	port.Dims[slices.Index(port.Dims, -1)] = rows
	highest := 0.1
	if port.DType == ndarray.I64 {
		highest = nodes - 1
	}
	a, err := ndarray.Zeros(ndarray.F32, port.Dims...)
	if err == nil {
		err = a.FillUniform(1, 0, highest)
	}
	if err != nil {
		return nil, err
	}
	return a.Convert(port.DType)
}
