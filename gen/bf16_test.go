package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/requests"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

func TestAModelInBF16KeepsItsFirstDigits(t *testing.T) {
	test := readText("testdata/model/records_test.go.txt")
	// The records are those of f32, and bfloat16 has two or three digits.
	rough := strings.Replace(test, "1e-4", "5e-2", 1)
	fixtures := filepath.Join(inModule(t, "1.22", ""), "model", "testdata", "torch2.8")
	stem := filepath.Join(fixtures, "gat")
	expect.NoError(t, gen("-bf16 -o gat "+stem+".pt2"))
	write(t, "gat", map[string]string{
		"records_test.go":     strings.Replace(rough, "PACKAGE", "gat", 1),
		"pytorch.safetensors": readText(stem + ".safetensors"),
		"library.safetensors": libraryRecords(t, stem+".pt2"),
	})
	if !strings.Contains(readText("gat/edgewise_portable.go"), "_bf16_") {
		t.Error("no kernel gathers bf16")
	}
	writeWideModel(t, filepath.Join(fixtures, "..", "cases", "cora_sage.pt2"), test)
	command(t, "go test ./...")

	expect.Error(t, gen("-bf16 -o kernels copy_u_sum"), "-bf16 is for a model")
	expect.Error(t, gen("-bf16 -o tied "+filepath.Join(fixtures, "..", "cases", "tied.pt2")), "nothing in f32")
}

// writeWideModel writes a package whose products are wide enough for bf16, with random weights and a record for them.
func writeWideModel(t *testing.T, path, test string) {
	m := expect.Must(model.Load(path))
	for i, name := range m.Store().Names() {
		expect.NoError(t, m.Store().Tensor(name).FillUniform(uint64(i), -0.1, 0.1))
	}
	expect.NoError(t, gen("-bf16 -o wide "+path))
	expect.NoError(t, m.Store().Save(filepath.Join("wide", "weights.safetensors"), nil))
	if !strings.Contains(readText("wide/edgewise_product_amd64.s"), "vdpbf16ps") {
		t.Error("no product is in bf16")
	}

	// The library rounds the same numbers on the same CPU, so the usual tolerance holds.
	request := requests.New(m.Inputs(), requests.Kind{Nodes: 50, Edges: 200}, 1)
	edges := request.Lists[0]
	var client requests.Client
	var record strings.Builder
	expect.NoError(t, formats.WriteSafetensors(&record, map[string]*ndarray.Array{
		"graph.in.x":          request.Arrays[0].Values,
		"graph.in.edge_index": expect.Must(ndarray.From(slices.Concat(edges.Src, edges.Dst), 2, len(edges.Src))),
		"graph.out":           expect.Must(expect.Must(m.WithBF16()).Run(t.Context(), client.Build(request)...)),
	}, nil))
	loading := strings.NewReplacer("PACKAGE", "wide", "New()", `Load("weights.safetensors")`)
	write(t, "wide", map[string]string{
		"records_test.go":     loading.Replace(test),
		"pytorch.safetensors": record.String(),
	})
}
