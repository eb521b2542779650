package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/workload/exchange"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/nn"
)

func modelGroup() group {
	g := group{name: "models", title: "Whole models", script: "models"}
	add := func(action string, kind nn.Kind, c benchCase) {
		c.Kernel = action + " " + string(kind)
		c.delegate = func(ctx context.Context, a *arena, c benchCase, folder string) (exchange.Reply, error) {
			return a.askContestant(ctx, c, exchange.Request{Action: action, Kernel: string(kind), Folder: folder})
		}
		g.cases = append(g.cases, c)
	}
	kinds := []nn.Kind{nn.KindGCN, nn.KindSAGE, nn.KindGAT}
	for _, kind := range kinds {
		peers := []peer{pyg, pygSparse}
		if kind != nn.KindSAGE {
			peers = append(peers, pygSparseFeatures)
		}
		add("train", kind, benchCase{name: fmt.Sprint("Cora epoch, ", kind), peers: peers, needsCora: true})
	}
	for _, kind := range kinds {
		name := fmt.Sprint("citation inference, ", kind)
		add("infer", kind, benchCase{name: name, peers: []peer{pygSparse}, weighsMemory: true})
	}
	// PyG's GCN gives other logits on a neighbourhood, so it cannot be compared.
	for _, kind := range kinds[1:] {
		for _, data := range []string{"Cora", "citation"} {
			name := fmt.Sprintf("one node from two hops, %s on %s", kind, data)
			add("predict", kind, benchCase{name: name, peers: []peer{pyg, pygSampler}, needsCora: data == "Cora"})
		}
	}
	return g
}

// inferFrom is the inference that the contestant left in a folder, from its files.
func inferFrom(ctx context.Context, folder string) error {
	file, err := formats.Open(filepath.Join(folder, "weights"), formats.Options{})
	if err != nil {
		return err
	}
	model, err := nn.LoadModel(file, nn.Settings{})
	features, featuresErr := exchange.Load(folder, "operand0")
	g, graphErr := exchange.LoadGraph(folder, synthetic.Citation.Nodes)
	if err := cmp.Or(err, file.Close(), featuresErr, graphErr); err != nil {
		return err
	}
	_, err = model.Infer(ctx, g, features, 0)
	return err
}
