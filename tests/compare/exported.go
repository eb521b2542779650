package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/exchange"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

const exportedScript = "exported"

// exportedGroup leaves out nn_conv and rgcn, for whose matrix on each edge PyG would need 150 GB.
func exportedGroup() group {
	g := group{title: "Exported models on citation, at width 128", script: exportedScript, hasMean: true}
	for name := range strings.FieldsSeq(`gcn gcn_weighted gcn_unnormalised sage sage_max_normalised gat gat_edges gatv2 transformer
		gin graph_conv chebyshev tag sgc appnp light_gcn arma gated res_gated edge_conv crystal deeper_gcn pna film gcn_jumping sage_layer_norm`) {
		peers := []peer{pygSparse, pyg, pygCompiled}
		if slices.Contains([]string{"gat_edges", "chebyshev", "film"}, name) {
			peers = []peer{pyg, pygCompiled} // These take no SparseTensor, or mean another thing by it.
		}
		if name == "sage_layer_norm" {
			peers = []peer{pygSparse, pyg} // Compiled, it differs from both by 1 %, and fails the check of results.
		}
		g.cases = append(g.cases, benchCase{
			name: "exported " + name, Case: workload.Case{Kernel: name}, peers: peers, prepare: prepareExported,
			isHeavy: true, weighsMemory: name == "gatv2" || name == "edge_conv",
		})
	}
	return g
}

// halved starts the name of a case that gathers bfloat16, against our own f32.
const halved = "bf16 "

func threeLayerGroup() group {
	g := group{title: "Three exported layers on citation, 128 → 128 → 40", script: exportedScript}
	for _, kind := range []string{"gcn", "sage", "gat"} {
		c := benchCase{
			name: "three layers of " + kind, Case: workload.Case{Kernel: "three_" + kind},
			peers: []peer{pygSparse, pyg, pygCompiled}, prepare: prepareExported, isHeavy: true,
		}
		g.cases = append(g.cases, c, benchCase{name: halved + c.name, Case: c.Case, prepare: prepareExported})
	}
	return g
}

func prepareExported(ctx context.Context, a *arena, c benchCase, folder string) (call func() error, nodes int, err error) {
	interpreter, scripts, err := a.python(ctx, pyg.env)
	if err != nil {
		return nil, 0, err
	}
	export := exec.CommandContext(ctx, interpreter, "-W", "ignore", filepath.Join(scripts, exportedScript+".py"), folder, c.Kernel)
	if export.Stderr = os.Stderr; export.Run() != nil {
		return nil, 0, fmt.Errorf("%s did not export; run this in the root of a checkout", c.Kernel)
	}
	m, err := model.Load(filepath.Join(folder, "model.pt2"))
	if err != nil {
		return nil, 0, err
	}
	spec, files := synthetic.Citation, map[string]*ndarray.Array{}
	for i, port := range slices.DeleteFunc(m.Inputs(), isEdgeIndex) {
		port.Dims[0] = []int{spec.Nodes, spec.Edges}[min(i, 1)]
		operand, err := ndarray.Zeros(port.DType, port.Dims...)
		if err != nil {
			return nil, 0, err
		}
		// Weights of edges must be positive.
		if files[fmt.Sprint("operand", i)], err = operand, operand.FillUniform(uint64(i), float64(min(i, 1)-1), 1); err != nil {
			return nil, 0, err
		}
	}
	src, dst := spec.Sorted()
	if err := cmp.Or(exchange.SaveEdges(folder, src, dst), exchange.Save(folder, files)); err != nil {
		return nil, 0, err
	}
	inputs, err := exportedInputs(m, folder)
	if err != nil {
		return nil, 0, err
	}
	session := m.WithThreads(a.threads).NewSession()
	results, err := session.Run(ctx, inputs...)
	if err != nil {
		return nil, 0, err
	}
	calling := func(s *model.Session) func() error {
		return func() error {
			_, err := s.Run(ctx, inputs...)
			return err
		}
	}
	if strings.HasPrefix(c.name, halved) {
		a.rivals["our f32"] = calling(session)
		m, err = m.WithThreads(a.threads).WithBF16()
		return calling(m.NewSession()), spec.Nodes, err
	}
	return calling(session), spec.Nodes, exchange.Save(folder, map[string]*ndarray.Array{"result0": results[0]})
}

func isEdgeIndex(p model.Port) bool { return p.Name == "edge_index" }

func exportedInputs(m *model.Model, folder string) (inputs []model.Input, err error) {
	for i, port := range slices.DeleteFunc(m.Inputs(), isEdgeIndex) {
		operand, err := exchange.Load(folder, fmt.Sprint("operand", i))
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, model.Array(port.Name, operand))
	}
	g, err := exchange.LoadGraph(folder, synthetic.Citation.Nodes)
	return append(inputs, model.Graph("edge_index", g)), err
}

// runFrom is the run that prepareExported left in a folder, from its files.
func runFrom(ctx context.Context, folder string) error {
	m, err := model.Load(filepath.Join(folder, "model.pt2"))
	if err != nil {
		return err
	}
	inputs, err := exportedInputs(m, folder)
	if err == nil {
		_, err = m.Run(ctx, inputs...)
	}
	return err
}
