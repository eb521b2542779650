package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/kernelname"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/ndarray"
)

type reduceFlags struct {
	graph, out, gradOut   string
	operands, grads       [2]string
	nodes, numSrc, numDst int
	threads               int
	given                 func(flag string) bool
}

func reduceCommand() *cobra.Command {
	var f reduceFlags
	cmd := &cobra.Command{
		Use:   "reduce KERNEL --graph FILE --lhs FILE [--rhs FILE] --out FILE",
		Short: "Run a kernel on an edge list and arrays",
		Long: `Run a kernel on an edge list and .npy arrays.

Kernels have DGL's names: u is an edge's source, v its destination and e the
edge itself. Without a reducer, the result has a row for each edge.`,
		Example: `  edgewise reduce copy_u_mean --graph edges.txt --lhs x.npy --out y.npy
  edgewise reduce u_mul_e_sum --graph edges.txt --lhs x.npy --rhs w.npy --out y.npy \
      --grad-out dy.npy --grad-lhs dx.npy --grad-rhs dw.npy`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	f.given = flags.Changed
	flags.StringVar(&f.graph, "graph", "", "edge list, with a source and a destination on each line")
	flags.StringVar(&f.operands[0], "lhs", "", "first operand")
	flags.StringVar(&f.operands[1], "rhs", "", "second operand")
	flags.StringVar(&f.out, "out", "", "file for the result")
	flags.IntVar(&f.nodes, "nodes", 0, "number of nodes (default: enough for the edges and the operands)")
	flags.IntVar(&f.numSrc, "num-src", 0, "number of sources of a bipartite graph")
	flags.IntVar(&f.numDst, "num-dst", 0, "number of destinations of a bipartite graph")
	flags.IntVar(&f.threads, "threads", 0, "most threads to use (default: all cores)")
	flags.StringVar(&f.gradOut, "grad-out", "", "gradient of the result, to read")
	flags.StringVar(&f.grads[0], "grad-lhs", "", "file for the gradient of the first operand")
	flags.StringVar(&f.grads[1], "grad-rhs", "", "file for the gradient of the second operand")
	cmd.MarkFlagsRequiredTogether("num-src", "num-dst")
	cmd.MarkFlagsMutuallyExclusive("nodes", "num-src")
	return cmd
}

func (f *reduceFlags) check(name kernelname.Name) error {
	wantsGradient := f.grads != [2]string{}
	switch {
	case f.graph == "" || f.operands[0] == "" || f.out == "":
		return errors.New("reduce needs --graph, --lhs and --out")
	case len(name.Targets) == 2 && f.operands[1] == "":
		return fmt.Errorf("%v has two operands, so it needs --rhs", name)
	case len(name.Targets) == 1 && f.operands[1]+f.grads[1] != "":
		return fmt.Errorf("%v has one operand, so it takes neither --rhs nor --grad-rhs", name)
	case wantsGradient && f.gradOut == "":
		return errors.New("--grad-lhs and --grad-rhs need --grad-out")
	case !wantsGradient && f.gradOut != "":
		return errors.New("--grad-out needs --grad-lhs or --grad-rhs")
	}
	taken := map[string]bool{}
	for _, path := range []string{f.out, f.grads[0], f.grads[1]} {
		if path != "" && taken[filepath.Clean(path)] {
			return fmt.Errorf("two outputs go to %s", path)
		}
		taken[filepath.Clean(path)] = true
	}
	return nil
}

func (f *reduceFlags) run(ctx context.Context, kernel string) error {
	name, err := workload.Parse(kernel)
	if err != nil {
		return err
	}
	if err := f.check(name); err != nil {
		return err
	}
	operands := make([]*ndarray.Array, len(name.Targets))
	for i := range operands {
		if operands[i], err = readFile(f.operands[i], formats.ReadNpy); err != nil {
			return err
		}
	}
	g, err := f.readGraph(name, operands)
	if err != nil {
		return err
	}
	options := []edgewise.Option{edgewise.Threads(f.threads)}
	if f.gradOut != "" {
		options = append(options, edgewise.ForTraining())
	}
	plan, err := workload.PlanNamed(g, name, operands, options...)
	if err != nil {
		return err
	}
	out, err := plan.NewOutput()
	if err != nil {
		return err
	}
	if err := plan.Forward(ctx, out); err != nil {
		return err
	}
	gradients, err := f.backward(ctx, plan, operands)
	if err != nil {
		return err
	}
	return writeAll(append(gradients, output{f.out, out}))
}

func (f *reduceFlags) readGraph(name kernelname.Name, operands []*ndarray.Array) (*graph.Graph, error) {
	edges, err := readFile(f.graph, formats.ReadEdgeList)
	if err != nil {
		return nil, err
	}
	if f.given("num-src") {
		return graph.NewBipartite(f.numSrc, f.numDst, edges.Src, edges.Dst)
	}
	if f.given("nodes") {
		return graph.New(f.nodes, edges.Src, edges.Dst)
	}
	// The last nodes may have features but no edges.
	nodes := max(nodesIn(edges.Src), nodesIn(edges.Dst))
	for i, target := range name.Targets {
		dims := operands[i].Shape()
		if target == abi.Edge || len(dims) == 0 {
			continue
		}
		if dims[0] < nodes {
			return nil, fmt.Errorf("%s has %d rows, want %d: one for each node (for a bipartite graph, give --num-src and --num-dst)",
				f.operands[i], dims[0], nodes)
		}
		nodes = dims[0]
	}
	return graph.New(nodes, edges.Src, edges.Dst)
}

func (f *reduceFlags) backward(ctx context.Context, plan *edgewise.Plan, operands []*ndarray.Array) ([]output, error) {
	if f.gradOut == "" {
		return nil, nil
	}
	gradOut, err := readFile(f.gradOut, formats.ReadNpy)
	if err != nil {
		return nil, err
	}
	var outputs []output
	grads := make([]*ndarray.Array, len(operands))
	for i, operand := range operands {
		if f.grads[i] == "" {
			continue
		}
		if grads[i], err = ndarray.Zeros(operand.DType(), operand.Shape()...); err != nil {
			return nil, err
		}
		outputs = append(outputs, output{f.grads[i], grads[i]})
	}
	return outputs, plan.Backward(ctx, gradOut, grads...)
}
