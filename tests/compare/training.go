package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/app/dataset"
	"github.com/edgewise/edgewise/internal/app/statedict"
	"github.com/edgewise/edgewise/internal/app/train"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

const trainingScript = "training"

// pygTrimmed gives each layer only the rows that the next one reads, as our trainer does by itself.
var pygTrimmed = peer{"PyG trimmed by hand", "torch"}

// pygTrimmedWithPyGLib also has PyG's fastest sampler, which needs an older PyTorch.
var pygTrimmedWithPyGLib = peer{"PyG trimmed by hand, pyg-lib", "pyglib"}

// A job is trained by both sides from the same first weights, for each seed, and then timed for an epoch.
type job struct {
	name, kind string
	task       train.Task
	train.Options
	seeds     int
	peers     []peer
	needsCora bool
}

var regression = train.Options{Epochs: 15, Rate: 0.003, Cosine: true, BatchSize: 64}

var jobs = []job{
	{
		name: "link prediction on Cora", kind: "links", task: train.Links, seeds: 5, needsCora: true,
		Options: train.Options{Epochs: 100, Rate: 0.01}, peers: []peer{pyg, pygSparseFeatures},
	},
	{
		name: "graph regression, width 32", kind: "graphs", task: train.Graphs, seeds: 5,
		Options: regression, peers: []peer{pyg},
	},
	{
		name: "graph regression, width 64", kind: "wide", task: train.Graphs, seeds: 5,
		Options: regression, peers: []peer{pyg},
	},
	{
		name: "sampled GraphSAGE on Cora", kind: "samples", task: train.Nodes, seeds: 5, needsCora: true,
		Options: train.Options{Epochs: 10, Rate: 0.01, Fanouts: []int{10, 10}, BatchSize: 128},
		peers:   []peer{pyg, pygTrimmed, pygTrimmedWithPyGLib},
	},
	{
		name: "sampled GraphSAGE on 100,000 nodes", kind: "communities", task: train.Nodes, seeds: 3,
		Options: train.Options{Epochs: 3, Rate: 0.01, Fanouts: []int{10, 10}, BatchSize: 1024},
		peers:   []peer{pyg, pygTrimmed, pygTrimmedWithPyGLib},
	},
}

func trainingGroup() group {
	g := group{title: "An epoch of an exported model", script: trainingScript}
	for _, j := range jobs {
		g.cases = append(g.cases, benchCase{
			name: "training, " + j.name, Case: workload.Case{Kernel: j.kind},
			peers: j.peers, prepare: j.prepare, needsCora: j.needsCora,
		})
	}
	return g
}

func (j job) prepare(ctx context.Context, a *arena, c benchCase, folder string) (func() error, int, error) {
	theirs, err := j.runPyG(ctx, a, folder)
	if err != nil {
		return nil, 0, err
	}
	var (
		trainer   *train.Trainer
		m         *model.Trainable
		ours, pyg train.Metric
	)
	for seed, result := range theirs {
		j.Seed, j.Threads = uint64(seed), a.threads
		if m, trainer, err = j.fit(ctx, folder); err != nil {
			return nil, 0, err
		}
		metrics, err := trainer.Evaluate(ctx, train.Test)
		if err != nil {
			return nil, 0, err
		}
		main, share := metrics[len(metrics)-1], 1/float64(len(theirs))
		ours = train.Metric{Name: main.Name, Value: ours.Value + share*main.Value}
		pyg = train.Metric{Name: main.Name, Value: pyg.Value + share*result}
	}
	a.remarks[c.name] = fmt.Sprintf("over %d seeds, test %v; PyG's %v", len(theirs), ours, pyg)
	log.Print(a.remarks[c.name])

	trainer.Cosine = false // Its rate has reached 0.
	return func() error {
		_, err := trainer.Epoch(ctx)
		return err
	}, 0, saveTrained(ctx, m, folder)
}

// runPyG leaves the data and a model for each seed in the folder, and returns PyG's results for them.
func (j job) runPyG(ctx context.Context, a *arena, folder string) (results []float64, err error) {
	settings, err := json.Marshal(j.Options)
	if err == nil {
		err = os.WriteFile(filepath.Join(folder, "settings.json"), settings, 0o600)
	}
	if err == nil && j.needsCora {
		err = saveCora(a.cora, folder)
	}
	interpreter, scripts, pythonErr := a.python(ctx, pyg.env)
	if err := cmp.Or(err, pythonErr); err != nil {
		return nil, err
	}
	script := filepath.Join(scripts, trainingScript+".py")
	cmd := exec.CommandContext(ctx, interpreter, "-W", "ignore", script, folder, j.kind, fmt.Sprint(j.seeds))
	cmd.Stderr = os.Stderr
	printed, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(printed, &results)
	return results, err
}

func saveCora(source, folder string) error {
	d, err := train.LoadNodeData(source)
	if err != nil {
		return err
	}
	src, dst := d.Graph.Edges()
	edges, edgesErr := ndarray.From(narrow(slices.Concat(src, dst)), 2, len(src))
	if edgesErr == nil {
		edges, edgesErr = edges.Convert(ndarray.I64)
	}
	labels, labelsErr := ndarray.From(d.Labels)
	if err := cmp.Or(edgesErr, labelsErr); err != nil {
		return err
	}
	return save(folder, map[string]*ndarray.Array{"cora_x": d.Features, "cora_edge_index": edges, "cora_y": labels})
}

func (j job) fit(ctx context.Context, folder string) (*model.Trainable, *train.Trainer, error) {
	file, err := formats.Open(filepath.Join(folder, fmt.Sprintf("model%d.pt2", j.Seed)), formats.Options{})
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
	problem, err := train.Prepare(m, catalog, train.Config{Task: j.task})
	if err := errors.Join(err, catalog.Close()); err != nil {
		return nil, nil, err
	}
	trainer, err := problem.NewTrainer(j.Options)
	if err != nil {
		return nil, nil, err
	}
	return m, trainer, trainer.Fit(ctx, new(train.Run))
}

// saveTrained writes the state dict, and the model's output for a small graph, which PyG must then give as well.
func saveTrained(ctx context.Context, m *model.Trainable, folder string) error {
	const nodes, edges = 60, 200
	var inputs []model.Input
	files := map[string]*ndarray.Array{}
	for _, port := range m.Inputs() {
		port.Dims[slices.Index(port.Dims, -1)] = map[bool]int{false: nodes, true: edges}[isEdgeIndex(port)]
		highest := map[bool]float64{false: 0.1, true: nodes - 1}[port.DType == ndarray.I64]
		a, err := ndarray.Zeros(ndarray.F32, port.Dims...)
		if err == nil {
			err = a.FillUniform(1, 0, highest)
		}
		if err == nil {
			a, err = a.Convert(port.DType)
		}
		if err != nil {
			return err
		}
		files["probe_"+port.Name], inputs = a, append(inputs, model.Array(port.Name, a))
	}

	var state bytes.Buffer
	out, err := m.Run(ctx, inputs...)
	if err := cmp.Or(err, statedict.Write(&state, m.Store())); err != nil {
		return err
	}
	files["result0"] = out
	return cmp.Or(os.WriteFile(filepath.Join(folder, "trained.pt"), state.Bytes(), 0o600), save(folder, files))
}
