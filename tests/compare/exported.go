package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/exchange"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

const exportedScript = "exported"

// exportedGroup leaves out nn_conv and rgcn, for whose matrix on each edge PyG would need 150 GB.
func exportedGroup() group {
	g := group{name: "exported", title: "Exported models on citation, at width 128", script: exportedScript}
	g.hasMean = true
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
			name: "exported " + name, Case: workload.Case{Kernel: exportName(name, 128)},
			peers: peers, prepare: prepareInference,
			isHeavy: true, weighsMemory: name == "gatv2" || name == "edge_conv",
		})
	}
	return g
}

func threeLayerGroup() group {
	g := group{name: "three-layers", title: "Three exported layers on citation, 128 → 128 → 40", script: exportedScript}
	for _, kind := range []string{"gcn", "sage", "gat"} {
		c := benchCase{
			name: "three layers of " + kind, Case: workload.Case{Kernel: exportName("three_"+kind, 128)},
			peers: []peer{pygSparse, pyg, pygCompiled}, prepare: prepareInference, isHeavy: true,
		}
		g.cases = append(g.cases, c, benchCase{name: "bf16 " + c.name, Case: c.Case, prepare: prepareBesideF32})
	}
	return g
}

// layerKinds are the zoo's models with two plain layers and a classifier.
var layerKinds = []string{"gcn", "sage", "gin", "gat", "gatv2"}

func gradientGroup() group {
	g := group{
		name: "gradients", title: "Forward and backward on citation, at width 128",
		script: exportedScript, hasMean: true,
	}
	for _, kind := range layerKinds {
		peers := []peer{pygSparse, pyg, pygCompiled}
		if strings.HasPrefix(kind, "gat") {
			peers = []peer{pyg, pygCompiled, pygSparse} // The likely winner goes first, and spares the others' turns.
		}
		g.cases = append(g.cases, benchCase{
			name: kind + " with gradients", Case: workload.Case{Kernel: exportName(kind, 128), Pass: abi.GradBoth},
			peers: peers, prepare: prepareGradient, isHeavy: true,
		})
	}
	return g
}

func autocastGroup() group {
	g := group{name: "bf16", title: "WithBF16 on small, at width 384", script: exportedScript, hasMean: true}
	for _, kind := range layerKinds {
		g.cases = append(g.cases, benchCase{
			name: kind + " in bf16", Case: workload.Case{Kernel: exportName(kind, 384)},
			peers: []peer{pygAutocast, pygSparseAutocast, pygSparse}, prepare: prepareBF16, tolerance: bf16Tolerance,
		})
	}
	return g
}

// An exportedRun is a model with its inputs, which the case's folder holds too.
type exportedRun struct {
	model  *model.Model
	inputs []model.Input
	folder string
}

func (a *arena) newExportedRun(c benchCase, folder string, spec synthetic.Spec) (*exportedRun, error) {
	path := filepath.Join(folder, "model.pt2")
	if err := os.Symlink(filepath.Join(a.exports(), c.Kernel+".pt2"), path); err != nil {
		return nil, err
	}
	m, err := model.Load(path)
	if err != nil {
		return nil, err
	}
	files := map[string]*ndarray.Array{}
	for i, port := range slices.DeleteFunc(m.Inputs(), isEdgeIndex) {
		port.Dims[0] = spec.Nodes
		lowest := -1.0
		if i > 0 { // The further inputs lie on the edges, and weights of edges must be positive.
			port.Dims[0] = spec.Edges
			lowest = 0
		}
		operand, err := ndarray.Zeros(port.DType, port.Dims...)
		if err != nil {
			return nil, err
		}
		if err := operand.FillUniform(uint64(i), lowest, 1); err != nil {
			return nil, err
		}
		files[fmt.Sprint("operand", i)] = operand
	}
	src, dst := spec.Sorted()
	if err := cmp.Or(exchange.SaveEdges(folder, src, dst), exchange.Save(folder, files)); err != nil {
		return nil, err
	}
	inputs, err := exportedInputs(m, folder, spec.Nodes)
	return &exportedRun{m.WithThreads(a.threads), inputs, folder}, err
}

