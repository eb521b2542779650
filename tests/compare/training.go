package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/exchange"
)

const trainingScript = "training"

// pygTrimmed gives each layer only the rows that the next one reads, as our trainer does by itself.
var pygTrimmed = inTorch("PyG trimmed by hand")

// pygTrimmedWithPyGLib also has PyG's fastest sampler, which needs an older PyTorch.
var pygTrimmedWithPyGLib = peer{name: "PyG trimmed by hand, pyg-lib", process: process{env: "pyglib"}}

// A job is trained by both sides from the same first weights, for each seed, and then timed for an epoch.
type job struct {
	name, kind string
	task       string
	options    trainingOptions
	seeds      int
	peers      []peer
	needsCora  bool
}

// trainingOptions are what both sides read from settings.json, under the names of the trainer's options.
type trainingOptions struct {
	Epochs    int
	Rate      float64
	Cosine    bool
	Fanouts   []int
	BatchSize int
}

var regression = trainingOptions{Epochs: 15, Rate: 0.003, Cosine: true, BatchSize: 64}

var jobs = []job{
	{
		name: "link prediction on Cora", kind: "links", task: "link", seeds: 5, needsCora: true,
		options: trainingOptions{Epochs: 100, Rate: 0.01}, peers: []peer{pyg, pygSparseFeatures},
	},
	{
		name: "graph regression, width 32", kind: "graphs", task: "graph", seeds: 5,
		options: regression, peers: []peer{pyg},
	},
	{
		name: "graph regression, width 64", kind: "wide", task: "graph", seeds: 5,
		options: regression, peers: []peer{pyg},
	},
	{
		name: "sampled GraphSAGE on Cora", kind: "samples", task: "node", seeds: 5, needsCora: true,
		options: trainingOptions{Epochs: 10, Rate: 0.01, Fanouts: []int{10, 10}, BatchSize: 128},
		peers:   []peer{pyg, pygTrimmed, pygTrimmedWithPyGLib},
	},
	{
		name: "sampled GraphSAGE on 100,000 nodes", kind: "communities", task: "node", seeds: 3,
		options: trainingOptions{Epochs: 3, Rate: 0.01, Fanouts: []int{10, 10}, BatchSize: 1024},
		peers:   []peer{pyg, pygTrimmed, pygTrimmedWithPyGLib},
	},
}

func trainingGroup() group {
	g := group{name: "training", title: "An epoch of an exported model", script: trainingScript}
	for _, j := range jobs {
		g.cases = append(g.cases, benchCase{
			name: "training, " + j.name, Case: workload.Case{Kernel: j.kind},
			peers: j.peers, delegate: j.delegate, needsCora: j.needsCora,
		})
	}
	return g
}

func (j job) delegate(ctx context.Context, a *arena, c benchCase, folder string) (exchange.Reply, error) {
	theirs, err := j.runPyG(ctx, a, c, folder)
	if err != nil {
		return exchange.Reply{}, err
	}
	ours, err := a.askContestant(ctx, c, exchange.Request{Action: "fit", Kernel: j.task, Folder: folder, Seeds: j.seeds})
	if err != nil {
		return ours, err
	}
	mean := 0.0
	for _, score := range theirs {
		mean += score / float64(len(theirs))
	}
	a.remarks[c.name] = fmt.Sprintf("over %d seeds, test %s %.4f; PyG's %.4f", j.seeds, ours.Metric, ours.Score, mean)
	log.Print(a.remarks[c.name])
	return ours, nil
}

// runPyG leaves the data and a model for each seed in the folder, and returns PyG's results for them.
func (j job) runPyG(ctx context.Context, a *arena, c benchCase, folder string) (results []float64, err error) {
	settings, err := json.Marshal(j.options)
	if err == nil {
		err = os.WriteFile(filepath.Join(folder, "settings.json"), settings, 0o600)
	}
	if err == nil && j.needsCora {
		_, err = a.askContestant(ctx, c, exchange.Request{Action: "cora", Folder: folder})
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
