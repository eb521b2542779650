package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/exchange"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
)

const weighted = "weighted"

var fileGroup = group{name: "files", title: "Reading a CSV of retail's 12 M edges", script: "files", cases: []benchCase{
	{name: "edge list", peers: []peer{pandas}, prepare: prepareReading},
	{name: "edge list with weights", Case: workload.Case{Kernel: weighted}, peers: []peer{pandas}, prepare: prepareReading},
}}

// prepareReading has the last column compared.
func prepareReading(_ context.Context, _ *arena, c benchCase, folder string) (call func() error, nodes int, err error) {
	src, dst := synthetic.Retail.Unsorted()
	text, random, path := []byte("src,dst"), rand.New(rand.NewPCG(0, 0)), filepath.Join(folder, "edges.csv")
	if c.Kernel == weighted {
		text = append(text, ",weight"...)
	}
	for i := range src {
		if text = fmt.Appendf(text, "\n%d,%d", src[i], dst[i]); c.Kernel == weighted {
			text = strconv.AppendFloat(append(text, ','), 100*random.Float64(), 'f', 4, 64)
		}
	}
	var edges *formats.Edges
	call = func() error {
		file, err := formats.Open(path, formats.Options{})
		if err == nil {
			edges, err = file.Edges(formats.EdgeOptions{})
		}
		return cmp.Or(err, file.Close())
	}
	if err := cmp.Or(os.WriteFile(path, text, 0o644), call()); err != nil {
		return nil, 0, err
	}
	last, err := ndarray.From(exchange.Int32s(edges.Dst))
	if weights, none := edges.Weights(); none == nil {
		last, err = ndarray.From(weights)
	}
	return call, 0, cmp.Or(err, exchange.Save(folder, map[string]*ndarray.Array{"result0": last}))
}