// inference returns a call of a new session, and saves its result.
func (r *exportedRun) inference(ctx context.Context) (func() error, error) {
	session := r.model.NewSession()
	results, err := session.Run(ctx, r.inputs...)
	if err != nil {
		return nil, err
	}
	call := func() error {
		_, err := session.Run(ctx, r.inputs...)
		return err
	}
	return call, exchange.Save(r.folder, map[string]*ndarray.Array{"result0": results[0]})
}

func (r *exportedRun) inferenceInBF16(ctx context.Context) (call func() error, err error) {
	r.model, err = r.model.WithBF16()
	if err != nil {
		return nil, err
	}
	return r.inference(ctx)
}

func prepareInference(ctx context.Context, a *arena, c benchCase, folder string) (func() error, int, error) {
	r, err := a.newExportedRun(c, folder, synthetic.Citation)
	if err != nil {
		return nil, 0, err
	}
	call, err := r.inference(ctx)
	return call, synthetic.Citation.Nodes, err
}

func prepareBesideF32(ctx context.Context, a *arena, c benchCase, folder string) (func() error, int, error) {
	r, err := a.newExportedRun(c, folder, synthetic.Citation)
	if err != nil {
		return nil, 0, err
	}
	a.rivals["our f32"], err = r.inference(ctx)
	if err != nil {
		return nil, 0, err
	}
	call, err := r.inferenceInBF16(ctx)
	return call, synthetic.Citation.Nodes, err
}

func prepareBF16(ctx context.Context, a *arena, c benchCase, folder string) (func() error, int, error) {
	r, err := a.newExportedRun(c, folder, synthetic.Small)
	if err != nil {
		return nil, 0, err
	}
	call, err := r.inferenceInBF16(ctx)
	return call, synthetic.Small.Nodes, err
}

// prepareGradient has the gradients of all parameters compared, in the order of their names.
func prepareGradient(ctx context.Context, a *arena, c benchCase, folder string) (func() error, int, error) {
	spec := synthetic.Citation
	r, err := a.newExportedRun(c, folder, spec)
	if err != nil {
		return nil, 0, err
	}
	gradOut, err := ndarray.Zeros(ndarray.F32, spec.Nodes, r.model.Outputs()[0].Dims[1])
	if err != nil {
		return nil, 0, err
	}
	// As in a cross-entropy, the gradient by each logarithm of a probability is negative.
	if err := gradOut.FillUniform(0, -1, 0); err != nil {
		return nil, 0, err
	}
	session := r.model.NewSession()
	gradOuts := []*ndarray.Array{gradOut}
	gradients, err := session.Gradient(ctx, gradOuts, r.inputs...)
	if err != nil {
		return nil, 0, err
	}
	files := map[string]*ndarray.Array{"grad_out": gradOut}
	for i, name := range slices.Sorted(maps.Keys(gradients)) {
		files[fmt.Sprint("result", i)] = gradients[name]
	}
	call := func() error {
		_, err := session.Gradient(ctx, gradOuts, r.inputs...)
		return err
	}
	return call, spec.Nodes, exchange.Save(folder, files)
}

func isEdgeIndex(p model.Port) bool { return p.Name == "edge_index" }

func exportedInputs(m *model.Model, folder string, nodes int) (inputs []model.Input, err error) {
	for i, port := range slices.DeleteFunc(m.Inputs(), isEdgeIndex) {
		operand, err := exchange.Load(folder, fmt.Sprint("operand", i))
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, model.Array(port.Name, operand))
	}
	g, err := exchange.LoadGraph(folder, nodes)
	return append(inputs, model.Graph("edge_index", g)), err
}

// runFrom is the run that prepareInference left in a folder, from its files.
func runFrom(ctx context.Context, folder string) error {
	m, err := model.Load(filepath.Join(folder, "model.pt2"))
	if err != nil {
		return err
	}
	inputs, err := exportedInputs(m, folder, synthetic.Citation.Nodes)
	if err == nil {
		_, err = m.Run(ctx, inputs...)
	}
	return err
}
