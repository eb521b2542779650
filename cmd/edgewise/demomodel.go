package main

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// These come from model/testdata/zoo.py: two layers of PyG's GATv2Conv, and what PyG computes with them on a small graph.
var (
	//go:embed demo/gatv2.pt2
	demoModel []byte
	//go:embed demo/gatv2.safetensors
	demoRecord []byte
)

// demoExported checks the model against PyG, and then times it on the graph.
func demoExported(ctx context.Context, w io.Writer, g *graph.Graph) error {
	file, err := formats.FromBytes("gatv2.pt2", demoModel, formats.Options{})
	if err != nil {
		return err
	}
	m, err := model.LoadFrom(file)
	if err != nil {
		return err
	}
	difference, err := differenceFromPyG(ctx, m)
	if err != nil {
		return err
	}
	x, err := ndarray.Zeros(ndarray.F32, g.NumSrc(), m.Inputs()[0].Dims[1])
	if err == nil {
		err = x.FillUniform(1, -1, 1)
	}
	var took time.Duration
	for session, run := m.NewSession(), 0; run < 2 && err == nil; run++ { // The first run prepares the graph.
		start := time.Now()
		_, err = session.Run(ctx, model.Array("x", x), model.Graph("edge_index", g))
		took = time.Since(start)
	}
	if err == nil {
		_, err = fmt.Fprintf(w, "\nA two-layer GATv2, exported from PyG, is within %.1g of PyG's output, and takes %.1f ms on this graph.\n",
			difference, took.Seconds()*1e3)
	}
	return err
}

func differenceFromPyG(ctx context.Context, m *model.Model) (most float64, err error) {
	const tolerance = 1e-4
	record, err := formats.FromBytes("gatv2.safetensors", demoRecord, formats.Options{})
	if err != nil {
		return 0, err
	}
	x, xErr := record.Array("graph.in.x")
	edges, edgesErr := record.Array("graph.in.edge_index")
	want, wantErr := record.Array("graph.out")
	got, err := m.Run(ctx, model.Array("x", x), model.Array("edge_index", edges))
	if err := cmp.Or(xErr, edgesErr, wantErr, err); err != nil {
		return 0, err
	}
	if err := ndarray.Sub(got, got, want); err != nil {
		return 0, err
	}
	differences, err := ndarray.Data[float32](got)
	for _, d := range differences {
		most = max(most, math.Abs(float64(d)))
	}
	if isClose := most <= tolerance; err == nil && !isClose {
		err = fmt.Errorf("the exported model is %g from PyG's output", most)
	}
	return most, err
}
